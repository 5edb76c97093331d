"""Groups rows into what providers want: messages, in which every call stands with its result."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from toolrelay.agent.history.rows import Role, Row


@dataclass(slots=True)
class ToolExchange:
    """A tool call with its result, which is None until there is one."""

    id: str
    name: str
    arguments: str
    result: str | None = None


@dataclass(slots=True)
class Step:
    """One message of a conversation, with its tool calls and their results."""

    role: Role
    text: str = ""
    exchanges: list[ToolExchange] = field(default_factory=list)
    original: Any = None

    @property
    def unanswered(self) -> list[ToolExchange]:
        return [exchange for exchange in self.exchanges if exchange.result is None]


def steps_of(rows: Iterable[Row]) -> list[Step]:
    """Without system rows, and without empty ones: providers refuse those."""
    grouping = _StepBuilder()
    for row in rows:
        if row.is_call:
            grouping.add_call(row)
        elif row.role is Role.TOOL:
            grouping.add_result(row)
        elif row.role is not Role.SYSTEM and row.content.strip():
            grouping.add_step(row.role, row.content, row.original)
    return grouping.steps


class _StepBuilder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._takes_calls = False
        self._waiting: dict[tuple[str, str | None], tuple[Step, deque[ToolExchange]]] = {}
        """By id and name, from the last step that used them: some models start their ids again in each turn."""

    def add_step(self, role: Role, text: str = "", original: Any = None) -> None:
        self.steps.append(Step(role, text, original=original))
        self._takes_calls = role is Role.ASSISTANT

    def add_call(self, row: Row) -> None:
        if not self._takes_calls or row.original:
            self.add_step(Role.ASSISTANT, original=row.original)
        step, exchange = self.steps[-1], ToolExchange(row.tool_call_id, row.name, row.content)
        step.exchanges.append(exchange)
        for key in set(product((exchange.id, ""), (exchange.name, None))):
            if key not in self._waiting or self._waiting[key][0] is not step:
                self._waiting[key] = step, deque()
            self._waiting[key][1].append(exchange)

    def add_result(self, row: Row) -> None:
        exchange = self._call_of(row) or self._synthetic_call_for(row)
        exchange.result, exchange.name = row.content, exchange.name or row.name
        self._takes_calls = False

    def _call_of(self, row: Row) -> ToolExchange | None:
        """A row with no id answers the first call that waits, or the first of its name."""
        for name in (row.name, None) if row.tool_call_id else (row.name or None,):
            _, candidates = self._waiting.get((row.tool_call_id, name), (None, deque()))
            while candidates:
                if (exchange := candidates.popleft()).result is None:
                    return exchange
        return None

    def _synthetic_call_for(self, row: Row) -> ToolExchange:
        """No provider takes a result without its call."""
        if not self.steps or self.steps[-1].role is not Role.ASSISTANT:
            self.add_step(Role.ASSISTANT)
        self.steps[-1].exchanges.append(exchange := ToolExchange(row.tool_call_id, row.name, "{}"))
        return exchange
