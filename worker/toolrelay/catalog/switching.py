"""What `enable` and `disable` do: picking functions, and setting their switches."""

from collections import defaultdict
from pathlib import Path

from toolrelay.catalog.apis import COLUMNS
from toolrelay.catalog.catalog import Catalog
from toolrelay.catalog.files import Switch, set_switches
from toolrelay.catalog.files.errors import errors_prefixed_with
from toolrelay.catalog.validation import Entry
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import suggestion
from toolrelay.functions.selectors import matches, selects


def select(catalog: Catalog, rules: list[str], root: Path) -> list[Entry]:
    """Raises `ToolrelayError` for a rule that matches nothing, so that a typo changes no file."""
    entries = [entry for entry in catalog.entries if entry.name]
    for rule in (rule.removeprefix("!").lstrip() for rule in rules):
        if not any(matches(rule, entry.name or "", entry.tags) for entry in entries):
            known = {*catalog.by_name, *(f"tag:{tag}" for entry in entries for tag in entry.tags)}
            hint = suggestion(rule, known, "`toolrelay check` lists them, and the files that it cannot read.")
            raise ToolrelayError(f"There is no function '{rule}' in {root}.{hint}")
    return [entry for entry in entries if selects(rules, entry.name or "", entry.tags)]


def why_it_stays_off(entry: Entry) -> str | None:
    if entry.errors or not entry.function:
        return "\n  ".join([f"{entry.name} stays off until these errors in {entry.file} are fixed:", *entry.errors])
    if override := entry.function.curation.overridden_off_by:
        return f"{entry.name} stays off: {override} in {entry.api_file} says so. Change it there."
    return None


def switch(file: Path, entries: list[Entry], *, on: bool) -> None:
    """An override can switch on a function that is merely not active, so one of an API is also marked `disabled`."""
    switches = defaultdict(list)
    for entry in entries:
        switches[Switch("isActive", on)].append(entry.index)
        if on or entry.api:
            switches[Switch("disabled", not on)].append(entry.index)
        if on:
            switches[Switch("removed", False)].append(entry.index)
    with errors_prefixed_with(file):
        set_switches(file, switches, COLUMNS)
