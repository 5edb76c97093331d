"""Answers the requests that make and remove connections, for a worker and for an embedded client."""

import time
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from toolrelay.backends.http.auth.connection import ConnectionAuth
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants import consent
from toolrelay.backends.http.grants.record import Account
from toolrelay.backends.mcp.target import McpTarget, as_http_function
from toolrelay.catalog.catalog import Catalog, CatalogFolder
from toolrelay.core.calls import Envelope
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.send_state import SendState
from toolrelay.core.text import shorten, suggestion
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.secrets import SecretStore
from toolrelay.functions.function import Function
from toolrelay.functions.supplied import ValueSupplier, supplied_value_error
from toolrelay.functions.templates import placeholder_names
from toolrelay.functions.values import RenderErrors, Values
from toolrelay.stores.opening import why_no_store
from toolrelay.stores.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class _SignIn:
    """An API's `auth`, filled for one actor."""

    function: Function
    account: Account
    authorize_url: str
    values: Values
    redactor: CallRedactor


class Connector:
    """Finds the API that a request names, and hands the request on with that API's client."""

    def __init__(self, catalog: CatalogFolder, secrets: SecretStore, backend: HttpBackend) -> None:
        self._catalog = catalog
        self._secrets = secrets
        self._backend = backend

    @property
    def is_needed(self) -> bool:
        """True also for an API with errors, since the answer then names them."""
        auths = (entry.source.get("auth") for entry in self._catalog.current.api_entries)
        return any("connection" in str(auth.get("type") if isinstance(auth, dict) else auth).lower() for auth in auths)

    async def answer(self, request: ConnectionRequest, body: Any, envelope: Envelope) -> dict[str, str]:
        """Raises `ToolrelayError`, whose message holds no credential."""
        if not (store := self._backend.store):
            raise ToolrelayError(f"No connection can be changed: {why_no_store(self._backend.settings)}")
        try:
            if request is ConnectionRequest.FINISH:
                return {"api": await self._finish(store, _field(body, "url", str), envelope)}
            sign_in = self._sign_in(api := _field(body, "api", str), envelope)
        except CallFailed as failure:
            raise ToolrelayError(failure.message) from None
        account = sign_in.account
        if request is ConnectionRequest.CONNECT_URL:
            consent.check_redirect_uri(redirect_uri := _field(body, "redirect_uri", str))
            url = await consent.start(store, api, envelope.actor, account, sign_in.authorize_url, redirect_uri)
            return {"api": api, "url": url}
        if request is ConnectionRequest.DISCONNECT:
            await consent.remove(store, account)
        elif not (envelope.redelivered and await consent.was_saved_by(store, account, envelope.message_id)):
            await consent.save(store, account, _field(body, "tokens", dict), envelope.message_id)
        return {"api": api}

    async def _finish(self, store: Store, url: str, envelope: Envelope) -> str:
        pending, code = await consent.take_authorization(store, url, envelope.actor)
        sign_in = self._sign_in(pending.api, envelope)
        function, account, backend = sign_in.function, sign_in.account, self._backend
        if isinstance(function.target, McpTarget):
            function = as_http_function(function)
        deadline = min(envelope.deadline, time.monotonic() + backend.settings.timeout)
        send_state = SendState.detached(deadline)
        context = RequestContext(function, account.request.endpoint, sign_in.redactor, send_state, backend.tokens)
        if tls := function.target.spec.tls:
            context.tls = await backend.certificates.context_for(tls, function.parameters, sign_in.values)
        await consent.finish(store, pending, code, account, context)
        return pending.api

    def _sign_in(self, api: str, envelope: Envelope) -> _SignIn:
        function = _find_api(api, self._catalog.current).compiled(_with_sign_in_parameters)
        auth, secrets = function.target.auth, self._secrets.current
        if unset := function.unset(secrets.values):
            raise ToolrelayError(f"The API {api} cannot be used: {unset[0]}")
        values, redactor = function.compiled(ValueSupplier).supply(secrets, envelope.context, envelope.actor)
        errors: RenderErrors = {}
        account, authorize_url = auth.render(values, errors, redactor), auth.authorize_url(values, errors)
        for name, why in errors.items():
            raise supplied_value_error(function.parameters[name], why)
        auth.assign(account, envelope.actor, redactor)
        return _SignIn(function, account, authorize_url, values, redactor)


def _find_api(name: str, catalog: Catalog) -> Function:
    for entry in catalog.api_entries:
        if entry.name == name and entry.errors:
            raise ToolrelayError(f"The API {name} has errors in its file. `toolrelay check` lists them.")
    if not (definition := catalog.apis.get(name)):
        raise ToolrelayError(f"There is no API '{shorten(name)}'.{suggestion(name, catalog.apis)}")
    if not isinstance(getattr(definition.function.target, "auth", None), ConnectionAuth):
        raise ToolrelayError(f"The API {name} has no connections. Its 'auth' would need the type connection.")
    return definition.function


def _with_sign_in_parameters(function: Function) -> Function:
    """Connecting must not need the context and the secrets that only the API's calls use."""
    tls = function.target.spec.tls
    names = function.target.auth.used_parameters()
    names |= placeholder_names(tls.cert, tls.key) if tls else set()
    names |= placeholder_names(*(function.parameters[name].secret for name in names))
    spec = function.spec.model_copy(update={"parameters": [p for p in function.spec.parameters if p.name in names]})
    variables = {name: value for name, value in function.variables.items() if name in names}
    return replace(function, spec=spec, variables=variables)


def _field(body: Any, key: str, kind: type[T]) -> T:
    if isinstance(body, dict) and isinstance(value := body.get(key), kind):
        return value
    raise ToolrelayError(f"'{key}' should be {'text' if kind is str else 'a dict'}.")
