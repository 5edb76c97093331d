"""Reads a function file of any format into its raw entries."""

import codecs
import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from toolrelay.catalog.files.csv_file import read_table
from toolrelay.catalog.files.errors import MAX_BYTES, error_at, line_of
from toolrelay.catalog.files.json_file import json_entries
from toolrelay.catalog.files.yaml_file import yaml_entries
from toolrelay.core.errors import ToolrelayError

SUFFIXES = (".json", ".yaml", ".yml", ".csv")

_DO_NOT_WAIT = getattr(os, "O_NONBLOCK", 0)  # Opening a pipe would wait for a writer. Windows has no such flag.
_NOT_UTF8 = 'The text is not UTF-8. Save the file as UTF-8 (in a spreadsheet, as "CSV UTF-8").'


def read_entries(path: Path, keys: Collection[str]) -> list[Any]:
    """The file's entries as JSON values. `keys` are the names that a table's columns are matched to."""
    return parse(decode(read_bytes(path)), path.suffix.lower(), keys)


def with_members(entries: list[Any]) -> Iterator[tuple[Any, dict[str, Any] | None]]:
    """Each entry, and after an API the functions that it holds, each with that API. This order numbers them."""
    for entry in entries:
        yield entry, None
        if isinstance(entry, dict) and "api" in entry and isinstance(entry.get("functions"), list):
            yield from ((member, entry) for member in entry["functions"])


def read_bytes(path: Path) -> bytes:
    try:
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | _DO_NOT_WAIT)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise ToolrelayError("This is a pipe or a device, not a file. Put a regular file in its place.")
            if status.st_size > MAX_BYTES:
                raise ToolrelayError(f"The file is over the limit of {MAX_BYTES >> 20} MiB. Split it into several.")
            return file.read()
    except OSError as error:
        link = os.path.islink(path)  # noqa: PTH114 (Path.is_symlink raises in a folder that is closed to us)
        hint = "Fix this link or its target, or remove it." if link else "Make it a readable file, or remove it."
        raise ToolrelayError(f"It cannot be read: {error.strerror}. {hint}") from None


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        readable = data.removeprefix(codecs.BOM_UTF8)[: error.start].decode()
        raise error_at(line_of(readable, len(readable)), _NOT_UTF8) from None
    if "\0" in text:  # UTF-16 without a BOM decodes, and the YAML parser takes a NUL for the end of the file.
        raise error_at(line_of(text, text.index("\0")), _NOT_UTF8)
    return text


def parse(text: str, suffix: str, keys: Collection[str]) -> list[Any]:
    if suffix not in SUFFIXES:
        raise ToolrelayError(f"Its name does not tell its format. End it in one of {', '.join(SUFFIXES)}.")
    if not text.strip():
        raise ToolrelayError("The file is empty. Write a function into it, or remove it.")
    if suffix == ".csv":
        return read_table(text, keys).entries()
    return json_entries(text) if suffix == ".json" else yaml_entries(text)
