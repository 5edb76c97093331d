"""The form that asks the user to approve a call, and what counts as yes."""

from typing import Any

from mcp import types

from toolrelay.client.approval_text import show_arguments
from toolrelay.mcp.calls import ToolCall

FORM: dict[str, Any] = {
    "type": "object",
    # Some clients accept a form with no fields unseen.
    "properties": {"approve": {"type": "boolean", "title": "Send this call", "default": False}},
    "required": ["approve"],
}


def format_question(call: ToolCall, schema: dict[str, Any]) -> str:
    arguments = show_arguments(call.arguments, schema)
    return f"{call.name} needs your approval. It will be called once, with these arguments:\n\n{arguments}"


def supports_forms(capabilities: types.ClientCapabilities | None) -> bool:
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def is_dismissed(answer: object) -> bool:
    """The form was closed with no choice made."""
    return isinstance(answer, types.ElicitResult) and answer.action == "cancel"


def is_yes(answer: object) -> bool:
    match answer:
        case types.ElicitResult(action="accept", content={"approve": True}):
            return True
    return False
