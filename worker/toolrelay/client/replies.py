"""Reads a reply in the format of its turn."""

import base64
import json
from collections.abc import Callable
from typing import Any

from toolrelay import exactjson
from toolrelay.client import sdk
from toolrelay.client.results import Reply, Result, read_outcome
from toolrelay.client.route import RawReply
from toolrelay.formats import Turn, write_reply
from toolrelay.outcomes import CHECK_FIRST, CallFailed, Outcome
from toolrelay.results.truncation import error_result

_A_FILE = '{"note":"This is no text. The file is in the message."}'


def read_reply(turn: Turn, raw: RawReply) -> Reply:
    """Raises `CallFailed` if the reply does not answer the turn."""
    try:
        reply = sdk.from_json(raw.body)
        key, content_of = _LAYOUTS.get(turn.format.name, _TOOL_MESSAGES)
        items = [reply] if turn.is_single else reply[key] if key else reply
        if turn.format.name == "gemini" and set(raw.outcomes) != {Outcome.OK}:
            exact = exactjson.loads(raw.body)
            _keep_gemini_numbers(items, [exact] if turn.is_single else exact[key])
        results = [
            Result(call.id, call.name, call.arguments, read_outcome(outcome), content_of(item))
            for call, outcome, item in zip(turn.calls, raw.outcomes, items, strict=True)
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise read_refusal(raw) from None
    if turn.format.name == "bedrock":
        _decode_bedrock_media(items)
    return Reply([reply] if key and not turn.is_single else reply, results)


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


def _text(content: Any) -> str:
    """With media, the content is a list of blocks."""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content) or _A_FILE


def _gemini_content(part: Any) -> str:
    response = part["functionResponse"]["response"]
    content = response.get("output", response)
    return content if isinstance(content, str) else exactjson.text(content)


def _keep_gemini_numbers(parts: list[Any], exact_parts: list[Any]) -> None:
    """Only here is an API's body no text. It becomes text if a float would change one of its numbers."""
    for pair in zip(parts, exact_parts, strict=True):
        error, exact = (part["functionResponse"]["response"].get("error") for part in pair)
        if error and exactjson.value_or_text(json.dumps(error)) != exact:
            error["body"] = exactjson.text(exact["body"])


def _decode_bedrock_media(blocks: list[Any]) -> None:
    """botocore does the base64 itself, and would do it to text a second time."""
    for block in blocks:
        for content in block["toolResult"]["content"]:
            if media := content.get("image") or content.get("document"):
                media["source"]["bytes"] = base64.b64decode(media["source"]["bytes"])


# The key under which a turn's results lie, where they are not a bare list, and the content of one result.
_Layout = tuple[str | None, Callable[[Any], str]]
_TOOL_MESSAGES: _Layout = (None, lambda message: _text(message["content"]))
_LAYOUTS: dict[str, _Layout] = {
    "responses": (None, lambda item: _text(item["output"])),
    "anthropic": ("content", lambda block: _text(block["content"])),
    "gemini": ("parts", _gemini_content),
    "bedrock": ("content", lambda block: _text(block["toolResult"]["content"])),
}
