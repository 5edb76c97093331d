"""The simplest form of a call: an id, a name and arguments."""

import base64
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult, Media
from toolrelay.formats.base import Format, Turn, name_and_description
from toolrelay.formats.media import text_of, to_base64
from toolrelay.formats.parsing import first_present, make_call
from toolrelay.formats.shapes import Arguments, Content, Id, needs_one_of
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema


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
    with_media: bool | None
    """Asks for an image or PDF itself, beside its description."""


class PlainMedia(TypedDict):
    """An image or a PDF in the result of a plain call."""

    mime_type: str
    data: str
    """Base64."""


class ToolMessage(TypedDict):
    """The result of a plain call, and the answer to an unreadable message."""

    role: Literal["tool"]
    tool_call_id: Id
    name: str | None
    content: Content
    media: NotRequired[PlainMedia]
    """Only for a call with `with_media`."""


class PlainFormat(Format):
    """The format `plain`, which belongs to no provider."""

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

    def write_result(self, call: Call, result: CallResult, position: int) -> ToolMessage:
        message: ToolMessage = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": result.content}
        if result.media and call.wants_media:
            message["media"] = {"mime_type": result.media.mime_type, "data": to_base64(result.media)}
        return message

    def content_of(self, result: ToolMessage) -> str:
        return text_of(result["content"])

    def media_of(self, result: ToolMessage) -> Media | None:
        media = result.get("media")
        return Media(media["mime_type"], base64.b64decode(media["data"])) if media else None

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        return {**name_and_description(tool), "parameters": schema}


FORMAT = PlainFormat()


def _is_call(item: Any) -> bool:
    if not isinstance(item, dict) or first_present(item, "name", "tool_name") is None:
        return False
    # Arguments under a key of another name must not turn into a call with none.
    has_arguments = first_present(item, "arguments", "args") is not None
    is_complete = has_arguments or all(
        key in PlainCall.__optional_keys__ or value is None for key, value in item.items()
    )
    return is_complete and item.get("type") in (None, "tool_call", "function")


def _read_call(item: dict[str, Any]) -> Call:
    call = make_call(
        first_present(item, "tool_call_id", "id"),
        first_present(item, "name", "tool_name"),
        first_present(item, "arguments", "args"),
    )
    call.wants_media = item.get("with_media") is True
    return call
