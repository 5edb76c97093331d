"""Lays one set of a function's keys over another: an API's, the function's own, an override's.

A value that cannot be read is passed on as it is, so that validation names it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from toolrelay.catalog import exports
from toolrelay.functions.fields import from_commas, from_json_text, without_empty_keys
from toolrelay.json_schema.keywords import DEFINITIONS, Schema

SOURCES = ("secret", "env", "context", "actor")
REMOVABLE = ("auth", "pagination", "idempotencyHeader", "tls")
"""The keys where false means none, whatever a lower layer says."""

Keys = dict[str, Any]


@dataclass(frozen=True)
class Layer:
    """Keys of a function, each in one spelling."""

    keys: Keys
    shared_schema: Schema = field(default_factory=dict)
    """What a JSON Schema under `parameters` said of the arguments as a whole."""

    @classmethod
    def read(cls, written: Keys) -> "Layer":
        keys, shared = without_empty_keys(written), Schema()
        for key in keys.keys() & _READERS.keys():
            with suppress(ValueError):
                keys[key] = _READERS[key](keys[key])
        if "parameters" in keys:
            with suppress(ValueError):
                parameters, shared = exports.read_parameters(keys["parameters"])
                keys["parameters"] = parameters or []
        return cls(keys, shared)

    @property
    def tags(self) -> list[str]:
        return [tag for tag in tags if isinstance(tag, str)] if isinstance(tags := self.keys.get("tags"), list) else []

    @property
    def parameters(self) -> dict[str, Keys]:
        listed = self.keys.get("parameters", [])
        return {each["name"]: each for each in listed} if _are_named(listed) else {}

    @property
    def partial_parameters(self) -> list[str]:
        """Those with no type, which can only change a parameter of a lower layer."""
        return [name for name, each in self.parameters.items() if not (each.get("type") or "schema" in each)]

    def under(self, upper: "Layer", *, patches_parameters: bool = False) -> "Layer":
        keys = self.keys | upper.keys
        for key in self.keys.keys() & upper.keys.keys() & _MERGERS.keys():
            is_readable, merge = _MERGERS[key]
            if not is_readable(self.keys[key]):
                keys[key] = self.keys[key]
            elif is_readable(upper.keys[key]):
                keys[key] = merge(self.keys[key], upper.keys[key])
        if patches_parameters and (patches := upper.parameters) and _are_named(own := self.keys.get("parameters", [])):
            not_new = {*self.parameters, *upper.partial_parameters}
            patched = [_patched(each, patches.get(each["name"], {})) for each in own]
            keys["parameters"] = patched + [each for name, each in patches.items() if name not in not_new]
        return Layer(keys, _schemas(self.shared_schema, upper.shared_schema))

    def finished(self) -> Keys:
        """The keys, less what a layer took away."""
        return {key: value for key, value in self.keys.items() if not (key in REMOVABLE and is_false(value))}


def is_false(value: Any) -> bool:
    return value is False or (isinstance(value, str | int) and str(value).strip().lower() in _FALSE)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _are_named(parameters: Any) -> bool:
    return isinstance(parameters, list) and all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in parameters
    )


def _headers(lower: Keys, upper: Keys) -> Keys:
    replaced = set(map(str.lower, upper))
    return {name: value for name, value in lower.items() if name.lower() not in replaced} | upper


def _parameters(lower: list[Keys], upper: list[Keys]) -> list[Keys]:
    replaced = {each["name"] for each in upper}
    return [each for each in lower if each["name"] not in replaced] + upper


def _patched(parameter: Keys, patch: Keys) -> Keys:
    patch = without_empty_keys(patch)
    if not patch.keys().isdisjoint(SOURCES):
        parameter = {key: value for key, value in parameter.items() if key not in (*SOURCES, "sensitive", "default")}
    return parameter | patch


def _schemas(lower: Schema, upper: Schema) -> Schema:
    both = (key for key in DEFINITIONS if _is_object(lower.get(key)) and _is_object(upper.get(key)))
    return lower | upper | {key: lower[key] | upper[key] for key in both}


_FALSE = ("false", "no", "off", "0", "f", "n")
_READERS: dict[str, Callable[[Any], Any]] = {"headers": from_json_text, "response": from_json_text, "tags": from_commas}
_MERGERS: dict[str, tuple[Callable[[Any], bool], Callable[[Any, Any], Any]]] = {
    "headers": (_is_object, _headers),
    "response": (_is_object, lambda lower, upper: lower | without_empty_keys(upper)),
    "parameters": (_are_named, _parameters),
    "tags": (lambda tags: isinstance(tags, list), lambda lower, upper: lower + [t for t in upper if t not in lower]),
}
