"""The secrets folder, followed at a cost that does not grow with its size."""

import os
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_MAX_FILE_BYTES = 65536
_FILES_PER_POLL = 500
_TIMESTAMP_PRECISION = 1.0

_Stamp = tuple[int, int, int, int]


class SecretFiles:
    """The text of each file in a folder. One that cannot be read counts as empty.

    A small folder is checked whole at each poll, and so is any whose entries have changed. Otherwise a poll checks the
    files that the system reported, and the next few in turn: a network share reports nothing.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._prefix = f"{folder}{os.sep}"
        self.texts: dict[str, str] = {}
        self._stamps: dict[str, _Stamp | None] = {}
        self._folder_stamp: _Stamp | None = None
        self._rotation: deque[str] = deque()
        self._reports: Iterator[set[tuple[Any, str]]] | None = None
        self._watched_inode = 0

    def poll(self) -> bool:
        """Whether `texts` has changed. Blocks."""
        changes = [self._check(name) for name in self._names_to_check()]
        return any(changes)

    def _names_to_check(self) -> set[str]:
        try:
            status = self._folder.stat()
            reported = self._reported(status.st_ino) if len(self.texts) > _FILES_PER_POLL else None
            if reported is not None and self._folder_stamp and self._folder_stamp == _stamp(status):
                return reported | self._next_in_turn()
            self._folder_stamp = _stamp(status)
            return {*os.listdir(self._folder), *self.texts}  # noqa: PTH208
        except OSError:
            self._folder_stamp = None
            return set(self.texts)

    def _reported(self, inode: int) -> set[str] | None:
        """The names that were written to since the last poll. None if that is not known."""
        from watchfiles import watch

        was_watching = self._reports is not None and inode == self._watched_inode
        if self._reports is None or not was_watching:
            self._watched_inode = inode
            self._reports = watch(
                self._folder,
                watch_filter=None,
                debounce=1,
                step=1,
                rust_timeout=1,
                yield_on_timeout=True,
                force_polling=False,
                recursive=False,
            )
        try:
            changes = next(self._reports)
        except (OSError, RuntimeError):  # Such as the system's limit on watches.
            self._reports = None
            return None
        return {Path(path).name for _, path in changes} if was_watching else None

    def _next_in_turn(self) -> set[str]:
        if not self._rotation:
            self._rotation.extend(self.texts)
        return {self._rotation.popleft() for _ in range(min(_FILES_PER_POLL, len(self._rotation)))}

    def _check(self, name: str) -> bool:
        """Reads the file if it may have changed, and says whether it has."""
        path = self._prefix + name
        try:
            status = os.stat(path)  # noqa: PTH116  Making a Path takes longer than the system call.
        except OSError:
            status = None
        if status is None or name.startswith(".") or not stat.S_ISREG(status.st_mode):
            self._stamps.pop(name, None)
            return self.texts.pop(name, None) is not None
        stamp = _stamp(status)
        if stamp and stamp == self._stamps.get(name):
            return False
        before, self.texts[name], self._stamps[name] = self.texts.get(name), "", None
        with suppress(OSError, UnicodeDecodeError):
            if status.st_size <= _MAX_FILE_BYTES:
                self.texts[name] = Path(path).read_text("utf-8-sig").strip()
            self._stamps[name] = stamp
        return self.texts[name] != before


def _stamp(status: os.stat_result) -> _Stamp | None:
    """None just after a change, when a second one could leave the same timestamps."""
    if abs(time.time() - status.st_mtime) < _TIMESTAMP_PRECISION:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
