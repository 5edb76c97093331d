"""A catalog as a person looks through it: each function's state and why, as JSON with no secret in it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from toolrelay.catalog.catalog import Catalog, CatalogFolder
from toolrelay.catalog.reloading import HOLD_SECONDS
from toolrelay.catalog.validation import Entry
from toolrelay.core import exactjson
from toolrelay.core.format_names import FORMAT_NAMES
from toolrelay.core.text import escape_surrogates, shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.cut_secrets import CutSecrets
from toolrelay.credentials.secrets import Secrets
from toolrelay.formats import define_tools
from toolrelay.functions.function import Function

_MAX_SUMMARY = 200
_KINDS = {"tool": "MCP", "python": "Python"}


class Inspection:
    """One version of a catalog, under one version of the secrets. Making it takes a while, as listing it does."""

    def __init__(self, folder: CatalogFolder, secrets: Secrets) -> None:
        self.catalog, self.secrets, self._root = folder.current, secrets, folder.root
        self._redactor = CallRedactor(secrets)
        self._cut_secrets = CutSecrets(secrets.values.values())
        self._notices = _notices(folder)
        self.entries = {_key(self.catalog, entry, at): entry for at, entry in enumerate(self.catalog.entries)}
        states = [(entry, self._state(entry)) for entry in self.entries.values()]
        self.active_count = sum(state == "active" for _, state in states)
        versions = (
            exactjson.text(escape_surrogates([each.name, each.function and each.function.revision, state]))
            for each, state in states
        )
        self.revision = exactjson.digest(sorted(versions))[:8]
        """The same on every worker that serves the same functions."""

    def answer(self, key: str | None) -> Any:
        """A summary of every function, or the details of the one with this key. None if there is no such key."""
        return self._summaries if key is None else self._details(key)

    @cached_property
    def _summaries(self) -> list[dict[str, Any]]:
        return [self._summary(key, entry) for key, entry in self.entries.items()]

    def _details(self, key: str) -> dict[str, Any] | None:
        if not (entry := self.entries.get(key)):
            return None
        function = entry.function
        details = {
            "description": function and function.spec.description,
            "cause": self._cause(entry),
            "notices": self._notices.get(entry.name, []),
            "apiFile": entry.api_file and self._relative(entry.api_file),
            "isSwitchedOn": bool(function and function.is_switched_on),
            "revision": function and function.revision,
            "isWrite": bool(function and function.changes_something),
            "needsApproval": bool(function and function.spec.approval),
            "hidden": sorted(function.curation.hidden - function.curation.fixed.keys()) if function else [],
            "fixed": sorted(function.curation.fixed) if function else [],
            "definitions": _definitions(function) if function else {},
        }
        return {**self._summary(key, entry), **self.redacted(self.findings(entry) | details)}

    def findings(self, entry: Entry, catalog: Catalog | None = None) -> dict[str, Any]:
        """As `check` gives them, for an entry of this catalog or of a draft of it."""
        warnings = (catalog or self.catalog).warnings(entry, self.secrets.values)
        return {"errors": entry.errors, "warnings": warnings, "undocumentedParameters": entry.undocumented}

    def redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.redacted(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.redacted(item) for item in value]
        if isinstance(value, str):
            return self._cut_secrets.redact(self._redactor.redact(escape_surrogates(value)))
        return value

    def holds_secret(self, text: str) -> bool:
        return self._redactor.redact(text) != text

    def _summary(self, key: str, entry: Entry) -> dict[str, Any]:
        function = entry.function
        whole = {
            "key": key,
            "name": entry.name,
            "description": (function and function.spec.description) or "",
            "kind": function and _KINDS.get(function.target.key, "HTTP"),
            "api": entry.api,
            "tags": entry.tags,
            "file": self._relative(entry.file),
            "state": self._state(entry),
            "warningCount": len(self.catalog.warnings(entry, self.secrets.values)),
        }
        summary: dict[str, Any] = self.redacted(whole)
        return summary | {"description": shorten(summary["description"], _MAX_SUMMARY)}

    def _state(self, entry: Entry) -> str:
        if entry.errors or not entry.function:
            return "errors"
        if not entry.is_active:
            return "off"
        return "unset" if entry.function.unset(self.secrets.values) else "active"

    def _cause(self, entry: Entry) -> str | None:
        """Why it is inactive."""
        if entry.errors or not (function := entry.function):
            return "It has errors."
        if entry.is_active:
            return next((f"It is switched on, but {text}" for text in function.unset(self.secrets.values)), None)
        if function.spec.removed:
            return "Its API no longer has it."
        if override := function.curation.overridden_off_by:
            return f"It is switched off by {override}."
        return "It is switched off."

    def _relative(self, file: Path) -> str:
        if file == self._root:
            return file.name
        return (file.relative_to(self._root) if file.is_relative_to(self._root) else file).as_posix()


def _key(catalog: Catalog, entry: Entry, position: int) -> str:
    """Its name, unless it has none or shares it."""
    return entry.name if entry.name and catalog.by_name[entry.name] is entry else f"#{position}"


def _notices(folder: CatalogFolder) -> dict[str | None, list[str]]:
    """For the functions that are not served as their files now say."""
    outdated = "Its file no longer parses, so its last good version stays in use."
    notices: dict[str | None, list[str]] = {entry.name: [outdated] for entry in folder.outdated}
    for hold in folder.holds:
        held = f"A change waits until the file has stood for {HOLD_SECONDS} s: {hold.cause}."
        notices.setdefault(hold.entry.name, []).append(held)
    return notices


def _definitions(function: Function) -> dict[str, Any]:
    """By format, each as it is given plainly and with `strict`."""

    def define(format: str, *, strict: bool) -> dict[str, Any]:
        definitions = define_tools([function], format, strict=strict)
        return {"text": exactjson.dumps(definitions.tools[0], indent=2).decode(), "notes": definitions.notes}

    return {name: {"plain": define(name, strict=False), "strict": define(name, strict=True)} for name in FORMAT_NAMES}
