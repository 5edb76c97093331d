"""Enabling and disabling a function in its file, with every other byte left as typed."""

import codecs
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolrelay.catalog.files.activation_edits import ACTIVE_KEYS, mapping_edits, table_edits
from toolrelay.catalog.files.csv_file import read_table
from toolrelay.catalog.files.reading import decode, parse, read_bytes
from toolrelay.core.atomic import replace_file
from toolrelay.core.errors import ToolrelayError


def set_active(path: Path, index: int, active: bool, keys: Collection[str]) -> None:
    """Switches entry `index`, as `read_entries` numbers them. Writes only what reads back as that one change."""
    data = read_bytes(path)
    text, suffix = decode(data), path.suffix.lower()
    entries = parse(text, suffix, keys)
    if not 0 <= index < len(entries) or not isinstance(entries[index], dict):
        raise ToolrelayError("The function is no longer at its place in the file. Run the command again.")
    before = _pop_active_flags(entries[index])
    if set(before or [False]) == {active}:
        return
    for edited in _edits(text, suffix, keys, index, active):
        with suppress(ToolrelayError):
            after = parse(edited, suffix, keys)
            if len(after) == len(entries) and _pop_active_flags(after[index]) == [active] and after == entries:
                break
    else:
        raise ToolrelayError(
            f"The function cannot be switched without changing more. Set isActive to {str(active).lower()} by hand."
        )
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        replace_file(path.resolve(), bom + edited.encode())
    except OSError as error:
        raise ToolrelayError(
            f"The file cannot be written: {error.strerror}. Make it and its folder writable, or edit its source."
        ) from None


def _edits(text: str, suffix: str, keys: Collection[str], index: int, active: bool) -> Iterator[str]:
    if suffix == ".csv":
        return table_edits(text, active, read_table(text, keys), index)
    return mapping_edits(
        text, active, lambda labelled: [key for layer in _layers(parse(labelled, suffix, keys)[index]) for key in layer]
    )


def _layers(entry: Any) -> list[dict[str, Any]]:
    """Where a function's keys may be: inside its wrapper, if it has one, and in the entry itself."""
    layers = [entry.get("function"), entry] if isinstance(entry, dict) else []
    return [layer for layer in layers if isinstance(layer, dict)]


def _pop_active_flags(entry: Any) -> list[bool | None]:
    """Removes the entry's switches, so that the rest can be compared. Gives what those that are set say."""
    values = [layer.pop(key, None) for layer in _layers(entry) for key in ACTIVE_KEYS]
    return [{"true": True, "false": False}.get(str(value).strip().lower()) for value in values if value is not None]
