"""Formats JSON as a person would: what fits on a line stays on one."""

import re
import textwrap
from functools import lru_cache
from typing import Any

from toolrelay.core import exactjson

WIDTH = 120

_CONTAINERS = dict, list
# JSON lets these stand as they are, but a terminal that shows the file would obey them.
_CONTROL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def format_json(keys: dict[str, Any]) -> str:
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", _text(keys, "", room=0)) + "\n"


def _text(value: Any, indent: str, room: int) -> str:
    if not value or not isinstance(value, _CONTAINERS):
        return exactjson.text(value)
    inner = indent + "  "
    inner_room = WIDTH - len(inner) - 1
    if isinstance(value, dict):
        items = [(label := _label(key)) + _text(each, inner, inner_room - len(label)) for key, each in value.items()]
    else:
        items = [_text(each, inner, inner_room) for each in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    if len(line := ", ".join(items)) + 2 <= room and "\n" not in line:
        return f"{opening}{line}{closing}"
    if isinstance(value, list) and not any(" " in item for item in items):
        lines = textwrap.wrap(line, WIDTH - len(inner), break_long_words=False, break_on_hyphens=False)
        return "[\n" + "".join(f"{inner}{each}\n" for each in lines) + f"{indent}]"
    return f"{opening}\n" + ",\n".join(inner + item for item in items) + f"\n{indent}{closing}"


@lru_cache(maxsize=4096)
def _label(key: str) -> str:
    return f"{exactjson.text(key)}: "
