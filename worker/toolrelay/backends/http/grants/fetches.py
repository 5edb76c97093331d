"""A worker's fetches of stored tokens: one for each account, however many calls wait."""

import asyncio
import math
import time
from collections.abc import Hashable

from toolrelay.backends.http.auth.tokens import no_token
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants.blips import StoreBlips
from toolrelay.backends.http.grants.fetch import REFRESH_TIMEOUT, GrantFetch
from toolrelay.backends.http.grants.record import AccessToken, Account
from toolrelay.core.outcomes import CallFailed
from toolrelay.stores.opening import NoOwnStore
from toolrelay.stores.records import StoreError
from toolrelay.stores.store import Store

_MAX_REFUSED = 10_000
_CLOSE_TIMEOUT = REFRESH_TIMEOUT + 10


class GrantFetches:
    """The fetches under way, and the tokens that an API has refused."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.blips = StoreBlips()
        self._running: dict[Hashable, tuple[GrantFetch, asyncio.Task[AccessToken]]] = {}
        self._refused: dict[Hashable, str] = {}

    async def close(self) -> None:
        """A refresh under way is finished and stored first: its answer holds the only refresh token that works."""
        tasks = [task for fetch, task in self._running.values() if fetch.holds_claim or task.cancel()]
        if tasks:
            _, late = await asyncio.wait(tasks, timeout=_CLOSE_TIMEOUT)
            for task in late:
                task.cancel()

    def refuse(self, account: Account, token: str) -> None:
        """The next fetch replaces this token, unless another worker has done so."""
        if len(self._refused) >= _MAX_REFUSED:
            self._refused.clear()
        self._refused[account.owner, account.variant] = token

    async def get(self, account: Account, context: RequestContext, changed_at: float = -math.inf) -> AccessToken:
        """Raises `CallFailed` or `NoOwnStore`. A fetch that began before `changed_at` may have read an old record."""
        key = account.owner, account.variant
        while True:
            fetch, task = self._running.get(key) or self._start(key, account, context)
            await asyncio.wait([task], timeout=context.send_state.deadline - time.monotonic())
            try:
                token = task.result() if task.done() else None
            except CallFailed as failure:
                raise failure.copy() from None
            except NoOwnStore:
                raise
            except StoreError as error:
                raise no_token(str(error)) from None
            if token is None:
                raise fetch.timeout_failure.copy()
            if fetch.started_at >= changed_at and token.text != self._refused.get(key):
                return token

    def _start(
        self, key: Hashable, account: Account, context: RequestContext
    ) -> tuple[GrantFetch, asyncio.Task[AccessToken]]:
        refused = self._refused.get(key)
        fetch = GrantFetch(self.store, account, refused, context)

        async def run() -> AccessToken:
            try:
                token = await self.blips.wait_out(fetch.run)
            finally:
                del self._running[key]
            if self._refused.get(key) == refused:
                self._refused.pop(key, None)
            return token

        task = asyncio.create_task(run(), name="fetch a stored token")
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._running[key] = fetch, task
        return fetch, task
