"""Converts a history, from any provider or written by hand, into one that this provider accepts."""

import re
from dataclasses import replace
from typing import Any

from toolrelay.agent.history import Step
from toolrelay.agent.history.steps import ToolExchange
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CHECK_FIRST, CallFailed, Outcome
from toolrelay.functions.arguments import read_arguments
from toolrelay.results.truncation import error_result

NO_RESULT = error_result(CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} Its result was never recorded.")).content


def convert_history(steps: list[Step], valid_id: str) -> list[Step]:
    """Each call gets a result, a valid name and an id that is valid and its own. The history keeps what it had."""
    taken: set[str] = set()

    def fit(exchange: ToolExchange) -> ToolExchange:
        call_id = exchange.id
        while call_id in taken or not re.fullmatch(valid_id, call_id):
            # The same in every request, so that the provider's prompt cache holds.
            call_id = f"call_{exactjson.digest([call_id, len(taken)])[:24]}"
        taken.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", exchange.name)[:64] or "tool"
        result = NO_RESULT if exchange.result is None else exchange.result
        return ToolExchange(call_id, name, _object_text(exchange.arguments), result)

    return [replace(step, exchanges=list(map(fit, step.exchanges))) for step in steps]


def is_failure(result: str) -> bool:
    """Whether a result's text is one of toolrelay's errors. A history has no column that says so."""
    content: Any = exactjson.value_or_text(result) if result.startswith('{"error"') else None
    error = content["error"] if isinstance(content, dict) else None
    return isinstance(error, dict) and error.get("code") in list(Outcome)


def _object_text(arguments: str) -> str:
    """Servers refuse a whole request for broken arguments in an old call. Its result tells the model of them."""
    if isinstance(exactjson.value_or_text(arguments), dict):
        return arguments
    try:
        return exactjson.text(read_arguments(arguments))
    except CallFailed:
        return "{}"
