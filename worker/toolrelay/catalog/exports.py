"""Brings the other spellings of a function (a platform's export, a table row, a tool definition) to the usual one."""

from typing import Any

from toolrelay.backends.registry import BACKENDS
from toolrelay.functions.fields import from_json_text
from toolrelay.functions.spec import Parameter, Type, keys_of

_BOOKKEEPING = ("id", "owner", "created", "updated", "delete", "header_error", "body_error", "undocumentedParameters")
_IGNORED = (*_BOOKKEEPING, "$schema")
_PARAMETER_KEYS = frozenset(keys_of(Parameter)) - {"name", "type", "required", "enum", "minimum", "maximum", "schema"}

_SPEC_KEYS = dict.fromkeys(key for backend in BACKENDS for key in keys_of(backend.target_type.spec_type))
FILE_KEYS = (*_SPEC_KEYS, "active", *_IGNORED)
"""Every key that a function may have in a file."""


def unwrap(entry: dict[str, Any]) -> dict[str, Any]:
    """The function's own keys, without a wrapper or a platform's bookkeeping."""
    if isinstance(inner := entry.get("function"), dict):
        outer = {
            key: value for key, value in entry.items() if key != "function" and (key, value) != ("type", "function")
        }
        entry = outer | inner
    keys = {key: value for key, value in entry.items() if key not in _IGNORED}
    if "active" in keys and (keys.get("isActive") is None or keys["isActive"] == keys["active"]):
        keys["isActive"] = keys.pop("active")
    return keys


def read_parameters(parameters: Any) -> tuple[Any, dict[str, Any]]:
    """The list of parameters, and what else a JSON Schema said of the arguments as a whole."""
    parameters = from_json_text(parameters or None)
    if not isinstance(parameters, dict):
        return parameters, {}
    rest = dict(parameters)
    properties, required = rest.pop("properties", None) or {}, rest.pop("required", None) or []
    if str(rest.pop("type", "object")).lower() != "object" or not isinstance(properties, dict):
        raise ValueError('should be a list, or a JSON Schema with "type": "object" and "properties"')
    if not isinstance(required, list) or not all(isinstance(name, str) and name in properties for name in required):
        raise ValueError("has a 'required' that is not a list of its properties' names. Fix it")
    # Undeclared arguments are always refused, and every schema is read as draft 2020-12.
    for keyword in ("additionalProperties", "$schema", "$id"):
        rest.pop(keyword, None)
    return [_parameter(name, schema, name in required) for name, schema in properties.items()], rest


def _parameter(name: str, schema: Any, required: bool) -> Any:
    if not isinstance(schema, dict):
        return {"name": name, "required": required, "schema": {} if schema is True else [schema]}
    keys = {key: value for key, value in schema.items() if key in _PARAMETER_KEYS}
    rest = {key: value for key, value in schema.items() if key not in _PARAMETER_KEYS}
    if isinstance(rest.get("required"), bool):
        required |= rest.pop("required")
    types = rest.get("type")
    if isinstance(types, list) and len(types) == 2 and "null" in types:
        rest["type"], keys["nullable"] = types[types[0] == "null"], True
    if isinstance(rest.get("type"), str) and rest["type"] != "null":
        keys["type"] = rest.pop("type")
        keys |= {limit: rest.pop(limit) for limit in ("minimum", "maximum") if limit in rest}
    # A list stays in the schema, where JSON Schema's rules hold: "" may be a value.
    if isinstance(rest.get("enum"), str) and keys.get("type") in tuple(Type):
        keys["enum"] = rest.pop("enum")
    return {"name": name, "required": required, "schema": rest, **keys}
