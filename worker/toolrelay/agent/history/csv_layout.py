"""Finds where a CSV history starts, among title rows, and how its cells are separated."""

import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from toolrelay.agent.history.rows import Role, column_named
from toolrelay.catalog.files.csv_records import MAX_ROWS_BEFORE_HEADER, SEPARATORS, CsvRecord, read_records
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import closest

_LABEL = re.compile(r"\s*[\w#-]{1,20}(?: [\w#-]{1,20})?\s*")
_FOREIGN_ROLES = ("human", "ai", "bot", "model", "developer", "function", "agent", "customer", "admin")


class CsvLayout(NamedTuple):
    """The separator and the first row of a CSV history."""

    separator: str
    first: CsvRecord
    has_header: bool
    """Whether `first` names the columns, or is a message already."""


def find_layout(text: str) -> CsvLayout:
    tops = {separator: _first_records(text, separator) for separator in SEPARATORS}
    for separator, top in tops.items():
        for record in top:
            if {"role", "content"} <= set(map(column_named, record.cells)):
                return CsvLayout(separator, record, has_header=True)
    found = [layout for separator, top in tops.items() if (layout := _guess_layout(separator, top))]
    if found:
        return min(found, key=lambda layout: layout.first.start)
    # With no known role anywhere, the first row is a header on its own, or a message whose role is to be named.
    for separator, top in tops.items():
        if first := next(filter(_has_two_cells, top), None):
            return CsvLayout(separator, first, _looks_like_a_header(first))
    raise ToolrelayError("No row has a role and a content. Start the table with: role,content,tool_call_id,name")


def _first_records(text: str, separator: str) -> list[CsvRecord]:
    top: list[CsvRecord] = []
    # With the wrong separator, quotes seem out of place. With the right one, reading the rows reports it.
    with suppress(ToolrelayError):
        for record in islice(read_records(text, separator, skip_spaces=True), MAX_ROWS_BEFORE_HEADER):
            top.append(record)
    return top


def _guess_layout(separator: str, top: list[CsvRecord]) -> CsvLayout | None:
    """The header is the first of the rows that stand together above the messages. The others there have bad roles."""
    above, last_number = None, -1
    for record in filter(_has_two_cells, top):
        if _starts_with_a_role(record):
            return CsvLayout(separator, above or record, bool(above and _looks_like_a_header(above)))
        if "role" in map(column_named, record.cells):
            return CsvLayout(separator, record, has_header=True)
        above, last_number = above if record.number == last_number + 1 else record, record.number
    return None


def _has_two_cells(record: CsvRecord) -> bool:
    """A title has one."""
    return sum(bool(cell.strip()) for cell in record.cells) > 1


def _starts_with_a_role(record: CsvRecord) -> bool:
    """A misspelt or foreign one too: that row is to be refused, never skipped."""
    return closest(record.cells[0].strip(), (*Role, *_FOREIGN_ROLES), cutoff=0.75) is not None


def _looks_like_a_header(record: CsvRecord) -> bool:
    return all(_LABEL.fullmatch(cell) for cell in record.cells[:2] if cell)
