"""Which version of each function is served while its file changes. A file may be read when it is half written."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

from toolrelay.catalog.validation import Entry
from toolrelay.functions.function import Function
from toolrelay.functions.options import Approval

HOLD_SECONDS = 10


@dataclass(frozen=True)
class Hold:
    """A change that waits until its file has stood for `HOLD_SECONDS`."""

    entry: Entry
    cause: str


class ReloadGuard:
    """A guard that holds back changes that look like a file cut short.

    It goes by name and never forgets one, so an approval outlasts a move, a removal and a spell of errors.
    """

    def __init__(self) -> None:
        self._accepted: dict[str, tuple[Path, Function]] = {}
        self._served: dict[str, Entry] = {}
        self._tags: dict[str, frozenset[str]] = {}
        self.holds: list[Hold] = []

    def review(self, entries: list[Entry], unfinished_files: Set[Path]) -> list[Entry]:
        """The entries to serve in place of those that were read."""
        holders = Counter(entry.name for entry in entries)
        missing = {
            file: function
            for name, (file, function) in self._accepted.items()
            if function.spec.approval and name not in holders
        }
        self.holds = []
        served = []
        for entry in entries:
            if (function := entry.function) and not entry.errors and holders[entry.name] == 1:
                _, before = self._accepted.get(function.name, (None, None))
                if before is None and (renamed := missing.get(entry.file)):
                    before = renamed
                    self._accepted[function.name] = entry.file, renamed
                is_unfinished = not unfinished_files.isdisjoint(entry.files)
                if before and is_unfinished and (cause := _hold_reason(before, function)):
                    self.holds.append(Hold(entry, cause))
                    entry = self._entry_while_held(entry, function, cause)
                else:
                    self._accepted[function.name] = entry.file, function
                entry = self._with_former_tags(entry, function, is_unfinished)
            served.append(entry)
        self._served = {entry.name: entry for entry in served if entry.name and holders[entry.name] == 1}
        return served

    def _with_former_tags(self, entry: Entry, new: Function, is_unfinished: bool) -> Entry:
        """A lost tag stops offering the function at once, but goes on excluding it until the file has stood."""
        tags = frozenset(new.spec.tags).union(self._tags.get(new.name, ()) if is_unfinished else ())
        self._tags[new.name] = tags
        if not entry.function or not (lost := tags.difference(entry.function.spec.tags)):
            return entry
        if not any(hold.entry.name == new.name for hold in self.holds):
            self.holds.append(Hold(entry, f"the change drops the tag '{min(lost)}', by which a caller may exclude it"))
        return replace(entry, function=replace(entry.function, former_tags=lost))

    def _entry_while_held(self, entry: Entry, new: Function, cause: str) -> Entry:
        """Switching off and asking for more approval never wait."""
        if not entry.is_active:
            return entry
        served = self._served.get(new.name)
        if not (served and served.is_active and (old := served.function)):
            return replace(entry, errors=[f"{cause}, so it waits until its file has stood for {HOLD_SECONDS} s."])
        if new.spec.approval and new.spec.approval != old.spec.approval:
            old = replace(old, spec=old.spec.model_copy(update={"approval": Approval()}), _compiled={})
        return replace(served, function=old)


def _hold_reason(old: Function, new: Function) -> str | None:
    if old is new:
        return None
    if old.spec.approval and not new.spec.approval:
        return "the change drops its approval"
    if old.spec.approval and new.spec.approval not in (old.spec.approval, Approval()):
        return "the change may narrow its approval"
    for key, name in (("idempotent", "idempotent"), ("read_only", "readOnly")):
        if getattr(old.spec, key) is False and getattr(new.spec, key) is None and old.is_write and not new.is_write:
            return f"the change drops '{name}: false', after which a write may be sent twice"
    for name in sorted(old.target.used_parameters() - new.target.used_parameters()):
        if name in new.parameters or not new.parameters:
            return f"the change leaves the parameter '{name}' unused"
    for name, parameter in old.parameters.items():
        if not parameter.is_from_model and name in new.schema["properties"]:
            return f"the change lets the model fill the parameter '{name}'"
    return _loss_from_api(old, new) if old.api else None


def _loss_from_api(old: Function, new: Function) -> str | None:
    """Half of an API's file still leaves its functions whole and switched on, so more has to be looked at."""
    for name in sorted(old.curation.hidden & new.schema["properties"].keys()):
        return f"the change lets the model fill the parameter '{name}'"
    for name in sorted(old.curation.fixed.keys() & new.parameters.keys() - new.curation.fixed.keys()):
        return f"the change drops the value that was set for '{name}'"
    for place, is_on in old.curation.switches.items():
        if not is_on and place not in new.curation.switches and new.is_switched_on and not old.is_switched_on:
            return f"the change drops what switched it off in {place}"
    if old.api and new.api:
        for key in old.api.defaults.keys() - new.api.defaults.keys() & set(old.target.template_keys):
            return f"the change drops its API's '{key}'"
        before, after = old.api.address, new.api.address
        if (
            isinstance(before, str)
            and isinstance(after, str)
            and before.rstrip("/").startswith(after)
            and before != after
        ):
            return "the change cuts its API's address short"
    return None
