"""The tools of one chat, relayed and the caller's own, and what becomes of each call to them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolrelay import FormatName, Result, ToolrelayWarning
from toolrelay.agent.chat.caller_tools import CallerTool
from toolrelay.agent.chat.relay import Relay, failed_result
from toolrelay.agent.history import History, Role, Row, steps_of
from toolrelay.agent.models import ModelResponse
from toolrelay.agent.models.history_conversion import NO_RESULT
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.text import shorten, suggestion

_CUT_OFF = "This call was not made: the token limit cut it off, so its arguments may be incomplete. Make it again."
_INTERRUPTED = CallFailed(Outcome.INTERRUPTED, "The chat stopped before this call's result came. It is safe to repeat.")


@dataclass
class Toolbox:
    """The tools of one chat. It runs, refuses or defers each call, and records it in the history."""

    history: History
    caller_tools: dict[str, CallerTool]
    relay: Relay | None
    on_result: Callable[[Result], object] | None

    async def definitions(self, format: FormatName) -> list[Any]:
        relayed, notes = await self.relay.definitions(format) if self.relay else ([], [])
        if self.relay and not relayed and not self.caller_tools:
            notes = [*notes, "The model has no tools: no function is active and offered. `toolrelay check` lists all."]
        for note in notes:
            warnings.warn(note, ToolrelayWarning, stacklevel=1)
        if both := self.caller_tools.keys() & {tool.get("function", tool)["name"] for tool in relayed}:
            raise ToolrelayError(
                f"{min(both)} is in --tools and in the catalog. Rename one, or leave it out with --only."
            )
        return [*relayed, *(tool.definition(format) for tool in self.caller_tools.values())]

    async def run(self, answer: ModelResponse) -> None:
        """The calls are saved before they run: one that has no row has not run, and one with no result may have."""
        refused, relayed = [], []
        for call in answer.calls:
            if failure := self._refusal(call, is_cut_off=answer.is_cut_off and call is answer.calls[-1]):
                refused.append(failed_result(call, failure))
            elif call.name not in self.caller_tools:
                relayed.append(call)
        self._record(refused, after=answer.rows())
        if self.relay:
            await self.relay.run(relayed, self._record)

    async def close_interrupted(self) -> None:
        """Answers the calls that an earlier run left without a result. None of them is run again."""
        results = []
        unanswered = self._unanswered()
        relayed = [call for call in unanswered if call.name not in self.caller_tools]
        repeatable = await self.relay.reads_among(relayed) if self.relay and relayed else []
        for call in unanswered:
            if call.name in self.caller_tools:
                results += [failed_result(call, failure)] if (failure := self._refusal(call)) else []
            elif call in repeatable:
                results.append(failed_result(call, _INTERRUPTED))
            else:
                results.append(Result(call.tool_call_id, call.name, call.content, Outcome.OUTCOME_UNKNOWN, NO_RESULT))
        self._record(results)

    def pending_caller_calls(self) -> list[dict[str, Any]]:
        """The calls that wait for the caller's tool rows."""
        return [
            {
                "id": call.tool_call_id,
                "name": call.name,
                "arguments": self.caller_tools[call.name].checked(call.content),
            }
            for call in self._unanswered()
        ]

    def _unanswered(self) -> list[Row]:
        last = steps_of(self.history.rows)[-1:]
        return [Row(Role.ASSISTANT, each.arguments, each.id, each.name) for step in last for each in step.unanswered]

    def _refusal(self, call: Row, *, is_cut_off: bool = False) -> CallFailed | None:
        if is_cut_off:
            return CallFailed(Outcome.INVALID_ARGUMENTS, _CUT_OFF)
        if call.name in self.caller_tools:
            try:
                self.caller_tools[call.name].checked(call.content)
            except CallFailed as failure:
                return failure
        elif not self.relay:
            meant = suggestion(call.name, self.caller_tools)
            return CallFailed(Outcome.UNKNOWN_FUNCTION, f"There is no function '{shorten(call.name)}'.{meant}")
        return None

    def _record(self, results: list[Result], after: list[Row] | None = None) -> None:
        rows = [Row(Role.TOOL, result.content, str(result.id), result.name) for result in results]
        self.history.append(*after or (), *rows)
        if self.on_result:
            for result in results:
                self.on_result(result)
