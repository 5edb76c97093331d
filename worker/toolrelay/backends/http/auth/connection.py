"""Connections: each user's own account at an API."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from toolrelay.backends.http.auth.oauth2 import ClientAuth, OAuth2, OAuth2Spec, TokenRequest
from toolrelay.backends.http.auth.tokens import TokenFlow, TokenSpec
from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.grants.consent import OWN_FIELDS
from toolrelay.backends.http.grants.record import Account
from toolrelay.backends.http.render.endpoint import parse_endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import compile_url
from toolrelay.core.calls import Actor
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.redaction import LayeredRedactor
from toolrelay.functions.fields import CommaSeparated
from toolrelay.functions.options import ActorKey
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import placeholder_names
from toolrelay.functions.values import RenderErrors, Values

_MAX_CLIENTS = 1000
_NOBODY = ("connection",)


class ConnectionSpec(TokenSpec):
    """An OAuth 2 client to which each user, or each tenant, connects an account of their own."""

    type: Literal["connection"]
    """The kind of sign-in."""
    authorize_url: str
    """Where the user is sent to agree."""
    token_url: str
    """Where tokens are asked for."""
    client_id: str
    """The client's id."""
    client_secret: str = ""
    """The client's secret, as the placeholder of a secret."""
    client_auth: ClientAuth = ClientAuth.BASIC
    """Whether the client's id and secret go in a Basic header or in the body."""
    scopes: Annotated[list[str], CommaSeparated] = []
    """The scopes to ask for."""
    params: dict[str, str] = {}
    """Further fields of the authorization URL, such as access_type or prompt."""
    per: ActorKey = ActorKey.USER
    """Whose a connection is."""


class ConnectionAuth(TokenFlow[ConnectionSpec]):
    """Signs with the token of the actor's connection."""

    spec_type = ConnectionSpec
    is_per_actor = True

    def __init__(self, spec: ConnectionSpec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        keys = spec.model_dump(include={"token_url", "client_id", "client_secret", "client_auth"})
        self._client = OAuth2(OAuth2Spec.model_construct(grant="refresh_token", **keys), parameters, variables)
        try:
            self._authorize = parse_endpoint(self.parse(spec.authorize_url.strip()), variables)
        except ValueError as error:
            raise ValueError(f"has an 'authorizeUrl' that {error}") from None
        fields = {"scope": " ".join(spec.scopes), **spec.params}
        self._fields = {name: self.compile(text) for name, text in fields.items() if text}
        self._requests: dict[str, TokenRequest] = {}

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> Account:
        """Nearly every call has the same client as the last, and needs no token request."""
        key = repr([*map(values.get, self._client_parameters)])
        if not (request := self._requests.get(key)):
            request = self._client.render(values, errors, CallRedactor(redactor.secrets))
            if len(self._requests) >= _MAX_CLIENTS:
                self._requests.clear()
            if not errors:
                self._requests[key] = request
        return Account(request, _NOBODY)

    def assign(self, account: Account, actor: Actor, redactor: CallRedactor) -> None:
        user = actor.user if self.spec.per is ActorKey.USER else None
        if not (user if self.spec.per is ActorKey.USER else actor.tenant):
            message = f"The actor has no '{self.spec.per}', whose connection this needs. Set it in `actor` or --actor."
            raise CallFailed(Outcome.INVALID_MESSAGE, message)
        client = account.request
        account.owner = "connection", client.request.url, client.client_id, actor.tenant, user
        # It stands for the token, which is not known yet, so that a 429 slows no other account's calls.
        redactor.used += (f"{hash(account.owner):x}",)

    def authorize_url(self, values: Values, errors: RenderErrors) -> str:
        origin, target = compile_url(self._authorize, self.parameters)(values, errors)
        fields = {name: text for name, render in self._fields.items() if (text := render(values, errors)) is not None}
        query = urlencode(fields, quote_via=quote)
        return f"{origin}{target}{query and ('&' if '?' in target else '?')}{query}"

    async def sign(self, request: Request, context: RequestContext) -> None:
        connections, account = context.tokens.connections, context.credentials
        assert connections
        held = connections.held(account.owner) or await connections.get(account, context)
        request.headers["Authorization"] = self.prefix + held.text
        if account.last_token not in (None, held.text):  # An earlier page may hold it, and is not redacted yet.
            context.redactor.per_call += (account.last_token,)
        account.last_token = held.text
        # Through `per_call`, a worker with thousands of users would build a redactor for nearly every call.
        context.redactor.tokens = LayeredRedactor(settled=held.redactor, recent=context.tokens.redactor)

    def discard(self, token: str, context: RequestContext) -> None:
        assert context.tokens.connections
        context.tokens.connections.refuse(context.credentials, token)

    def errors(self, function: HttpFunction) -> Iterator[str]:
        yield from self._client.errors(function)
        if not function.api or function.api.defaults.get("auth") != function.source.get("auth"):
            yield "'auth' of type connection belongs to an API. Move it to an entry with 'api' and 'baseUrl'."
        for name in sorted(self.used_parameters() & function.schema["properties"].keys()):
            yield f"'auth' lets the model fill '{name}'. Give it 'secret', 'env', 'context' or 'actor'."
        for name in sorted(self.spec.params.keys() & OWN_FIELDS):
            yield f"'auth.params' sets '{name}', which toolrelay fills. Remove it."
        for name in sorted(super().used_parameters() & placeholder_names(self.spec.client_secret)):
            yield f"'auth' would show the client's secret '{name}' to the user, in the authorization URL. Remove it."

    def used_parameters(self) -> set[str]:
        return super().used_parameters() | self._client.used_parameters()

    def credential_parameters(self) -> set[str]:
        return self._client.credential_parameters()

    @cached_property
    def _client_parameters(self) -> list[str]:
        return sorted(self._client.used_parameters())
