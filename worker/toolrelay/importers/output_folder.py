"""Writes functions into a folder: only valid ones, one a file, and over nothing unasked."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from toolrelay.catalog.catalog import load_catalog
from toolrelay.catalog.files import read_entries
from toolrelay.catalog.validation import check_function
from toolrelay.core import exactjson
from toolrelay.core.atomic import replace_file
from toolrelay.core.errors import ToolrelayError
from toolrelay.functions.function import Function
from toolrelay.importers.baseline import Baseline
from toolrelay.importers.builder import FunctionSkipped, RawSpec
from toolrelay.importers.json_formatting import format_json
from toolrelay.importers.merging import MergeResult, merge


class OutputFolder:
    """The folder that an import writes to. It validates each function, and merges it with an existing file."""

    def __init__(
        self, path: Path, *, activate: bool = False, overwrite: bool = False, keeps_active_state: bool = True
    ) -> None:
        """`activate` is for new files. An existing function stays on or off, unless `keeps_active_state` is false."""
        if path.exists() and not path.is_dir():
            raise ToolrelayError(f"{path} is a file. --out takes a folder.")
        self.path = path
        self.merges: dict[str, MergeResult] = {}
        """By name, for the functions whose files were there already."""
        self._activate = activate
        self._overwrite = overwrite
        self._keeps_switches = keeps_active_state

    def file_of(self, name: str) -> Path:
        return self.path / f"{name}.json"

    def write(self, keys: RawSpec, generated_keys: Collection[str] = ()) -> Function:
        """Raises `FunctionSkipped`. The file's own values win over `generated_keys`, which the importer made up."""
        heading = {key: keys[key] for key in ("name", "description") if key in keys} | {"isActive": self._activate}
        keys = heading | keys | heading
        function = _valid(keys)
        keys |= Baseline.of(keys).as_keys()
        name, file = function.name, self.file_of(function.name)
        if self._files_by_name.get(name, file) != file:
            raise FunctionSkipped(
                f"{self._files_by_name[name]} already has a function named {name}. Rename or remove that one."
            )
        try:
            if file.exists() or file.is_symlink():
                return self._update(file, keys, generated_keys)
            self._store(file, keys)
        except OSError as error:
            raise ToolrelayError(f"{file} cannot be written: {error.strerror}. Give another --out.") from None
        return function

    @cached_property
    def _files_by_name(self) -> dict[str | None, Path]:
        """A second function of one name would switch off the first."""
        return {entry.name: entry.file for entry in load_catalog(self.path).entries} if self.path.exists() else {}

    def _update(self, file: Path, keys: RawSpec, generated_keys: Collection[str]) -> Function:
        """A file to which the source adds nothing is left alone, but for its baseline."""
        old, was = _read(file, keys["name"])
        keys = keys | {key: was.source[key] for key in generated_keys if key in was.source}
        merged = merge(old, keys | {"isActive": was.spec.is_active and self._keeps_switches})
        if merged.changes or merged.keys["isActive"] != was.spec.is_active:
            if not self._overwrite:
                raise FunctionSkipped("its file exists and differs. Add --overwrite to update it.")
            was = _valid(merged.keys, "its file is left as it is, since what was added there no longer fits: ")
            self._store(file, merged.keys)
        elif self._overwrite and Baseline.read(old) != Baseline.read(keys):
            self._store(file, old | Baseline.of(keys).as_keys())
        self.merges[was.name] = merged
        return was

    def _store(self, file: Path, keys: RawSpec) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # An import can be run again, and may write thousands.
        replace_file(file, format_json(keys).encode(), sync=False)


def _valid(keys: RawSpec, preface: str = "") -> Function:
    entry = check_function(keys)
    if entry.errors or not entry.function:
        raise FunctionSkipped(preface + " ".join(entry.errors))
    if exactjson.nests_too_deep(keys):
        raise FunctionSkipped(f"it nests deeper than the limit of {exactjson.MAX_DEPTH} levels.")
    return entry.function


def _read(file: Path, name: str) -> tuple[RawSpec, Function]:
    """What cannot be read cannot be kept, and it may be an approval or another function."""
    try:
        entries = read_entries(file, ())
    except ToolrelayError:
        entries = []
    function = check_function(entries[0]).function if len(entries) == 1 else None
    if not function or function.name != name:
        raise FunctionSkipped("its file exists, and has errors or holds another function. Fix or remove it.")
    return entries[0], function
