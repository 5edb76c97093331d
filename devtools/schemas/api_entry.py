"""The schema of an API in a function file. It refers to a function's keys where it shares them."""

from devtools.schemas.generator import schema_of
from devtools.schemas.spellings import JSON_TEXT, OWN_KEYS, LenientGenerator, any_of, ref, with_spellings_named
from toolrelay.catalog.apis.spec import NOT_INHERITED, NOT_OVERRIDDEN, ApiSpec, OverrideSpec
from toolrelay.json_schema.keywords import Schema

_BASE_URL = "What each function's `endpoint` follows, with {{placeholders}}."


def api_definitions(function_keys: Schema) -> Schema:
    shared = {
        key: {"description": own["description"], "allOf": [ref(f"FunctionKeys/properties/{key}")]}
        for key, own in function_keys.items()
    }
    api, override = (with_spellings_named(schema_of(each, LenientGenerator)) for each in (ApiSpec, OverrideSpec))
    own = api["properties"]
    own["baseUrl"] = {"description": _BASE_URL, "type": "string"}
    overrides = {"type": "object", "additionalProperties": ref("Override")}
    own["overrides"] = {"description": own["overrides"]["description"], **any_of(overrides, JSON_TEXT, ref("Empty"))}
    functions = {"type": "array", "items": ref("Function")}
    own["functions"] = {"description": own["functions"]["description"], **any_of(functions, ref("Empty"))}
    not_inherited, not_overridden = (*NOT_INHERITED, "tool"), (*NOT_OVERRIDDEN, "mcp")
    return {
        "Api": _closed(api, {key: each for key, each in shared.items() if key not in not_inherited}),
        "Override": _closed(override, {key: each for key, each in shared.items() if key not in not_overridden}),
    }


def _closed(model: Schema, shared: Schema) -> Schema:
    kept = {key: model[key] for key in ("description", "type", "required") if key in model}
    return kept | {"properties": shared | model["properties"], **OWN_KEYS}
