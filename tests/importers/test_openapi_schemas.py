from decimal import Decimal

import pytest

from tests.support.documents import INTEGER, STRING, STRINGS, fields, get, given, post, ref
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed


def test_defaults_are_described_and_not_sent(import_paths):
    body = fields(name=STRING, status=STRING | {"default": "draft"}, size=fields(unit=STRING | {"default": "cm"}))
    imported = import_paths(post(body, parameters=[given("notify", schema={"type": "boolean", "default": True})]))
    request = imported.request({"name": "Lamp", "size": {}})
    assert (request.target, request.body) == ("/things", b'{"name":"Lamp","size":{}}')
    assert imported.arguments["status"] == {"type": "string", "description": 'Default: "draft".'}


def test_all_of_is_merged_and_read_only_fields_are_left_out(import_paths):
    schemas = {
        "Id": STRING | {"readOnly": True},
        "Base": fields("id", "name", id=ref("Id"), name=STRING, owner=fields("id", id=ref("Id"), mail=STRING)),
    }
    body = {"allOf": [ref("Base"), fields("price", price=INTEGER, name={"maxLength": 9})]}
    imported = import_paths(post(body), components={"schemas": schemas})
    assert imported.function.schema["required"] == ["name", "price"]
    assert imported.arguments == {
        "name": {"type": "string", "maxLength": 9},
        "owner": fields(mail=STRING),
        "price": INTEGER,
    }


@pytest.mark.parametrize(
    "schema",
    [
        STRING | {"nullable": True},
        STRING | {"x-nullable": True},
        {"type": ["string", "null"]},
        {"anyOf": [STRING, {"type": "null"}]},
        {"allOf": [ref("Text")], "nullable": True},
    ],
)
def test_null_is_sent_in_json_and_never_in_a_query(import_paths, schema):
    paths = post(fields(note=schema), parameters=[given("q", schema=schema)])
    imported = import_paths(paths, components={"schemas": {"Text": STRING}})
    request = imported.request({"note": None, "q": None})
    assert (request.target, request.body) == ("/things", b'{"note":null}')


def test_a_circular_schema_is_checked_at_every_depth(import_paths):
    node = fields("name", name=STRING, children={"type": "array", "items": ref("Node")})
    imported = import_paths(post(ref("Node")), components={"schemas": {"Node": node}})
    tree = {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}
    assert exactjson.loads(imported.request(tree).body) == tree
    with pytest.raises(CallFailed, match="name"):
        imported.request({"name": "a", "children": [{"name": "b", "children": [{}]}]})


