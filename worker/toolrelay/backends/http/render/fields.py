"""Spreads a list or an object over the fields of a query or a form."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from toolrelay.functions.spec import Style
from toolrelay.functions.values import RenderError, as_text

_DELIMITERS = {Style.COMMA: ",", Style.SPACE: " ", Style.PIPE: "|"}
_UNRESERVED = re.compile(r"[A-Za-z0-9_.~-]*")
_WORDS_AND_BRACKETS = re.compile(r"[A-Za-z0-9_.~ \[\]-]*")


def percent_encoded(text: str) -> str:
    """`quote` goes byte by byte in Python, and a large form has thousands of names such as `items[0][id]`."""
    if _UNRESERVED.fullmatch(text):
        return text
    if _WORDS_AND_BRACKETS.fullmatch(text):
        return text.replace(" ", "%20").replace("[", "%5B").replace("]", "%5D")
    return quote(text, safe="", errors="surrogateescape")


def spread(name: str, value: Any, style: Style) -> Iterator[tuple[str, Any]]:
    """Each field's name and value, not yet encoded. Raises `RenderError`."""
    if type(value) not in (list, dict):
        yield name, value
    elif style is Style.DEEP_OBJECT:
        yield from _bracketed(name, value)
    elif style is Style.REPEAT:
        for key, member in value.items() if type(value) is dict else [(name, value)]:
            yield from ((key, item) for item in (member if type(member) is list else [member]))
    elif value:
        texts = [
            as_text(item) for item in (value if type(value) is list else [x for pair in value.items() for x in pair])
        ]
        if any(_DELIMITERS[style] in text for text in texts):
            raise RenderError(f"cannot hold {_DELIMITERS[style]!r} within an item, since that parts the items")
        yield name, _DELIMITERS[style].join(texts)


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not value:
        yield name, ""  # How such forms clear a field.
    for key, member in value.items() if type(value) is dict else enumerate(value):
        if type(key) is str and ("[" in key or "]" in key or not key):
            raise RenderError("cannot have an empty key, or one with a square bracket")
        if type(member) in (list, dict):
            yield from _bracketed(f"{name}[{key}]", member)
        else:
            yield f"{name}[{key}]", member


def encode_field(value: Any, style: Style) -> str:
    """Some servers split at commas before they decode, so those that part items stay as they are."""
    text = percent_encoded(as_text(value))
    return text.replace("%2C", ",") if style is Style.COMMA else text


def overrides_key(name: str, own_keys: set[str]) -> bool:
    """Whether a field that a value brought along would stand in for one of the template's."""
    return name in own_keys or name.partition("[")[0] in own_keys
