"""Stop reasons: why a model stopped, and what that means for the calls in its response."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from toolrelay.core.calls import Call
from toolrelay.core.text import shorten
from toolrelay.formats.base import InvalidMessage


class StopKind(Enum):
    """The category of a stop reason, the same for all providers."""

    FINISHED = auto()
    CUT_OFF = auto()
    """It ran out of tokens, so its last call may be incomplete."""
    UNFINISHED = auto()
    """It goes on in a later response, which may repeat or withdraw the calls."""
    REFUSED = auto()
    """The model declined, or a filter broke it off."""
    FAILED = auto()
    UNKNOWN = auto()


_DISCARD = "Discard it, and ask the model again."
_HINTS = {
    StopKind.UNFINISHED: "Let the model finish it first.",
    StopKind.REFUSED: _DISCARD,
    StopKind.FAILED: _DISCARD,
    StopKind.UNKNOWN: "toolrelay does not know this reason. If it is a normal end, send the calls alone.",
}


class Stop(NamedTuple):
    """The stop reason of one response, with its category."""

    kind: StopKind
    reason: str = ""
    """In the provider's words."""

    def apply(self, calls: list[Call]) -> list[Call]:
        """Marks a call that was cut off. Raises `InvalidMessage` if the calls must not run."""
        if calls and self.kind is not StopKind.FINISHED:
            if hint := _HINTS.get(self.kind):
                raise InvalidMessage(f"The response stopped with '{self.reason}', so its calls must not run. {hint}")
            calls[-1].is_cut_off = True
        return calls


_NOT_GIVEN = Stop(StopKind.FINISHED)


class StopReasons:
    """A provider's stop reasons, by kind. Letter case is ignored, since gateways change it."""

    def __init__(
        self,
        *,
        finished: Iterable[str],
        cut_off: Iterable[str],
        unfinished: Iterable[str] = (),
        refused: Iterable[str] = (),
        failed: Iterable[str] = (),
    ) -> None:
        by_kind = {
            StopKind.FINISHED: finished,
            StopKind.CUT_OFF: cut_off,
            StopKind.UNFINISHED: unfinished,
            StopKind.REFUSED: refused,
            StopKind.FAILED: failed,
        }
        self._stops = {reason.lower(): Stop(kind, reason) for kind, reasons in by_kind.items() for reason in reasons}

    def classify(self, reason: Any) -> Stop:
        """A message without its response gives no reason, and counts as finished."""
        if not reason:
            return _NOT_GIVEN
        return self._stops.get(str(reason).lower()) or Stop(StopKind.UNKNOWN, shorten(str(reason)))
