"""A CSV table: a function a row, under a row of column names."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from toolrelay.catalog.files.csv_records import MAX_ROWS_BEFORE_HEADER, SEPARATORS, CsvRecord, read_records
from toolrelay.catalog.files.errors import error_at, quote_name
from toolrelay.core.errors import ToolrelayError

_MAX_ROWS = 50_000


@dataclass(frozen=True)
class FunctionTable:
    """A parsed CSV file of functions, with the position of each row."""

    separator: str
    columns: list[str]
    header: CsvRecord
    rows: list[CsvRecord]

    def entries(self) -> list[dict[str, str]]:
        return [{name: cell for name, cell in zip(self.columns, row.cells, strict=False) if cell} for row in self.rows]


def read_table(text: str, keys: Collection[str]) -> FunctionTable:
    known = {_normalize(key): key for key in keys}
    separator, first_line = _find_header(text, known)
    header, *rows = islice(_rows(text, separator, first_line), _MAX_ROWS + 2)
    if len(rows) > _MAX_ROWS:
        raise ToolrelayError(f"The table is over the limit of {_MAX_ROWS:,} rows. Split it into several files.")
    columns = [known.get(_normalize(name), name) for name in header.cells]
    _check_columns(columns, header)
    for row in rows:
        _check_row(row, columns)
    return FunctionTable(separator, columns, header, rows)


def _normalize(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _find_header(text: str, known: Collection[str]) -> tuple[str, int]:
    """The separator and line that show the most known names. What stands above is a title, or Excel's `sep=;`."""
    lines = enumerate(io.StringIO(text, newline=""), 1)
    filled = ((number, line) for number, line in lines if line.strip(SEPARATORS + '" \r\n'))
    best_count, best = 0, None
    for number, line in islice(filled, MAX_ROWS_BEFORE_HEADER):
        for separator in SEPARATORS:
            names = set(line.replace('"', "").split(separator))
            count = sum(_normalize(name) in known for name in names)
            if count > best_count:
                best_count, best = count, (separator, number)
    if best is None:
        raise ToolrelayError("No row names the columns. Start the table with one, such as: name,method,endpoint")
    return best


def _rows(text: str, separator: str, first_line: int) -> Iterator[CsvRecord]:
    """The rows that hold anything, with their cells trimmed."""
    start = sum(map(len, islice(io.StringIO(text, newline=""), first_line - 1)))
    for record in read_records(text, separator, skip_spaces=True, start=start, first=first_line, unit="Line"):
        yield record._replace(cells=[cell.strip() for cell in record.cells])


def _check_columns(columns: list[str], header: CsvRecord) -> None:
    seen = set()
    for name in filter(None, columns):
        if name in seen:
            raise error_at(header.number, f"The column {quote_name(name)} is repeated. Keep one.")
        seen.add(name)


def _check_row(row: CsvRecord, columns: list[str]) -> None:
    if len(row.cells) > len(columns):
        raise error_at(
            row.number,
            f"This row has {len(row.cells)} cells, but the header has {len(columns)}. "
            "Put a cell that holds the separator in double quotes, or name every column.",
        )
    for position, (name, cell) in enumerate(zip(columns, row.cells, strict=False), 1):
        if cell and not name:
            raise error_at(row.number, f"Column {position} has a value but no name. Name the column, or empty it.")
