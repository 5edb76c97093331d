"""OpenAI's Chat Completions, and the servers that are compatible with it."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult
from toolrelay.formats import anthropic, bedrock, gemini, responses, subsets
from toolrelay.formats.base import Format, InvalidMessage, Turn, name_and_description
from toolrelay.formats.media import text_of
from toolrelay.formats.parsing import Block, arguments_under, first_present, has_calls, make_call, only_one
from toolrelay.formats.shapes import MAX_CALLS, Arguments, Content, Id, Skipped
from toolrelay.formats.stop_reasons import Stop, StopKind, StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

# Beyond OpenAI's own: the words of compatible servers, and those that gateways pass on from other providers.
STOP_REASONS = StopReasons(
    finished=(
        *("stop", "tool_calls", "function_call"),
        *("tool_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"),
    ),
    cut_off=("length", "model_length", "max_tokens", "model_context_window_exceeded"),
    refused=("content_filter", "refusal", "sensitive", "safety", "recitation", "guardrail_intervened"),
    failed=("error", "abort", "cancelled", "timeout", "network_error", "insufficient_system_resource", "repetition"),
)
_NATIVE_REASONS = STOP_REASONS, *(each.STOP_REASONS for each in (anthropic, bedrock, gemini, responses))


class OpenAIFunction(TypedDict):
    """Chat Completions: the function that a call names, and its arguments."""

    name: str
    arguments: NotRequired[Arguments]


class OpenAICall(TypedDict):
    """Chat Completions: an item of `tool_calls`."""

    id: NotRequired[Id]
    function: OpenAIFunction


class OpenAIMessage(TypedDict):
    """Chat Completions: the assistant's message."""

    role: Literal["assistant"]
    content: NotRequired[str | list[Skipped] | None]
    tool_calls: NotRequired[Annotated[list[OpenAICall], Field(max_length=MAX_CALLS)] | None]


class OpenAIChoice(TypedDict):
    """Chat Completions: a choice. Also Ollama's response."""

    message: OpenAIMessage


class OpenAICompletion(TypedDict):
    """Chat Completions: a whole response."""

    choices: Annotated[list[OpenAIChoice], Field(min_length=1, max_length=1)]


class OpenAIResult(TypedDict):
    """Chat Completions: a tool message."""

    role: Literal["tool"]
    tool_call_id: Id
    tool_name: NotRequired[str]
    """Only for a call with no id, as Ollama makes them."""
    content: Content


class OpenAIFormat(Format):
    """The format `openai`: `tool_calls` and tool messages."""

    name = "openai"
    subset = subsets.OPENAI
    max_tools = 128
    call_shape = OpenAICall
    turn_shapes = (OpenAIMessage, OpenAIChoice, OpenAICompletion)
    result_shape = OpenAIResult
    reply_shape = list[OpenAIResult]

    def read(self, message: Any) -> Turn | None:
        if _is_call(message):
            return Turn(self, [_read_call(message)], is_single=True)
        if isinstance(message, list) and message and all(map(_is_call, message)):
            return Turn(self, [_read_call(item) for item in message])
        if not isinstance(message, dict):
            return None
        choice = only_one(message["choices"], "choice") if isinstance(message.get("choices"), list) else message
        if (calls := _read_assistant(choice.get("message") or choice)) is None:
            return None
        return Turn(self, stop_of(message, choice).apply(calls))

    def write_result(self, call: Call, result: CallResult, position: int) -> OpenAIResult:
        if call.id is None:
            return {"role": "tool", "tool_call_id": None, "tool_name": call.name, "content": result.content}
        return {"role": "tool", "tool_call_id": call.id, "content": result.content}

    def content_of(self, result: OpenAIResult) -> str:
        return text_of(result["content"])

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        flag = {"strict": True} if strict else {}
        return {"type": "function", "function": {**name_and_description(tool), "parameters": schema, **flag}}


FORMAT = OpenAIFormat()


def stop_of(completion: Block, choice: Block) -> Stop:
    if completion.get("error") or choice.get("error"):
        return Stop(StopKind.FAILED, "error")
    if (choice.get("message") or choice).get("refusal"):
        return Stop(StopKind.REFUSED, "refusal")
    stop = STOP_REASONS.classify(first_present(choice, "finish_reason", "done_reason"))
    if stop.kind in (StopKind.FINISHED, StopKind.CUT_OFF) and (native := choice.get("native_finish_reason")):
        # OpenRouter may say "tool_calls" whatever the provider said. It has many, so an unknown word proves nothing.
        known = (reasons.classify(native) for reasons in _NATIVE_REASONS)
        return next((each for each in known if each.kind not in (StopKind.FINISHED, StopKind.UNKNOWN)), stop)
    return stop


def _is_call(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("function"), dict)


def _read_call(item: Any) -> Call:
    if not _is_call(item):
        raise InvalidMessage("An item of tool_calls has no 'function'. Only function tools can be relayed.")
    function = item["function"]
    return make_call(item.get("id"), function.get("name"), arguments_under("arguments", function))


def _read_assistant(message: Any) -> list[Call] | None:
    if not isinstance(message, dict) or message.get("role") != "assistant":
        return None
    if tool_calls := message.get("tool_calls"):
        return [_read_call(item) for item in tool_calls] if isinstance(tool_calls, list) else None
    # Content in blocks is left to the formats that keep their calls there.
    return [] if isinstance(message.get("content") or "", str) and not has_calls(message) else None
