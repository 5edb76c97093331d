"""Gemini's Interactions API."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult
from toolrelay.formats import subsets
from toolrelay.formats.base import Format, Turn, name_and_description
from toolrelay.formats.gemini import MEDIA_TYPES
from toolrelay.formats.media import PDF, captions, text_of, to_base64
from toolrelay.formats.parsing import (
    Block,
    arguments_under,
    find_calls,
    first_present,
    has_calls,
    last_of_type,
    make_call,
    unanswered,
)
from toolrelay.formats.shapes import Blocks, Content, Id, Skipped
from toolrelay.formats.stop_reasons import StopReasons
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema

STOP_REASONS = StopReasons(
    finished=("requires_action", "completed"),
    cut_off=("incomplete",),
    unfinished=("in_progress", "queued", "idle", "requires_continuation"),
    failed=("failed", "cancelled", "budget_exceeded"),
)

_OWN_TYPES = ("function_call", "model_output", "thought", "user_input")


class InteractionsCall(TypedDict):
    """Gemini's Interactions API: a `function_call` step."""

    type: Literal["function_call"]
    id: str | int
    name: str
    arguments: NotRequired[dict[str, Any] | None]


class Interaction(TypedDict):
    """Gemini's Interactions API: a whole interaction."""

    steps: list[InteractionsCall | Skipped]


class InteractionsResult(TypedDict):
    """Gemini's Interactions API: a `function_result` step."""

    type: Literal["function_result"]
    call_id: Id
    name: str
    result: Content | Blocks
    is_error: NotRequired[Literal[True]]


class InteractionsFormat(Format):
    """The format `interactions`: `function_call` and `function_result` steps."""

    name = "interactions"
    subset = subsets.GEMINI
    max_tools = 512
    call_shape = InteractionsCall
    turn_shapes = (Interaction,)
    result_shape = InteractionsResult
    reply_shape = list[InteractionsResult]

    def read(self, message: Any) -> Turn | None:
        if not isinstance(message, dict):
            calls = _read_steps(message)
            is_own = calls is not None and any(step.get("type") in _OWN_TYPES for step in message)
            return Turn(self, calls or []) if is_own else None
        if call := _read_step(message):
            return Turn(self, [call], is_single=True)
        if message.get("object") == "interaction" and not first_present(message, "steps", "outputs"):
            return Turn(self, [])
        calls = _read_steps(message.get("steps"))
        if calls is None or has_calls(message):
            return None
        return Turn(self, STOP_REASONS.classify(message.get("status")).apply(calls))

    def write_result(self, call: Call, result: CallResult, position: int) -> InteractionsResult:
        step = InteractionsResult(type="function_result", call_id=call.id, name=call.name, result=result.content)
        if result.is_error:
            step["is_error"] = True
        elif (media := result.media) and media.mime_type in MEDIA_TYPES:
            kind = "document" if media.mime_type == PDF else "image"
            texts = [{"type": "text", "text": text} for text in captions(result.content, media)]
            step["result"] = [{"type": kind, "mime_type": media.mime_type, "data": to_base64(media)}, *texts]
        return step

    def content_of(self, result: InteractionsResult) -> str:
        return text_of(result["result"])

    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        return {"type": "function", **name_and_description(tool), "parameters": schema}


FORMAT = InteractionsFormat()


def _read_step(step: Block) -> Call | None:
    """OpenAI's Responses API has this type too, with a `call_id`."""
    if step.get("type") != "function_call" or step.get("call_id") is not None or step.get("id") is None:
        return None
    return make_call(step["id"], step.get("name"), arguments_under("arguments", step))


def _read_steps(steps: Any) -> list[Call] | None:
    """A stored interaction also holds its input, which may be a whole conversation. Only its open calls are new."""
    if not (calls := find_calls(steps, _read_step)):
        return calls
    latest = steps[last_of_type(steps, "user_input") :]
    return unanswered(latest, find_calls(latest, _read_step) or [], "function_result")
