"""What a folder holds before an import, read without validating it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolrelay.catalog import exports
from toolrelay.catalog.apis import COLUMNS
from toolrelay.catalog.apis.definition import is_api
from toolrelay.catalog.files import find_files, read_entries, with_members
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.baseline import Baseline
from toolrelay.importers.builder import RawSpec
from toolrelay.importers.nodes import as_text


@dataclass(frozen=True)
class Stored:
    """A function or an API, as its file has it."""

    file: Path
    index: int
    keys: RawSpec

    @property
    def imported_into(self) -> str | None:
        """The API whose source it came from. Empty if the import named none, and None if a person wrote it."""
        baseline = Baseline.read(self.keys)
        return (as_text(self.keys.get("api")) or baseline.api) if baseline else None


@dataclass
class FolderIndex:
    """A folder's functions and APIs, by name."""

    functions: dict[str, Stored] = field(default_factory=dict)
    apis: dict[str, Stored] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "FolderIndex":
        found = cls()
        for file in find_files(folder) if folder.exists() else ():
            with suppress(ToolrelayError):
                for index, (raw, holder) in enumerate(with_members(read_entries(file, COLUMNS))):
                    keys = exports.unwrap(raw) if isinstance(raw, dict) else {}
                    if not holder and is_api(keys):
                        found.apis[as_text(keys.get("api"))] = Stored(file, index, keys)
                    else:
                        found.functions[as_text(keys.get("name"))] = Stored(file, index, keys)
        return found
