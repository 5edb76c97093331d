"""Makes one function of an API, from the API's keys, its own and the overrides that select it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from toolrelay.catalog.apis.definition import Definition, Override
from toolrelay.catalog.apis.merging import SOURCES, Keys, Layer, is_false
from toolrelay.catalog.validation import Entry, compile_function, placeholders_in
from toolrelay.functions.api import Curation
from toolrelay.functions.function import Function
from toolrelay.functions.selectors import selects
from toolrelay.functions.spec_errors import noting
from toolrelay.json_schema.keywords import validator_for


@dataclass(frozen=True)
class OverrideMatch:
    """An override that selected a function, and what the function had by then."""

    override: Override
    name: str
    tags: list[str]
    parameters: set[str]


def join(entry: Entry, own: Layer, definition: Definition) -> list[OverrideMatch]:
    """Gives the entry its function or its errors, and returns the overrides that selected it."""
    kind, name = definition.kind, entry.name or ""
    merged, applied = definition.defaults.under(own), []
    for override in definition.overrides:
        if selects(override.rules, name, tags := merged.tags):
            applied.append((override, tags))
            merged = merged.under(override.layer, patches_parameters=True)
    overrides = [override for override, _ in applied]
    keys, entry.tags = merged.finished(), merged.tags
    if kind.api_key in keys:
        entry.errors.append(f"the function has '{kind.api_key}', which is for its API to say. Remove it.")
    with noting(entry.errors, kind.key):
        keys = kind.join_api(definition.api.address, keys)
    if not entry.errors:
        keys = _without_unused_parameters(keys, merged, own, definition)
        entry.errors += _captured_parameters(keys, own, definition)
        curation = _curation(definition.defaults, own, overrides, merged)
        compile_function(entry, keys, kind, api=definition.api, shared_schema=merged.shared_schema)
        if function := entry.function:
            entry.errors += _curation_errors(function, curation)
            if curation.fixed and not entry.errors:
                entry.errors += _set_value_errors(function, curation.fixed)
            entry.function = _curated(function, curation, merged)
    # One that was removed may live on under another name, which its overrides then miss.
    is_removed = not is_false(own.keys.get("removed", False))
    return (
        []
        if is_removed
        else [OverrideMatch(override, name, tags, set(merged.parameters)) for override, tags in applied]
    )


def _without_unused_parameters(keys: Keys, merged: Layer, own: Layer, definition: Definition) -> Keys:
    """A function takes only those of its API's parameters that it has a place for."""
    parameters = merged.parameters
    if not (unused := definition.defaults.parameters.keys() - own.parameters.keys()) or not parameters:
        return keys
    unused.difference_update(placeholders_in(keys.get(key) for key in definition.kind.template_keys))
    if isinstance(paging := keys.get("pagination"), dict):
        unused.discard(str(paging.get("parameter")))
    if not unused:
        return keys
    used = [each for name, each in parameters.items() if name not in unused]
    unused.difference_update(
        placeholders_in(each.get(k) for each in used for k in ("secret", "fileName", "contentType"))
    )
    return keys | {"parameters": [each for each in keys["parameters"] if each["name"] not in unused]}


def _captured_parameters(keys: Keys, own: Layer, definition: Definition) -> Iterator[str]:
    """A parameter that happens to be named like the API's must not come to fill the API's host or credentials."""
    defaults, parameters = definition.defaults, own.parameters
    for name in sorted(defaults.parameters.keys() & parameters.keys()):
        inherited = [defaults.keys.get(key) for key in definition.kind.template_keys if key not in own.keys]
        if isinstance(headers := keys.get("headers"), dict) and isinstance(own.keys.get("headers"), dict):
            inherited += [value for header, value in headers.items() if header not in own.keys["headers"]]
        is_exposed = _is_supplied(defaults.parameters[name]) and not _is_supplied(parameters[name])
        if name in definition.function.target.host_parameters():
            yield f"parameter '{name}' would replace the one that picks its API's host. Rename it."
        elif is_exposed and name in placeholders_in([definition.api.address, *inherited]):
            yield f"parameter '{name}' would let the model fill the one that its API fills. Rename it."


def _is_supplied(parameter: Keys) -> bool:
    return any(parameter.get(source) for source in SOURCES)


def _curation(defaults: Layer, own: Layer, overrides: list[Override], merged: Layer) -> Curation:
    layers = {"its API": defaults, "its file": own} | {each.label: each.layer for each in overrides}
    switches = {place: not is_false(each.keys["isActive"]) for place, each in layers.items() if "isActive" in each.keys}
    last = next((each.label for each in reversed(overrides) if each.label in switches), None)
    hidden = frozenset(name for each in overrides for name in each.parameters if name in merged.parameters)
    fixed = {name: value for each in overrides for name, value in each.spec.fixed.items() if name in hidden}
    return Curation(hidden, fixed, switches, last if last and not switches[last] else None)


def _curation_errors(function: Function, curation: Curation) -> Iterator[str]:
    for name in sorted(curation.hidden & function.parameters.keys()):
        if not function.parameters[name].is_from_model:
            yield f"an override hides or sets '{name}', which the worker fills. Change it under 'parameters'."
        elif name in function.schema["required"] and name not in curation.fixed and name not in function.defaults:
            yield f"an override hides '{name}', which is required. Give it a value with 'set'."
    for name in placeholders_in([curation.fixed]):
        if name in function.parameters:
            yield f"an override's 'set' holds {{{{{name}}}}}, but no placeholder is filled there. Write a value."


def _set_value_errors(function: Function, fixed: Mapping[str, Any]) -> Iterator[str]:
    for error in validator_for(function.schema).iter_errors(dict(fixed)):
        if error.instance_path:
            yield f"an override sets '{error.instance_path[0]}' to a value that breaks its rules: {error.message}."


def _curated(function: Function, curation: Curation, merged: Layer) -> Function:
    schema: dict[str, Any] = function.schema
    if hidden := curation.hidden:
        schema = schema | {
            "properties": {name: each for name, each in schema["properties"].items() if name not in hidden},
            "required": [name for name in schema["required"] if name not in hidden],
        }
    # The revision is a digest of the source, and has to change with these too.
    source = function.source | {"x-merged": [sorted(hidden), curation.fixed, merged.shared_schema]}
    return replace(function, schema=schema, source=source, curation=curation)
