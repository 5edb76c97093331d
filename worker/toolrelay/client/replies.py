"""Construction of a turn's `Reply`, from the executor's results or from a worker's message."""

from collections.abc import Iterable
from typing import Any

from toolrelay.client.results import Reply, Result, read_outcome
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CHECK_FIRST, CallFailed, CallResult, Outcome
from toolrelay.formats import Turn, fit_results
from toolrelay.results.truncation import error_result


def make_reply(turn: Turn, results: list[CallResult]) -> Reply:
    written = turn.format.write_results(turn, fit_results(turn, results))
    return _reply(turn, [result.outcome for result in results], written)


def failed_reply(turn: Turn, failure: CallFailed) -> Reply:
    """The reply that a worker would write if every call of the turn had failed in this way."""
    return make_reply(turn, [error_result(failure)] * len(turn.calls))


def read_reply(turn: Turn, codes: list[str], body: bytes) -> Reply:
    """Raises `CallFailed` if the message does not answer the turn."""
    try:
        return _reply(turn, map(read_outcome, codes), turn.format.unwrap(turn, exactjson.loads(body)))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise read_refusal(body) from None


def _reply(turn: Turn, codes: Iterable[Outcome | str], written: list[Any]) -> Reply:
    format = turn.format
    items = list(map(format.for_sdk, written))
    results = [
        Result(call.id, call.name, call.arguments, code, format.content_of(item), format.media_of(item))
        for call, code, item in zip(turn.calls, codes, items, strict=True)
    ]
    messages = format.wrap(turn, items)
    return Reply([messages] if format.results_key and not turn.is_single else messages, results)


def read_refusal(body: bytes) -> CallFailed:
    """A worker answers a message that it cannot read with one error, in no provider's format."""
    try:
        error = exactjson.loads(exactjson.loads(body)["content"])["error"]
        return CallFailed(Outcome(error["code"]), error["message"])
    except (ValueError, LookupError, TypeError):
        return CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} The reply could not be read.")
