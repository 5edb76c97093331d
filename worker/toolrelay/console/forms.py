"""The form for a function's arguments, made from its schema."""

from typing import Any

from toolrelay.core import exactjson
from toolrelay.functions.function import Function

_ONE_LINE_TYPES = ("string", "integer", "number")


def form_for(function: Function) -> dict[str, Any]:
    required = function.schema.get("required", ())
    parameters = function.spec.parameters
    return {
        "fields": [_field(name, schema, name in required) for name, schema in function.schema["properties"].items()],
        "contextKeys": [each.context for each in parameters if each.context],
        "needsCaller": function.target.is_per_actor
        or any(each.context or each.actor for each in parameters)
        or any(name.placeholders for name in function.secret_names.values()),
    }


def _field(name: str, schema: dict[str, Any], is_required: bool) -> dict[str, Any]:
    """Each value is JSON text. What is no plain value is typed as JSON."""
    plain = _without_null(schema)
    kind = plain.get("type")
    choices = plain.get("enum") or ([True, False] if kind == "boolean" else [])
    return {
        "name": name,
        "type": kind if isinstance(kind, str) else "JSON",
        "isJson": kind not in _ONE_LINE_TYPES,
        "isRequired": is_required,
        "description": schema.get("description"),
        "choices": [exactjson.text(choice) for choice in choices],
        "default": exactjson.text(schema["default"]) if "default" in schema else None,
    }


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    match schema:
        case {"anyOf": [dict(other), {"type": "null"}]}:
            return other
        case {"type": [kind, "null"] | ["null", kind]}:
            return schema | {"type": kind}
    return schema
