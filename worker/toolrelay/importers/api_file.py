"""The file of an imported API. An import writes it once, and from then on it is a person's."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from toolrelay.catalog.apis.definition import Definition, check_api
from toolrelay.catalog.catalog import load_catalog
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import unique_name
from toolrelay.importers import baseline
from toolrelay.importers.api_source import ApiSource
from toolrelay.importers.builder import RawSpec
from toolrelay.importers.folder_index import FolderIndex, StoredEntry
from toolrelay.importers.nodes import as_dict
from toolrelay.importers.yaml_formatting import commented, format_yaml

_HEADING = "Settings for all the functions of this API. No import changes this file.\n"
_OVERRIDES = """What you set here holds through later imports. For example:
overrides:
  "tag:orders": {isActive: true}
  deleteOrder: {approval: true}
"""
_RECORD = "What the source said when this file was written.\n"


class ApiFile:
    """The API that a source's functions join: the one that the folder has for it, or else a new one."""

    def __init__(self, source: ApiSource, folder: Path, index: FolderIndex) -> None:
        self.source = source
        self.name = _name_for(source, index)
        self.earlier_functions = _earlier_functions(self.name, source, index)
        stored = index.apis.get(self.name)
        self.path = stored.file if stored else folder / f"_{self.name}.yaml"
        self.keys = stored.keys if stored else self._new_keys()
        if not stored and (self.path.exists() or self.path.is_symlink()):
            raise ToolrelayError(f"{self.path} has errors, or does not define the API '{self.name}'. Fix or remove it.")
        entry = check_api(self.keys, self.path)
        if not entry.definition and stored:
            raise ToolrelayError("\n  ".join([f"Fix these errors in {self.path}, then import again:", *entry.errors]))
        self.definition: Definition | None = entry.definition
        """None if the source's host or sign-in is not valid, which its functions then say for themselves."""

    @property
    def parameters(self) -> dict[str, RawSpec]:
        return self.definition.defaults.parameters if self.definition else {}

    def joined(self, function: RawSpec) -> RawSpec | None:
        """The keys of the function as one of this API's. None if it cannot be."""
        keys = self.source.joined(function, self.keys) if self.definition else None
        return keys and {key: keys[key] for key in ("name", "description") if key in keys} | {"api": self.name} | keys

    def came_from_source(self, function: StoredEntry) -> bool:
        """Whether this source wrote the function.

        With no record of that, one with the method and path of a current function may be a person's copy of it.
        """
        current = (each for name, each in self.earlier_functions.items() if name in self.source.function_names)
        is_copy = any(each.route == function.route for each in current)
        return bool(function.imported_into) or (not is_copy and self.source.once_had(function))

    def findings(self, folder: Path) -> Iterator[str]:
        """The API's errors and warnings: an override may name a function or parameter that the source has dropped."""
        for entry in load_catalog(folder).api_entries if self.keys.get("overrides") else ():
            if entry.name == self.name:
                yield from (f"{error} Until then, the whole API is off." for error in entry.errors)
                yield from entry.warnings

    def text(self) -> str:
        keys = dict(self.keys)
        record = format_yaml({baseline.KEY: keys.pop(baseline.KEY)})
        parts = commented(_HEADING) + format_yaml(keys), self.source.advice(keys), commented(_OVERRIDES)
        return "\n".join(filter(None, (*parts, commented(_RECORD) + record)))

    def _new_keys(self) -> RawSpec:
        keys = {"api": self.name} | self.source.definition(self.name)
        identity = {"title": self.source.title, "location": self.source.location}
        return keys | {baseline.KEY: identity | as_dict(keys.get(baseline.KEY))}


def _earlier_functions(api: str, source: ApiSource, index: FolderIndex) -> dict[str, StoredEntry]:
    """Those imported into the API. If the source has some that were imported into none, all of those as well."""
    has_loose = any(
        index.functions[name].imported_into == "" for name in index.functions.keys() & source.function_names
    )
    owners = (api, "") if has_loose else (api,)
    return {name: each for name, each in index.functions.items() if each.imported_into in owners}


def _name_for(source: ApiSource, index: FolderIndex) -> str:
    """The folder's API for this source, or else a free name.

    Two sources must not share an API: each would switch off the other's functions, and may have another host.
    """
    members = defaultdict[str, set[str]](set, {name: set() for name in index.apis})
    for name, function in index.functions.items():
        if api := function.imported_into:
            members[api].add(name)
    records = {name: as_dict(api.keys.get(baseline.KEY)) for name, api in index.apis.items()}
    shared = {api: len(names.intersection(source.function_names)) for api, names in members.items()}
    for api in sorted(members, key=shared.__getitem__, reverse=True):
        if api in index.apis and source.is_unrelated_to(index.apis[api].keys):
            continue
        record = records.get(api, {})
        is_like = record.get("title") == source.title and (shared[api] or record.get("location") == source.location)
        if is_like or (shared[api] and shared[api] >= len(members[api]) / 2):
            return api
    return unique_name(source.name, {api for api in members if members[api] or records.get(api)})
