"""Parsing helpers that the formats share. They refuse a message rather than overlook a call in it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolrelay.core.calls import Call
from toolrelay.formats.base import InvalidMessage

Block = dict[str, Any]

_AS_RETURNED = "Send the call exactly as the provider returned it."
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "params")
_CALL_KEYS = frozenset(
    ("tool_calls", "toolCalls", "function", "function_call", "functionCall", "toolUse", "tool_use", "parts")
)
_CALL_TYPES = ("function", "function_call", "custom_tool_call", "tool_use", "tool_call", "tool-call", "toolCall")


def make_call(call_id: Any, name: Any, arguments: Any) -> Call:
    if not isinstance(name, str):
        raise InvalidMessage(f"A call has no function name. {_AS_RETURNED}")
    if call_id is not None and type(call_id) not in (str, int):
        raise InvalidMessage(f"A call's id should be text. {_AS_RETURNED}")
    return Call(call_id, name, arguments)


def qualified_name(namespace: Any, name: str) -> str:
    """The name of somebody else's tool. No function's name holds a slash, so it never runs one of ours."""
    return f"{namespace}/{name}"


def arguments_under(key: str, call: Block) -> Any:
    """Arguments under another provider's key must not turn into a call with none."""
    if (arguments := call.get(key)) is None:
        for other in _ARGUMENT_KEYS:
            if call.get(other) is not None:
                raise InvalidMessage(f"A call has '{other}' where its format has '{key}'. {_AS_RETURNED}")
    return arguments


def find_calls(blocks: Any, read_block: Callable[[Block], Call | None]) -> list[Call] | None:
    """Skips text, thinking and the provider's own tools. None if it would skip another format's call."""
    if not isinstance(blocks, list):
        return None
    calls = []
    for block in blocks:
        if not isinstance(block, dict):
            return None
        if call := read_block(block):
            calls.append(call)
        elif has_calls(block) or _is_other_message(block):
            return None
    return calls


def has_calls(block: Block) -> bool:
    """In any format, read here or not."""
    kind = block.get("type")
    is_plain = kind is None and block.get("role") is None and first_present(block, "name", "tool_name") is not None
    return is_plain or kind in _CALL_TYPES or any(block[key] for key in _CALL_KEYS.intersection(block))


def _is_other_message(block: Block) -> bool:
    """A conversation is no turn: its earlier calls have been run."""
    role, content = block.get("role"), block.get("content")
    if role != "assistant":
        return role is not None
    return isinstance(content, list) and any(isinstance(part, dict) and has_calls(part) for part in content)


def last_of_type(blocks: list[Block], kind: str) -> int:
    """The position of the last such block, or 0."""
    return max([at for at, block in enumerate(blocks) if block.get("type") == kind], default=0)


def unanswered(items: list[Block], calls: list[Call], result_type: str) -> list[Call]:
    """Without the calls whose result is among the items: those have been run."""
    waiting = list(calls)
    for item in items:
        if item.get("type") == result_type:
            with suppress(StopIteration):
                waiting.remove(next(call for call in waiting if call.id == item.get("call_id")))
    return waiting


def first_present(block: Block, key: str, other_key: str) -> Any:
    return block.get(other_key) if (value := block.get(key)) is None else value


def only_one(answers: list[Any], noun: str) -> Block:
    if len(answers) != 1 or not isinstance(answers[0], dict):
        raise InvalidMessage(f"A response should have exactly one {noun}. Send the message of the one to run.")
    return answers[0]
