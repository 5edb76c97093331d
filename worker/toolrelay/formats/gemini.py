"""Google's Gemini API. Its keys are camelCase on the wire, and snake_case in the Python SDK's dumps."""

import json
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from toolrelay.core import exactjson
from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult
from toolrelay.formats import subsets
from toolrelay.formats.base import Format, InvalidMessage, Turn, name_and_description, sdk_values
from toolrelay.formats.media import PDF, to_base64
from toolrelay.formats.parsing import Block, arguments_under, find_calls, first_present, has_calls, make_call, only_one
from toolrelay.formats.shapes import Arguments, Blocks, Content, Id, Skipped, needs_one_of
from toolrelay.formats.stop_reasons import StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

STOP_REASONS = StopReasons(
    # Protocol buffers spell out an absent reason, and may give one by its number.
    finished=("STOP", "FINISH_REASON_UNSPECIFIED", "1"),
    cut_off=("MAX_TOKENS", "2"),
    unfinished=("CONTINUATION",),
    refused=(
        *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
        *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "PUP_LIMITED_DISABLED"),
    ),
    failed=(
        *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE"),
        *("MISSING_THOUGHT_SIGNATURE", "NO_IMAGE", "IMAGE_OTHER", "OTHER"),
    ),
)
MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", PDF)


class GeminiFunctionCall(TypedDict):
    """Gemini: the call in a `functionCall` part."""

    id: NotRequired[Id]
    name: str
    args: NotRequired[Arguments]


class GeminiCall(TypedDict):
    """Gemini: a `functionCall` part."""

    functionCall: GeminiFunctionCall


class GeminiSdkCall(TypedDict):
    """Gemini: the same part, as the Python SDK dumps it."""

    function_call: GeminiFunctionCall


@needs_one_of("role", "parts")
class GeminiContent(TypedDict, total=False):
    """Gemini: the model's message."""

    role: Literal["model"] | None
    parts: list[GeminiCall | GeminiSdkCall | Skipped] | None


@needs_one_of("content", "finishReason", "finish_reason")
class GeminiCandidate(TypedDict, total=False):
    """Gemini: one candidate of a response."""

    content: GeminiContent | None


@needs_one_of("candidates", "promptFeedback", "prompt_feedback")
class GeminiResponse(TypedDict, total=False):
    """Gemini: a whole response."""

    candidates: Annotated[list[GeminiCandidate], Field(max_length=1)] | None


@needs_one_of("output", "error")
class GeminiOutput(TypedDict, total=False):
    """Gemini: a function's output or its error."""

    output: Content
    error: dict[str, Any] | str
    """As in failure.schema.json."""


class GeminiFunctionResponse(TypedDict):
    """Gemini: the result in a `functionResponse` part."""

    id: NotRequired[Id]
    name: str
    response: GeminiOutput
    parts: NotRequired[Blocks]


class GeminiResult(TypedDict):
    """Gemini: a `functionResponse` part."""

    functionResponse: GeminiFunctionResponse


class GeminiResults(TypedDict):
    """Gemini: the user message that holds a turn's results."""

    role: Literal["user"]
    parts: list[GeminiResult]


class GeminiFormat(Format):
    """The format `gemini`: `functionCall` and `functionResponse` parts."""

    name = "gemini"
    subset = subsets.GEMINI
    max_tools = 512
    wrapper_key = "functionDeclarations"
    call_shape = GeminiCall | GeminiSdkCall
    turn_shapes = (GeminiContent, GeminiCandidate, GeminiResponse)
    result_shape = GeminiResult
    reply_shape = GeminiResults
    results_key = "parts"

    def read(self, message: Any) -> Turn | None:
        if not isinstance(message, dict):
            calls = find_calls(message, _read_part)
            # A last answer holds only text. Bedrock's looks the same, and gets the same reply.
            is_own = calls is not None and (calls or any(isinstance(part.get("text"), str) for part in message))
            return Turn(self, calls or []) if is_own else None
        if message.get("role") is None and (call := _read_part(message)):
            return Turn(self, [call], is_single=True)
        if isinstance(candidates := message.get("candidates"), list) and candidates:
            return self._read_candidate(only_one(candidates, "candidate"))
        if first_present(message, "promptFeedback", "prompt_feedback"):  # The prompt was blocked.
            return Turn(self, [])
        if isinstance(content := message.get("content"), dict) and content.get("role") == "model":
            return self._read_candidate(message)
        is_content = message.get("role") == "model" or message.get("parts")
        return self._read_candidate({"content": message}) if is_content else None

    def _read_candidate(self, candidate: Block) -> Turn | None:
        content = candidate.get("content") or {}
        if not isinstance(content, dict) or content.get("role") not in ("model", None):
            return None
        if content.get("content") or has_calls(content | {"parts": None}):
            return None
        calls = find_calls(content.get("parts") or [], _read_part)
        stop = STOP_REASONS.classify(first_present(candidate, "finishReason", "finish_reason"))
        return None if calls is None else Turn(self, stop.apply(calls))

    def write_result(self, call: Call, result: CallResult, position: int) -> GeminiResult:
        response: GeminiOutput = {"error": _error_in(result.content)} if result.is_error else {"output": result.content}
        answer: GeminiFunctionResponse = {"id": call.id, "name": call.name, "response": response}
        if call.id is None:
            del answer["id"]
        if (media := result.media) and media.mime_type in MEDIA_TYPES:
            answer["parts"] = [{"inlineData": {"mimeType": media.mime_type, "data": to_base64(media)}}]
        return {"functionResponse": answer}

    def content_of(self, result: GeminiResult) -> str:
        response = result["functionResponse"]["response"]
        return response["output"] if "output" in response else exactjson.text(response)

    def for_sdk(self, result: Any) -> Any:
        """Only here is an API's body no text. It becomes text if a float would change one of its numbers."""
        response = result["functionResponse"]["response"]
        if isinstance(exact := response.get("error"), dict):
            error = response["error"] = sdk_values(exactjson.dumps(exact))
            if exactjson.value_or_text(json.dumps(error)) != exact:
                error["body"] = exactjson.text(exact["body"])
        return result

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        return {**name_and_description(tool), "parametersJsonSchema": schema}


FORMAT = GeminiFormat()


def _read_part(part: Block) -> Call | None:
    if not isinstance(call := first_present(part, "functionCall", "function_call"), dict):
        return None
    if first_present(call, "partialArgs", "partial_args") or first_present(call, "willContinue", "will_continue"):
        raise InvalidMessage("This is a piece of a streamed call. Join the pieces, and send the whole call.")
    return make_call(call.get("id"), call.get("name"), arguments_under("args", call))


def _error_in(content: str) -> Any:
    failure = exactjson.value_or_text(content)
    if not isinstance(failure, dict) or "error" not in failure:
        return content
    # Gemini reads a `$ref` key as the name of an attached file, and refuses the request. In text it is harmless.
    if '"$ref":' in content:
        failure["error"]["body"] = exactjson.text(failure["error"].get("body"))
    return failure["error"]
