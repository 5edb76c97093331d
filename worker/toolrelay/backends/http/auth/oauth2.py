"""OAuth 2: a bearer token from a token endpoint."""

import secrets
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal
from urllib.parse import quote_plus, urlencode

from toolrelay.backends.http.auth import token_endpoint
from toolrelay.backends.http.auth.basic import basic_header
from toolrelay.backends.http.auth.jwt import JwtKeys, JwtRenderer, UnsignedJwt
from toolrelay.backends.http.auth.tokens import Token, TokenFlow, TokenSource, TokenSpec
from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.grants.record import Account
from toolrelay.backends.http.render.endpoint import Endpoint, parse_endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import UrlRenderer, compile_url
from toolrelay.core import exactjson
from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import CommaSeparated
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template, placeholder_names
from toolrelay.functions.values import RenderErrors, Values
from toolrelay.results.response import Response
from toolrelay.stores.opening import NoOwnStore

_JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_SECRET_FIELDS = (
    "client_secret",
    "refresh_token",
    "password",
    "assertion",
    "client_assertion",
    "code",
    "code_verifier",
)


class ClientAuth(CaseInsensitiveEnum):
    """Where a token request carries the client's id and secret."""

    BASIC = "basic"
    BODY = "body"


class OAuth2Spec(TokenSpec):
    """An OAuth 2 client."""

    type: Literal["oauth2"]
    """The kind of sign-in."""
    token_url: str
    """Where tokens are asked for."""
    client_id: str = ""
    """The client's id."""
    client_secret: str = ""
    """The client's secret, as the placeholder of a secret."""
    grant: str = ""
    """Sent as grant_type. By default client_credentials, or the JWT bearer grant with an assertion."""
    client_auth: ClientAuth = ClientAuth.BASIC
    """Whether the client's id and secret go in a Basic header or in the body."""
    scopes: Annotated[list[str], CommaSeparated] = []
    """The scopes to ask for."""
    params: dict[str, str] = {}
    """Further fields of the token request, such as audience or refresh_token."""
    assertion: JwtKeys | None = None
    """The JSON Web Token of the JWT bearer grant, which is signed for each token request."""


@dataclass(slots=True)
class TokenRequest(TokenSource):
    """One call's request to a token endpoint."""

    endpoint: Endpoint
    request: Request
    """Without its body."""
    form: dict[str, str]
    assertion: UnsignedJwt | None
    client_id: str

    def cache_key(self) -> Hashable:
        request, assertion = self.request, self.assertion and self.assertion.cache_key()
        return request.origin, request.target, request.headers.get("Authorization"), assertion, *self.form.items()

    async def fetch(self, context: RequestContext) -> Token:
        account = self._stored_account()
        if account and context.tokens.grants:
            with suppress(NoOwnStore):
                token = await context.tokens.grants.get(account, context)
                return Token(token.text, time.monotonic() + token.seconds_left)
        asked_at = time.monotonic()
        response = await (self._refresh_from_memory(account, context) if account else self.ask(context))
        fields = token_endpoint.fields_of(response)
        if response.status < 300 and token_endpoint.is_token(text := fields.get("access_token")):
            return Token.lasting(text, fields.get("expires_in"), asked_at)
        raise token_endpoint.refusal(response, context)

    def refuse(self, token: str, context: RequestContext) -> None:
        if context.tokens.grants and (account := self._stored_account()):
            context.tokens.grants.refuse(account, token)

    async def ask(self, context: RequestContext, **fields: str) -> Response:
        """`fields` go over the form's own."""
        form, basic = self.form | fields, self.request.headers.get("Authorization", "").split()[1:]
        context.redactor.per_call += (*basic, *(form[name] for name in _SECRET_FIELDS if name in form))
        return await token_endpoint.ask(lambda: self._next_request(form, context), self.endpoint, context)

    async def _refresh_from_memory(self, account: Account, context: RequestContext) -> Response:
        tokens = context.tokens.refresh_tokens
        latest = tokens.of(account.owner, self.form["refresh_token"])
        async with latest.lock:
            response = await self.ask(context, refresh_token=latest.text)
            new = token_endpoint.fields_of(response).get("refresh_token")
            if response.status < 300 and token_endpoint.is_token(new):
                context.redactor.per_call += (new,)
                tokens.replace(latest, new, context.redactor.redact(str(self.request.origin)))
        return response

    def _stored_account(self) -> Account | None:
        """A refresh token may rotate, so the store keeps its successors, until the secret is replaced."""
        if self.form.get("grant_type") != "refresh_token" or not (first := self.form.get("refresh_token")):
            return None
        variant = exactjson.digest([self.form, self.request.headers])
        return Account(self, ("refresh-token", self.request.url, self.client_id, first), variant, first)

    async def _next_request(self, form: dict[str, str], context: RequestContext) -> Request:
        if self.assertion:
            # A provider may refuse an assertion that it has seen before.
            form = form | {"assertion": await self.assertion.signed(jti=secrets.token_hex(16))}
            context.redactor.per_call += (form["assertion"],)
        return replace(self.request, body=urlencode(form).encode())


