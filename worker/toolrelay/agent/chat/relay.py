"""Runs a turn's calls on the client, with the user's approval where they need it."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from toolrelay import Client, FormatName, Result
from toolrelay.agent.deadline import Deadline
from toolrelay.agent.history import Row
from toolrelay.client.options import Options
from toolrelay.client.results import Definitions, refused
from toolrelay.core.calls import CALL_TOOL, MAX_TURN_SECONDS
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import AFTER_A_DECLINE, DECLINED, CallFailed, Outcome
from toolrelay.results.truncation import error_result

Approver = Callable[[Result], bool | Awaitable[bool]]

_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_NO_APPROVER = CallFailed(
    Outcome.APPROVAL_REQUIRED, "This call was not sent: it needs the user's approval, and nobody can be asked here."
)


def failed_result(call: Row, failure: CallFailed) -> Result:
    return Result(call.tool_call_id, call.name, call.content, failure.outcome, error_result(failure).content)


@dataclass
class Relay:
    """The runner of a chat's calls to catalog functions. It asks for approval where a call needs it."""

    client: Client
    options: Options
    """Those that are the same for every turn."""
    approve: Approver | None
    deadline: Deadline
    search: bool

    async def definitions(self, format: FormatName) -> Definitions:
        return await self.client.definitions(format, only=self.options.get("only"), search=self.search)

    async def reads_among(self, calls: list[Row]) -> list[Row]:
        """Those that change nothing."""
        called = [failed_result(call, DECLINED).unwrapped().name for call in calls]
        only = [CALL_TOOL, *filter(_FUNCTION_NAME.fullmatch, called)]
        own = (await self.client.definitions("mcp", only=only)).tools
        if any(tool["name"] == CALL_TOOL for tool in own):  # The catalog's own call_tool wraps no other call.
            called = [call.name for call in calls]
        tools = [*own, *(await self.definitions("mcp")).tools]
        reads = {tool["name"] for tool in tools if tool["annotations"].get("readOnlyHint")}
        return [call for call, name in zip(calls, called, strict=True) if name in reads]

    async def run(self, calls: list[Row], record: Callable[[list[Result]], None]) -> None:
        """Records what is known even if it is interrupted. A call that is under way then is left without a result."""
        results = await self._send(calls, [], [])
        try:
            approved, declined = await self._ask_for_approval(results)
            if approved:
                results = [refused(result, DECLINED) for result in results if result.approval in declined]
                # The whole turn, so that a read sees the write before it.
                results = await self._send(calls, approved, declined)
            elif declined:
                results = [self._unapproved(result) for result in results]
        finally:
            record(results)

    async def _ask_for_approval(self, results: list[Result]) -> tuple[list[str], list[str]]:
        """The digests that were approved, and the others."""
        approved: list[str] = []
        declined: list[str] = []
        for result in results:
            if digest := result.approval:
                (approved if await self._is_approved(result) else declined).append(digest)
        return approved, declined

    async def _is_approved(self, result: Result) -> bool:
        if not self.approve:
            return False
        with self.deadline.paused():
            verdict = self.approve(result.unwrapped())
            return (await verdict if inspect.isawaitable(verdict) else verdict) is True

    def _unapproved(self, result: Result) -> Result:
        """With nothing approved no write would run, so the turn is not sent again."""
        if result.approval:
            return refused(result, DECLINED if self.approve else _NO_APPROVER)
        is_held_back = result.outcome is Outcome.APPROVAL_REQUIRED
        return refused(result, AFTER_A_DECLINE) if is_held_back and self.approve else result

    async def _send(self, calls: list[Row], approved: list[str], declined: list[str]) -> list[Result]:
        turn = [{"id": call.tool_call_id, "name": call.name, "arguments": call.content} for call in calls]
        options: Options = {"timeout": self.deadline.cap(MAX_TURN_SECONDS), "approved": approved, "declined": declined}
        try:
            reply = await self.client.answer(turn, **self.options | options)
        except ToolrelayError as error:  # Such as a turn over the limits. Nothing was sent.
            return [failed_result(call, CallFailed(Outcome.INVALID_MESSAGE, str(error))) for call in calls]
        return reply.results
