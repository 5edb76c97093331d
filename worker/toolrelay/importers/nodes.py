"""Lenient accessors for a document's nodes.

Published documents often break their own standard, so a part of the wrong type counts as absent.
"""

from typing import Any

from toolrelay.core import exactjson

Node = dict[str, Any]


def as_dict(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A lone value is a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        return ""
    return value if isinstance(value, str) else exactjson.text(value)


def is_true(value: Any) -> bool:
    return as_text(value).lower() in ("true", "yes")


def base_media_type(media_type: str) -> str:
    """A media type without its parameters, or the first of several."""
    return media_type.partition(";")[0].partition(",")[0].strip().lower()
