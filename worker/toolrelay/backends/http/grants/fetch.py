"""Getting one account's access token from the store, and refreshing it once for the whole fleet.

A provider may revoke a grant whose refresh token is used twice. So a refresher first writes its name into the record,
and that claim has no expiry: it ends when the refresher ends it, or has died.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from toolrelay.backends.http.auth import token_endpoint
from toolrelay.backends.http.auth.tokens import no_token
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants.blips import RETRY_INTERVAL
from toolrelay.backends.http.grants.record import AccessToken, Account, Grant
from toolrelay.core import logs
from toolrelay.core.outcomes import CallFailed, Outage, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.results.response import Response
from toolrelay.stores.records import StoreUnavailable
from toolrelay.stores.store import Record, Store

T = TypeVar("T")

REFRESH_TIMEOUT = 60
"""Seconds in which the refresher was running. Giving up on an answer may cost the grant, so it is long."""
TAKEOVER_DELAY = 10.0
"""How long a refresher has to be gone. After a restart of the store, a live one needs a moment to show itself."""
MAX_UNPROVEN_CLAIM = 600
"""Seconds that a claim stands if a restart of the store left no way to tell a paused refresher from a dead one."""

_MIN_POLL_INTERVAL = 0.02
_MAX_POLL_INTERVAL = 0.5
_SLOW_STORE = no_token("The store did not answer in time.")
_SLOW_ENDPOINT = no_token("The token endpoint did not answer in time.", Outage)
_SLOW_REFRESHER = no_token("Another worker is still refreshing it. Try again shortly.")


class GrantFetch:
    """One fetch of a usable token. It belongs to no call, and outlives those that wait for it."""

    def __init__(self, store: Store, account: Account, refused: str | None, context: RequestContext) -> None:
        self._store = store
        self._account = account
        self._refused = refused
        # Never logged: the response holds tokens that nothing can redact yet.
        send_state = SendState.detached(math.inf)
        self._context = replace(
            context, redactor=replace(context.redactor), send_state=send_state, credentials=None, log=None
        )
        self.started_at = time.monotonic()
        self.holds_claim = False
        self.timeout_failure = _SLOW_STORE
        """The failure of a call that cannot wait any longer."""

    async def run(self) -> AccessToken:
        """Raises `CallFailed` or `StoreError`."""
        while True:
            self.timeout_failure = _SLOW_STORE
            record = await self._store.get(self._account.owner)
            grant = self._read(record)
            token = grant.access_tokens.get(self._account.variant)
            if token and token.seconds_left > 0 and not (token.text == self._refused and grant.refresh_token):
                return token
            if not grant.refresh_token:
                raise self._auth_required("has expired")
            if grant.refresher and not await self._wait_for_refresher(grant.refresher, grant.claimed_at, record):
                continue
            if token := await self._claim_and_refresh(record, grant):
                return token

    def _read(self, record: Record | None) -> Grant:
        grant = Grant.read(record) if record else Grant(self._account.first_refresh_token)
        if grant.is_revoked:
            raise self._auth_required("was revoked, or has expired")
        if not (record or grant.refresh_token):
            raise self._auth_required("has not been made yet")
        return grant

    async def _wait_for_refresher(self, refresher: str, claimed_at: float, record: Record | None) -> bool:
        """True once the refresher is dead, or False as soon as the record has changed."""
        self.timeout_failure, interval, gone_since = _SLOW_REFRESHER, _MIN_POLL_INTERVAL, math.inf
        while True:
            await asyncio.sleep(interval)
            interval = min(interval * 2, _MAX_POLL_INTERVAL)
            if await self._store.get(self._account.owner) != record:
                return False
            if (is_alive := await self._store.is_alive(refresher)) is None:
                is_alive = time.time() - claimed_at < MAX_UNPROVEN_CLAIM
            gone_since = math.inf if is_alive else min(gone_since, time.monotonic())
            if time.monotonic() - gone_since >= TAKEOVER_DELAY:
                return True

    async def _claim_and_refresh(self, record: Record | None, grant: Grant) -> AccessToken | None:
        """None if the record was changed meanwhile, by another refresher or by the user."""
        claim = grant.claimed_by(await self._store.announce()).record()
        self.holds_claim, failure, result = True, None, grant.claimed_by(None)
        try:
            if not await self._until_written(lambda: self._store.swap(self._account.owner, record, claim)):
                return None
            try:
                result, failure = await self._refresh(result)
            finally:
                was_stored = await self._until_written(lambda: self._settle(claim, grant, result))
        finally:
            self.holds_claim = False
        if was_stored and failure:
            raise failure
        return result.access_tokens[self._account.variant] if was_stored else None

    async def _refresh(self, grant: Grant) -> tuple[Grant, CallFailed | None]:
        """What is to be stored, and why it has no new access token."""
        account, asked_at = self._account, time.time()
        response = await self._ask(str(grant.refresh_token))
        fields = token_endpoint.fields_of(response)
        if response.status < 300:
            grant = grant.with_answer(fields, asked_at, account.variant)
            if token_endpoint.is_token(fields.get("access_token")):
                return grant, None
        if fields.get("error") == "invalid_grant" and response.status < 500 and not account.first_refresh_token:
            tenant, user = list(account.owner)[-2:]
            logs.logger().warning("connection.revoked", api=self._api, tenant=tenant, user=user)
            return Grant(is_revoked=True), self._auth_required("was revoked, or has expired")
        return grant, token_endpoint.refusal(response, self._context)

    async def _ask(self, refresh_token: str) -> Response:
        """The time is counted in steps: a process that wakes from a pause must read the answer that came meanwhile."""
        self.timeout_failure = _SLOW_ENDPOINT
        asking = asyncio.create_task(self._account.request.ask(self._context, refresh_token=refresh_token))
        try:
            for _ in range(REFRESH_TIMEOUT):
                await asyncio.wait([asking], timeout=1)
                if asking.done():
                    return asking.result()
                with suppress(StoreUnavailable):
                    await self._store.announce()
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        raise _SLOW_ENDPOINT.copy()

    async def _settle(self, claim: Record, before: Grant, after: Grant) -> bool:
        """Ends the claim. A store that has lost it in a failover still gets the only refresh token that works."""
        owner, record = self._account.owner, after.record()
        if await self._store.swap(owner, claim, record):
            return True
        while after.refresh_token not in (None, before.refresh_token):
            found = await self._store.get(owner)
            stored = Grant.read(found).refresh_token if found else self._account.first_refresh_token
            if stored != before.refresh_token:
                break
            if await self._store.swap(owner, found, record):
                return True
        return False

    async def _until_written(self, write: Callable[[], Awaitable[T]]) -> T:
        """Never gives up: a claim that may have been written must be ended, and new tokens exist nowhere else."""
        self.timeout_failure = _SLOW_STORE
        while True:
            try:
                return await write()
            except StoreUnavailable as error:
                self.timeout_failure = no_token(str(error))
                await asyncio.sleep(RETRY_INTERVAL)

    @property
    def _api(self) -> str | None:
        return api.name if (api := self._context.function.api) else None

    def _auth_required(self, state: str) -> CallFailed:
        message = (
            f"This call was not sent: the connection to the user's {self._api} account {state}. "
            "Ask the user to connect it, and call again once they have."
        )
        return CallFailed(Outcome.AUTH_REQUIRED, message, api=self._api)
