"""The summary of an import: what it did, and what is left for the person to do."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from toolrelay.backends.http.target import HttpTarget
from toolrelay.catalog import warnings
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten
from toolrelay.credentials.secrets import PREFIX
from toolrelay.functions.arguments import ArgumentValidator
from toolrelay.functions.function import VARIABLE_PREFIX, Function
from toolrelay.functions.target import Variables
from toolrelay.importers.builder import FunctionBuilder, FunctionSkipped, RawSpec
from toolrelay.importers.output_folder import OutputFolder
from toolrelay.importers.shared_names import PLACEHOLDER
from toolrelay.importers.unsafe_reads import changing_verb

_MAX_NAMED = 10
_MAX_LISTED = 100


@dataclass
class ImportSummary:
    """A record of what an import wrote, skipped and changed in a folder."""

    folder: OutputFolder
    functions: list[Function] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What was skipped, by cause."""
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    added: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    removed: list[str] = field(default_factory=list)
    kept: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @contextmanager
    def skipping(self, label: str) -> Iterator[None]:
        """Records a `FunctionSkipped` under this label, so that the import goes on."""
        try:
            yield
        except FunctionSkipped as cause:
            self.skipped[str(cause)].append(label)

    def write(self, builder: FunctionBuilder) -> None:
        """Raises `FunctionSkipped`."""
        function = self.folder.write(builder.as_function(), builder.generated_keys)
        notes = [*(f"{note}." for note in builder.notes), *_invalid_example_notes(function, builder.examples)]
        self.add(function, notes)

    def add(self, function: Function, notes: Iterable[str] = ()) -> None:
        """Records a function that the folder has written."""
        self.functions.append(function)
        for note in dict.fromkeys((*notes, *_notes(function, self.folder), *warnings.warnings(function))):
            self.notes[note].append(function.name)
        if merged := self.folder.merges.get(function.name):
            if merged.changes:
                self.changed[f"{', '.join(merged.changes)}."].append(function.name)
            parts = [f"{', '.join(merged.kept)}."] if merged.kept else []
            parts += [] if function.is_switched_on else ["It stays off."]
            if parts:
                self.kept[" ".join(parts)].append(function.name)

    def finish(self) -> None:
        """Ends the import of an API: switches off what its source no longer has, and notes what is new."""
        folder = self.folder
        if not (api := folder.api):
            return
        if api.earlier_functions:
            self.added = [each.name for each in self.functions if each.name not in folder.merges]
        for name, stored in api.earlier_functions.items():
            if name in api.source.function_names or stored.keys.get("removed"):
                continue
            if not api.came_from_source(stored):
                self.notes["this source does not have it. If it came from there, disable it."].append(name)
                continue
            try:
                stored.mark_as_removed()
                self.removed.append(name)
            except ToolrelayError as error:
                self.skipped[f"the source no longer has it, but it could not be switched off. {error}"].append(name)
        if any(each.api for each in self.functions):
            folder.write_api()
            for note in (*api.source.notes(api.keys), *api.findings(folder.path)):
                self.notes[note].append(api.path.name)

    def sections(self, secrets: Container[str]) -> Iterator[tuple[str, list[str]]]:
        """Each heading with its lines. A document's text stays on its line."""
        for heading, lines in (
            ("Skipped", list(_grouped(self.skipped))),
            ("Added", self.added),
            ("Changed", list(_grouped(self.changed, _MAX_LISTED))),
            ("Removed from the source, and switched off", self.removed),
            ("Kept as in the file", list(_grouped(self.kept))),
            ("Worth a look", list(_grouped(self.notes))),
            ("Requests go to", sorted(self._origins())),
            ("Secrets to set", self._secrets(secrets)),
            ("Variables", self._variables()),
        ):
            if lines:
                yield heading, [" ".join(line.split()) for line in lines]

    def _origins(self) -> set[str]:
        """A document picks both the secrets' names and where they are sent, so the person should see both."""
        requests = ((each.target, each.variables) for each in self.functions if isinstance(each.target, HttpTarget))
        return {
            "/".join(url.split("/")[:3])
            for target, variables in requests
            for url in (target.endpoint.origin.filled_with("…"), _token_url(target, variables))
            if url and None not in variables.values()
        }

    def _secrets(self, secrets: Container[str]) -> list[str]:
        found = {each.secret: each for function in self.functions for each in function.spec.parameters if each.secret}
        return [
            f"{PREFIX}{name}{' (already set)' if name in secrets else ''}: {found[name].description}"
            for name in sorted(found)
        ]

    def _variables(self) -> list[str]:
        found = {each.env: each for function in self.functions for each in function.spec.parameters if each.env}
        return [
            f"{VARIABLE_PREFIX}{name} ({f'default: {each.default}' if each.has_default else 'to be set'})"
            + (each.description and f": {each.description}")
            for name, each in sorted(found.items())
        ]


def _token_url(target: HttpTarget, variables: Variables) -> str:
    return PLACEHOLDER.sub(lambda match: variables.get(match[1]) or "…", getattr(target.spec.auth, "token_url", ""))


def _notes(function: Function, folder: OutputFolder) -> Iterator[str]:
    if function.is_write and (verb := changing_verb(function.source)):
        yield f"it is a GET, but '{verb}' says that it changes something. If it does not, give it `readOnly: true`."
    if isinstance(function.target, HttpTarget) and function.target.spec.host_map:
        yield "it has a host of its own, in its `hostMap`. Pointing the API elsewhere takes it along."
    if folder.api and not function.api:
        if function.name in folder.merges and not folder.overwrite:
            yield "it is not part of the API. If it is on that host, --overwrite makes it so."
        else:
            yield f"it has a host of its own, so {folder.api.path.name} does not apply to it."


def _invalid_example_notes(function: Function, examples: list[RawSpec]) -> Iterator[str]:
    """Where a document's own example fails its schema, real calls are likely to fail it too."""
    if not examples:
        return
    checker = ArgumentValidator(function.schema)
    for example in examples:
        with suppress(CallFailed):
            errors = checker.check(example)[1]
            for name in example:
                if name in errors and name not in function.curation.hidden:
                    yield f"the document's own example fails its schema, so check that: {errors[name]}"


def _grouped(holders_by_cause: dict[str, list[str]], max_named: int = _MAX_NAMED) -> Iterator[str]:
    for cause, holders in holders_by_cause.items():
        if len(holders) <= max_named:
            yield from (f"{shorten(holder, 200)}: {shorten(cause, 400)}" for holder in holders)
        else:
            yield f"{', '.join(map(shorten, holders[:3]))} and {len(holders) - 3} more: {shorten(cause, 400)}"
