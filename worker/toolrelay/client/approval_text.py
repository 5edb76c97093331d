"""The text that shows a call to the person who approves it."""

import json
import re
from typing import Any

from toolrelay.client.client import Client
from toolrelay.core import exactjson
from toolrelay.json_schema.coercion import Coercer

_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")


async def fetch_schema(client: Client, name: str) -> dict[str, Any] | None:
    """Of one function, since a large catalog is slow to list."""
    tools = (await client.definitions("mcp", only=name)).tools
    return next((tool["inputSchema"] for tool in tools if tool["name"] == name), None)


def show_arguments(arguments: dict[str, Any], schema: dict[str, Any]) -> str:
    """Never shortened. They are coerced and given their defaults as the executor will do it."""
    schema = exactjson.loads(exactjson.dumps(schema))  # The client hands out floats.
    sent = dict(Coercer.of(schema).coerce(arguments))
    for name, parameter in schema["properties"].items():
        if "default" in parameter:
            sent.setdefault(name, parameter["default"])
    return "\n".join(map(visible, exactjson.dumps(sent, indent=2).decode().split("\n")))


def visible(text: str) -> str:
    """A control, a direction mark or a zero-width character could make a value read as another."""
    return _NOT_PRINTABLE_ASCII.sub(
        lambda found: found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1], text
    )
