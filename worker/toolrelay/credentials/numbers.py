"""Redaction rules for credentials that are numbers.

They turn up within longer numbers by chance, and in JSON they cannot be replaced by a word.
"""

import re

_CONTEXT = 64
"""How far to look on each side of a match."""

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DIGIT_BEFORE = re.compile(r"\d\.?\Z")
_ESCAPE_BEFORE = re.compile(r"(?:%(?:25)?[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4})\.?\Z")
# A fraction of zeros leaves it the same number.
_DIGIT_AFTER = re.compile(r"\d|\.0*[1-9]|[eE][+-]?\d+\b")
_JSON_BEFORE = re.compile(r"[:,\[]\s*(-?[\d.]*)\Z")
_JSON_AFTER = re.compile(r"([\d.]*)\s*[,\]}]")


def is_in_longer_number(text: str, start: int, end: int) -> bool:
    if not _NUMBER.fullmatch(text, start, end):
        return False
    before = text[max(start - _CONTEXT, 0) : start]
    continues_one = text[start] != "-" and _DIGIT_BEFORE.search(before) and not _ESCAPE_BEFORE.search(before)
    return bool(continues_one or _DIGIT_AFTER.match(text, end))


def json_number_at(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The span of the whole number that the match lies in, if that stands where a JSON value does."""
    if not _NUMBER.fullmatch(text, start, end):
        return None
    before, after = _JSON_BEFORE.search(text, max(start - _CONTEXT, 0), start), _JSON_AFTER.match(text, end)
    return (before.start(1), after.end(1)) if before and after else None
