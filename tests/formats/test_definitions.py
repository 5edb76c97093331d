import json

import pytest

from tests.support import function, parameter
from tests.support.catalog import renderer
from tests.support.judges import judge_strict, judge_tools
from tests.support.samples import STRICT_FORMATS, TOOL_FORMATS, define, exported, loaded, schemas_and_flags, taking
from toolrelay.formats import InvalidMessage, define_tools, definitions

URL = "https://api.example/"
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
NULL = {"type": "null"}


def an_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.mark.parametrize("format", TOOL_FORMATS)
@pytest.mark.parametrize("strict", [False, True])
def test_a_definition_passes_its_sdk_and_shows_only_what_a_model_gives(format, strict):
    keys = function(
        "find",
        URL + "{{region}}?q={{q}}",
        parameter("q", required=True),
        parameter("key", secret="STORE_KEY"),
        parameter("region", env="REGION"),
        parameter("token", context="user_token"),
        headers={"X-Key": "{{key}}", "X-Token": "{{token}}"},
    )
    tools, _ = define(format, keys, function("bare", URL), strict=strict)
    judge_tools(format, tools)
    is_marked = strict and format not in ("gemini", "interactions", "plain", "mcp")
    assert list(schemas_and_flags(tools)) == [
        (an_object(["q"], q=TEXT) | {"additionalProperties": False}, is_marked),
        (an_object() | {"additionalProperties": False}, is_marked),
    ]


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_claude_is_given_the_required_properties_first_at_any_depth(format):
    inner = an_object(["b"], a=TEXT, b=TEXT)
    schema, _, _ = exported(format, taking({"note": TEXT, "item": inner, "more": TEXT}, required=["item"]))
    assert list(schema["properties"]) == ["item", "note", "more"]
    assert list(schema["properties"]["item"]["properties"]) == ["b", "a"]


def test_responses_always_states_strict():
    assert define("responses", taking({}), strict=False)[0][0]["strict"] is False


@pytest.mark.parametrize(
    ("keys", "read_only", "idempotent"),
    [
        ({"method": "GET"}, True, True),
        ({"method": "PUT"}, False, True),
        ({"method": "POST"}, False, False),
        ({"method": "POST", "readOnly": True}, True, True),
        ({"method": "DELETE", "idempotent": False}, False, False),
    ],
)
def test_mcp_is_told_what_a_function_changes(keys, read_only, idempotent):
    [tool], _ = define("mcp", function("f", URL) | keys)
    assert tool["annotations"] == {"readOnlyHint": read_only, "idempotentHint": idempotent}


@pytest.mark.parametrize("format", TOOL_FORMATS)
def test_no_functions_are_an_empty_list(format):
    assert define_tools([], format).tools == []


def test_an_unknown_format_is_refused_with_the_known_ones():
    known = "openai, responses, anthropic, interactions, gemini, bedrock, plain, mcp. Did you mean 'anthropic'"
    with pytest.raises(InvalidMessage, match=known):
        define_tools([], "antropic")


def test_a_format_with_no_strict_mode_says_so():
    assert define("mcp", taking({}))[1] == ["mcp has no strict mode, so the schemas are given as they are."]


def test_a_definition_is_made_once_and_each_caller_gets_a_copy(monkeypatch):
    functions = [loaded(taking({"a": TEXT}))]
    first = define_tools(functions, "openai", strict=True)
    first.tools[0]["function"].clear()
    monkeypatch.delattr(definitions, "strict_schema")
    assert define_tools(functions, "openai", strict=True).tools == json.loads(first.json)


