"""Parses JSON files, with errors that name the line and the fix."""

import re
from typing import Any

from toolrelay.catalog.files.errors import TOO_DEEP, error_at, quote_name
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError

_PARSER_ERROR = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)

# By how the parser's error starts.
_HINTS = {
    "trailing comma": "Remove the last comma.",
    "trailing characters": "Keep one value in the file: several functions go in a list, [{...}, {...}].",
    "EOF": "Close every bracket and quote; the file may be cut off.",
    "key must be": "Put keys in double quotes, a {{placeholder}} too, and remove comments.",
    "expected value": "Put text in double quotes, write true, false and null in lower case, and remove comments.",
    "expected `": "Look just before it for a missing comma, colon or bracket, or a quote that needs a backslash.",
    "control character": r"Close the quote, or write a line break as \n and a tab as \t.",
    "invalid escape": r"Write a backslash as \\.",
}


def json_entries(text: str) -> list[Any]:
    document = json_document(text)
    return document if isinstance(document, list) else [document]


def json_document(text: str, *, from_an_api: bool = False) -> Any:
    try:
        document = exactjson.loads(text, from_an_api=from_an_api)
    except ValueError as error:
        raise _explain(str(error)) from None
    if text.count("{") + text.count("[") > exactjson.MAX_DEPTH and exactjson.nests_too_deep(document):
        raise ToolrelayError(TOO_DEEP)
    return document


def _explain(message: str) -> ToolrelayError:
    found = _PARSER_ERROR.fullmatch(message)
    if not found:
        return ToolrelayError("This is not valid JSON. Find the error with a JSON validator.")
    reason, line, column = found[1], int(found[2]), found[3]
    if reason.startswith("recursion limit"):
        return error_at(line, TOO_DEEP)
    if repeated := re.fullmatch(r'Detected duplicate key "(.*)"', reason, re.DOTALL):
        return error_at(line, f"The key {quote_name(repeated[1])} is repeated. Keep one.")
    hint = next((hint for start, hint in _HINTS.items() if reason.startswith(start)), "Correct the value there.")
    return error_at(line, f"This is not valid JSON at column {column}: {reason}. {hint}")
