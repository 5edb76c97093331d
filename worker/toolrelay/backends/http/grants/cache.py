"""The access tokens of connections, held in memory for as long as no connection has been removed or replaced.

Each such change rewrites one record, whose version every busy worker reads a few times a second. So a call costs no
request to the store.
"""

import asyncio
import math
import time
from dataclasses import dataclass

from toolrelay.backends.http.auth.tokens import no_token
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants.fetches import GrantFetches
from toolrelay.backends.http.grants.record import Account
from toolrelay.credentials.redaction import Redactor
from toolrelay.stores.opening import NoOwnStore
from toolrelay.stores.records import StoreError
from toolrelay.stores.store import Owner, Store

MAX_STALENESS = 0.25
"""Seconds after a change in which a worker may still sign with the old token."""

_CHANGES = ("connection-changes",)
_MAX_TOKENS = 20_000


@dataclass(slots=True)
class HeldToken:
    """A connection's access token, with what finds it in a text."""

    text: str
    redactor: Redactor
    good_until: float
    """On the clock of `time.monotonic`."""
    changed_at: float
    """It was read after the change that this worker saw then."""


class ConnectionCache:
    """The tokens that this worker has used last."""

    def __init__(self, fetches: GrantFetches) -> None:
        self._fetches = fetches
        self._held: dict[Owner, HeldToken] = {}
        self._changes: bytes | None = None
        self._changed_at = self._checked_at = -math.inf
        self._check: asyncio.Task[StoreError | None] | None = None

    def close(self) -> None:
        if self._check:
            self._check.cancel()

    def held(self, owner: Owner) -> HeldToken | None:
        """The token, if it can be used without waiting."""
        now = time.monotonic()
        if now - self._checked_at > MAX_STALENESS / 2:
            self._start_check()  # Early, so that a busy worker never waits for one.
            if now - self._checked_at > MAX_STALENESS:
                return None
        held = self._held.get(owner)
        return held if held and now < held.good_until and held.changed_at == self._changed_at else None

    async def get(self, account: Account, context: RequestContext) -> HeldToken:
        """Raises `CallFailed`."""
        await self._wait_for_check(context)
        if held := self.held(account.owner):
            return held
        changed_at = self._changed_at
        try:
            token = await self._fetches.get(account, context, changed_at)
        except NoOwnStore as error:
            raise no_token(str(error)) from None
        held = self._held.pop(account.owner, None)
        if not held or held.text != token.text:
            held = HeldToken(token.text, Redactor([token.text]), 0, 0)
            context.tokens.redact_everywhere(token.text)
        held.good_until, held.changed_at = time.monotonic() + token.seconds_left, changed_at
        self._held[account.owner] = held
        if len(self._held) > _MAX_TOKENS:
            del self._held[next(iter(self._held))]
        return held

    def refuse(self, account: Account, token: str) -> None:
        """Forgets a token that the API has refused, unless another call has replaced it already."""
        if (held := self._held.get(account.owner)) is None or held.text == token:
            self._held.pop(account.owner, None)
            self._fetches.refuse(account, token)

    async def _wait_for_check(self, context: RequestContext) -> None:
        oldest_allowed = time.monotonic() - MAX_STALENESS
        while self._checked_at < oldest_allowed:
            check = self._start_check()
            await asyncio.wait([check], timeout=context.send_state.deadline - time.monotonic())
            if error := check.result() if check.done() else "The store did not answer in time.":
                raise no_token(str(error))

    def _start_check(self) -> asyncio.Task[StoreError | None]:
        if not self._check or self._check.done():
            self._check = asyncio.create_task(self._read_changes(), name="check for changed connections")
        return self._check

    async def _read_changes(self) -> StoreError | None:
        started = time.monotonic()
        try:
            changes = await self._fetches.blips.wait_out(lambda: self._fetches.store.version(_CHANGES))
        except StoreError as error:
            return error
        if changes != self._changes:
            self._changes, self._changed_at = changes, time.monotonic()
        self._checked_at = started
        return None


async def publish_change(store: Store) -> None:
    """Returns when no worker signs with a token that was removed or replaced before this call."""
    await store.put(_CHANGES, b"")
    await asyncio.sleep(MAX_STALENESS)
