"""The interface between the executor and whatever runs a function."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from structlog.typing import FilteringBoundLogger

from toolrelay.core.calls import Envelope
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.core.settings import Settings
from toolrelay.functions.preparation import Prepared
from toolrelay.functions.target import Target
from toolrelay.stores.store import Store


class Pacer(Protocol):
    """The limits that a call's requests keep to. A back end that makes one request for a call may ignore it."""

    is_admitted: bool
    """The next request may go. That is so for a call's first."""

    async def wait(self) -> None:
        """Returns once a retry or a further page may go. Raises `CallFailed`."""

    def request_ended(self, failure: CallFailed | None = None, retry_after: float | None = None) -> bool:
        """True if a failure is not this call's own, so that its retry should cost it nothing."""


@dataclass(slots=True)
class Invocation:
    """One call, as a back end gets it."""

    prepared: Prepared
    send_state: SendState
    pacer: Pacer
    key: str | None
    """The same for every delivery of this call. Only for a target that `needs_key`."""
    envelope: Envelope
    log: FilteringBoundLogger | None
    """For redacted requests and responses. Only at the log level `Detailed`."""


class Backend(ABC):
    """A way to run functions. One instance serves all the calls of an executor."""

    target_type: ClassVar[type[Target]]

    def __init__(self, settings: Settings, store: Store | None) -> None:
        self.settings = settings
        self.store = store
        """With None, no function that `needs_store` is active."""

    def link(self, backends: Mapping[type[Target], "Backend"]) -> None:  # noqa: B027 (most back ends stand alone)
        """Runs once all back ends exist, for one that builds on another."""

    @abstractmethod
    def send(self, invocation: Invocation) -> Awaitable[CallResult]:
        """Gives an `ok` result, or raises `CallFailed` or `TimeoutError`, by `send_state.deadline`. All is redacted.

        The promise rests on two duties. Call `send_state.before_first_byte()` right before anything can take effect,
        with no `await` in between. Set `send_state.in_doubt` when it then cannot be known whether it did.
        """

    async def resume(self, invocation: Invocation, state: Any) -> CallResult:
        """Follows a call for which `send` raised `Resumable` with this state. It never makes that call again."""
        raise CallFailed(Outcome.INVALID_ARGUMENTS, "The function has changed, so that call can no longer be followed.")

    async def close(self) -> None:  # noqa: B027 (most back ends hold nothing)
        """Runs once no call is under way."""