@pytest.mark.parametrize("first", ["Pet", "Cat"])
def test_subtypes_that_extend_the_base_that_lists_them(import_paths, first):
    schemas = {
        "Pet": fields("kind", kind=STRING) | {"oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), fields("lives", lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), fields("breed", breed=STRING)]},
    }
    paths = post(ref(first), path="/first") | post(ref("Pet"), path="/pets") | post(ref("Cat"), path="/cats")
    imported = import_paths(paths, components={"schemas": schemas})
    assert imported.functions["post_cats"].schema["required"] == ["kind", "lives"]
    assert (
        imported.request({"body": {"kind": "dog", "breed": "pug"}}, "post_pets").body == b'{"kind":"dog","breed":"pug"}'
    )
    with pytest.raises(CallFailed):
        imported.request({"body": {"kind": "dog"}}, "post_pets")


def test_a_subtype_within_its_own_base_has_all_its_fields(import_paths):
    schemas = {
        "Item": fields(
            name=STRING, box={"allOf": [ref("Box"), fields(note=STRING)]}, near={"oneOf": [ref("Item"), INTEGER]}
        ),
        "Box": {"allOf": [ref("Item"), fields(size=INTEGER)]},
    }
    imported = import_paths(post(ref("Item")) | post(ref("Box"), path="/boxes"), components={"schemas": schemas})
    assert list(imported.functions["post_boxes"].schema["properties"]) == ["name", "box", "near", "size"]
    assert imported.request({"near": {"name": "a"}}, "post_boxes").body == b'{"near":{"name":"a"}}'


def test_extensions_that_double_at_each_level_stay_small(import_paths):
    def extended(at):
        return {"allOf": [ref(f"S{at + 1}"), fields(note=STRING)]}

    schemas = {f"S{at}": fields(left=extended(at), right=extended(at)) for at in range(60)} | {"S60": fields()}
    assert len(import_paths(post(ref("S0")), components={"schemas": schemas}).written) < 64_000


def test_schemas_that_are_only_one_another_still_import(import_paths):
    schemas = {"A": {"anyOf": [ref("B"), STRING]}, "B": {"oneOf": [ref("A"), ref("B"), INTEGER]}, "C": ref("C")}
    imported = import_paths(post(fields(a=ref("A"), c=ref("C"))), components={"schemas": schemas})
    assert imported.request({"a": 1, "c": 2}).body == b'{"a":1,"c":2}'


def test_a_value_that_fits_two_branches_of_one_of_is_sent(import_paths):
    imported = import_paths(post({"oneOf": [fields(to=STRING, device=STRING), fields(to=STRING, client=STRING)]}))
    assert imported.request({"body": {"to": "a", "device": "b"}}).body == b'{"to":"a","device":"b"}'


def test_branches_that_only_require_fields_leave_them_parameters(import_paths):
    body = fields(mail=STRING, phone=STRING) | {"oneOf": [{"required": ["mail"]}, {"required": ["phone"]}]}
    assert list(import_paths(post(body)).arguments) == ["mail", "phone"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"type": "integer", "minimum": 0, "exclusiveMinimum": True}, {"type": "integer", "exclusiveMinimum": 0}),
        ({"type": "Long", "maximum": "10", "format": "int64"}, {"type": "integer", "maximum": 10}),
        ({"type": "number", "minimum": 5, "maximum": 1}, {"type": "number"}),
        ({"type": "number", "multipleOf": Decimal("0.01")}, {"type": "number", "multipleOf": Decimal("0.01")}),
        ({"type": "string", "minimum": 1, "enum": [1, True, ""]}, {"type": "string", "enum": ["1", "true", ""]}),
        ({"type": "integer", "enum": ["1", "x", 1]}, {"type": "integer", "enum": [1]}),
        ({"type": "string", "pattern": "(unclosed"}, STRING),
        ({"type": "string", "pattern": "/^a+$/"}, {"type": "string", "pattern": "^a+$"}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        (STRINGS | {"enum": ["a"]}, {"type": "array", "items": {"type": "string", "enum": ["a"]}}),
        ({"items": [STRING]}, STRINGS),
        ({"properties": {"a": STRING | {"required": True}}}, fields("a", a=STRING)),
        ({"type": "string", "maxlength": 3, "xml": {}, "secret": "OTHER_KEY", "env": "HOME"}, STRING),
        ({"oneOf": [{"const": 1, "title": "LOW"}, {"const": 2}]}, {"enum": [1, 2], "description": "1: LOW"}),
        (
            {"allOf": [{"type": "integer", "minimum": 5}, {"maximum": 1}]},
            {"type": "integer", "minimum": 5, "maximum": 1},
        ),
        (True, {}),
    ],
)
def test_dialects_and_slips_become_sound_json_schema(import_paths, written, meant):
    assert import_paths(post(fields(value=written))).arguments["value"] == meant


def test_schemas_where_everything_leads_to_everything_stay_small(import_paths):
    schemas = {f"S{at}": fields(**{f"p{to}": ref(f"S{(at * 7 + to) % 300}") for to in range(20)}) for at in range(300)}
    imported = import_paths(post(ref("S0")), components={"schemas": schemas})
    assert len(imported.written) < 64_000
    assert "deepest parts are left open" in imported.printed
    deep = {"p3": {"p19": {"p18": {"p17": {"p16": {}}}}}}
    assert exactjson.loads(imported.request(deep).body) == deep


def test_a_long_chain_of_schemas_stays_within_the_nesting_limit(import_paths):
    schemas = {f"S{at}": fields(next=ref(f"S{at + 1}")) for at in range(200)} | {"S200": STRING}
    assert "next" in import_paths(post(ref("S0")), components={"schemas": schemas}).arguments


def test_descriptions_lose_their_markup_and_keep_their_blanks(import_paths):
    text = '<p>Use <code>a&lt;b</code> or <a href="/x">this</a>, [that](https://x.example), as <name>.</p>\n\n\x1b'
    imported = import_paths(get(given("q", description="One. " * 400), summary="Find things", description=text))
    assert imported.function.spec.description == "Find things. Use `a<b` or this, that, as <name>."
    assert imported.arguments["q"]["description"] == ("One. " * 100).strip()
