"""A grant as the store holds it, and whose it is."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import msgspec

from toolrelay.backends.http.auth.token_endpoint import is_token
from toolrelay.backends.http.auth.tokens import Token
from toolrelay.stores.store import Owner, Record

if TYPE_CHECKING:
    from toolrelay.backends.http.auth.oauth2 import TokenRequest


@dataclass(slots=True)
class Account:
    """A call's reference to a stored grant: whose it is, and the request that refreshes it."""

    request: "TokenRequest"
    """To the token endpoint, less the refresh token."""
    owner: Owner
    variant: str = ""
    """Functions that share a refresh token may ask it for different access tokens."""
    first_refresh_token: str | None = None
    """From a function's secret. A connection has none."""
    last_token: str | None = None
    """The access token that this call's last request was signed with."""


class AccessToken(msgspec.Struct, frozen=True):
    """An access token that all workers use."""

    text: str
    good_until: float | None
    """Unix seconds. With None, it lasts until the API refuses it."""

    @property
    def seconds_left(self) -> float:
        return math.inf if self.good_until is None else self.good_until - time.time()


class Grant(msgspec.Struct, frozen=True):
    """The tokens of one account."""

    refresh_token: str | None = None
    access_tokens: dict[str, AccessToken] = {}
    """By variant."""
    refresher: str | None = None
    """The process that has the right to use the refresh token."""
    claimed_at: float = 0
    """Unix seconds."""
    is_revoked: bool = False
    saved_by: str | None = None
    """The id of the message that saved it. Its second delivery must not bring a spent refresh token back."""

    @classmethod
    def read(cls, record: Record) -> Self:
        return msgspec.json.decode(record.value, type=cls)

    def record(self) -> Record:
        return Record(msgspec.json.encode(self))

    def claimed_by(self, process: str | None) -> Self:
        return msgspec.structs.replace(self, refresher=process, claimed_at=time.time() if process else 0)

    def with_answer(self, fields: Mapping[str, Any], asked_at: float, variant: str = "") -> Self:
        """Takes whichever tokens a token endpoint's answer has. `asked_at` is in Unix seconds."""
        access_tokens = {name: token for name, token in self.access_tokens.items() if token.seconds_left > 0}
        if is_token(text := fields.get("access_token")):
            good_until = Token.lasting(text, fields.get("expires_in"), asked_at).good_until
            access_tokens[variant] = AccessToken(text, good_until if math.isfinite(good_until) else None)
        refresh_token = new if is_token(new := fields.get("refresh_token")) else self.refresh_token
        return msgspec.structs.replace(self, refresh_token=refresh_token, access_tokens=access_tokens)
