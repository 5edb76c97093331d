"""Formats JSON as a person would: what fits on a line stays on one."""

import re
import textwrap
from functools import lru_cache
from typing import Any

import msgspec

from toolrelay.core import exactjson
from toolrelay.core.lazy_json import split_list, split_object

WIDTH = 120

_MAX_UTF8_BYTES = 4
# JSON lets these stand as they are, but a terminal that shows the file would obey them.
_CONTROL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def format_json(keys: dict[str, Any]) -> str:
    text = _text(exactjson.dumps(keys), "", room=0) + "\n"
    is_plain = text.isascii() and "\x7f" not in text
    return text if is_plain else _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@lru_cache(maxsize=2**14)
def _text(compact: bytes, indent: str, room: int) -> str:
    """Works on JSON, not on values, so that a schema that many functions share is laid out once."""
    is_object = compact.startswith(b"{")
    if compact in (b"{}", b"[]") or not (is_object or compact.startswith(b"[")):
        return compact.decode()
    if len(compact) <= _MAX_UTF8_BYTES * room and len(line := msgspec.json.format(compact, indent=0).decode()) <= room:
        return line
    inner = indent + "  "
    inner_room = WIDTH - len(inner) - 1
    if is_object:
        members = ((_label(key), bytes(each)) for key, each in split_object(compact).items())
        items = [label + _text(each, inner, inner_room - len(label)) for label, each in members]
    else:
        items = [_text(bytes(each), inner, inner_room) for each in split_list(compact)]
    if not is_object and not any(" " in item for item in items):
        lines = textwrap.wrap(", ".join(items), WIDTH - len(inner), break_long_words=False, break_on_hyphens=False)
        return "[\n" + "".join(f"{inner}{each}\n" for each in lines) + f"{indent}]"
    opening, closing = "{}" if is_object else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


@lru_cache(maxsize=4096)
def _label(key: str) -> str:
    return f"{exactjson.text(key)}: "
