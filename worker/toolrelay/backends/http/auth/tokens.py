"""OAuth2 access tokens: cached, and fetched once however many calls wait."""

import asyncio
import math
import re
import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from toolrelay.backends.http import retries
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outage, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.credentials.redaction import LayeredRedactor
from toolrelay.results.decoding import decode_text
from toolrelay.results.response import Response

if TYPE_CHECKING:
    from toolrelay.backends.http.exchanges import Exchanges

_MAX_TOKENS = 50_000
_MAX_SHARED = 128
_MAX_RECENT = 16
_FETCH_TIMEOUT = 30
_MAX_ATTEMPTS = 4
_MAX_MARGIN = 60
_MAX_ANSWER_BYTES = 2**17
"""Several times what fits in a header. An answer is parsed on the event loop."""


@dataclass(frozen=True, slots=True)
class _Token:
    text: str
    good_until: float


class Tokens:
    """The cache of access tokens, by the request that fetches them."""

    def __init__(self, exchanges: "Exchanges") -> None:
        self._exchanges = exchanges
        self._fetches: dict[Hashable, asyncio.Task[_Token | CallFailed]] = {}
        self._newest: deque[str] = deque(maxlen=_MAX_SHARED)
        self.redactor: LayeredRedactor | None = None
        """An API may hand a token back to any call."""

    def close(self) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()

    def discard(self, request: Request, token: str) -> None:
        """Forgets a token that the API has refused, unless another call has replaced it already."""
        fetch = self._fetches.get(_cache_key(request))
        if fetch and fetch.done() and _valid_token(fetch) == token:
            del self._fetches[_cache_key(request)]

    async def get(self, request: Request, endpoint: Endpoint, context: RequestContext) -> str:
        """Raises `CallFailed`."""
        fetch = self._fetches.get(key := _cache_key(request))
        if fetch is None or (fetch.done() and not _valid_token(fetch)):
            self._fetches.pop(key, None)  # A renewed token is the newest, and so the last to be dropped.
            # A task of its own, so that the call which happens to be first does not lend the others its deadline.
            fetch = self._fetches[key] = asyncio.create_task(
                self._fetch(request, endpoint, context), name="fetch a token"
            )
            if len(self._fetches) > _MAX_TOKENS:
                del self._fetches[next(iter(self._fetches))]
        if not fetch.done():
            await asyncio.wait([fetch], timeout=context.send_state.deadline - time.monotonic())
        token = fetch.result() if fetch.done() else _failure("The token endpoint did not answer in time.", Outage)
        if isinstance(token, CallFailed):
            raise type(token)(token.outcome, token.message, **token.details)
        context.redactor.tokens = self.redactor  # With those that came while this call waited.
        if token.text not in context.redactor.per_call:
            context.redactor.per_call += (token.text,)
        return token.text

    async def _fetch(self, request: Request, endpoint: Endpoint, context: RequestContext) -> _Token | CallFailed:
        asked_at = time.monotonic()
        send_state = SendState(lambda: True, deadline=asked_at + _FETCH_TIMEOUT)
        try:
            # Never logged: the response holds a token that nothing can redact yet.
            response = await self._ask(
                request, replace(context, endpoint=endpoint, send_state=send_state, credentials=None, log=None)
            )
        except CallFailed as error:
            return _failure(error.message.replace("The API", "The token endpoint").replace("the API", "it"), Outage)
        fields = _fields_of(response)
        text = fields.get("access_token")
        if response.status < 300 and isinstance(text, str) and re.fullmatch(r"[ -~]+", text):
            self._newest.append(text)
            self.redactor = (self.redactor or LayeredRedactor()).covering(self._newest, _MAX_RECENT)
            return _Token(text, asked_at + _useful_life(fields.get("expires_in")))
        told = ": ".join(str(fields[key]) for key in ("error", "error_description") if key in fields) or "no token"
        cause = f"The token endpoint answered {response.status} ({context.redactor.redact(told)[:300]})."
        retry_after = retries.parse_retry_after(response.headers.get("Retry-After"))
        return _failure(
            cause, Outage if response.status >= 500 else CallFailed, retryAfter=retry_after and math.ceil(retry_after)
        )

    async def _ask(self, request: Request, context: RequestContext) -> Response:
        """Every waiting call fails with this request, so it is retried whatever their functions allow."""
        for attempt in range(1, _MAX_ATTEMPTS):
            pause = retries.backoff(attempt)
            try:
                response = await self._exchanges.make(request, context)
            except CallFailed as failure:
                if failure.outcome not in (Outcome.UNREACHABLE, Outcome.INTERRUPTED):
                    raise
            else:
                pause += retries.parse_retry_after(response.headers.get("Retry-After")) or 0
                is_transient = response.status in (408, 429) or response.status >= 500
                if not is_transient or time.monotonic() + pause >= context.send_state.deadline:
                    return response
            await asyncio.sleep(pause)
        return await self._exchanges.make(request, context)


def _fields_of(response: Response) -> dict[str, Any]:
    """Some providers answer with a form, under any content type."""
    if len(response.body) > _MAX_ANSWER_BYTES:
        return {"error": f"over {_MAX_ANSWER_BYTES // 1024} KiB, which is too large for a token"}
    text = decode_text(response)
    answer = exactjson.value_or_text(text)
    return answer if isinstance(answer, dict) else dict(parse_qsl(text.strip()))


def _cache_key(request: Request) -> Hashable:
    return request.origin, request.target, request.body, request.headers.get("Authorization")


def _valid_token(fetch: asyncio.Task[_Token | CallFailed]) -> str | None:
    token = None if fetch.cancelled() or fetch.exception() else fetch.result()
    return token.text if isinstance(token, _Token) and time.monotonic() < token.good_until else None


def _useful_life(expires_in: object) -> float:
    try:
        seconds = float(str(expires_in))
    except ValueError:
        return math.inf  # Until the API refuses it.
    return seconds - min(seconds / 10, _MAX_MARGIN)


def _failure(cause: str, kind: type[CallFailed], **details: Any) -> CallFailed:
    return kind(Outcome.AUTH_FAILED, f"This call was not sent: there is no access token. {cause}", **details)
