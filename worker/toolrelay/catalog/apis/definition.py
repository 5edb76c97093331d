"""Validates the keys of an API."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from toolrelay.backends.registry import API_KINDS
from toolrelay.catalog.apis.merging import Keys, Layer
from toolrelay.catalog.apis.spec import NOT_INHERITED, NOT_OVERRIDDEN, ApiSpec, OverrideSpec
from toolrelay.catalog.validation import Entry, compile_function
from toolrelay.core.text import closest, comma_separated, shorten
from toolrelay.functions import spec_errors
from toolrelay.functions.api import Api
from toolrelay.functions.fields import SpecModel
from toolrelay.functions.function import Function
from toolrelay.functions.spec import keys_of
from toolrelay.functions.target import Target

_NAME_PARAMETERS = ("approval", "pagination", "response", "poll")
"""These may name a parameter that only the functions have, so they are checked in full there."""

Spec = TypeVar("Spec", bound=SpecModel)


@dataclass(frozen=True, eq=False)
class Override:
    """One item of `overrides`."""

    selector: str
    rules: list[str]
    layer: Layer
    spec: OverrideSpec

    @property
    def label(self) -> str:
        return f"the override '{shorten(self.selector)}'"

    @property
    def parameters(self) -> list[str]:
        """Those that it hides or sets."""
        return [*self.spec.hide, *self.spec.fixed]

    @property
    def is_a_safeguard(self) -> bool:
        """Then a selector that matches nothing is an error, since a renamed function would go unguarded."""
        return "approval" in self.layer.keys or bool(self.parameters)


@dataclass(frozen=True)
class Definition:
    """An API whose own keys are valid."""

    api: Api
    kind: type[Target]
    defaults: Layer
    overrides: list[Override]
    function: Function
    """A function with nothing but the API's keys. Its target holds the compiled `auth`. It is never offered."""


@dataclass(eq=False)
class ApiEntry:
    """One API of a catalog, valid or not."""

    file: Path
    name: str | None
    source: Keys
    """The keys as they stand in the file."""
    definition: Definition | None = None
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def labelled(self, findings: list[str]) -> list[str]:
        """Its errors or warnings, as they appear on its functions."""
        return [f"API '{shorten(self.name)}': {text}" if self.name else text for text in findings]


def is_api(keys: Keys) -> bool:
    """Whether an entry is an API. One that lacks its name or its address counts, so that the error is about that."""
    is_named, has_target = keys.get("name"), any(keys.get(kind.key) for kind in API_KINDS.values())
    if any(keys.get(key) for key in API_KINDS):
        return not (is_named and has_target)
    return bool(keys.get("api")) and not (is_named or has_target)


def check_api(written: Keys, file: Path) -> ApiEntry:
    entry = ApiEntry(file, name if isinstance(name := written.get("api"), str) else None, written)
    errors, keys = entry.errors, Layer.read(written)
    spec = _take(keys, ApiSpec, "the API", errors)
    addresses = {key: keys.keys.pop(key) for key in API_KINDS if key in keys.keys}
    if len(addresses) != 1:
        listed = " or ".join(f"'{key}'" for key in API_KINDS)
        typo = None if addresses else closest("baseUrl", map(str, written.keys() - API_KINDS.keys()))
        hint = f" It has '{shorten(typo)}'." if typo else ""
        errors.append(f"the API needs {'only one of ' if addresses else ''}{listed}.{hint}")
        return entry
    ((key, address),) = addresses.items()
    kind = API_KINDS[key]
    for key in [key for key in keys.keys if key in (*NOT_INHERITED, kind.key)]:
        errors.append(f"the API has '{key}', which only a function can have. Move it there, or to 'overrides'.")
        del keys.keys[key]
    api = Api(spec.api, address, keys.keys, spec.rate_limit, spec.max_concurrency) if spec else None
    blank = {"name": re.sub(r"^(?=\d)|\.", "_", api.name)[:64] if api else "api", **dict(kind.blank_keys)}
    with spec_errors.noting(errors, kind.api_key):
        function = _compile(entry, api, kind, keys, kind.join_api(address, keys.finished() | blank))
        blank = kind.join_api(address, blank)
        overrides = [_override(*each, kind, blank, errors) for each in (spec.overrides.items() if spec else ())]
        if api and function and not errors:
            entry.definition = Definition(api, kind, keys, overrides, function)
    return entry


def _take(layer: Layer, model: type[Spec], subject: str, errors: list[str]) -> Spec | None:
    """Moves the model's keys out of the layer."""
    keys = {key: layer.keys.pop(key) for key in keys_of(model) if key in layer.keys}
    try:
        return model.model_validate(keys)
    except ValidationError as invalid:
        errors += spec_errors.describe(invalid, keys, model, subject)
        return None


def _compile(entry: ApiEntry, api: Api | None, kind: type[Target], defaults: Layer, keys: Keys) -> Function | None:
    compiled = Entry(entry.file)
    if errors := _key_errors(keys, kind, "the API", [*keys_of(ApiSpec), *API_KINDS]):
        entry.errors += errors
        return None
    keys = {key: value for key, value in keys.items() if key not in _NAME_PARAMETERS}
    compile_function(compiled, keys, kind, api=api, shared_schema=defaults.shared_schema)
    entry.errors += [error.replace(f"'{kind.key}'", f"'{kind.api_key}'", 1) for error in compiled.errors]
    return compiled.function


def _override(selector: str, written: Keys, kind: type[Target], blank: Keys, errors: list[str]) -> Override:
    layer, found = Layer.read(written), list[str]()
    spec = _take(layer, OverrideSpec, "it", found)
    found += [f"it cannot change '{key}'. Remove that." for key in (*NOT_OVERRIDDEN, kind.api_key) if key in layer.keys]
    # A parameter here may be part of one, so it is checked once it is merged.
    keys = {key: value for key, value in layer.finished().items() if key != "parameters"}
    found = found or _key_errors(blank | keys, kind, "it", keys_of(OverrideSpec))
    override = Override(selector, comma_separated(selector), layer, spec or OverrideSpec())
    errors += [f"{override.label}: {error}" for error in found]
    return override


def _key_errors(keys: Keys, kind: type[Target], subject: str, other_keys: list[str]) -> list[str]:
    try:
        kind.spec_type.model_validate(keys)
    except ValidationError as invalid:
        return spec_errors.describe(invalid, keys, kind.spec_type, subject, other_keys)
    return []
