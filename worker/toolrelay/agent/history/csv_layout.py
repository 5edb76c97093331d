"""Finds where a CSV history starts, among title rows, and how its cells are separated."""

import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from toolrelay.agent.history.rows import Role, column_named
from toolrelay.catalog.files.csv_records import HEADER_WITHIN, SEPARATORS, Record, records
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import closest

_LABEL = re.compile(r"\s*[\w#-]{1,20}(?: [\w#-]{1,20})?\s*")
_ROLES_ELSEWHERE = ("human", "ai", "bot", "model", "developer", "function", "agent", "customer", "admin")


class Layout(NamedTuple):
    separator: str
    first: Record
    has_header: bool
    """Whether `first` names the columns, or is a message already."""


def find_layout(text: str) -> Layout:
    tops = {separator: _top(text, separator) for separator in SEPARATORS}
    for separator, top in tops.items():
        for record in top:
            if {"role", "content"} <= set(map(column_named, record.cells)):
                return Layout(separator, record, has_header=True)
    found = [layout for separator, top in tops.items() if (layout := _without_names(separator, top))]
    if found:
        return min(found, key=lambda layout: layout.first.start)
    # With no known role anywhere, the first row is a header on its own, or a message whose role is to be named.
    for separator, top in tops.items():
        if first := next(filter(_has_two_cells, top), None):
            return Layout(separator, first, _looks_like_a_header(first))
    raise ToolrelayError("No row has a role and a content. Start the table with: role,content,tool_call_id,name")


def _top(text: str, separator: str) -> list[Record]:
    top: list[Record] = []
    # With the wrong separator, quotes seem out of place. With the right one, reading the rows reports it.
    with suppress(ToolrelayError):
        for record in islice(records(text, separator, skip_spaces=True), HEADER_WITHIN):
            top.append(record)
    return top


def _without_names(separator: str, top: list[Record]) -> Layout | None:
    """The header is the first of the rows that stand together above the messages. The others there have bad roles."""
    above, last_number = None, -1
    for record in filter(_has_two_cells, top):
        if _starts_with_a_role(record):
            return Layout(separator, above or record, bool(above and _looks_like_a_header(above)))
        if "role" in map(column_named, record.cells):
            return Layout(separator, record, has_header=True)
        above, last_number = above if record.number == last_number + 1 else record, record.number
    return None


def _has_two_cells(record: Record) -> bool:
    """A title has one."""
    return sum(bool(cell.strip()) for cell in record.cells) > 1


def _starts_with_a_role(record: Record) -> bool:
    """A misspelt or foreign one too: that row is to be refused, never skipped."""
    return closest(record.cells[0].strip(), (*Role, *_ROLES_ELSEWHERE), cutoff=0.75) is not None


def _looks_like_a_header(record: Record) -> bool:
    return all(_LABEL.fullmatch(cell) for cell in record.cells[:2] if cell)
