"""A history in JSON, or in a Python list: an object a row."""

from collections.abc import Iterator, Mapping
from typing import Any

from toolrelay.agent.history.rows import COLUMNS, Role, Row, column_named, find_columns, read_row
from toolrelay.catalog.files.json_file import json_entries
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.formats import FORMATS, InvalidMessage

_EXAMPLE = '{"role": "user", "content": "Hello"}'


class JsonTable:
    """The text of a JSON history, which rows can be read from and appended to."""

    def __init__(self, text: str) -> None:
        self._text = text.rstrip() or "[]"
        self._entries = json_entries(self._text)
        if not self._text.endswith("]"):
            raise ToolrelayError(f"It should hold a list of rows, as in [{_EXAMPLE}].")

    def rows(self) -> list[Row]:
        return read_entries(self._entries)

    def with_rows(self, rows: list[Row]) -> str:
        added = ",".join(f"\n  {exactjson.text(row.cells())}" for row in rows)
        return f"{self._text[:-1].rstrip()}{',' if self._entries else ''}{added}\n]\n"


def read_entries(entries: list[Any]) -> list[Row]:
    return [row for number, entry in enumerate(entries, 1) for row in _read_entry(entry, number)]


def _read_entry(entry: Any, number: int) -> Iterator[Row]:
    if isinstance(entry, list | tuple):
        entry = dict(zip(COLUMNS[:2], entry, strict=False))
        if number == 1 and column_named(str(entry.get("role"))) == "role":
            raise ToolrelayError(f"Row 1 is a header. In JSON, write each row as an object, like {_EXAMPLE}.")
    if not isinstance(entry, Mapping):
        raise ToolrelayError(f"Row {number} should be an object, like {_EXAMPLE}.")
    own = {key: value for key, value in entry.items() if key != "tool_calls"}
    values = list(own.values())
    cells = {column: _text(values[at]) for column, at in find_columns(list(own)).items() if at < len(values)}
    yield read_row(cells, number)
    if entry.get("tool_calls"):
        yield from _listed_calls(entry["tool_calls"], number)


def _listed_calls(tool_calls: Any, number: int) -> Iterator[Row]:
    """A saved list of OpenAI messages is a history in all but this."""
    try:
        turn = FORMATS["openai"].read({"role": "assistant", "tool_calls": tool_calls})
    except InvalidMessage:
        turn = None
    if not turn:
        raise ToolrelayError(f"Row {number} has tool_calls that cannot be read. Give each call a row of its own.")
    for call in turn.calls:
        yield Row(Role.ASSISTANT, _text(call.arguments), _text(call.id) or "call", call.name)


def _text(value: Any) -> str:
    """Providers' messages may hold their text as a list of blocks."""
    if isinstance(value, list) and value and all(map(_is_text_block, value)):
        return "\n".join(block["text"] for block in value)
    return "" if value is None else value if isinstance(value, str) else exactjson.text(value)


def _is_text_block(block: Any) -> bool:
    return isinstance(block, Mapping) and block.get("type") == "text" and isinstance(block.get("text"), str)
