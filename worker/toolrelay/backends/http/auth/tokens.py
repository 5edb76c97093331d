"""Access tokens: cached, and fetched once however many calls wait."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from typing_extensions import TypeVar

from toolrelay.backends.http.auth.flow import AuthFlow, AuthSpec, Status
from toolrelay.backends.http.auth.rotation import RefreshTokens
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outage, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.credentials.redaction import LayeredRedactor
from toolrelay.functions.fields import CommaSeparated

if TYPE_CHECKING:
    from toolrelay.backends.http.exchanges import Exchanges
    from toolrelay.backends.http.grants.cache import ConnectionCache
    from toolrelay.backends.http.grants.fetches import GrantFetches

_MAX_TOKENS = 50_000
_MAX_SHARED = 128
_MAX_RECENT = 16
_FETCH_TIMEOUT = 30
_MAX_MARGIN = 60


@dataclass(frozen=True, slots=True)
class Token:
    """An access token."""

    text: str
    good_until: float
    """On the clock of `time.monotonic`."""

    @classmethod
    def lasting(cls, text: str, seconds: object, since: float) -> Self:
        """One that is replaced shortly before its end. If `seconds` is no number, it lasts until it is refused."""
        try:
            life = float(str(seconds))
        except ValueError:
            return cls(text, math.inf)
        return cls(text, since + life - min(life / 10, _MAX_MARGIN))


class TokenSource(ABC):
    """The source of a call's token: its key in the cache, and how to fetch it."""

    @abstractmethod
    def cache_key(self) -> Hashable:
        """Calls with the same key share a token."""

    @abstractmethod
    async def fetch(self, context: RequestContext) -> Token:
        """Raises `CallFailed`. `context` has a deadline of its own, and its requests are not signed or logged."""

    def refuse(self, token: str, context: RequestContext) -> None:  # noqa: B027 (most sources keep no token)
        """Makes the next `fetch` give another one."""


class Tokens:
    """The cache of access tokens, by their source."""

    def __init__(
        self, exchanges: "Exchanges", grants: "GrantFetches | None", connections: "ConnectionCache | None"
    ) -> None:
        self.exchanges = exchanges
        self.grants = grants
        self.connections = connections
        """Like `grants`, None where there is no store."""
        self.refresh_tokens = RefreshTokens()
        self._fetches: dict[Hashable, asyncio.Task[Token | CallFailed]] = {}
        self._newest: deque[str] = deque(maxlen=_MAX_SHARED)
        self.redactor: LayeredRedactor | None = None
        """An API may hand a token back to any call."""

    async def close(self) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        if self.grants and self.connections:
            self.connections.close()
            await self.grants.close()

    def redact_everywhere(self, token: str) -> None:
        self._newest.append(token)
        self.redactor = (self.redactor or LayeredRedactor()).covering(self._newest, _MAX_RECENT)

    def discard(self, source: TokenSource, token: str, context: RequestContext) -> None:
        """Forgets a token that the API has refused, unless another call has replaced it already."""
        fetch = self._fetches.get(key := _cache_key(source, context))
        if fetch and fetch.done() and _valid_token(fetch) == token:
            del self._fetches[key]
            source.refuse(token, context)

    async def get(self, source: TokenSource, context: RequestContext) -> str:
        """Raises `CallFailed`."""
        fetch = self._fetches.get(key := _cache_key(source, context))
        if fetch is None or (fetch.done() and not _valid_token(fetch)):
            self._fetches.pop(key, None)  # A renewed token is the newest, and so the last to be dropped.
            # A task of its own, so that the call which happens to be first does not lend the others its deadline.
            fetch = self._fetches[key] = asyncio.create_task(self._fetch(source, context), name="fetch a token")
            if len(self._fetches) > _MAX_TOKENS:
                del self._fetches[next(iter(self._fetches))]
        if not fetch.done():
            await asyncio.wait([fetch], timeout=context.send_state.deadline - time.monotonic())
        token = fetch.result() if fetch.done() else no_token("The token endpoint did not answer in time.", Outage)
        if isinstance(token, CallFailed):
            raise token.copy()
        context.redactor.tokens = self.redactor  # With those that came while this call waited.
        if token.text not in context.redactor.per_call:
            context.redactor.per_call += (token.text,)
        return token.text

    async def _fetch(self, source: TokenSource, context: RequestContext) -> Token | CallFailed:
        send_state = SendState.detached(time.monotonic() + _FETCH_TIMEOUT)
        try:
            # Never logged: a response holds a token that nothing can redact yet.
            token = await source.fetch(replace(context, send_state=send_state, credentials=None, log=None))
        except CallFailed as failure:
            return failure
        self.redact_everywhere(token.text)
        return token


class TokenSpec(AuthSpec):
    """The keys of every scheme that sends a token."""

    renew_on: Annotated[list[Status], CommaSeparated] = [401]
    """Statuses by which the API refuses a token. The request is then sent once more, with a new one."""


TokenSpecT = TypeVar("TokenSpecT", bound=TokenSpec, default=Any)


class TokenFlow(AuthFlow[TokenSpecT]):
    """A flow whose `render` gives a `TokenSource`. It signs with the token that is cached for that."""

    is_shown_in_dry_runs = False  # There is no token before one is asked for.
    prefix = "Bearer "

    async def sign(self, request: Request, context: RequestContext) -> None:
        request.headers[self.headers[0]] = self.prefix + await context.tokens.get(context.credentials, context)

    def renew(self, status: int, request: Request, context: RequestContext) -> bool:
        if is_refused := status in self.spec.renew_on:
            self.discard(request.headers[self.headers[0]].removeprefix(self.prefix), context)
        return is_refused

    def discard(self, token: str, context: RequestContext) -> None:
        context.tokens.discard(context.credentials, token, context)


def no_token(cause: str, kind: type[CallFailed] = CallFailed, **details: Any) -> CallFailed:
    return kind(Outcome.AUTH_FAILED, f"This call was not sent: there is no access token. {cause}", **details)


def _cache_key(source: TokenSource, context: RequestContext) -> Hashable:
    """A token may be issued for the client certificate alone, or be bound to it."""
    return source.cache_key(), context.tls


def _valid_token(fetch: asyncio.Task[Token | CallFailed]) -> str | None:
    token = None if fetch.cancelled() or fetch.exception() else fetch.result()
    return token.text if isinstance(token, Token) and time.monotonic() < token.good_until else None