class OAuth2(TokenFlow[OAuth2Spec]):
    """Renders a token request for each call, and signs with the token that is cached for it."""

    spec_type = OAuth2Spec

    def __init__(self, spec: OAuth2Spec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        try:
            self._endpoint = parse_endpoint(Template.parse(spec.token_url.strip()), variables)
        except ValueError as error:
            raise ValueError(f"has a 'tokenUrl' that {error}") from None
        self.templates += self._endpoint.templates
        self._assertion = JwtRenderer(spec.assertion, self) if spec.assertion else None
        grant = spec.grant or (_JWT_BEARER if spec.assertion else "client_credentials")
        form = {"grant_type": grant, "scope": " ".join(spec.scopes), **spec.params}
        self._basic = None
        if spec.client_auth is ClientAuth.BASIC and spec.client_secret:
            self._basic = self.compile(spec.client_id), self.compile(spec.client_secret)
        else:
            form |= {"client_id": spec.client_id, "client_secret": spec.client_secret}
        self._form = {name: self.compile(value) for name, value in form.items() if value}

    @cached_property
    def _url(self) -> UrlRenderer:
        return compile_url(self._endpoint, self.parameters)

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> TokenRequest:
        form = {name: text for name, render in self._form.items() if (text := render(values, errors)) is not None}
        redactor.per_call += tuple(form[name] for name in _SECRET_FIELDS if name in form)
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        client_id = form.get("client_id", "")
        if self._basic:
            client_id, secret = (render(values, errors) or "" for render in self._basic)
            # Form-encoded first: RFC 6749, section 2.3.1.
            headers["Authorization"] = basic_header(quote_plus(client_id), quote_plus(secret), redactor)
        request = Request("POST", *self._url(values, errors), headers, None)
        assertion = self._assertion.render(values, errors) if self._assertion else None
        return TokenRequest(self._endpoint, request, form, assertion, client_id)

    def errors(self, function: HttpFunction) -> Iterator[str]:
        yield from token_endpoint.host_errors(self._endpoint, "tokenUrl", function)
        if self._assertion and "assertion" in self.spec.params:
            yield "'auth' has an 'assertion', and another in 'params'. Keep one."
        for each in (each for field in self.spec.params for each in Template.parse(field).placeholders):
            name = shorten(each.name)
            yield f"'auth.params' holds {{{{{name}}}}}, but no placeholder is filled in a field's name. Write a value."

    def used_parameters(self) -> set[str]:
        """A variable in the token URL is filled before any call."""
        return super().used_parameters() | placeholder_names(self.spec.token_url)

    def credential_parameters(self) -> set[str]:
        spec = self.spec
        keys = [spec.client_secret, *(value for name, value in spec.params.items() if name.endswith("assertion"))]
        placed = {*in_credential_places([spec.token_url, spec.params]), *in_credential_places(keys, is_inside_one=True)}
        return placed | self._assertion.credential_parameters() if self._assertion else placed
