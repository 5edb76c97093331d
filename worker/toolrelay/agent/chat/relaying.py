"""Runs a turn's calls on the client, with the user's approval where they need it."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from toolrelay import Client, Result
from toolrelay.agent.deadline import Deadline
from toolrelay.agent.history import Row
from toolrelay.calls import LONGEST_WAIT
from toolrelay.errors import ToolrelayError
from toolrelay.outcomes import CallFailed, Outcome
from toolrelay.results.truncation import error_result

Approver = Callable[[Result], bool | Awaitable[bool]]

_DECLINED = CallFailed(Outcome.APPROVAL_REQUIRED, "This call was not sent: the user declined it. Do not make it again.")
_NOBODY_TO_ASK = CallFailed(
    Outcome.APPROVAL_REQUIRED, "This call was not sent: it needs the user's approval, and nobody can be asked here."
)


def failed(call: Row, failure: CallFailed) -> Result:
    return Result(call.tool_call_id, call.name, call.content, failure.outcome, error_result(failure).content)


@dataclass
class Relay:
    client: Client
    context: Mapping[str, Any] | None
    approve: Approver | None
    deadline: Deadline

    async def run(self, calls: list[Row], record: Callable[[list[Result]], None]) -> None:
        """Records what is known even if it is interrupted. A call that is under way then is left without a result."""
        results = {result.id: result for result in await self._send(calls, [])}
        try:
            again, digests = await self._ask_the_user(calls, results)
            for call in again:
                del results[call.tool_call_id]
            results |= {result.id: result for result in await self._send(again, digests)}
        finally:
            record([results[call.tool_call_id] for call in calls if call.tool_call_id in results])

    async def _ask_the_user(self, calls: list[Row], results: dict[Any, Result]) -> tuple[list[Row], list[str]]:
        """The calls to send again, and their digests. While one call awaits approval, no write of its turn is sent."""
        asking = [(call, digest) for call in calls if (digest := results[call.tool_call_id].approval)]
        approved = []
        for call, digest in asking:
            if await self._is_approved(results[call.tool_call_id]):
                approved.append((call, digest))
            else:
                results[call.tool_call_id] = failed(call, _DECLINED if self.approve else _NOBODY_TO_ASK)
        # The whole turn, so that a read sees the write before it. After a no, the other writes may no longer be meant.
        again = calls if approved and approved == asking else [call for call, _ in approved]
        return again, [digest for _, digest in approved]

    async def _is_approved(self, result: Result) -> bool:
        if not self.approve:
            return False
        with self.deadline.paused():
            verdict = self.approve(result)
            return (await verdict if inspect.isawaitable(verdict) else verdict) is True

    async def _send(self, calls: list[Row], digests: list[str]) -> list[Result]:
        turn = [{"id": call.tool_call_id, "name": call.name, "arguments": call.content} for call in calls]
        timeout = self.deadline.at_most(LONGEST_WAIT)
        try:
            return (await self.client.answer(turn, timeout=timeout, context=self.context, approved=digests)).results
        except ToolrelayError as fault:  # Such as a turn over the limits. Nothing was sent.
            return [failed(call, CallFailed(Outcome.INVALID_MESSAGE, str(fault))) for call in calls]
