"""Reads a message in any format, and writes its reply in the same one."""

import codecs
from importlib import import_module
from typing import Any, get_args

from toolrelay.core import exactjson
from toolrelay.core.format_names import MessageFormatName
from toolrelay.core.outcomes import CallResult
from toolrelay.formats.base import Format, InvalidMessage, Turn
from toolrelay.formats.reply_budget import fit_to_budget, min_size
from toolrelay.formats.shapes import MAX_CALLS

FORMATS: dict[str, Format] = {
    name: import_module(f"toolrelay.formats.{name}").FORMAT for name in get_args(MessageFormatName)
}

MAX_MESSAGE_BYTES = 4 * 2**20
MAX_REPLY_BYTES = 8 * 2**20
# Escapes make a text six times as long at most, and the calls' ids and names come back with it.
_ALWAYS_FITS_BYTES = (MAX_REPLY_BYTES - MAX_MESSAGE_BYTES) // 8


def read_json(body: bytes) -> Any:
    """Raises `InvalidMessage`."""
    if len(body) > MAX_MESSAGE_BYTES:
        raise InvalidMessage(
            f"The message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. Send less in one message."
        )
    try:
        return exactjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise InvalidMessage(f"The message is not valid JSON: {exactjson.explain(error)}.") from None


def read_turn(body: bytes) -> Turn:
    """Raises `InvalidMessage`."""
    message = read_json(body)
    for each in FORMATS.values():
        if turn := each.read(message):
            if len(turn.calls) > MAX_CALLS:
                raise InvalidMessage(f"The turn has more than the limit of {MAX_CALLS} calls. Split it.")
            return turn
    raise InvalidMessage(
        f"The message is no tool call or turn in any of these formats: {', '.join(FORMATS)}. "
        'The simplest call is {"id": "1", "name": "getProduct", "arguments": {"id": 7}}.'
    )


def write_reply(turn: Turn, results: list[CallResult]) -> bytes:
    """Past the size of a reply, media are described and the largest results cut."""
    if not turn.calls:
        return b"[]"
    if min_size(results) <= MAX_REPLY_BYTES and len(body := _write(turn, results)) <= MAX_REPLY_BYTES:
        return body
    return _write(turn, _fit_to_reply(turn, results))


def fit_results(turn: Turn, results: list[CallResult]) -> list[CallResult]:
    """The results as `write_reply` would give them, for a reply that is never written."""
    size = min_size(results)
    if size <= _ALWAYS_FITS_BYTES or (size <= MAX_REPLY_BYTES and len(_write(turn, results)) <= MAX_REPLY_BYTES):
        return results
    return _fit_to_reply(turn, results)


def _fit_to_reply(turn: Turn, results: list[CallResult]) -> list[CallResult]:
    frame = _write(turn, [CallResult(result.outcome, "") for result in results])
    return fit_to_budget(results, MAX_REPLY_BYTES - len(frame))


def write_refusal(call_id: str | None, result: CallResult) -> bytes:
    """The reply to a message whose format and calls are unknown."""
    return exactjson.dumps({"role": "tool", "tool_call_id": call_id, "name": None, "content": result.content})


def _write(turn: Turn, results: list[CallResult]) -> bytes:
    return exactjson.dumps(turn.format.write(turn, results))