def test_optionals_and_bounds_in_each_strict_subset():
    keys = taking({"n": WHOLE | {"description": "Count", "maximum": 9, "default": 3}, "u": TEXT | {"format": "uri"}})
    assert exported("openai", keys)[0] == {
        "type": "object",
        "properties": {
            "n": {"anyOf": [WHOLE | {"maximum": 9}, NULL], "description": "Count (default: 3)"},
            "u": {"anyOf": [TEXT, NULL], "description": '(format: "uri")'},
        },
        "required": ["n", "u"],
        "additionalProperties": False,
    }
    assert exported("anthropic", keys)[0] == {
        "type": "object",
        "properties": {"n": WHOLE | {"description": "Count (default: 3) (maximum: 9)"}, "u": TEXT | {"format": "uri"}},
        "required": [],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(("pattern", "is_stated"), [("^[a-z]{2,8}$", True), ("^(?!x)", False), (r"(a)\1", False)])
def test_a_pattern_that_a_decoder_would_refuse_is_said_in_words(pattern, is_stated):
    schema, is_strict, _ = exported("openai", taking({"a": TEXT | {"pattern": pattern}}, required=["a"]))
    said = {"pattern": pattern} if is_stated else {"description": f"(pattern: {json.dumps(pattern)})"}
    assert (is_strict, schema["properties"]["a"]) == (True, TEXT | said)


@pytest.mark.parametrize("format", TOOL_FORMATS)
@pytest.mark.parametrize("strict", [False, True])
def test_a_file_is_a_string_that_says_base64(format, strict):
    keys = function("f", URL, parameter("scan", file=True, required=True), method="PUT", body="{{scan}}")
    scan = exported(format, keys, strict)[0]["properties"]["scan"]
    assert scan["type"] == "string"
    assert "base64" in scan["description"]


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic", "bedrock"])
@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "object"}, "'a' is a free-form object"),
        (an_object(b={"type": "object", "additionalProperties": TEXT}), "'a.b' is a free-form object"),
        (an_object(b=TEXT) | {"additionalProperties": True}, "'a' is a free-form object"),
        ({"type": "array"}, "'a' takes a value of any type"),
        ({"oneOf": [WHOLE, {"type": "number"}]}, "'a' uses oneOf with choices that overlap"),
        (TEXT | {"not": {"const": "x"}}, "'a' uses not"),
        ({"type": "array", "prefixItems": [TEXT]}, "'a' uses prefixItems"),
        ({"enum": [[1], [2]]}, "'a' has an enum of lists or objects"),
        (WHOLE | {"enum": ["1"]}, "'a' has an enum with no value that fits its type"),
    ],
)
def test_what_a_subset_cannot_express_is_exported_as_not_strict_with_the_reason(format, schema, reason):
    keys = taking({"a": schema}, required=["a"])
    assert exported(format, keys) == (exported(format, keys, strict=False)[0], False, [f"f is not strict: {reason}."])


def test_gemini_takes_free_form_objects_and_any_value():
    schema, _, notes = exported("gemini", taking({"a": {"type": "object"}, "b": {"description": "Anything"}}))
    assert (schema["properties"]["a"]["additionalProperties"], notes) == (True, [])
    assert schema["properties"]["b"] == {"description": "Anything"}


NODE = {"$ref": "#/$defs/Node"}
TREE = taking(
    {"top": NODE | {"description": "The root"}},
    **{"$defs": {"Node": an_object(name=TEXT, left={"allOf": [NODE]}), "Unused": {"type": "object"}}},
)


@pytest.mark.parametrize("format", STRICT_FORMATS)
def test_recursion_is_strict_where_the_provider_takes_it(format):
    schema, _, notes = exported(format, TREE)
    if format in ("anthropic", "bedrock"):
        assert notes == ["f is not strict: 'top.left' contains itself."]
    else:
        assert notes == []
        judge_strict(format, schema)


def test_nulls_are_understood_all_the_way_down_a_recursive_schema():
    request = renderer(TREE)({"top": {"name": None, "left": {"name": "x", "left": None}}})
    assert json.loads(request.body) == {"top": {"left": {"name": "x"}}}


@pytest.mark.parametrize(
    ("properties", "place"),
    [
        ({"a": TEXT | {"nullable": True}}, "a"),
        ({"a": {"anyOf": [TEXT, NULL], "default": "x"}}, "a"),
        ({"a": an_object(b={"type": ["string", "null"], "default": None})}, "a.b"),
    ],
)
def test_a_model_is_never_forced_to_clear_a_field_that_it_meant_to_leave_out(properties, place):
    _, is_strict, [note] = exported("openai", taking(properties))
    assert not is_strict
    assert note.startswith(f"f is not strict: '{place}' is optional and nullable")
    assert exported("anthropic", taking(properties))[1:] == (True, [])


