"""Which version of each function is served while its file changes. A file may be read when it is half written."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from toolrelay.catalog.validation import Entry
from toolrelay.functions.function import Function
from toolrelay.functions.options import Approval

HOLD_SECONDS = 10


@dataclass(frozen=True)
class Hold:
    """A change that waits until its file has been unchanged for `HOLD_SECONDS`."""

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
        """A lost tag stops offering the function at once, but goes on excluding it until the file is finished."""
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
            old = replace(old, spec=old.spec.model_copy(update={"approval": Approval()}))
        return replace(served, function=old)


def _hold_reason(old: Function, new: Function) -> str | None:
    return None if old is new else next(chain(_losses(old, new), _losses_from_api(old, new) if old.api else ()), None)


def _losses(old: Function, new: Function) -> Iterator[str]:
    if old.spec.approval and not new.spec.approval:
        yield "the change drops its approval"
    if old.spec.approval and new.spec.approval not in (old.spec.approval, Approval()):
        yield "the change may narrow its approval"
    for key, name in (("idempotent", "idempotent"), ("read_only", "readOnly")):
        if getattr(old.spec, key) is False and getattr(new.spec, key) is None and old.is_write and not new.is_write:
            yield f"the change drops '{name}: false', after which a write may be sent twice"
    for name in sorted(old.target.used_parameters() - new.target.used_parameters()):
        if name in new.parameters or not new.parameters:
            yield f"the change leaves the parameter '{name}' unused"
    for name, parameter in old.parameters.items():
        if not parameter.is_from_model and name in new.schema["properties"]:
            yield f"the change lets the model fill the parameter '{name}'"
    dropped = (
        key for key in ("disabled", "removed") if getattr(old.spec, key) and key not in new.spec.model_fields_set
    )
    yield from (f"the change drops '{key}: true'" for key in dropped)


def _losses_from_api(old: Function, new: Function) -> Iterator[str]:
    """Half of an API's file leaves its functions whole and switched on, so more counts as a loss."""
    before, after = old.curation, new.curation
    for name in sorted(before.hidden & new.schema["properties"].keys()):
        yield f"the change lets the model fill the parameter '{name}'"
    for name in sorted((before.fixed.keys() - after.fixed.keys()) & new.parameters.keys()):
        yield f"the change drops the value that was set for '{name}'"
    for name, parameter in old.parameters.items():
        if not parameter.is_from_model and name not in new.parameters:
            yield f"the change drops the parameter '{name}', which the worker filled"
    for place, is_on in before.switches.items():
        if not (is_on or old.is_switched_on or place in after.switches):
            yield f"the change drops 'isActive: false' from {place}"
    if old.api and new.api:
        for key in sorted((old.api.defaults.keys() - new.api.defaults.keys()) & set(old.target.template_keys)):
            yield f"the change drops its API's '{key}'"
        if str(old.api.address).rstrip("/")[:-1].startswith(str(new.api.address)):
            yield "the change cuts its API's address short"
