"""Writes functions into a folder: only valid ones, one a file, and over nothing unasked."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from toolrelay.catalog import exports
from toolrelay.catalog.apis.joining import join
from toolrelay.catalog.apis.merging import Layer, is_false
from toolrelay.catalog.files import read_entries
from toolrelay.catalog.validation import Entry, check_function
from toolrelay.core import exactjson
from toolrelay.core.atomic import replace_file
from toolrelay.core.errors import ToolrelayError
from toolrelay.functions.function import Function
from toolrelay.importers.api_file import ApiFile
from toolrelay.importers.api_source import ApiSource
from toolrelay.importers.baseline import KEY, Baseline
from toolrelay.importers.builder import FileDiffers, FunctionSkipped, RawSpec
from toolrelay.importers.folder_index import FolderIndex
from toolrelay.importers.json_formatting import format_json
from toolrelay.importers.merging import MergeResult, merge
from toolrelay.importers.unsafe_reads import changing_verb


class OutputFolder:
    """The folder that an import writes to. It validates each function, and merges it with an existing file."""

    def __init__(
        self, path: Path, *, activate: bool = False, overwrite: bool = False, keeps_active_state: bool = True
    ) -> None:
        """`activate` is for new files. An existing function stays on or off, unless `keeps_active_state` is false."""
        if path.exists() and not path.is_dir():
            raise ToolrelayError(f"{path} is a file. --out takes a folder.")
        self.path = path
        self.api: ApiFile | None = None
        self.merges: dict[str, MergeResult] = {}
        """By name, for the functions whose files were there already."""
        self._activate = activate
        self.overwrite = overwrite
        self._keeps_active_state = keeps_active_state

    def use_api(self, source: ApiSource) -> None:
        """From here on, functions join this source's API. Its file is written with the first that does."""
        self.api = ApiFile(source, self.path, self._index)

    def file_of(self, name: str) -> Path:
        return self.path / f"{name}.json"

    def write(self, keys: RawSpec, generated_keys: Collection[str] = ()) -> Function:
        """Raises `FunctionSkipped`. The file's own values win over `generated_keys`, which the importer made up."""
        if changing_verb(keys):
            keys, generated_keys = keys | {"readOnly": False}, (*generated_keys, "readOnly")
        heading = {key: keys[key] for key in ("name", "description") if key in keys} | {"isActive": self._activate}
        alone = heading | keys | heading
        keys = (self.api and self.api.joined(alone)) or alone
        name, file = keys["name"], self.file_of(keys["name"])
        if not re.fullmatch(r"[\w-]{1,64}", name):  # It must not be taken for a path.
            self._valid(keys)
        # A second function of one name would switch off the first.
        if (other := self._index.functions.get(name)) and other.file != file:
            raise FunctionSkipped(f"{other.file} already has a function named {name}. Rename or remove that one.")
        if file.exists() or file.is_symlink():
            return self._update(file, alone, keys, generated_keys)
        function = self._valid(keys)
        self._store(file, keys | self._baseline(keys))
        return function

    def write_api(self) -> None:
        if self.api and not self.api.path.exists():
            self._replace(self.api.path, self.api.text())

    @cached_property
    def _index(self) -> FolderIndex:
        return FolderIndex.read(self.path)

    def _update(self, file: Path, alone: RawSpec, new: RawSpec, generated_keys: Collection[str]) -> Function:
        """`new` is `alone` as one of the API's. A file to which the source adds nothing keeps all but its baseline."""
        old, function = self._read(file, new["name"])
        own = exports.unwrap(old)
        if function.api and "api" not in new:
            raise FunctionSkipped(f"its file belongs to the API '{function.api.name}', but the source puts it outside.")
        imported = new if function.api else alone
        has_no_api_yet = self._index.functions[function.name].imported_into == ""
        if self.api and has_no_api_yet:
            imported = self.api.source.fitted_to(function, imported)
        was_active = not is_false(own.get("isActive") or False)
        imported = imported | self._baseline(imported) | {key: own[key] for key in generated_keys if key in own}
        imported["isActive"] = was_active and self._keeps_active_state
        if function.api and own.get("isActive") is None:  # It follows its API.
            del imported["isActive"]
        merged = merge(old, imported, self.api.parameters if self.api and function.api else {})
        if self.overwrite and has_no_api_yet:
            merged = self._moved_into_api(merged, new)
        if merged.changes or (was_active and not self._keeps_active_state):
            if not self.overwrite:
                raise FileDiffers(merged.changes)
            function = self._valid(merged.keys, "its file is left as it is, since what was added no longer fits: ")
            self._store(file, merged.keys)
        elif self.overwrite and Baseline.read(old) != Baseline.read(merged.keys):
            self._store(file, old | {KEY: imported[KEY]})
        self.merges[function.name] = merged
        return function

    def _moved_into_api(self, merged: MergeResult, new: RawSpec) -> MergeResult:
        """A function that was imported with no API joins it, if it is valid there."""
        if self.api and "api" in new and (keys := self.api.joined(merged.keys)):
            with suppress(FunctionSkipped):
                self._valid(keys)
                return replace(merged, keys=keys | self._baseline(new), changes=[*merged.changes, "joined the API"])
        return merged

    def _baseline(self, keys: RawSpec) -> RawSpec:
        return Baseline.of(keys, self.api.name if self.api else "").as_keys()

    def _store(self, file: Path, keys: RawSpec) -> None:
        if "api" in keys:
            self.write_api()
        self._replace(file, format_json(keys))

    def _replace(self, file: Path, text: str) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # An import can be run again, and may write thousands.
            replace_file(file, text.encode(), sync=False)
        except OSError as error:
            raise ToolrelayError(f"{file} cannot be written: {error.strerror}. Give another --out.") from None

    def _check(self, raw: RawSpec) -> Entry:
        keys = exports.unwrap(raw)
        if not (self.api and self.api.definition and keys.get("api") == self.api.name):
            return check_function(raw)
        entry = Entry(Path(), name=str(keys.get("name")))
        join(entry, Layer.read(keys), self.api.definition)
        return entry

    def _valid(self, keys: RawSpec, preface: str = "") -> Function:
        entry = self._check(keys)
        if entry.errors or not entry.function:
            raise FunctionSkipped(preface + " ".join(entry.errors))
        if exactjson.nests_too_deep(keys):
            raise FunctionSkipped(f"it nests deeper than the limit of {exactjson.MAX_DEPTH} levels.")
        return entry.function

    def _read(self, file: Path, name: str) -> tuple[RawSpec, Function]:
        """What cannot be read cannot be kept, and it may be an approval or another function."""
        try:
            entries = read_entries(file, ())
        except ToolrelayError:
            entries = []
        raw = entries[0] if len(entries) == 1 and isinstance(entries[0], dict) else {}
        if (api := raw.get("api")) and not (self.api and self.api.name == api):
            raise FunctionSkipped(f"its file belongs to another API, '{api}'. Give this source another --out.")
        function = self._check(raw).function
        if not function or function.name != name:
            raise FunctionSkipped("its file exists, and has errors or holds another function. Fix or remove it.")
        return raw, function
