"""Checks that each message gets exactly one reply, the right one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import orjson
from aio_pika import DeliveryMode
from aio_pika.abc import AbstractMessage

from bench.workload import Call
from toolrelay.core.errors import ToolrelayError


class Verifier:
    """A record of the calls that were sent, against which each reply is checked."""

    def __init__(self) -> None:
        self.calls = 0
        self.outcomes = Counter[str]()
        """Of the calls that may fail."""
        self.as_tool_message: Callable[[Any], dict[str, Any]] = dict
        self._unanswered: dict[str | None, Sequence[Call]] = {}

    def expect(self, calls: Sequence[Call]) -> None:
        """One message's calls. Its `correlation_id` is the id of the first."""
        self.calls += len(calls)
        self._unanswered[calls[0].id] = calls

    def check(self, reply: AbstractMessage) -> None:
        if (calls := self._unanswered.pop(reply.correlation_id, None)) is None:
            raise ToolrelayError(f"{reply.correlation_id} got a second reply, or was never sent")
        if reply.delivery_mode != DeliveryMode.PERSISTENT:
            raise ToolrelayError(f"the reply to {reply.correlation_id} is not persistent")
        outcome = str(reply.headers.get("outcome")) if calls[0].may_fail else "ok"
        if not self._answers(reply.body, calls, outcome):
            raise ToolrelayError(f"the reply to {reply.correlation_id} is wrong: {reply.body[:500]!r}")
        if calls[0].may_fail:
            self.outcomes[outcome] += 1

    def finish(self) -> None:
        if self._unanswered:
            raise ToolrelayError(f"{next(iter(self._unanswered))} got no reply ({len(self._unanswered)} in all)")

    def _answers(self, body: bytes, calls: Sequence[Call], outcome: str) -> bool:
        try:
            results = orjson.loads(body) if len(calls) > 1 else [orjson.loads(body)]
            return all(
                result["tool_call_id"] == call.id and _ended_as(outcome, call, result)
                for call, result in zip(calls, map(self.as_tool_message, results), strict=True)
            )
        except (ValueError, LookupError, TypeError, AttributeError):  # It has another shape altogether.
            return False


def _ended_as(outcome: str, call: Call, result: dict[str, Any]) -> bool:
    if outcome == "ok":
        return call.is_answered_by(result)
    return bool(orjson.loads(result["content"])["error"]["code"] == outcome)
