"""The summary of an import: what it did, and what is left for the person to do."""

from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from toolrelay.catalog import warnings
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten
from toolrelay.credentials.secrets import PREFIX
from toolrelay.functions.arguments import ArgumentValidator
from toolrelay.functions.function import VARIABLE_PREFIX, Function
from toolrelay.importers.builder import FunctionBuilder, RawSpec
from toolrelay.importers.output_folder import OutputFolder

_MAX_NAMED = 10


@dataclass
class ImportSummary:
    """A record of what an import wrote, skipped and changed."""

    functions: list[Function] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What was skipped, by cause."""
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    changed: list[str] = field(default_factory=list)
    kept: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def write(self, builder: FunctionBuilder, folder: OutputFolder) -> None:
        """Raises `Skipped`."""
        self.functions.append(function := folder.write(builder.as_function(), builder.generated_keys))
        self.note_merge(function, folder)
        notes = [*(f"{note}." for note in builder.notes), *_invalid_example_notes(function, builder.examples)]
        for note in dict.fromkeys((*notes, *warnings.warnings(function))):
            self.notes[note].append(function.name)

    def note_merge(self, function: Function, folder: OutputFolder) -> None:
        if merged := folder.merges.get(function.name):
            if merged.changes:
                self.changed.append(f"{function.name}: {', '.join(merged.changes)}.")
            parts = [f"{', '.join(merged.kept)}."] if merged.kept else []
            parts += [] if function.spec.is_active else ["It stays off."]
            if parts:
                self.kept[" ".join(parts)].append(function.name)

    def sections(self, secrets: Container[str]) -> Iterator[tuple[str, list[str]]]:
        """Each heading with its lines. A document's text stays on its line."""
        for heading, lines in (
            ("Skipped", list(_grouped(self.skipped))),
            ("Changed", self.changed),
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
        parts = ((each.target.endpoint, each.target.spec.auth, each.variables) for each in self.functions)
        return {
            "/".join(url.split("/")[:3])
            for endpoint, auth, variables in parts
            for url in (endpoint.origin.filled_with("…"), getattr(auth, "token_url", ""))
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


def _invalid_example_notes(function: Function, examples: list[RawSpec]) -> Iterator[str]:
    """Where a document's own example fails its schema, real calls are likely to fail it too."""
    if not examples:
        return
    checker = ArgumentValidator(function.schema)
    for example in examples:
        with suppress(CallFailed):
            errors = checker.check(example)[1]
            for name in filter(errors.__contains__, example):
                yield f"the document's own example fails its schema, so check that: {errors[name]}"


def _grouped(holders_by_cause: dict[str, list[str]]) -> Iterator[str]:
    for cause, holders in holders_by_cause.items():
        if len(holders) <= _MAX_NAMED:
            yield from (f"{shorten(holder, 200)}: {shorten(cause, 400)}" for holder in holders)
        else:
            yield f"{', '.join(map(shorten, holders[:3]))} and {len(holders) - 3} more: {shorten(cause, 400)}"
