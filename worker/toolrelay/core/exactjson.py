"""JSON whose numbers keep their value: an integer of any length is an `int`, any other number a `Decimal`."""

import hashlib
import re
from decimal import Decimal
from typing import Any

import jiter

MAX_DEPTH = 64
"""Levels of nesting, in arguments and in files."""

TYPE_NAMES: dict[type, str] = {
    str: "string",
    int: "integer",
    Decimal: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}

_CONTAINERS = frozenset((dict, list))
_ERROR_MESSAGES = {
    "EOF while parsing": "it is cut off",
    "trailing characters": "more follows the first value",
    "recursion limit": f"it nests deeper than the limit of {MAX_DEPTH} levels",
    "surrogate": "it holds a lone surrogate",
    "end of hex escape": "it holds a lone surrogate",
    "invalid unicode code point": "it is not UTF-8",
    "InvalidOperation": "a number is out of range",
}


def loads(data: bytes | str, *, from_an_api: bool = False) -> Any:
    """Raises `ValueError` on anything ambiguous too: repeated keys, NaN, lone surrogates.

    An API cannot be asked to fix its response, so there the last of a repeated key counts.
    """
    return jiter.from_json(
        data.encode() if isinstance(data, str) else data,
        float_mode="decimal",
        allow_inf_nan=False,
        catch_duplicate_keys=not from_an_api,
        cache_mode="keys",
    )


def loads_start(data: bytes) -> Any:
    """Of JSON that is cut off anywhere, so that its last value may be wrong."""
    return jiter.from_json(data, float_mode="decimal", allow_inf_nan=False, cache_mode="keys", partial_mode=True)


def value_or_text(text: str, *, from_an_api: bool = False) -> Any:
    try:
        return loads(text, from_an_api=from_an_api)
    except ValueError:
        return text


dumps = jiter.to_json


def text(value: Any) -> str:
    return dumps(value).decode()


def type_name(value: Any) -> str:
    """The value's type, as JSON Schema names it."""
    return TYPE_NAMES[type(value)]


def nests_too_deep(value: Any, levels_left: int = MAX_DEPTH) -> bool:
    if type(value) not in _CONTAINERS:
        return False
    if not levels_left:
        return True
    children = value.values() if type(value) is dict else value
    if not _CONTAINERS.isdisjoint(map(type, children)):
        for child in children:
            if type(child) in _CONTAINERS and nests_too_deep(child, levels_left - 1):
                return True
    return False


def canonical(value: Any) -> Any:
    """The same value with its keys in order, for hashing."""
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    return [canonical(item) for item in value] if isinstance(value, list) else value


def digest(value: Any) -> str:
    return hashlib.sha256(dumps(canonical(value))).hexdigest()


def explain(error: ValueError) -> str:
    """What `loads` refused, in plain words."""
    text = str(error)
    plain = next((message for marker, message in _ERROR_MESSAGES.items() if marker in text), None)
    position = re.search(r" at line \d+ column \d+$", text)
    return f"{plain}{position[0] if position else ''}" if plain else text[:200]
