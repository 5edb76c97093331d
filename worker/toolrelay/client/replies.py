"""Reads a reply in the format of its turn."""

from toolrelay import exactjson
from toolrelay.client.results import Reply, Result, read_outcome
from toolrelay.client.route import RawReply
from toolrelay.formats import Turn, write_reply
from toolrelay.outcomes import CHECK_FIRST, CallFailed, Outcome
from toolrelay.results.truncation import error_result


def read_reply(turn: Turn, raw: RawReply) -> Reply:
    """Raises `CallFailed` if the reply does not answer the turn."""
    try:
        items = turn.format.read_results(turn, raw.body)
        results = [
            Result(call.id, call.name, call.arguments, read_outcome(outcome), turn.format.content_of(item))
            for call, outcome, item in zip(turn.calls, raw.outcomes, items, strict=True)
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise read_refusal(raw) from None
    reply = turn.format.wrap(turn, items)
    return Reply([reply] if turn.format.results_key and not turn.is_single else reply, results)


def failed_reply(turn: Turn, failure: CallFailed) -> Reply:
    """The reply that a worker would write if every call of the turn had failed in this way."""
    count = len(turn.calls)
    return read_reply(turn, RawReply(write_reply(turn, [error_result(failure)] * count), [failure.outcome] * count))


def read_refusal(raw: RawReply) -> CallFailed:
    """A worker answers a message that it cannot read with one error, in no provider's format."""
    try:
        error = exactjson.loads(exactjson.loads(raw.body)["content"])["error"]
        return CallFailed(Outcome(error["code"]), error["message"])
    except (ValueError, LookupError, TypeError):
        return CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} The reply could not be read.")
