"""Anthropic's Messages API."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult, Media
from toolrelay.formats import subsets
from toolrelay.formats.base import Format, Turn, name_and_description
from toolrelay.formats.image_size import longest_side
from toolrelay.formats.media import PDF, base64_size, captions, text_of, to_base64
from toolrelay.formats.parsing import (
    Block,
    arguments_under,
    find_calls,
    has_calls,
    last_of_type,
    make_call,
    qualified_name,
)
from toolrelay.formats.shapes import Arguments, Blocks, Content, Id, Skipped
from toolrelay.formats.stop_reasons import StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

STOP_REASONS = StopReasons(
    finished=("end_turn", "tool_use", "stop_sequence"),
    cut_off=("max_tokens", "model_context_window_exceeded"),
    unfinished=("pause_turn", "compaction", "server_timeout"),
    refused=("refusal",),
    failed=("schema_enforcement_failed",),
)

_OWN_TYPES = ("tool_use", "server_tool_use", "text", "thinking", "redacted_thinking", "fallback")
_MAX_IMAGE = 5 * 2**20
_MAX_IMAGE_SIDE = 8000


class AnthropicCall(TypedDict):
    """Anthropic: a `tool_use` block."""

    type: Literal["tool_use"]
    id: NotRequired[Id]
    name: str
    input: NotRequired[Arguments]
    toolset_name: NotRequired[str | None]
    """A call to a toolset's member is not to one of the worker's functions."""


class AnthropicMessage(TypedDict):
    """Anthropic: the assistant's message."""

    role: Literal["assistant"]
    content: list[AnthropicCall | Skipped]


class AnthropicResult(TypedDict):
    """Anthropic: a `tool_result` block."""

    type: Literal["tool_result"]
    tool_use_id: Id
    content: Content | Blocks
    is_error: NotRequired[Literal[True]]
    toolset_name: NotRequired[str]


class AnthropicResults(TypedDict):
    """Anthropic: the user message that holds a turn's results."""

    role: Literal["user"]
    content: list[AnthropicResult]


class AnthropicFormat(Format):
    """The format `anthropic`: `tool_use` and `tool_result` blocks."""

    name = "anthropic"
    subset = subsets.ANTHROPIC
    parameter_names = "[a-zA-Z0-9_.-]{1,64}"
    search_tool = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    call_shape = AnthropicCall
    turn_shapes = (AnthropicMessage,)
    result_shape = AnthropicResult
    reply_shape = AnthropicResults
    results_key = "content"

    def read(self, message: Any) -> Turn | None:
        if isinstance(message, list):
            calls = _read_blocks(message)
            is_own = calls is not None and any(block.get("type") in _OWN_TYPES for block in message)
            return Turn(self, calls or []) if is_own else None
        if not isinstance(message, dict):
            return None
        if call := read_call(message):
            return Turn(self, [call], is_single=True)
        if message.get("role") != "assistant" or has_calls(message):
            return None
        calls = _read_blocks(message.get("content"))
        return None if calls is None else Turn(self, STOP_REASONS.classify(message.get("stop_reason")).apply(calls))

    def write_result(self, call: Call, result: CallResult, position: int) -> AnthropicResult:
        block: AnthropicResult = {"type": "tool_result", "tool_use_id": call.id, "content": result.content}
        if call.origin:
            block["toolset_name"] = call.origin["toolset_name"]
        if result.is_error:
            block["is_error"] = True
        elif (media := result.media) and _is_accepted(media):
            source = {"type": "base64", "media_type": media.mime_type, "data": to_base64(media)}
            texts = [{"type": "text", "text": text} for text in captions(result.content, media)]
            block["content"] = [{"type": "document" if media.mime_type == PDF else "image", "source": source}, *texts]
        return block

    def content_of(self, result: AnthropicResult) -> str:
        return text_of(result["content"])

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        return {**name_and_description(tool), "input_schema": schema, **({"strict": True} if strict else {})}


FORMAT = AnthropicFormat()


def read_call(block: Block) -> Call | None:
    if block.get("type") != "tool_use":
        return None
    call = make_call(block.get("id"), block.get("name"), arguments_under("input", block))
    if toolset := block.get("toolset_name"):
        call.name, call.origin = qualified_name(toolset, call.name), {"toolset_name": str(toolset)}
    return call


def _read_blocks(blocks: Any) -> list[Call] | None:
    """The calls before a `fallback` block are those of a model that then declined. They get no result."""
    calls = find_calls(blocks, read_call)
    return find_calls(blocks[start:], read_call) if calls and (start := last_of_type(blocks, "fallback")) else calls


def _is_accepted(media: Media) -> bool:
    return media.mime_type == PDF or (base64_size(media) <= _MAX_IMAGE and longest_side(media) <= _MAX_IMAGE_SIDE)
