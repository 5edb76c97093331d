"""Turns pydantic's validation errors into messages that name the place, the error and the fix."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from toolrelay.core import exactjson
from toolrelay.core.text import shorten, suggestion
from toolrelay.functions.spec import keys_of

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text",
    "dict_type": "an object",
    "model_type": "an object",
    "list_type": "a list",
    "decimal_parsing": "a number",
    "decimal_type": "a number",
    "float_parsing": "a number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "too_short": "a list of at least one value",
}


def describe(
    invalid: ValidationError,
    keys: dict[str, Any],
    model: type[BaseModel],
    subject: str = "the function",
    other_keys: Collection[str] = (),
) -> list[str]:
    """`other_keys` may stand beside the model's, so a typo may be of one of them."""
    return [_describe(error, keys, model, subject, other_keys) for error in invalid.errors()]


@contextmanager
def noting(errors: list[str], key: str) -> Iterator[None]:
    """Adds a `ValueError` from reading this key to the errors, and carries on."""
    try:
        yield
    except ValueError as error:
        errors.append(f"'{key}' {error}.")


def _describe(
    error: ErrorDetails, keys: dict[str, Any], model: type[BaseModel], subject: str, other_keys: Collection[str]
) -> str:
    path = [step for step in error["loc"] if step != "[key]"]
    if error["type"] == "extra_forbidden":
        key = str(path.pop())
        known = _keys_at(path, model).union(() if path else other_keys)
        hint = suggestion(key, known - {key}, "Remove it, or start it with 'x-'.")
        return f"{_location(path, keys, subject)} has an unknown key '{shorten(key)}'.{hint}"
    if error["type"] == "missing":
        return f"{_location(path[:-1], keys, subject)} has no '{path[-1]}'. Add it."
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        return f"{_location(path, keys, subject)} {cause}{'' if cause.endswith('?') else '.'}"
    expected = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input should be ")
    found = f", not {shorten(exactjson.text(error['input']), 40)}" if error["type"] == "enum" else ""
    return f"{_location(path, keys, subject)} should be {expected}{found}."


def _location(path: list[int | str], keys: dict[str, Any], subject: str) -> str:
    match path:
        case []:
            return subject
        case ["parameters", int(index), *rest]:
            parameter = keys["parameters"][index]
            name = parameter.get("name") if isinstance(parameter, dict) else None
            place = f"parameter '{shorten(name)}'" if isinstance(name, str) else f"parameter {index + 1}"
            return f"{place}: '{rest[0]}'" if rest else place
    return f"'{shorten('.'.join(map(str, path)))}'"


def _keys_at(path: list[int | str], model: type[BaseModel]) -> set[str]:
    models = [model]
    for step in path:
        fields = (field for each in models for field in each.model_fields.values() if field.alias == step)
        found = (inner for field in fields for inner in _models_in(field.annotation))
        models = [variant for inner in found for variant in _with_subclasses(inner)] or models
    return {key for each in models for key in keys_of(each)}


def _with_subclasses(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    """Such as the schemes under `auth`."""
    yield model
    for subclass in model.__subclasses__():
        yield from _with_subclasses(subclass)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
