"""OpenAI's Responses API."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult, Media
from toolrelay.formats import subsets
from toolrelay.formats.base import Format, InvalidMessage, Turn, name_and_description
from toolrelay.formats.media import PDF, captions, text_of, to_base64
from toolrelay.formats.parsing import Block, arguments_under, find_calls, make_call, qualified_name, unanswered
from toolrelay.formats.shapes import Arguments, Blocks, Content, Id, Skipped
from toolrelay.formats.stop_reasons import Stop, StopKind, StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

# A response's statuses, and the reasons that it gives for being incomplete.
STOP_REASONS = StopReasons(
    finished=("completed",),
    cut_off=("incomplete", "max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "steered"),
    unfinished=("in_progress", "queued"),
    refused=("content_filter",),
    failed=("failed", "cancelled"),
)

_OWN_TYPES = ("function_call", "message", "reasoning")


class ResponsesCall(TypedDict):
    """Responses API: a `function_call` item."""

    type: Literal["function_call"]
    call_id: str | int
    name: str
    arguments: NotRequired[Arguments]
    namespace: NotRequired[str | None]
    """A call in a namespace is not to one of the worker's functions."""
    caller: NotRequired[dict[str, Any] | None]
    """Comes back in the output."""


class ResponsesResponse(TypedDict):
    """Responses API: a whole response."""

    output: list[ResponsesCall | Skipped]


class ResponsesOutput(TypedDict):
    """Responses API: a `function_call_output` item."""

    type: Literal["function_call_output"]
    call_id: Id
    output: Content | Blocks
    caller: NotRequired[dict[str, str]]


class ResponsesFormat(Format):
    """The format `responses`: `function_call` and `function_call_output` items."""

    name = "responses"
    subset = subsets.OPENAI
    max_tools = 128
    search_tool = {"type": "tool_search"}
    call_shape = ResponsesCall
    turn_shapes = (ResponsesResponse,)
    result_shape = ResponsesOutput
    reply_shape = list[ResponsesOutput]

    def read(self, message: Any) -> Turn | None:
        if not isinstance(message, dict):
            return self._read_response({"output": message})
        if call := read_call(message):
            return Turn(self, [call], is_single=True)
        return self._read_response(message)

    def _read_response(self, response: Block) -> Turn | None:
        if (calls := find_calls(response.get("output"), read_call)) is None:
            return None
        items = response["output"]
        if response.get("object") != "response" and not any(item.get("type") in _OWN_TYPES for item in items):
            return None
        return Turn(self, stop_of(response).apply(unanswered(items, calls, "function_call_output")))

    def write_result(self, call: Call, result: CallResult, position: int) -> ResponsesOutput:
        output: str | list[Block] = result.content
        if media := result.media:
            texts = captions(result.content, media)
            output = [_write_media(media), *({"type": "input_text", "text": text} for text in texts)]
        item: ResponsesOutput = {"type": "function_call_output", "call_id": call.id, "output": output}
        if call.origin:
            item["caller"] = call.origin
        return item

    def content_of(self, result: ResponsesOutput) -> str:
        return text_of(result["output"])

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        # Left unsaid, `strict` is on, and the API rewrites the schema so that every optional is required.
        return {"type": "function", **name_and_description(tool), "parameters": schema, "strict": strict}


FORMAT = ResponsesFormat()


def stop_of(response: Block) -> Stop:
    if response.get("error"):
        return Stop(StopKind.FAILED, "failed")
    status, details = response.get("status"), response.get("incomplete_details")
    if status in ("incomplete", None) and isinstance(details, dict):
        status = details.get("reason") or status
    return STOP_REASONS.classify(status)


def read_call(item: Block) -> Call | None:
    if item.get("type") != "function_call":
        return None
    if item.get("call_id") is None:
        if not isinstance(item.get("arguments"), str):  # Gemini's Interactions API has this type too.
            return None
        raise InvalidMessage("A function_call has no 'call_id'. Send the item exactly as the provider returned it.")
    call = make_call(item["call_id"], item.get("name"), arguments_under("arguments", item))
    # A function that tool search loaded, and that is in no namespace, has its own name for one.
    if (namespace := item.get("namespace")) and namespace not in ("functions", call.name):
        call.name = qualified_name(namespace, call.name)
    if isinstance(caller := item.get("caller"), dict):
        call.origin = {key: value for key, value in caller.items() if isinstance(value, str)}
    # A stream announces a call as in progress, with no arguments yet.
    status = item.get("status")
    call.is_cut_off = status == "incomplete" or (status == "in_progress" and not call.arguments)
    return call


def _write_media(media: Media) -> Block:
    url = f"data:{media.mime_type};base64,{to_base64(media)}"
    if media.mime_type == PDF:
        return {"type": "input_file", "filename": "result.pdf", "file_data": url}
    return {"type": "input_image", "image_url": url}
