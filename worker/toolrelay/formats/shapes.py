"""The parts that formats share in declaring their messages and replies.

Each format declares them as `TypedDict`s, which cost next to nothing on import. mypy holds its replies to them, and
the published schemas are generated from them. Providers add keys of their own to a message, and SDKs write null for
an absent one: both pass.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Field, with_config

MAX_CALLS = 128

Id = str | int | None
Arguments = Annotated[Any, Field(description="An object, or its JSON text. Absent, null or empty means {}.")]
Content = Annotated[str, Field(description="The API's body as text, or a failure as JSON text.")]
Blocks = Annotated[list[dict[str, Any]], Field(description="An image or a PDF, in the provider's own blocks.")]

_NO_CALL: dict[str, Any] = {
    "description": "Text, thinking or a provider's own tool. It is skipped.",
    "properties": {
        "type": {"not": {"enum": ["function_call", "tool_use"]}},
        **{key: {"type": "null"} for key in ("function", "functionCall", "function_call", "toolUse")},
    },
}
Skipped = Annotated[dict[str, Any], Field(json_schema_extra=_NO_CALL)]

_Shape = TypeVar("_Shape", bound=type)


def needs_one_of(*keys: str) -> Callable[[_Shape], _Shape]:
    return with_config(json_schema_extra={"anyOf": [{"required": [key]} for key in keys]})