def test_a_nullable_optional_is_strict_where_null_is_its_default():
    keys = taking({"a": TEXT | {"nullable": True, "default": None}})
    assert exported("openai", keys)[1:] == (True, [])
    assert renderer(keys)({"a": None}) == renderer(keys)({})


def test_choices_that_read_one_null_in_two_ways_are_not_strict():
    choices = [an_object(b=TEXT), an_object(["b", "c"], b={"type": ["string", "null"]}, c=TEXT)]
    _, is_strict, [note] = exported("openai", taking({"a": {"anyOf": choices}}))
    assert not is_strict
    assert "a null 'b' is a value or stands for none" in note


@pytest.mark.parametrize("format", STRICT_FORMATS)
@pytest.mark.parametrize("strict", [False, True])
def test_a_root_choice_and_an_array_with_no_items_never_reach_a_provider(format, strict):
    keys = taking({"a": {"type": "array"}, "b": TEXT}, anyOf=[{"required": ["a"]}, {"required": ["b"]}])
    schema, is_strict, notes = exported(format, keys, strict)
    assert (is_strict, len(notes), "anyOf" in schema) == (False, strict, False)
    assert schema["description"] == '(anyOf: [{"required":["a"]},{"required":["b"]}])'
    assert schema["properties"]["a"] == {"type": "array", "items": {}}


def nested(levels):
    return an_object(a=nested(levels - 1)) if levels else TEXT


def numbered(count, schema=TEXT):
    return {f"p{number}": schema for number in range(count)}


@pytest.mark.parametrize(
    ("format", "most", "what", "make"),
    [
        ("openai", 10, "levels of nesting", lambda count: {"a": nested(count - 1)}),
        ("openai", 1000, "enum values", lambda count: {"a": {"enum": list(numbered(count))}}),
        ("openai", 5000, "properties", lambda count: {"a": an_object(**numbered(count - 1))}),
        ("anthropic", 24, "optional parameters", numbered),
        ("anthropic", 16, "parameters with a choice of types", lambda count: numbered(count, {"anyOf": [TEXT, NULL]})),
    ],
)
def test_a_schema_is_strict_up_to_a_providers_limit(format, most, what, make):
    assert exported(format, taking(make(most)))[1:] == (True, [])
    said = f"f is not strict: it has more than {most:,} {what}."
    assert exported(format, taking(make(most + 1)))[1:] == (False, [said])


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_strict_tools_beyond_what_one_request_takes_are_named_and_not_strict(format):
    optionals = {1: 20, 2: 5, 3: 4}
    tools, notes = define(format, *(taking(numbered(optionals.get(at, 0)), f"f{at}") for at in range(23)))
    assert [at for at, (_, is_strict) in enumerate(schemas_and_flags(tools)) if not is_strict] == [2, 21, 22]
    fix = "in a request. Use `search`, or pick fewer functions with `only`. These are not strict:"
    assert notes == [
        f"{format} takes 24 optional parameters {fix} f2.",
        f"{format} takes 20 strict tools {fix} f21, f22.",
    ]


@pytest.mark.parametrize(("format", "most"), [("openai", 128), ("responses", 128), ("gemini", 512)])
def test_more_tools_than_a_provider_takes_are_all_listed_with_a_pointer_to_only(format, most):
    functions = [loaded(function(f"f{number}", URL)) for number in range(most + 1)]
    assert define_tools(functions[:most], format).notes == []
    listed = define_tools(functions, format)
    assert len(list(schemas_and_flags(listed.tools))) == most + 1
    assert listed.notes == [
        f"These are {most + 1} tools, and {format} takes {most} in a request. "
        "Use `search`, or pick fewer functions with `only`."
    ]


def test_a_parameter_name_that_anthropic_refuses_is_named():
    [note] = exported("anthropic", taking({"page[size]": WHOLE}), strict=False)[2]
    assert "f's parameter 'page[size]'. Rename it" in note
