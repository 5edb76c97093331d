"""Validation errors that tell a model what each bad argument should be, so that it can fix them all at once."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from jsonschema_rs import Draft202012Validator, ValidationError

from toolrelay.core import exactjson
from toolrelay.core.text import closest, shorten
from toolrelay.json_schema.keywords import Schema

_MAX_PER_ARGUMENT = 5
_MAX_UNDECLARED = 20
_MAX_EXAMINED = 10_000
_MAX_RECORD = 200
_CAUSED_BY_CUTTING = ("minItems", "minProperties", "contains", "minContains")

_EXPECTATIONS = {
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be above {}",
    "exclusiveMaximum": "be below {}",
    "multipleOf": "be a multiple of {}",
    "minLength": "have at least {} characters",
    "maxLength": "have at most {} characters",
    "minItems": "have at least {} items",
    "maxItems": "have at most {} items",
    "pattern": "match the pattern {}",
    "enum": "be one of {}",
    "const": "be {}",
}


def validation_errors(arguments: dict[str, Any], validator: Draft202012Validator, schema: Schema) -> dict[str, str]:
    """What is wrong with arguments that the validator has refused, by name."""
    samples = {name: _Sample(value) for name, value in arguments.items() if name in schema["properties"]}
    cut = [name for name, sample in samples.items() if sample.is_cut]
    found: dict[str, list[str]] = defaultdict(list)
    for error in validator.iter_errors(arguments | {name: samples[name].value for name in cut}):
        if cut and error.kind.name in _CAUSED_BY_CUTTING:
            continue
        for path, text in _messages(error, schema):
            sentences = found[str(path[0]) if path else ""]
            if len(sentences) < _MAX_PER_ARGUMENT:
                sentences.append(f"{_location(path)} {text}.")
    unseen = f"does not fit its schema, in its size or past its first {_MAX_EXAMINED:,} values. Send less at once."
    return {name: " ".join(sentences) for name, sentences in found.items()} or {
        name: f"'{name}' {unseen}" for name in cut
    }


class _Sample:
    """The start of a value. The validator builds all its errors at once, and a million take a gigabyte."""

    def __init__(self, value: Any) -> None:
        self._room = _MAX_EXAMINED
        self.is_cut = False
        self.value = self._take(value)

    def _take(self, value: Any) -> Any:
        self._room -= 1
        if type(value) is list:
            return [self._take(item) for item in takewhile(self._has_room, value)]
        if type(value) is dict:
            # A record stays whole, or its missing members would be blamed on the model.
            names = takewhile(self._has_room, value) if len(value) > _MAX_RECORD else value
            return {name: self._take(value[name]) for name in names}
        return value

    def _has_room(self, _next: object) -> bool:
        self.is_cut |= self._room <= 0
        return self._room > 0


def _messages(error: ValidationError, schema: Schema) -> Iterator[tuple[list[str | int], str]]:
    path, keyword = list(error.instance_path), error.kind.name
    details: dict[str, Any] = error.kind.as_dict()
    if keyword == "required":
        expected = {} if path else schema["properties"].get(details["property"], {})
        yield [*path, details["property"]], f"is required{_hint(expected)}"
    elif keyword == "additionalProperties":
        declared = [] if path else list(schema["properties"])
        for name in details["unexpected"][:_MAX_UNDECLARED]:
            meant = closest(name, declared)
            yield [*path, name], f"is not declared: {f'use {meant!r}' if meant else 'leave it out'}"
    else:
        yield path, _expectation(error)


def _expectation(error: ValidationError) -> str:
    keyword, details = error.kind.name, error.kind.as_dict()
    if keyword == "type":
        return f"should be of type {' or '.join(details['types'])}, not {_found(error.instance)}"
    if keyword in _EXPECTATIONS:
        return "should " + _EXPECTATIONS[keyword].format(shorten(exactjson.text(next(iter(details.values()))), 1000))
    if keyword in ("anyOf", "oneOfNotValid") and details.get("context"):
        firsts = (errors[0] for errors in details["context"][:_MAX_PER_ARGUMENT] if errors)
        depth = len(error.instance_path)
        reasons = (
            f"{_location(first.instance_path)} {_expectation(first)}"
            if len(first.instance_path) > depth
            else _expectation(first)
            for first in firsts
        )
        return "fits none of its forms: " + shorten("; or ".join(dict.fromkeys(reasons)), 1000)
    return f"is not valid: {shorten(error.message, 300)}"


def _hint(schema: Schema) -> str:
    if "enum" in schema:
        return f": one of {shorten(exactjson.text(schema['enum']), 1000)}"
    return f", of type {schema['type']}" if isinstance(schema.get("type"), str) else ""


def _found(value: Any) -> str:
    return exactjson.TYPE_NAMES.get(type(value), "number")


def _location(path: list[str | int]) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{shorten(step)}" for step in path)
    return f"'{shorten(steps.removeprefix('.'), 200)}'" if path else "The arguments object"
