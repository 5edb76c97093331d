"""Formats JSON as a person would: what fits on a line stays on one."""

import re
import textwrap
from typing import Any

from toolrelay.core import exactjson

WIDTH = 120

# JSON lets these stand as they are, but a terminal that shows the file would obey them.
_CONTROL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def format_json(keys: dict[str, Any]) -> str:
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", _text(keys, "", room=0)) + "\n"


def _text(value: Any, indent: str, room: int) -> str:
    if not value or not isinstance(value, dict | list):
        return exactjson.text(value)
    inner = indent + "  "
    labels = [f"{exactjson.text(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    members = value.values() if isinstance(value, dict) else value
    items = [
        label + _text(member, inner, WIDTH - len(inner) - len(label) - 1)
        for label, member in zip(labels, members, strict=True)
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    if len(line := ", ".join(items)) + 2 <= room and "\n" not in line:
        return f"{opening}{line}{closing}"
    if isinstance(value, list) and not any(" " in item for item in items):
        lines = textwrap.wrap(line, WIDTH - len(inner), break_long_words=False, break_on_hyphens=False)
        return "[\n" + "".join(f"{inner}{each}\n" for each in lines) + f"{indent}]"
    return f"{opening}\n" + ",\n".join(inner + item for item in items) + f"\n{indent}{closing}"
