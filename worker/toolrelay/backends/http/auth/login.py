"""Logging in: a token from any request that answers with one."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, TypeAdapter, ValidationError, model_validator

from toolrelay.backends.http.auth import token_endpoint
from toolrelay.backends.http.auth.basic import BasicAuth
from toolrelay.backends.http.auth.flow import AuthSpec, HeaderName, Schemes
from toolrelay.backends.http.auth.hmac import HmacAuth
from toolrelay.backends.http.auth.jwt import JwtAuth
from toolrelay.backends.http.auth.oauth2 import OAuth2
from toolrelay.backends.http.auth.sigv4 import SigV4
from toolrelay.backends.http.auth.tokens import Token, TokenFlow, TokenSource, TokenSpec
from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.render.content import RESERVED_HEADERS, parse_body, parse_headers
from toolrelay.backends.http.render.endpoint import parse_endpoint
from toolrelay.backends.http.render.renderer import RequestRenderer
from toolrelay.backends.http.render.request import Method, Request
from toolrelay.core import exactjson, queries
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import JsonText, Query, SpecModel, matching
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template, placeholder_names
from toolrelay.functions.values import RenderErrors, Values
from toolrelay.results.document import Document
from toolrelay.results.options import ResultOptions
from toolrelay.results.response import Response

_SCHEMES = Schemes(BasicAuth, OAuth2, JwtAuth, HmacAuth, SigV4)
_WITH_HEADERS = ResultOptions(arguments={})


class LoginRequest(SpecModel):
    """The request that answers with a token."""

    method: Method = Method.POST
    """The HTTP method."""
    endpoint: str
    """The URL, with {{placeholders}}."""
    headers: Annotated[dict[HeaderName, Any], JsonText] = {}
    """Its headers, with {{placeholders}}. Content-Type picks the body's encoding."""
    body: Any = None
    """Its body, with {{placeholders}}."""
    auth: Annotated[AuthSpec | None, BeforeValidator(_SCHEMES.read)] = None
    """How this request signs in."""


class LoginSpec(TokenSpec):
    """A token from a login request."""

    type: Literal["login"]
    """The kind of sign-in."""
    request: LoginRequest
    """The request that answers with a token."""
    token: Query
    """JMESPath to the token in the answer."""
    expires_in: Query | None = None
    """JMESPath to the seconds that the token lasts."""
    expires_at: Query | None = None
    """JMESPath to when it ends: an ISO 8601 time, or a Unix time in seconds or milliseconds."""
    header: HeaderName = "Authorization"
    """The header that carries the token."""
    prefix: Annotated[str, matching(r"[ -z|~]*", "plain text, with no placeholders")] | None = "Bearer "
    """What stands before the token. It may be empty."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.expires_in and self.expires_at:
            raise ValueError("has both 'expiresIn' and 'expiresAt'. Keep one")
        if self.header.lower() in RESERVED_HEADERS:
            raise ValueError(f"has the 'header' {self.header}, which belongs to the connection. Name another")
        return self


class Login(TokenFlow[LoginSpec]):
    """Renders a login request for each call, and signs with the token that is cached for it."""

    spec_type = LoginSpec

    def __init__(self, spec: LoginSpec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        self.headers, self.prefix = (spec.header,), spec.prefix or ""
        request, key = spec.request, "endpoint"
        try:
            self.endpoint = parse_endpoint(Template.parse(request.endpoint.strip()), variables)
            key = "headers"
            self._headers = parse_headers(request.headers)
            key = "body"
            self._body = parse_body(request.body, self._headers)
            key = "auth"
            self.auth = _SCHEMES.flow(request.auth, parameters, variables) if request.auth else None
        except ValueError as error:
            raise ValueError(f"has a 'request.{key}' that {error}") from None
        self.unmet = self.auth.unmet if self.auth else ()
        parts = (part for part in (self.endpoint, self._body, self.auth) if part)
        self.templates += [*self._headers.values(), *(template for part in parts for template in part.templates)]

    @cached_property
    def _renderer(self) -> RequestRenderer:
        return RequestRenderer(self.spec.request.method, self.endpoint, self._headers, self._body, self.parameters)

    @cached_property
    def _identity(self) -> tuple[str, list[str]]:
        """Functions with the same `auth` share a token wherever these parameters have the same values."""
        return repr(self.spec), sorted(self.used_parameters())

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> "_LoginSource":
        request = self._renderer.render(values, errors)
        request.credentials = self.auth and self.auth.render(values, errors, redactor)
        keys, names = self._identity
        return _LoginSource((keys, exactjson.dumps([values.get(name) for name in names])), self, request)

    def errors(self, function: HttpFunction) -> Iterator[str]:
        yield from token_endpoint.host_errors(self.endpoint, "request.endpoint", function)
        if self._body and self.spec.request.method in (Method.GET, Method.HEAD):
            yield f"'auth.request' has a 'body', but a {self.spec.request.method} sends none. Change its 'method'."
        spec = self.spec
        if any("arg(" in (query or "") for query in (spec.token, spec.expires_in, spec.expires_at)):
            yield "'auth' has a query with arg(), but a token serves many calls. Remove it."
        if self.auth:
            yield from self.auth.errors(function)

    def used_parameters(self) -> set[str]:
        """A variable in the endpoint is filled before any call."""
        in_endpoint = placeholder_names(self.spec.request.endpoint)
        return super().used_parameters() | in_endpoint | (self.auth.used_parameters() if self.auth else set())

    def credential_parameters(self) -> set[str]:
        request = self.spec.request
        placed = set(in_credential_places([request.endpoint, request.headers, request.body]))
        return placed | self.auth.credential_parameters() if self.auth else placed


@dataclass(slots=True)
class _LoginSource(TokenSource):
    key: Hashable
    flow: Login
    request: Request

    def cache_key(self) -> Hashable:
        return self.key

    async def fetch(self, context: RequestContext) -> Token:
        spec, asked_at = self.flow.spec, time.monotonic()
        auth, signing = self.flow.auth, replace(context, credentials=self.request.credentials)
        ask = partial(token_endpoint.ask, lambda: self._signed(signing), self.flow.endpoint, context)
        response = await ask()
        if auth and auth.renew(response.status, self.request, signing):
            response = await ask()
        if response.status >= 300:
            raise token_endpoint.refusal(response, context, "the login was refused")
        text, end, seconds = (
            _find(query, response, context.redactor) for query in (spec.token, spec.expires_at, spec.expires_in)
        )
        if not token_endpoint.is_token(text):
            raise token_endpoint.refusal(response, context, "'auth.token' finds no token in its answer")
        return Token.lasting(text, _seconds_until(end) if end else seconds, asked_at)

    async def _signed(self, context: RequestContext) -> Request:
        if self.flow.auth:
            await self.flow.auth.sign(self.request, context)
        return self.request


def _find(query: str | None, response: Response, redactor: CallRedactor) -> Any:
    document = Document(response, "", _WITH_HEADERS, redactor)
    with suppress(ValueError):
        return query and queries.search(query, token_endpoint.answer_of(response), document.scope)
    return None


def _seconds_until(moment: Any) -> float | None:
    try:
        end = TypeAdapter(datetime).validate_python(str(moment))
    except ValidationError:
        return None
    return end.replace(tzinfo=end.tzinfo or UTC).timestamp() - time.time()
