"""The schema of a function file: the models' keys, and the other forms that `catalog.exports` reads."""

from devtools.schemas.api_entry import api_definitions
from devtools.schemas.generator import heading, schema_of
from devtools.schemas.spellings import (
    EMPTY,
    JSON_TEXT,
    OWN_KEYS,
    SPELLINGS,
    LenientGenerator,
    any_of,
    in_any_case,
    ref,
    with_spellings_named,
)
from toolrelay.backends.http.spec import HttpSpec
from toolrelay.backends.mcp.spec import McpSpec
from toolrelay.catalog.apis.merging import REMOVABLE
from toolrelay.catalog.exports import FILE_KEYS
from toolrelay.json_schema.keywords import KEYWORDS, Schema

_KEYWORD = {"description": "A keyword of JSON Schema."}
_HAS_MCP, _HAS_TOOL = ({"required": [key], "properties": {key: {"not": EMPTY}}} for key in ("mcp", "tool"))
_IS_API = {"anyOf": [{"required": ["baseUrl"]}, {"allOf": [_HAS_MCP, {"not": _HAS_TOOL}]}]}


def function_file_schema() -> Schema:
    function, of_mcp = (with_spellings_named(schema_of(each, LenientGenerator)) for each in (HttpSpec, McpSpec))
    models = function.pop("definitions") | of_mcp["definitions"]
    function["description"] = "A function: an HTTP request, or a tool of an MCP server."
    for key in ("mcp", "tool"):
        own = of_mcp["properties"][key]
        function["properties"][key] = {"description": own.pop("description"), **any_of(own, EMPTY)}
    parameter = models["Parameter"]["properties"]
    _allow_forms(parameter, "enum", {"type": "array", "minItems": 1}, {"not": {"type": "array"}})
    _allow_forms(parameter, "schema", ref("Schema"), JSON_TEXT, EMPTY)
    del function["required"]
    return heading("A toolrelay function file", "One function or API, or a list of them.") | {
        "if": {"type": "array"},
        "then": {"type": "array", "items": ref("Entry")},
        "else": ref("Entry"),
        "definitions": {
            "Entry": {"if": _IS_API, "then": ref("Api"), "else": ref("Function")},
            "Function": {"allOf": [ref("FunctionKeys"), _here_or_wrapped("name"), _target_keys()]},
            "FunctionKeys": _with_exported_forms(function),
            **api_definitions(function["properties"]),
            **models,
            "Arguments": _arguments(),
            "Property": _json_schema(_property_keys(parameter)),
            "Schema": _json_schema({}),
            **SPELLINGS,
        },
    }


def _allow_forms(properties: Schema, key: str, *forms: Schema) -> None:
    properties[key] = {"description": properties[key]["description"], **any_of(*forms)}


def _here_or_wrapped(key: str) -> Schema:
    wrapped = {"required": ["function"], "properties": {"function": {"type": "object", "required": [key]}}}
    return {"if": wrapped, "else": {"required": [key]}}


def _target_keys() -> Schema:
    return {"if": _HAS_TOOL, "else": {"allOf": list(map(_here_or_wrapped, ("method", "endpoint")))}}


def _with_exported_forms(function: Schema) -> Schema:
    keys = function["properties"]
    _allow_forms(keys, "parameters", {"type": "array", "items": ref("Parameter")}, ref("Arguments"), JSON_TEXT, EMPTY)
    for key in keys.keys() & REMOVABLE:
        keys[key]["anyOf"].append({"description": "None, whatever its API says.", "const": False})
    keys |= {
        "active": {"description": "Another name for `isActive`.", "anyOf": keys["isActive"]["anyOf"]},
        "function": {"description": "A wrapper round the function's keys.", **any_of(ref("FunctionKeys"), EMPTY)},
        "type": {"description": "Stands beside a `function` wrapper.", **any_of({"const": "function"}, EMPTY)},
        "$schema": {"description": "Where an editor finds this schema."},
    }
    keys |= {key: {"description": "From a platform's export. Ignored."} for key in FILE_KEYS if key not in keys}
    return function


def _arguments() -> Schema:
    own = {
        "type": {"description": "Always object.", **any_of({"const": "object"}, in_any_case("object"))},
        "properties": {
            "description": "The parameters, by name.",
            # Some languages write an empty object as [].
            **any_of({"type": "object", "additionalProperties": ref("Property")}, {"const": []}, EMPTY),
        },
        "required": {
            "description": "The names of the required parameters.",
            **any_of({"type": "array", "items": {"type": "string"}}, EMPTY),
        },
    }
    return _json_schema(own) | {"type": "object"}


def _property_keys(parameter: Schema) -> Schema:
    """A parameter's own keys are keywords here, and those that JSON Schema has too take its forms as well."""
    keys = {key: value for key, value in parameter.items() if key not in ("name", "schema", "required")}
    _allow_forms(keys, "type", ref("Type"), {"const": "null"}, {"type": "array"}, EMPTY)
    _allow_forms(keys, "enum", {"type": ["array", "string"]})
    return keys


def _json_schema(own: Schema) -> Schema:
    """Checks the names of keywords, which is where a typo would pass unseen. `toolrelay check` compiles the rest."""
    inner = ref("Schema")
    nested = {
        **dict.fromkeys(("items", "additionalProperties", "not"), any_of(inner)),
        **{key: {"items": inner} for key in ("anyOf", "oneOf", "allOf", "prefixItems")},
        **{key: {"additionalProperties": inner} for key in ("properties", "$defs", "definitions")},
    }
    keywords = {keyword: _KEYWORD | nested.get(keyword, {}) for keyword in sorted(KEYWORDS)}
    return {"type": ["object", "boolean"], "properties": keywords | own, **OWN_KEYS}
