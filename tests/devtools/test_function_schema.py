import json
import re

import pytest

from tests.support import function, parameter
from tests.support.catalog import checked
from tests.support.published import DEPLOY, ROOT, published, schema_for
from toolrelay.catalog.exports import FILE_KEYS
from toolrelay.catalog.files import find_files, read_entries
from toolrelay.catalog.rules import unknown_keywords
from toolrelay.functions.spec import Parameter, keys_of

DEFINITIONS = published("function.schema.json")["definitions"]
SOUND = function("f", "https://api.x.example/{{a}}", parameter("a", "integer"))
VALUES = [
    *(
        None,
        "",
        True,
        False,
        "TRUE",
        "yes",
        "Off",
        " true ",
        0,
        1,
        5,
        5.0,
        2.5,
        100,
        429,
        "5",
        " 5 ",
        "2.5",
        "1e2",
        "+5",
    ),
    *("1_0", "x", "é", "a.b", "K_{{a}}", "X-Key", "x, y", "429, 503", "post", " Get ", "IGNORE", "detailed", "STRING"),
    *("deepobject", "double", "cursor", "oauth2", "Body", "https://x.example", "null", "{}", "[]", ' {"when": "a"} '),
    *([], ["x"], [1, 2], ["429"], [None], {}, {"x-a": 1}, {"when": "a"}, {"requests": 1}, {"A": 1, "B": None}),
]
# The loader reads these as "none" and as 1. Nobody means that, so an editor may object.
SLIPS = r'"(parameters|properties)": (false|0)\}|\{"required": (false|0|\{\})\}|"per": true'
OPTIONS = {
    "approval": ("Approval", {}),
    "response": ("ResponseOptions", {}),
    "auth": ("OAuth2Spec", {"type": "oauth2", "tokenUrl": "https://x.example"}),
    "pagination": ("Pagination", {"type": "link"}),
    "rateLimit": ("RateLimit", {"requests": 1}),
    "circuitBreaker": ("CircuitBreaker", {}),
}


def with_property(**keywords):
    return SOUND | {"parameters": {"type": "object", "properties": {"a": {"type": "integer"} | keywords}}}


def each_key_with(value):
    for key in (*FILE_KEYS, "function", "type", "x-mine"):
        yield SOUND | {key: value}
        yield {"function": {own: SOUND[own] for own in SOUND if own != key}, key: value}
        yield {"name": "f", "method": "GET", "endpoint": "https://x.example", key: value}
    for key in keys_of(Parameter):
        yield SOUND | {"parameters": [*SOUND["parameters"], parameter("b", "number") | {key: value}]}
        yield SOUND | {"parameters": [*SOUND["parameters"], parameter("b", context="c") | {key: value}]}
        yield with_property(**{key: value})
    for key in ("type", "properties", "required"):
        yield SOUND | {"endpoint": "https://x.example", "parameters": {key: value}}
    for option, (model, keys) in OPTIONS.items():
        for key in DEFINITIONS[model]["properties"]:
            yield SOUND | {option: keys | {key: value}}


def loads_cleanly(keys):
    """`check` warns of a keyword that JSON Schema does not have, and so should an editor."""
    entry = checked(keys)
    return not entry.errors and not any(unknown_keywords(entry.function))


def test_the_schema_takes_every_spelling_that_the_loader_takes():
    loading = [keys for value in VALUES for keys in each_key_with(value) if loads_cleanly(keys)]
    assert len(loading) > 2000
    refused = [keys for keys in loading if not schema_for("function").is_valid(keys)]
    assert [keys for keys in refused if not re.search(SLIPS, json.dumps(keys))] == []


EXPORTED = {
    "id": 7,
    "active": "True",
    "name": "f",
    "method": "post",
    "endpoint": "https://x.example",
    "headers": None,
    "body": '{"a": "{{a}}"}',
    "parameters": json.dumps([parameter("a", enum="x, y")]),
    "undocumentedParameters": [],
}
AS_A_TOOL = {
    "type": "function",
    "function": {
        "name": "f",
        "parameters": {
            "type": "OBJECT",
            "properties": {
                "a": {"type": ["string", "null"], "enum": ["", None], "x-mine": 1},
                "b": {"anyOf": [{"$ref": "#/$defs/b"}, {"type": "null"}]},
                "c": True,
                "key": {"type": "string", "secret": "KEY"},
            },
            "required": ["a"],
            "$defs": {"b": {"type": "array", "items": {"properties": {"minimum": {"minimum": 1}}}}},
        },
    },
    "method": "GET",
    "endpoint": "https://x.example",
}


@pytest.mark.parametrize("keys", [SOUND, EXPORTED, AS_A_TOOL])
def test_a_file_holds_one_function_or_a_list(keys):
    assert checked(keys).errors == []
    schema_for("function").validate(keys)
    schema_for("function").validate([keys, keys])


@pytest.mark.parametrize(
    "keys",
    [
        *(
            SOUND | {key: value}
            for key, value in {"timout": 5, "isactive": True, "method": "GTE", "name": "a b"}.items()
        ),
        *(SOUND | {key: value} for key, value in {"timeout": 601, "isActive": "ture", "retries": "many"}.items()),
        *(SOUND | {option: keys | {"maxx": 1}} for option, (_, keys) in OPTIONS.items()),
        *({key: value for key, value in SOUND.items() if key != absent} for absent in ("name", "method", "endpoint")),
        SOUND | {"headers": {"Bad Name": "x"}},
        SOUND | {"pagination": {"type": "link", "maxPages": 1001}},
        SOUND | {"parameters": [parameter("a", requierd=True)]},
        SOUND | {"parameters": [parameter("a", "strnig")]},
        SOUND | {"parameters": [parameter("a", "array", schema={"items": {"maxLenght": 3}})]},
        SOUND | {"parameters": {"type": "object", "propertys": {}}},
        with_property(minimun=1),
        with_property(type="integre"),
        {"function": SOUND | {"timout": 5}},
        {"function": {"name": "f"}},
        "f",
    ],
)
def test_a_typo_is_refused_as_the_loader_refuses_it(keys):
    assert checked(keys).errors
    assert not schema_for("function").is_valid(keys)
    assert not schema_for("function").is_valid([SOUND, keys])


def test_an_api_is_valid_and_a_typo_in_it_is_not():
    member = {"name": "f", "method": "GET", "endpoint": "/f", "auth": False}
    api = {"api": "a", "baseUrl": "https://a.example", "timeout": 5, "functions": [member]}
    api["overrides"] = {"f": {"approval": True, "hide": ["x"], "set": {"y": 1}, "description": "Mine"}}
    assert schema_for("function").is_valid([api, member | {"api": "a"}])
    for typo in ({"timeuot": 5}, {"method": "GET"}, {"overrides": {"f": {"aproval": True}}}, {"functions": [{}]}):
        assert not schema_for("function").is_valid(api | typo)


def test_every_key_has_a_description_for_editors():
    keys = [(model, *item) for model, each in DEFINITIONS.items() for item in each.get("properties", {}).items()]
    assert {key for _, key, _ in keys} >= {*FILE_KEYS, *keys_of(Parameter), "maxBytes"}
    assert [(model, key) for model, key, schema in keys if not schema.get("description")] == []


def test_the_project_s_own_function_files_are_valid():
    paths = [*find_files(DEPLOY / "functions"), *find_files(ROOT / "worker/toolrelay/local/store")]
    assert len(paths) >= 2
    for path in paths:
        schema_for("function").validate(read_entries(path, FILE_KEYS))
