"""Validates a function that `@function` declares, as if its keys stood in a file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import to_json

from toolrelay.backends.python.signature import Signature
from toolrelay.backends.python.target import PythonTarget
from toolrelay.backends.python.threads import DEFAULT_MAX_CONCURRENCY
from toolrelay.catalog.apis.merging import Layer
from toolrelay.catalog.validation import Entry, compile_function
from toolrelay.core import exactjson
from toolrelay.core.text import suggestion
from toolrelay.functions.spec import FunctionSpec, keys_of

_KEYS = {to_snake(key): key for key in keys_of(FunctionSpec) if key not in ("api", "disabled", "removed")}
_DATA_KEYS = ("fallback", "default", "enum", "schema")
"""Their values are the user's own, whose keys stay as they are spelled."""


def check_python_function(code: Callable[..., Any], declared: dict[str, Any], file: Path) -> Entry:
    entry = Entry(file, name=str(declared.get("name") or getattr(code, "__name__", "")))
    for key in sorted(declared.keys() - _KEYS.keys()):
        entry.errors.append(f"@function has an unknown key '{key}'.{suggestion(key, _KEYS, 'Remove it.')}")
    try:
        signature = Signature(code)
        stated = Layer.read(_as_in_a_file({key: value for key, value in declared.items() if key in _KEYS}))
    except ValueError as error:
        entry.errors.append(f"{error}.")
        return entry
    keys: dict[str, Any] = {"name": entry.name, "description": signature.description, "isActive": True}
    if not inspect.iscoroutinefunction(code):
        keys["maxConcurrency"] = DEFAULT_MAX_CONCURRENCY
    own = Layer.read(keys | {"parameters": signature.schema})
    for name in sorted(stated.parameters.keys() - own.parameters.keys()):
        entry.errors.append(f"'parameters' names '{name}', which the function does not take. Add it, or remove it.")
    merged = own.under(stated, patches_parameters=True)
    entry.tags = merged.tags
    compile_function(entry, merged.keys, PythonTarget, shared_schema=merged.shared_schema)
    if entry.function:
        entry.function.target.bind(code, signature)
    return entry


def _as_in_a_file(keys: dict[str, Any]) -> dict[str, Any]:
    try:
        return _in_camel_case(exactjson.loads(to_json(keys)))  # type: ignore[no-any-return]
    except ValueError:
        raise ValueError("@function has a value that JSON cannot hold. Write it as a function file would") from None


def _in_camel_case(value: Any, under: str = "") -> Any:
    if under in _DATA_KEYS or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_in_camel_case(item) for item in value]
    if under == "properties":  # Its keys are the names of parameters.
        return {name: _in_camel_case(schema) for name, schema in value.items()}
    return {to_camel(key) if "_" in key else key: _in_camel_case(item, key) for key, item in value.items()}
