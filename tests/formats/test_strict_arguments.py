"""Whatever a strict schema lets a model send, the worker takes: for public schemas, and for made-up ones."""

import json
import re

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.catalog import renderer
from tests.support.judges import judge_strict, judge_tools
from tests.support.properties import examples
from tests.support.samples import STRICT_FORMATS, TOOL_FORMATS, exported, loaded, schemas_and_flags, taking
from toolrelay.formats import define_tools
from toolrelay.json_schema.keywords import map_subschemas, validator_for, walk

BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems")
BFCL_TYPES = {"dict": "object", "float": "number"}


def from_bfcl(schema):
    """The set writes Python's type names, and some defaults that break their own rules, such as null for a string."""
    plain = map_subschemas(schema, from_bfcl)
    if (kind := plain.pop("type")) != "any":
        plain["type"] = BFCL_TYPES.get(kind, kind)
    if "default" in plain and not validator_for(plain).is_valid(plain["default"]):
        del plain["default"]
    return plain


@pytest.fixture(scope="module")
def public(corpus):
    records = map(json.loads, (corpus / "bfcl/BFCL_v4_live_simple.json").read_text().splitlines())
    tools = [(tool["name"], from_bfcl(tool["parameters"])) for record in records for tool in record["function"]]
    for path in sorted((corpus / "kubernetes-mcp-server").glob("*.json")):
        tools += [(tool["name"], tool["inputSchema"]) for tool in json.loads(path.read_text())]
    assert len(tools) == 258 + 46
    return [
        taking(schema.get("properties", {}), re.sub(r"\W", "_", name)[:55] + f"_{number}") | {"parameters": schema}
        for number, (name, schema) in enumerate(tools)
    ]


def is_inexpressible(schema, format):
    """Worked out apart from the exporter, for what these two sets hold."""
    python_types = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list}
    for each in walk(schema):
        fits_its_type = [isinstance(value, python_types[each["type"]]) for value in each.get("enum", ())]
        if "dependentRequired" in each or (fits_its_type and not any(fits_its_type)):
            return True
        is_open = each.get("type") == "object" and not each.get("properties") and each is not schema
        if format != "gemini" and (is_open or not each.keys() & {"type", "oneOf"}):
            return True
    return False


@pytest.mark.parametrize("format", TOOL_FORMATS)
def test_every_public_schema_loads_and_exports(public, format):
    tools = json.loads(define_tools(map(loaded, public), format).json)
    judge_tools(format, tools)
    assert len(list(schemas_and_flags(tools))) == len(public)


@pytest.mark.parametrize(
    ("format", "strict_ones"),
    [("openai", 293), ("responses", 293), ("anthropic", 293), ("bedrock", 293), ("gemini", 301)],
)
def test_every_public_schema_is_strict_unless_the_subset_cannot_express_it(public, format, strict_ones):
    count = 0
    for keys in public:
        definitions = define_tools([loaded(keys)], format, strict=True)
        tools = json.loads(definitions.json)
        judge_tools(format, tools)
        [(schema, is_marked)] = schemas_and_flags(tools)
        reasons = [note for note in definitions.notes if "is not strict" in note]
        assert bool(reasons) == is_inexpressible(keys["parameters"], format), reasons
        assert is_marked == (not reasons and format != "gemini")
        if not reasons:
            judge_strict(format, schema)
            count += 1
    assert count == strict_ones


def without(schema, is_dropped):
    if not isinstance(schema, dict):
        return schema
    inner = map_subschemas(schema, lambda each: without(each, is_dropped))
    return {key: value for key, value in inner.items() if not is_dropped(key, value)}


def worker_and_model(keys, format):
    """The worker, less the bounds that the strict schema only says in words, and that schema. None if not strict."""
    schema, _, notes = exported(format, keys)
    if any("is not strict" in note for note in notes):
        return None
    words = " ".join(each.get("description", "") for each in walk(schema))
    lenient = without(keys["parameters"], lambda key, value: key in BOUNDS and f"{key}: {json.dumps(value)}" in words)
    return keys | {"parameters": lenient}, without(schema, lambda key, _: key == "description")


def arguments_from(schema):
    from hypothesis_jsonschema import from_schema

    return from_schema(schema).map(json.dumps)


QUICK = settings(suppress_health_check=list(HealthCheck), phases=[Phase.generate])


def test_arguments_drawn_from_the_public_strict_schemas_are_accepted(public):
    formats = ("openai", "anthropic", "gemini")  # The other two only repeat these schemas.
    pairs = filter(None, (worker_and_model(keys, format) for keys in public for format in formats))
    distinct = {json.dumps(schema): (keys, schema) for keys, schema in pairs}
    assert len(distinct) > 250
    for keys, schema in distinct.values():

        @settings(QUICK, max_examples=3)
        @given(st.just(renderer(keys)), arguments_from(schema))
        def is_accepted(render, arguments):
            assert render(arguments).method == "POST"

        is_accepted()


def objects(members):
    def build(properties, required):
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name in properties if name in required],
        }

    names = st.sampled_from("abc")
    return st.builds(build, st.dictionaries(names, members, min_size=1), st.sets(names))


def tagged(*choices):
    return {
        "oneOf": [
            each | {"properties": each["properties"] | {"tag": {"const": at}}, "required": [*each["required"], "tag"]}
            for at, each in enumerate(choices)
        ]
    }


DEFINITIONS = {"Point": {"type": "object", "properties": {"a": {"type": "integer"}, "x": {"type": "number"}}}}
LEAVES = [
    {"type": "string", "maxLength": 2},
    {"type": "string", "pattern": "^[a-c]+$"},
    {"type": "integer", "minimum": 3},
    {"type": "number", "enum": [1, 2.5]},
    {"type": "boolean"},
    {"type": ["string", "integer"]},
    {"type": ["string", "null"]},
    {"type": "string", "enum": ["x", "y"], "nullable": True},
    {"enum": ["x", 1]},
    {"const": "x"},
    {"$ref": "#/$defs/Point"},
    {"$ref": "#/$defs/Point", "required": ["x"], "description": "Where"},
]
SCHEMAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        objects(inner),
        inner.map(lambda items: {"type": "array", "items": items, "maxItems": 2}),
        st.builds(lambda key, *both: {key: list(both)}, st.sampled_from(["anyOf", "oneOf"]), inner, inner),
        st.builds(tagged, objects(inner), objects(inner)),
        objects(inner).map(lambda own: {"allOf": [{"$ref": "#/$defs/Point"}, own]}),
    ),
    max_leaves=6,
)


@settings(QUICK, max_examples=examples(40))
@given(objects(SCHEMAS), st.sampled_from(STRICT_FORMATS), st.data())
def test_arguments_drawn_from_made_up_strict_schemas_are_accepted(schema, format, data):
    keys = taking(schema["properties"], required=schema["required"], **{"$defs": DEFINITIONS})
    if pair := worker_and_model(keys, format):
        judge_strict(format, exported(format, keys)[0])
        render, arguments = renderer(pair[0]), arguments_from(pair[1])
        for _ in range(3):
            assert render(data.draw(arguments)).method == "POST"
