"""Where a history is kept: in a file, or in the caller's list."""

import codecs
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolrelay.agent.history.csv_table import CsvTable
from toolrelay.agent.history.json_table import JsonTable, read_entries
from toolrelay.agent.history.rows import Row
from toolrelay.catalog.files import read_bytes
from toolrelay.catalog.files.errors import errors_prefixed_with
from toolrelay.core.atomic import replace_file
from toolrelay.core.errors import ToolrelayError

HistorySource = str | os.PathLike[str] | list[Any]

_TABLES: dict[str, type[CsvTable | JsonTable]] = {".csv": CsvTable, ".tsv": CsvTable, ".json": JsonTable}


class History:
    """A conversation's rows, backed by a file or by the caller's list."""

    def __init__(self, source: HistorySource | None = None) -> None:
        self._source = [] if source is None else source if isinstance(source, list) else Path(source)
        if isinstance(self._source, list):
            self.rows = read_entries(self._source)
        else:
            with errors_prefixed_with(self._source):
                self.rows = _parse(self._source, _read(self._source)).rows()

    def append(self, *rows: Row) -> None:
        """Once this returns, all the rows are on the disk. After a crash in it, none are."""
        if not rows:
            return
        if isinstance(self._source, list):
            self._source.extend(row.cells() for row in rows)
        else:
            with errors_prefixed_with(self._source):
                _append(self._source, list(rows))
        self.rows += rows


def _read(path: Path) -> bytes:
    return read_bytes(path) if os.path.exists(path) else b""  # noqa: PTH110 (Path.exists raises in a closed folder)


def _parse(path: Path, data: bytes) -> CsvTable | JsonTable:
    if path.suffix.lower() not in _TABLES:
        raise ToolrelayError("A history's name should end in .csv or .json.")
    try:
        # Unlike a function file, a history may hold NUL: an API's text is kept as it came.
        return _TABLES[path.suffix.lower()](data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ToolrelayError('The text is not UTF-8. Save it as UTF-8 (in a spreadsheet, as "CSV UTF-8").') from None


def _append(path: Path, rows: list[Row]) -> None:
    target = Path(os.path.realpath(path))
    try:
        with _locked_and_synced(target.parent):
            before = _read(path)  # Afresh: its owner may have added to it meanwhile.
            table = _parse(path, before)
            after = table.with_rows(rows).encode()
            # Excel takes a CSV file for UTF-8 only by this mark.
            needs_mark = isinstance(table, CsvTable) and before.isascii() and not after.isascii()
            mark = codecs.BOM_UTF8 if needs_mark or before.startswith(codecs.BOM_UTF8) else b""
            replace_file(target, mark + after, new_mode=0o600)  # A conversation is for its owner's eyes.
    except OSError as error:
        raise ToolrelayError(f"It cannot be written: {error.strerror}. Give a file in a writable folder.") from None


@contextmanager
def _locked_and_synced(folder: Path) -> Iterator[None]:
    """Keeps two chats from dropping each other's rows, and makes a rename outlast a power cut."""
    if sys.platform == "win32":  # It opens no folder as a file.
        import filelock

        with filelock.FileLock(folder / ".toolrelay-lock"):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
