"""OAuth 2: a bearer token from a token endpoint."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal
from urllib.parse import quote_plus, urlencode

from toolrelay.backends.http.auth.basic import basic_header
from toolrelay.backends.http.auth.flow import AuthFlow, AuthSpec
from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.render.endpoint import parse_endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import UrlRenderer, compile_url
from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import CommaSeparated
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, Values

_BEARER = "Bearer "
_SECRET_FIELDS = ("client_secret", "refresh_token", "password", "assertion", "client_assertion")


class ClientAuth(CaseInsensitiveEnum):
    """Where a token request carries the client's id and secret."""

    BASIC = "basic"
    BODY = "body"


class OAuth2Spec(AuthSpec):
    """An OAuth 2 client."""

    type: Literal["oauth2"]
    """The kind of sign-in."""
    token_url: str
    """Where tokens are asked for."""
    client_id: str = ""
    """The client's id."""
    client_secret: str = ""
    """The client's secret, as the placeholder of a secret."""
    grant: str = "client_credentials"
    """Sent as grant_type."""
    client_auth: ClientAuth = ClientAuth.BASIC
    """Whether the client's id and secret go in a Basic header or in the body."""
    scopes: Annotated[list[str], CommaSeparated] = []
    """The scopes to ask for."""
    params: dict[str, str] = {}
    """Further fields of the token request, such as audience or refresh_token."""


class OAuth2(AuthFlow[OAuth2Spec]):
    """Renders a token request for each call, and signs with the token that is cached for it."""

    spec_type = OAuth2Spec
    is_shown_in_dry_runs = False  # There is no token before one is asked for.

    def __init__(self, spec: OAuth2Spec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        try:
            self._endpoint = parse_endpoint(Template.parse(spec.token_url.strip()), variables)
        except ValueError as error:
            raise ValueError(f"has a 'tokenUrl' that {error}") from None
        self.templates += self._endpoint.templates
        form = {"grant_type": spec.grant, "scope": " ".join(spec.scopes), **spec.params}
        self._basic = None
        if spec.client_auth is ClientAuth.BASIC and spec.client_secret:
            self._basic = self.compile(spec.client_id), self.compile(spec.client_secret)
        else:
            form |= {"client_id": spec.client_id, "client_secret": spec.client_secret}
        self._form = {name: self.compile(value) for name, value in form.items() if value}

    @cached_property
    def _url(self) -> UrlRenderer:
        return compile_url(self._endpoint, self.parameters)

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> Request:
        form = {name: text for name, render in self._form.items() if (text := render(values, errors)) is not None}
        redactor.per_call += tuple(form[name] for name in _SECRET_FIELDS if name in form)
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        if self._basic:
            # Form-encoded first: RFC 6749, section 2.3.1.
            client_id, secret = (quote_plus(render(values, errors) or "") for render in self._basic)
            headers["Authorization"] = basic_header(client_id, secret, redactor)
        return Request("POST", *self._url(values, errors), headers, urlencode(form).encode())

    async def sign(self, request: Request, context: RequestContext) -> None:
        token = await context.tokens.get(context.credentials, self._endpoint, context)
        request.headers["Authorization"] = _BEARER + token

    def renew(self, status: int, request: Request, context: RequestContext) -> bool:
        if status == 401:
            context.tokens.discard(context.credentials, request.headers["Authorization"].removeprefix(_BEARER))
        return status == 401

    def errors(self, function: HttpFunction) -> Iterator[str]:
        if any(each.name in function.schema["properties"] for each in self._endpoint.origin.placeholders):
            yield "'auth' lets the model pick the host of 'tokenUrl'. Fill it from 'env' or 'context'."
        elif self._endpoint.needs_allow_hosts and not function.target.spec.allow_hosts:
            yield "'auth' has a 'tokenUrl' that can lead to any host. List the hosts in 'allowHosts'."
        for each in (each for field in self.spec.params for each in Template.parse(field).placeholders):
            name = shorten(each.name)
            yield f"'auth.params' holds {{{{{name}}}}}, but no placeholder is filled in a field's name. Write a value."

    def used_parameters(self) -> set[str]:
        """A variable in the token URL is filled before any call."""
        return super().used_parameters() | {each.name for each in Template.parse(self.spec.token_url).placeholders}

    def credential_parameters(self) -> set[str]:
        spec = self.spec
        secrets = [spec.client_secret, *(value for name, value in spec.params.items() if name.endswith("assertion"))]
        placed = in_credential_places([spec.token_url, spec.params])
        return {*placed, *in_credential_places(secrets, is_inside_one=True)}
