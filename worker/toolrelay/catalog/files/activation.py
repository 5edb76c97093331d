"""Sets the switches of functions in their file, with every other byte left as typed."""

import codecs
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolrelay.catalog.files.activation_edits import Switch, mapping_edits, table_edits
from toolrelay.catalog.files.csv_file import read_table
from toolrelay.catalog.files.reading import decode, parse, read_bytes, with_members
from toolrelay.core.atomic import replace_file
from toolrelay.core.errors import ToolrelayError


def set_switches(path: Path, switches: Mapping[Switch, list[int]], columns: Collection[str]) -> None:
    """Sets each switch in the entries listed for it, as `with_members` numbers them. Writes all or nothing."""
    data = read_bytes(path)
    text = edited = decode(data)
    for switch, indexes in switches.items():
        edited = _Editor(switch, path.suffix.lower(), columns).edit(edited, indexes)
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        if edited != text:
            replace_file(path.resolve(), bom + edited.encode())
    except OSError as error:
        raise ToolrelayError(
            f"The file cannot be written: {error.strerror}. Make it and its folder writable, or edit its source."
        ) from None


@dataclass(frozen=True)
class _Editor:
    """An editor for one switch. It keeps only an edit that reads back as that one change."""

    switch: Switch
    suffix: str
    columns: Collection[str]

    def edit(self, text: str, indexes: list[int]) -> str:
        """Functions that are written alike take one edit together, since each try parses the whole file."""
        entries = self._parse(text)
        if not all(0 <= index < len(entries) and isinstance(entries[index], dict) for index in indexes):
            raise ToolrelayError("The function is no longer at its place in the file. Run the command again.")
        before = {index: self._pop_values(entries[index]) for index in indexes}
        if all(set(values or [False]) == {self.switch.value} for values in before.values()):
            return text
        pending = [index for index in indexes if set(before[index] or [False]) != {self.switch.value}]
        if pending != indexes:
            return self.edit(text, pending)
        for edited in self._edits(text, indexes):
            with suppress(ToolrelayError):
                after = self._parse(edited)
                values = (self._pop_values(after[index]) for index in indexes)
                if (
                    len(after) == len(entries)
                    and all(each == [self.switch.value] for each in values)
                    and after == entries
                ):
                    return edited
        if len(indexes) == 1:
            key, value = self.switch.key, self.switch.text()
            raise ToolrelayError(
                f"The function cannot be switched without changing more. Set {key} to {value} by hand."
            )
        alike, half = sorted(indexes, key=lambda index: len(before[index])), len(indexes) // 2
        return self.edit(self.edit(text, alike[:half]), alike[half:])

    def _parse(self, text: str) -> list[Any]:
        return [entry for entry, _ in with_members(parse(text, self.suffix, self.columns))]

    def _edits(self, text: str, indexes: list[int]) -> Iterator[str]:
        def keys_of_functions(labelled: str) -> list[list[str]]:
            entries = self._parse(labelled)
            return [[key for layer in _layers(entries[index]) for key in layer] for index in indexes]

        if self.suffix == ".csv":
            return table_edits(text, self.switch, read_table(text, self.columns), indexes)
        return mapping_edits(text, self.switch, keys_of_functions)

    def _pop_values(self, entry: Any) -> list[bool | None]:
        """Removes the switch from the entry, so that the rest can be compared. Gives what it says, where it is set."""
        values = [layer.pop(key, None) for layer in _layers(entry) for key in self.switch.spellings]
        return [{"true": True, "false": False}.get(str(each).strip().lower()) for each in values if each is not None]


def _layers(entry: Any) -> list[dict[str, Any]]:
    """Where a function's keys may be: inside its wrapper, if it has one, and in the entry itself."""
    layers = [entry.get("function"), entry] if isinstance(entry, dict) else []
    return [layer for layer in layers if isinstance(layer, dict)]
