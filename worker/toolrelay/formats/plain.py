"""The simplest form of a call: an id, a name and arguments."""

from typing import Any, Literal

from typing_extensions import TypedDict

from toolrelay.calls import Call
from toolrelay.formats.base import Format, Turn, heading
from toolrelay.formats.media import text_of
from toolrelay.formats.reading import either, make_call
from toolrelay.formats.shapes import Arguments, Content, Id, needs_one_of
from toolrelay.functions.function import Function
from toolrelay.functions.schema import Schema
from toolrelay.outcomes import Result


@needs_one_of("name", "tool_name")
class PlainCall(TypedDict, total=False):
    """The simplest call."""

    id: Id
    """Comes back as `tool_call_id`."""
    tool_call_id: Id
    """Another name for `id`."""
    name: str | None
    """The function."""
    tool_name: str | None
    """Another name for `name`."""
    arguments: Arguments
    args: Any
    """Another name for `arguments`."""
    type: Literal["tool_call", "function"] | None


class ToolMessage(TypedDict):
    """The result of a plain call, and the answer to an unreadable message."""

    role: Literal["tool"]
    tool_call_id: Id
    name: str | None
    content: Content


class Plain(Format):
    name = "plain"
    call_shape = PlainCall
    result_shape = ToolMessage
    reply_shape = list[ToolMessage]

    def read(self, message: Any) -> Turn | None:
        if _is_call(message):
            return Turn(self, [_read_call(message)], is_single=True)
        if isinstance(message, list) and all(map(_is_call, message)):
            return Turn(self, [_read_call(item) for item in message])
        return None

    def write_result(self, call: Call, result: Result, position: int) -> ToolMessage:
        return {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": result.content}

    def content_of(self, result: ToolMessage) -> str:
        return text_of(result["content"])

    def define(self, function: Function, schema: Schema, *, strict: bool) -> dict[str, Any]:
        return {**heading(function), "parameters": schema}


FORMAT = Plain()


def _is_call(item: Any) -> bool:
    if not isinstance(item, dict) or either(item, "name", "tool_name") is None:
        return False
    # Arguments under a key of another name must not turn into a call with none.
    has_arguments = either(item, "arguments", "args") is not None
    is_complete = has_arguments or all(
        key in PlainCall.__optional_keys__ or value is None for key, value in item.items()
    )
    return is_complete and item.get("type") in (None, "tool_call", "function")


def _read_call(item: dict[str, Any]) -> Call:
    return make_call(
        either(item, "tool_call_id", "id"), either(item, "name", "tool_name"), either(item, "arguments", "args")
    )
