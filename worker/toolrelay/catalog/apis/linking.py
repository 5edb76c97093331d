"""Brings the functions of a catalog together with their APIs, which may be in other files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolrelay.backends.registry import API_KINDS
from toolrelay.catalog import exports
from toolrelay.catalog.apis.definition import ApiEntry, Definition, Override, check_api, is_api
from toolrelay.catalog.apis.joining import OverrideMatch, join
from toolrelay.catalog.apis.merging import Layer
from toolrelay.catalog.files import with_members
from toolrelay.catalog.validation import Entry, check_function, describe_bug
from toolrelay.core.text import escape_surrogates, shorten, suggestion
from toolrelay.functions.selectors import matches

COLUMNS = (*exports.FILE_KEYS, *API_KINDS, "overrides")
"""The keys that a table's columns are matched to."""


@dataclass(eq=False)
class Member:
    """A function that names an API. It is compiled again only when that has changed."""

    file: Path
    index: int
    name: str | None
    api: str
    own: Layer
    matches: list[OverrideMatch] = field(default_factory=list)
    _joined: tuple[Definition, Entry] | None = None

    def entry(self, api: ApiEntry) -> Entry:
        if not (definition := api.definition):
            return self.unjoined(api.file, [])
        if not self._joined or self._joined[0] is not definition:
            entry = self.unjoined(api.file, [])
            try:
                self.matches = join(entry, self.own, definition)
            except Exception as bug:  # One function, whatever is in it, never stops the others.
                self.matches, entry.errors = [], [describe_bug(bug)]
            self._joined = definition, entry
        return self._joined[1]

    def unjoined(self, api_file: Path | None, errors: list[str]) -> Entry:
        """An entry with no function yet."""
        return Entry(
            self.file, self.index, self.name, None, errors, tags=self.own.tags, api=self.api, api_file=api_file
        )


Item = Entry | Member | ApiEntry
"""One entry of a file before linking: a function with no API, a function of an API, or an API."""


def read_items(entries: list[Any], file: Path) -> list[Item]:
    """What a file's raw entries are, as far as that file alone can tell."""
    return [_read_item(raw, holder, file, index) for index, (raw, holder) in enumerate(with_members(entries))]


def check_entries(entries: list[Any]) -> list[Entry]:
    """The functions of a catalog that has just these raw entries."""
    return link(read_items(entries, Path()))[0]


def link(items: list[Item]) -> tuple[list[Entry], list[ApiEntry]]:
    """The functions in their order, and the APIs. An API with errors and no function is an entry with no name."""
    members, written = defaultdict(list), [item for item in items if isinstance(item, ApiEntry)]
    for item in items:
        if isinstance(item, Member):
            members[item.api].append(item)
    apis = {each: _reviewed(each, written, members.get(each.name or "", [])) for each in written}
    by_name = {api.name: api for api in apis.values() if api.name}
    entries = []
    for item in items:
        if isinstance(item, Entry):
            entries.append(item)
        elif isinstance(item, Member):
            entries.append(_linked(item, by_name))
        elif (api := apis[item]).errors and api.name not in members:
            entries.append(Entry(api.file, errors=api.labelled(api.errors), api=api.name))
    return entries, list(apis.values())


def _read_item(raw: Any, holder: dict[str, Any] | None, file: Path, index: int) -> Item:
    if not isinstance(raw, dict):
        return check_function(raw, file, index)
    keys = exports.unwrap(raw)
    if not holder and is_api(keys):
        return check_api(keys, file)
    name, api = name if isinstance(name := keys.get("name"), str) else None, keys.get("api")
    if holder and api and api != holder["api"]:
        return Entry(file, index, name, errors=["the function names another API than the one it is in. Remove 'api'."])
    if holder or api:
        api = str(holder["api"] if holder else api)
        return Member(file, index, name, api, Layer.read(keys | {"api": api}))
    entry = check_function(raw, file, index)
    entry.tags = entry.function.spec.tags if entry.function else Layer.read(keys).tags
    return entry


def _linked(member: Member, apis: dict[str, ApiEntry]) -> Entry:
    if not (api := apis.get(member.api)):
        hint = suggestion(member.api, apis, "Define it, in an entry with 'api' and 'baseUrl'.")
        return member.unjoined(None, [f"there is no API '{shorten(member.api)}'.{hint}"])
    entry = member.entry(api)
    return replace(entry, errors=[*api.labelled(api.errors), *entry.errors]) if api.errors else entry


def _reviewed(api: ApiEntry, apis: list[ApiEntry], members: list[Member]) -> ApiEntry:
    """The API, with what only the whole catalog shows to be wrong."""
    if other := next((each for each in apis if each.name == api.name and each is not api), None):
        files = " and ".join(dict.fromkeys(sorted(escape_surrogates(str(each.file)) for each in (api, other))))
        return replace(api, definition=None, errors=[*api.errors, f"it is defined twice, in {files}. Keep one."])
    if not api.definition:
        return api
    api, selected = replace(api, errors=[], warnings=[]), defaultdict(list)
    for member in members:
        member.entry(api)  # Joining finds its matches.
        for match in member.matches:
            selected[match.override].append(match)
    for override in api.definition.overrides if api.definition else ():
        findings = api.errors if override.is_a_safeguard else api.warnings
        findings += _unmatched_selectors(override, selected[override], members)
        api.errors += _missing_parameters(override, selected[override])
    return api


def _unmatched_selectors(override: Override, selected: list[OverrideMatch], members: list[Member]) -> Iterator[str]:
    listed = [rule for rule in override.rules if not rule.startswith("!")]
    missed = [rule for rule in listed if not any(matches(rule, each.name, each.tags) for each in selected)]
    for rule in missed or ([] if selected else [override.selector]):
        known = {text for each in members for text in (each.name or "", *(f"tag:{tag}" for tag in each.own.tags))}
        fix = "Name the function that it is meant for, or remove it."
        hint = f" It was removed from its API. {fix}" if rule in known else suggestion(rule, known, fix)
        place = "" if rule == override.selector else f" with '{shorten(rule)}'"
        yield f"{override.label} matches no function{place}.{hint}"


def _missing_parameters(override: Override, selected: list[OverrideMatch]) -> Iterator[str]:
    parameters = {name for each in selected for name in each.parameters}
    verbs = dict.fromkeys(override.layer.partial_parameters, "changes")
    verbs |= dict.fromkeys(override.parameters, "hides or sets")
    for name, verb in verbs.items() if selected else ():
        if name not in parameters:
            hint = suggestion(name, parameters, "Name a parameter.")
            yield f"{override.label} {verb} '{shorten(name)}', which none of its functions has.{hint}"
