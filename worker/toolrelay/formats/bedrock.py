"""Amazon Bedrock's Converse API."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolrelay.core import exactjson
from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult, Media
from toolrelay.formats import subsets
from toolrelay.formats.base import Format, Turn, name_and_description
from toolrelay.formats.image_size import longest_side
from toolrelay.formats.media import PDF, captions, text_of, to_base64
from toolrelay.formats.parsing import Block, arguments_under, find_calls, has_calls, make_call
from toolrelay.formats.shapes import Arguments, Blocks, Id, Skipped
from toolrelay.formats.stop_reasons import StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

STOP_REASONS = StopReasons(
    finished=("end_turn", "tool_use", "stop_sequence"),
    cut_off=("max_tokens", "model_context_window_exceeded"),
    refused=("guardrail_intervened", "content_filtered"),
    failed=("malformed_model_output", "malformed_tool_use"),
)

_MAX_IMAGE = 3_750_000
_MAX_IMAGE_SIDE = 8000
_MAX_DOCUMENT = 4_500_000
_MAX_IMAGES = 20
_MAX_DOCUMENTS = 5


class BedrockToolUse(TypedDict):
    """Bedrock Converse: the call in a `toolUse` block."""

    toolUseId: NotRequired[Id]
    name: str
    input: NotRequired[Arguments]


class BedrockCall(TypedDict):
    """Bedrock Converse: a `toolUse` block."""

    toolUse: BedrockToolUse


class BedrockMessage(TypedDict):
    """Bedrock Converse: the assistant's message."""

    role: Literal["assistant"]
    content: list[BedrockCall | Skipped]


class BedrockOutput(TypedDict):
    """Bedrock Converse: a response's `output`."""

    message: BedrockMessage


class BedrockResponse(TypedDict):
    """Bedrock Converse: a whole response."""

    output: BedrockOutput


class BedrockToolResult(TypedDict):
    """Bedrock Converse: the result in a `toolResult` block."""

    toolUseId: Id
    content: Blocks
    """One block: `text`, `image` or `document`."""
    status: NotRequired[Literal["error"]]


class BedrockResult(TypedDict):
    """Bedrock Converse: a `toolResult` block."""

    toolResult: BedrockToolResult


class BedrockResults(TypedDict):
    """Bedrock Converse: the user message that holds a turn's results."""

    role: Literal["user"]
    content: list[BedrockResult]


class BedrockFormat(Format):
    """The format `bedrock`: `toolUse` and `toolResult` blocks."""

    name = "bedrock"
    subset = subsets.BEDROCK
    call_shape = BedrockCall
    turn_shapes = (BedrockMessage, BedrockResponse)
    result_shape = BedrockResult
    reply_shape = BedrockResults
    results_key = "content"

    def read(self, message: Any) -> Turn | None:
        if not isinstance(message, dict):
            return Turn(self, calls) if (calls := _read_blocks(message)) else None
        if _is_run_by_bedrock(message):
            return Turn(self, [])
        if call := _read_block(message):
            return Turn(self, [call], is_single=True)
        output = message.get("output")
        assistant = output.get("message") if isinstance(output, dict) else message
        if not isinstance(assistant, dict) or assistant.get("role") != "assistant" or has_calls(assistant):
            return None
        calls = _read_blocks(assistant.get("content"))
        return None if calls is None else Turn(self, STOP_REASONS.classify(message.get("stopReason")).apply(calls))

    def write_result(self, call: Call, result: CallResult, position: int) -> BedrockResult:
        answer: BedrockToolResult = {"toolUseId": call.id, "content": _write_content(call, result, position)}
        if result.is_error:
            answer["status"] = "error"
        return {"toolResult": answer}

    def write_results(self, turn: Turn, results: list[CallResult]) -> list[Any]:
        return super().write_results(turn, list(_with_media_for_one_message(results)))

    def content_of(self, result: BedrockResult) -> str:
        return text_of(result["toolResult"]["content"])

    def for_sdk(self, result: Any) -> Any:
        """With media as bytes: botocore does the base64 itself, and would do it to text a second time."""
        for content in result["toolResult"]["content"]:
            if media := content.get("image") or content.get("document"):
                media["source"]["bytes"] = base64.b64decode(media["source"]["bytes"])
        return result

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        flag = {"strict": True} if strict else {}
        return {"toolSpec": {**name_and_description(tool), "inputSchema": {"json": schema}, **flag}}


FORMAT = BedrockFormat()


def _read_blocks(blocks: Any) -> list[Call] | None:
    if not isinstance(blocks, list):
        return None
    return find_calls([block for block in blocks if not _is_run_by_bedrock(block)], _read_block)


def _is_run_by_bedrock(block: Any) -> bool:
    use = block.get("toolUse") if isinstance(block, dict) else None
    return isinstance(use, dict) and use.get("type") == "server_tool_use"


def _read_block(block: Block) -> Call | None:
    if not isinstance(use := block.get("toolUse"), dict):
        return None
    return make_call(use.get("toolUseId"), use.get("name"), arguments_under("input", use))


def _is_accepted(media: Media) -> bool:
    if media.mime_type == PDF:
        return len(media.data) <= _MAX_DOCUMENT
    return len(media.data) <= _MAX_IMAGE and longest_side(media) <= _MAX_IMAGE_SIDE


def _with_media_for_one_message(results: list[CallResult]) -> Iterator[CallResult]:
    """A result that loses its media still has its description."""
    room = {"document": _MAX_DOCUMENTS, "image": _MAX_IMAGES}
    for result in results:
        if not (result.media and _is_accepted(result.media)):
            yield result
            continue
        kind = "document" if result.media.mime_type == PDF else "image"
        room[kind] -= 1
        yield result if room[kind] >= 0 else replace(result, media=None)


def _write_content(call: Call, result: CallResult, position: int) -> list[Block]:
    media = result.media if result.media and _is_accepted(result.media) else None
    texts = [{"text": text} for text in captions(result.content, media)] if media else []
    if media and media.mime_type == PDF:
        # No two documents of a conversation may share a name.
        name = f"result-{exactjson.digest([call.id, position])[:12]}"
        return [{"document": {"format": "pdf", "name": name, "source": {"bytes": to_base64(media)}}}, *texts]
    if media:
        image = {"format": media.mime_type.removeprefix("image/"), "source": {"bytes": to_base64(media)}}
        return [{"image": image}, *texts]
    # Blank text is refused, so it goes in quotes.
    return [{"text": result.content if result.content.strip() else exactjson.text(result.content)}]
