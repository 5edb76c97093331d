"""Finds the files that make up a catalog."""

import os
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from toolrelay.catalog.files.reading import SUFFIXES
from toolrelay.core.errors import ToolrelayError

# A catalog is polled, and building the same paths again would cost more than listing its folders.
_as_path = lru_cache(maxsize=16_384)(Path)


def find_files(root: Path) -> list[Path]:
    """The files, sorted and unresolved. A link or folder that fails is among them: reading it says why."""
    try:
        if not stat.S_ISDIR(root.stat().st_mode):
            return [root]
        seen: set[tuple[int, int]] = set()
        pending = _list_once(root, seen)
    except OSError as error:
        raise ToolrelayError(
            f"Cannot read the functions at {root}: {error.strerror}. "
            "Give the path of a readable function file, or of a folder of them."
        ) from None
    return [_as_path(path) for path in _walk(pending, seen)]


def _walk(pending: list[os.DirEntry[str]], seen: set[tuple[int, int]]) -> Iterator[str]:
    while pending:
        entry = pending.pop()
        try:
            if entry.is_dir():
                pending += _list_once(entry, seen)
            elif entry.name.lower().endswith(SUFFIXES):
                yield entry.path
            elif entry.is_symlink():
                entry.stat()  # A dangling link may have been a whole folder of functions.
        except OSError:
            yield entry.path


def _list_once(folder: Path | os.DirEntry[str], seen: set[tuple[int, int]]) -> list[os.DirEntry[str]]:
    """A folder's visible entries, last first; none if another link has led here before."""
    status = folder.stat()
    identity = (status.st_dev, status.st_ino)
    if identity in seen:
        return []
    seen.add(identity)
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    return sorted(visible, key=lambda entry: entry.name, reverse=True)
