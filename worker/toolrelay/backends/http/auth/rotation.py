"""Refresh tokens that a provider has replaced, for a process that has no store to keep them in."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

from toolrelay.core import logs

_MAX_ACCOUNTS = 50_000


@dataclass(slots=True)
class LatestToken:
    """One account's refresh token. Hold `lock` to use it: a provider may revoke a grant whose token comes twice."""

    text: str
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class RefreshTokens:
    """The latest refresh token of each account, in memory."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, LatestToken] = {}
        self._warned_of: set[str] = set()

    def of(self, owner: Hashable, first: str) -> LatestToken:
        latest = self._latest.pop(owner, LatestToken(first))
        self._latest[owner] = latest  # At the end, so that it is the last to be dropped.
        if len(self._latest) > _MAX_ACCOUNTS:
            del self._latest[next(iter(self._latest))]
        return latest

    def replace(self, latest: LatestToken, text: str, provider: str) -> None:
        if text != latest.text and provider not in self._warned_of:
            self._warned_of.add(provider)
            note = "A restart or another worker would send the spent one. Set up the store: see docs/store.md."
            logs.logger().error("token.not_stored", provider=provider, note=note)
        latest.text = text
