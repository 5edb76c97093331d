"""A history in CSV. Rows are added to the text as it stands, so whatever else its owner keeps there survives."""

import re

from toolrelay.agent.history.cell_escaping import escape_cell, unescape_cell
from toolrelay.agent.history.csv_layout import find_layout
from toolrelay.agent.history.rows import COLUMNS, Row, find_columns, read_row
from toolrelay.catalog.files.csv_records import SEPARATORS, CsvRecord, read_records
from toolrelay.catalog.files.errors import LINE_END
from toolrelay.core.errors import ToolrelayError

_NEEDS_QUOTES = re.compile(rf'[{SEPARATORS}"\r\n]|^\s|\s$')


class CsvTable:
    """The text of a CSV history, which rows can be read from and appended to."""

    def __init__(self, text: str) -> None:
        self._text = text if text.strip(f"{SEPARATORS} \r\n") else ",".join(COLUMNS) + "\r\n"
        self._separator, self._first, self._has_header = find_layout(self._text)
        self._columns = find_columns(self._first.cells if self._has_header else [])
        if self._columns["content"] >= len(self._first.cells):
            raise ToolrelayError(f"Row {self._first.number} names no column for the content. Name one 'content'.")
        # A header typed as "role, content" says that such spaces belong to no cell.
        is_spaced = self._has_header and f"{self._separator} " in self._text[self._first.start : self._first.end]
        self._records = list(
            read_records(
                self._text, self._separator, skip_spaces=is_spaced, start=self._first.start, first=self._first.number
            )
        )
        self._width = max(len(record.cells) for record in self._records)

    def rows(self) -> list[Row]:
        return [self._read(record) for record in self._records[self._has_header :]]

    def with_rows(self, rows: list[Row]) -> str:
        entries = [row.cells() for row in rows]
        if any(entry.keys() - self._columns.keys() for entry in entries):
            return CsvTable(self._with_every_column()).with_rows(rows)
        lines = [] if self._text.endswith(("\r", "\n")) else [""]
        for entry in entries:
            by_position = {self._columns[column]: escape_cell(cell) for column, cell in entry.items()}
            lines.append(self._line([by_position.get(at, "") for at in range(self._width)]))
        return self._text + self._line_end().join([*lines, ""])

    def _read(self, record: CsvRecord) -> Row:
        if self._has_header:
            spills_over = any(cell.strip() for cell in record.cells[len(self._first.cells) :])
        else:
            spills_over = any(re.match(r" \S", cell) for cell in record.cells[2:3])
        if spills_over:
            raise ToolrelayError(
                f"Row {record.number} has more cells than the table has columns. "
                "Put a cell that holds the separator in double quotes, or name every column."
            )
        cells = {
            column: unescape_cell(record.cells[at]) for column, at in self._columns.items() if at < len(record.cells)
        }
        return read_row(cells, record.number)

    def _with_every_column(self) -> str:
        missing = [column for column in COLUMNS if column not in self._columns]
        text, (cells, _, start, end) = self._text, self._first
        if self._has_header:
            return text[:end] + self._line(["", *[""] * (self._width - len(cells)), *missing]) + text[end:]
        header = self._line(["role", "content", *[""] * (self._width - 2), *missing])
        return text[:start] + header + self._line_end() + text[start:]

    def _line(self, cells: list[str]) -> str:
        quoted = ('"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells)
        return self._separator.join(quoted)

    def _line_end(self) -> str:
        found = LINE_END.match(self._text, self._first.end)
        return found[0] if found else "\r\n"
