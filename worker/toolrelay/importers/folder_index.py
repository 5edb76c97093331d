"""What a folder holds before an import, read without validating it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolrelay.catalog import exports
from toolrelay.catalog.apis import COLUMNS
from toolrelay.catalog.apis.definition import is_api
from toolrelay.catalog.files import Switch, find_files, read_bytes, read_entries, set_switches, with_members
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.baseline import Baseline
from toolrelay.importers.builder import ORIGIN, RawSpec
from toolrelay.importers.json_formatting import format_json
from toolrelay.importers.nodes import as_text


@dataclass(frozen=True)
class StoredEntry:
    """A function or an API, as its file has it."""

    file: Path
    index: int
    keys: RawSpec

    @property
    def imported_into(self) -> str | None:
        """The API whose source it came from. Empty if it may have been imported with no API. None for a person's."""
        if (baseline := Baseline.read(self.keys)) and baseline.origin:
            api, _, name = baseline.origin.rpartition("/")
            return as_text(self.keys.get("api")) or api if name == self.keys.get("name") else None
        return "" if self.file.name == f"{self.keys.get('name')}.json" and not self.keys.get("api") else None

    @property
    def route(self) -> tuple[str, str]:
        """Its method and path."""
        return as_text(self.keys.get("method")), ORIGIN.sub("", as_text(self.keys.get("endpoint"))).partition("?")[0]

    @property
    def looks_imported(self) -> bool:
        """The first release left no baseline, so its files are known only by their layout."""
        return Baseline.read(self.keys) is not None or read_bytes(self.file) == format_json(self.keys).encode()

    def mark_as_removed(self) -> None:
        set_switches(self.file, {Switch("removed", True): [self.index]}, COLUMNS)


@dataclass
class FolderIndex:
    """A folder's functions and APIs, by name."""

    functions: dict[str, StoredEntry] = field(default_factory=dict)
    apis: dict[str, StoredEntry] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "FolderIndex":
        found = cls()
        for file in find_files(folder) if folder.exists() else ():
            with suppress(ToolrelayError):
                for index, (raw, holder) in enumerate(with_members(read_entries(file, COLUMNS))):
                    keys = exports.unwrap(raw) if isinstance(raw, dict) else {}
                    if not holder and is_api(keys):
                        found.apis[as_text(keys.get("api"))] = StoredEntry(file, index, keys)
                    else:
                        found.functions[as_text(keys.get("name"))] = StoredEntry(file, index, keys)
        return found
