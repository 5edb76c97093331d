"""All the functions under one path, and what has changed there."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from toolrelay.catalog import stray_placeholders, warnings
from toolrelay.catalog.apis import COLUMNS, ApiEntry, Item, link, read_items
from toolrelay.catalog.files import find_files, read_entries
from toolrelay.catalog.files.reading import parse
from toolrelay.catalog.modules import has_files, module_entries
from toolrelay.catalog.reloading import HOLD_SECONDS, Hold, ReloadGuard
from toolrelay.catalog.validation import Entry, describe_bug
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.core.text import escape_surrogates
from toolrelay.functions.function import Function
from toolrelay.functions.options import RateLimit
from toolrelay.functions.templates import Template

Fingerprints = dict[Path, tuple[int, ...] | None]


class Catalog:
    """An immutable set of functions. A call ends on the version that it started with."""

    def __init__(self, entries: list[Entry], apis: Sequence[ApiEntry] = ()) -> None:
        self.api_entries = apis
        self.apis = {api.name: api.definition for api in apis if api.name and api.definition and not api.errors}
        """Those without errors."""
        holders = defaultdict(list)
        for entry in entries:
            holders[entry.name].append(entry)
        self.entries = [_with_duplicate_error(entry, holders[entry.name]) for entry in entries]
        self.by_name = {entry.name: entry for entry in self.entries if entry.name}
        self.active = {
            name: entry.function for name, entry in self.by_name.items() if entry.is_active and entry.function
        }

    def warnings(self, entry: Entry, secrets: Collection[str]) -> list[str]:
        if not (function := entry.function):
            return []
        return [
            *warnings.warnings(function),
            *stray_placeholders.warnings(function),
            *function.unset(secrets),
            *self._covered_secrets(function),
            *self._uneven_group(function),
            *(text for api in self.api_entries if api.name == entry.api for text in api.labelled(api.warnings)),
        ]

    def _uneven_group(self, function: Function) -> Iterator[str]:
        for _, limit in function.rate_limits:
            if (group := limit.group) and len(self._limits_by_group[group]) > 1:
                yield f"the functions of the rate limit group '{group}' state different limits. Give them the same."

    @cached_property
    def _limits_by_group(self) -> dict[str | None, set[RateLimit]]:
        groups = defaultdict(set)
        for entry in self.entries:
            for _, limit in entry.function.rate_limits if entry.function else ():
                groups[limit.group].add(limit)
        return groups

    @cached_property
    def _first_users_of_secrets(self) -> dict[Template, Function]:
        users: dict[Template, Function] = {}
        for function in (entry.function for entry in self.entries if entry.function):
            for secret in function.secret_names.values():
                users.setdefault(secret, function)
        return users

    def _covered_secrets(self, function: Function) -> Iterator[str]:
        for parameter, name in function.secret_names.items():
            if name.placeholders:
                pattern = re.compile(name.map_text(re.escape).filled_with(r"[\w-]+"))
                for secret, other in self._first_users_of_secrets.items():
                    if secret != name and pattern.fullmatch(secret.filled_with("x")):
                        yield (
                            f"parameter '{parameter}' lets a message pick {secret.filled_with('…')}, "
                            f"a secret of {other.name}. Give the pattern a prefix of its own."
                        )
                        break


@dataclass
class _File:
    """A file as it was last read."""

    items: list[Item]
    """If it does not parse, those of the last version that did."""
    error: Entry | None = None
    changed_at: float = field(default_factory=lambda: time.monotonic())


class CatalogFolder:
    """A catalog's folder on disk. It reads all files once, and later only those that changed.

    It compares what `stat` says instead of asking to be notified: that also sees a swapped symlink, a network share and
    a container's bind mount.
    """

    def __init__(self, root: Path, settings: Settings | None = None, why_no_store: str | None = None) -> None:
        """With `settings`, a function that they cannot run is inactive."""
        self.root = root
        self._settings = settings
        self._why_no_store = why_no_store
        self._read: Fingerprints = {}
        self._files: dict[Path, _File] = {}
        self._in_modules = module_entries(settings) if settings else []
        self._guard = ReloadGuard()
        self.current = self.load(self.scan())

    def scan(self) -> Fingerprints:
        return {path: _fingerprint(path) for path in self._find_files()}

    def _find_files(self) -> list[Path]:
        """A folder that held files and is gone is an error, under which the last catalog stays."""
        return find_files(self.root) if self._read or not self._settings or has_files(self._settings) else []

    @property
    def holds(self) -> list[Hold]:
        return self._guard.holds

    @property
    def outdated(self) -> list[Entry]:
        """The functions that are served from an earlier version of a file that no longer parses."""
        broken = {path for path, file in self._files.items() if file.error}
        return [entry for entry in self.current.entries if not broken.isdisjoint(entry.files) and entry.is_active]

    def needs_loading(self, found: Fingerprints) -> bool:
        return found != self._read or not all(any(map(self._is_unfinished, hold.entry.files)) for hold in self.holds)

    def settled(self, found: Fingerprints) -> Fingerprints:
        """A file that has changed again since the scan is still being written, and stays as it was last read."""
        changed = (path for path, fingerprint in found.items() if fingerprint != self._read.get(path))
        changing = {path for path in changed if _fingerprint(path) != found[path]}
        if gone := self._read.keys() - found.keys():  # Some editors move a file away before they write it.
            changing |= gone.intersection(self._find_files())
        for path in changing & self._files.keys():
            self._files[path].changed_at = time.monotonic()
        kept = {path: fingerprint for path, fingerprint in self._read.items() if path in changing}
        return {path: fingerprint for path, fingerprint in found.items() if path not in changing} | kept

    def load(self, found: Fingerprints) -> Catalog:
        self._files = {path: self._reread(path, fingerprint) for path, fingerprint in found.items()}
        self._read = found
        entries, apis = self._link(self._files)
        self.current = Catalog(self._guard.review(entries, set(filter(self._is_unfinished, found))), apis)
        return self.current

    def preview(self, path: Path, text: str) -> Catalog:
        """The catalog as it would be if this file held this text. What is served does not change."""
        files = {each: _File(list(map(copy, file.items)), file.error) for each, file in self._files.items()}
        files[path] = _read_file(path, text)
        return Catalog(*self._link(files))

    def _link(self, files: dict[Path, _File]) -> tuple[list[Entry], list[ApiEntry]]:
        entries, apis = link([*_items(files), *self._in_modules])
        if self._settings:
            _note_unmet(entries, self._settings, self._why_no_store)
        return entries, apis

    def _reread(self, path: Path, fingerprint: tuple[int, ...] | None) -> _File:
        if fingerprint and fingerprint == self._read.get(path):
            return self._files[path]
        file = _read_file(path)
        if file.error and fingerprint and path in self._files:  # A link that leads nowhere is a removal.
            file.items = self._files[path].items
        return file

    def _is_unfinished(self, path: Path) -> bool:
        """Whether it may still be being written. A broken one always may: what last parsed can have been half of it."""
        file = self._files[path]
        return file.error is not None or time.monotonic() - file.changed_at < HOLD_SECONDS


def load_catalog(root: Path, settings: Settings | None = None) -> Catalog:
    return CatalogFolder(root, settings).current


def _items(files: dict[Path, _File]) -> list[Item]:
    """A function or an API that has moved out of a broken file is no duplicate of its last version there."""
    parsed = {_identity(each) for file in files.values() if not file.error for each in file.items}
    items: list[Item] = []
    for file in files.values():
        if file.error:
            items += [file.error, *(each for each in file.items if each.name and _identity(each) not in parsed)]
        else:
            items += file.items
    return items


def _note_unmet(entries: list[Entry], settings: Settings, why_no_store: str | None) -> None:
    """Records on each function's target what it needs and this process lacks, which keeps it inactive."""
    for function in (entry.function for entry in entries if entry.function):
        target, of_store = function.target, (why_no_store,) if why_no_store and function.needs_store else ()
        if unmet := target.unmet_by(settings) + function.spec.response.unmet + of_store:
            target.unmet = tuple(dict.fromkeys((*target.unmet, *unmet)))


def _read_file(path: Path, text: str | None = None) -> _File:
    """With `text`, as if that stood in it."""
    try:
        entries = read_entries(path, COLUMNS) if text is None else parse(text, path.suffix.lower(), COLUMNS)
        return _File(read_items(entries, path))
    except ToolrelayError as error:
        cause = str(error)
    except Exception as bug:  # One file, whatever is in it, never stops the others.
        cause = describe_bug(bug)
    return _File([], Entry(path, errors=[cause]))


def _identity(item: Item) -> tuple[bool, str | None]:
    return isinstance(item, ApiEntry), item.name


def _fingerprint(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _with_duplicate_error(entry: Entry, holders: list[Entry]) -> Entry:
    if entry.name is None or len(holders) == 1:
        return entry
    other = holders[holders[0] is entry]
    place = "this file" if other.file == entry.file else escape_surrogates(str(other.file))
    return replace(entry, errors=[*entry.errors, f"the name '{entry.name}' is repeated in {place}. Rename one."])
