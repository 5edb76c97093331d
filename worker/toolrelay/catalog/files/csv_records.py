"""The one CSV reader, for function files and chat histories. It tells where each row stands, for edits in place."""

import csv
import io
from collections.abc import Iterator
from typing import Literal, NamedTuple

from toolrelay.catalog.files.errors import MAX_BYTES
from toolrelay.core.errors import ToolrelayError

SEPARATORS = ",;\t|"
MAX_ROWS_BEFORE_HEADER = 50
"""How many rows that hold anything are searched for the header."""

# The csv module has one limit for the whole process, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


class CsvRecord(NamedTuple):
    """One row of a CSV text: its cells, its number and its offsets in the text."""

    cells: list[str]
    number: int
    start: int
    end: int
    """Before its line end."""


def read_records(
    text: str,
    separator: str,
    *,
    skip_spaces: bool = False,
    start: int = 0,
    first: int = 1,
    unit: Literal["Row", "Line"] = "Row",
) -> Iterator[CsvRecord]:
    """The rows from offset `start` that hold anything, with their cells as they are.

    They are numbered from `first`: as a spreadsheet counts rows, or as an editor counts lines.
    """
    stream = io.StringIO(text, newline="")
    stream.seek(start)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=skip_spaces, strict=True)
    number = first
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield CsvRecord(cells, number, start, start + len(text[start : stream.tell()].rstrip("\r\n")))
            number, start = number + 1 if unit == "Row" else first + reader.line_num, stream.tell()
    except csv.Error:
        raise ToolrelayError(
            f"{unit} {number}: A quote in this row is not closed, or something follows it in its cell. "
            'End a quoted cell with its quote, and write a quote inside it as "".'
        ) from None
