import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import function, parameter
from tests.support.catalog import checked, renderer, write_functions
from toolrelay.backends.http.spec import HttpSpec
from toolrelay.catalog.catalog import Catalog, load_catalog
from toolrelay.functions.spec import Parameter, keys_of

URL = "https://api.x.example/v1"
KEY = parameter("key", secret="KEY")
AUTH = {"Authorization": "Bearer {{key}}"}


def post(*parameters, **keys):
    return function("f", URL, *parameters, method="POST") | keys


def warnings_of(*functions):
    catalog = Catalog([checked(each) for each in functions])
    assert catalog.entries[0].errors == []
    return " ".join(catalog.warnings(catalog.entries[0], {"KEY"}))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (post(headers='{"a": '), "'headers' is not valid JSON: it is cut off"),
        (post(parameter("n"), body='{"n": {{n}}}'), "Put each placeholder in quotes"),
        (post(parameter("a"), parameter("a")), "'a' is repeated"),
        (post(parameter("a", "text")), "parameter 'a': 'type' should be 'string', 'number'"),
        (post({"name": "a"}), "has no type"),
        (post(parameter("a", "number", minimum=5, maximum=1)), "above its maximum"),
        (post(parameter("a", minimum=1)), "is no number"),
        (post(parameter("a", enum="x,,y")), "empty value"),
        (post(parameter("a", enum=["x", ""])), "empty value"),
        (post(parameter("a", "integer", enum="1,two")), "which is no integer"),
        (post(parameter("a", "integer", default=0, minimum=1)), "default that breaks its own rules"),
        (post(parameter("a", enum="x,y", default="z")), "default that breaks its own rules"),
        (post(parameter("a", schema={"pattern": "("})), "is not valid JSON Schema"),
        (post(parameter("a", schema={"$ref": "file:///nowhere.json"})), "is not valid JSON Schema"),
        (post(parameter("a", schema={"maxLenght": 3})), "Did you mean 'maxLength'?"),
        (post(parameter("a", "object", schema={"properties": {"b": {"secret": "K"}}})), "does nothing inside a schema"),
        (post(parameter("a", secret="K", env="V")), "Keep one"),
        (post(parameter("a", secret="K", default="sk-1")), "Remove the default"),
        (post(parameter("a", requierd=True)), "Did you mean 'required'?"),
        (post(timout=5), "Did you mean 'timeout'?"),
        (post(timeout=601), "'timeout' should be less than or equal to 600"),
        (post(timeout=True), "'timeout' should be a number"),
        (post(name="get product"), "'name' should be up to 64 letters"),
        (post(name="a" * 65), "'name' should be up to 64 letters"),
        (post(method="FETCH"), "'method' should be 'GET'"),
        (post(endpoint="api.x.example/v1"), "should start with http:// or https://"),
        (post(endpoint="ftp://x.example"), "should start with http:// or https://"),
        (post(endpoint="https://me:pw@x.example"), "holds a user name or password"),
        (post(headers={"Bad Name": "x"}), "should be a header name"),
        (post(headers={"Host": "x"}), "belongs to the connection"),
        (post(headers={"content-length": "1"}), "belongs to the connection"),
        (post(headers={"Transfer-Encoding": "chunked"}), "belongs to the connection"),
        (post(headers={"A": "x\r\nB: y"}), "control character"),
        (post(headers={"Key": "1"}, idempotencyHeader="key"), "Remove it from 'headers'"),
        (post(allowHosts=["https://x.example/"]), "no scheme or path"),
        (post(parameter("u"), endpoint="{{u}}"), "List the hosts in 'allowHosts'"),
        (post(parameter("h"), endpoint="https://{{h}}/v1"), "List the hosts in 'allowHosts'"),
        (post(parameter("h"), endpoint="https://x.example{{h}}"), "List the hosts in 'allowHosts'"),
        (post(parameter("s"), KEY, endpoint="https://{{s}}.x.example", headers=AUTH), "host that the model picks"),
        (post(parameter("u"), KEY, endpoint="{{u}}", headers=AUTH, allowHosts="*.x.example"), "the model picks"),
        (post(parameter("amount", "number"), approval={"when": "amuont > `5`"}), "Did you mean 'amount'?"),
        (post(approval={"when": "`true`"}), "names no parameter"),
        (post(approval={"when": "a >"}), "not valid JMESPath"),
        (post(approval={"wen": "a"}), "Did you mean 'when'?"),
        ({"name": "f"}, "has no 'method'"),
        ("f", "is no function"),
    ],
)
def test_an_error_is_named_and_makes_the_function_inactive(keys, words):
    entry = checked(keys)
    assert words in " ".join(entry.errors)
    assert not entry.is_active


def test_placeholders_with_no_parameter_are_listed_even_beside_other_errors():
    keys = post(
        parameter("id", "?"), endpoint=URL + "/{{Id}}", headers={"A": "{{ b }}"}, body={"c": ["{{c}}", r"\{{d}}"]}
    )
    entry = checked(keys)
    assert entry.undocumented == ["Id", "b", "c"]
    assert "{{Id}} has no parameter. Did you mean 'id'?" in " ".join(entry.errors)


def test_a_function_is_off_unless_it_says_otherwise():
    entry = checked({"name": "f", "method": "get", "endpoint": URL})
    assert (entry.errors, entry.is_active) == ([], False)


def test_named_hosts_may_get_credentials():
    label = {"endpoint": "https://{{s}}.x.example", "headers": AUTH}
    assert checked(post(parameter("s", enum="eu,us"), KEY, **label)).is_active
    assert checked(post(parameter("s"), KEY, allowHosts=["eu.x.example"], **label)).is_active
    assert checked(post(parameter("s", context="shop", sensitive=False), KEY, **label)).is_active


def test_a_hosted_platforms_export_loads_unchanged():
    export = {
        "function": {
            "id": "f1",
            "owner": "o",
            "created": 1,
            "updated": 2,
            "delete": False,
            "$schema": "s",
            "x-team": "a",
            "header_error": False,
            "body_error": None,
            "undocumentedParameters": ["gone"],
            "active": True,
            "name": "create",
            "description": None,
            "method": "post",
            "endpoint": URL,
            "headers": None,
            "body": json.dumps({"size": "{{size}}", "note": "{{note}}"}),
            "parameters": json.dumps(
                [parameter("size", "integer", enum=" 1, 2 "), parameter("note", enum="", minimum=None, maximum="")]
            ),
        }
    }
    assert checked(export).is_active
    assert renderer(export)({"size": 2, "note": "x"}).body == b'{"size":2,"note":"x"}'


def test_parameters_may_be_a_json_schema_with_further_keys_on_its_properties(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "k")
    schema = {
        "type": "object",
        "$defs": {"Line": {"type": "object", "properties": {"n": {"type": "integer"}}}},
        "properties": {
            "key": {"type": "string", "secret": "KEY"},
            "line": {"$ref": "#/$defs/Line"},
            "note": {"type": ["string", "null"]},
        },
        "required": ["line"],
    }
    keys = post(parameters=schema, headers=AUTH, body={"line": "{{line}}", "note": "{{note}}"})
    request = renderer(keys)({"line": {"n": "3"}, "note": None})
    assert (request.body, request.headers["Authorization"]) == (b'{"line":{"n":3},"note":null}', "Bearer k")
    assert list(checked(keys).function.schema["properties"]) == ["line", "note"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (post(parameter("a")), "'a' is never used"),
        (function("f", URL, parameter("a"), body={"a": "{{a}}"}), "A GET sends no body"),
        (post(parameter("key"), headers=AUTH), "credential that the model supplies"),
        (post(parameter("apiKey"), endpoint=URL + "?k={{apiKey}}"), "credential that the model supplies"),
        (post(parameter("key", secret="OTHER"), headers=AUTH), "Set TOOLRELAY_SECRET_OTHER"),
        (post(parameter("base", env="BASE"), endpoint="{{base}}/v1"), "TOOLRELAY_VAR_BASE is not set"),
        (post(parameter("n"), endpoint=URL + "?q=name eq '{{n}}'"), "stands between quotes"),
    ],
)
def test_a_warning_leaves_the_function_active(keys, words):
    assert words in warnings_of(keys)
    assert checked(keys).is_active


def test_a_sound_function_has_no_warning():
    keys = post(KEY, parameter("pageToken"), parameter("n"), headers=AUTH, body=["{{pageToken}}", "It's {{n}}'s turn"])
    assert warnings_of(keys) == ""


def test_a_secret_pattern_that_covers_another_functions_secret_is_a_warning():
    picking = post(parameter("key", secret="KEY_{{tenant}}"), headers=AUTH)
    assert "KEY_ADMIN, a secret of admin" in warnings_of(
        picking, post(parameter("k", secret="KEY_ADMIN"), name="admin")
    )
    assert warnings_of(picking, picking | {"name": "duplicate"}) == ""


def test_a_repeated_name_stops_all_its_holders_and_a_broken_file_stops_nothing(tmp_path):
    write_functions(tmp_path, [post(name="twice"), post(name="fine")], "a.json")
    write_functions(tmp_path / "deep", [post(name="twice")], "b.JSON")
    (tmp_path / "c.yaml").write_text("name: [")
    catalog = load_catalog(tmp_path)
    assert list(catalog.active) == ["fine"]
    assert sorted(str(entry.name) for entry in catalog.entries if entry.errors) == ["None", "twice", "twice"]


def test_a_table_gives_the_same_function_as_json(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Our functions\n\n Name ;ISACTIVE;method;endpoint;timeout;retryOn;allowHosts;readOnly;approval;parameters\n"
        f'f;TRUE;post;{URL};2.5;429, 503;a.example,b.example;False;TRUE;"[{{""name"":""a"",""type"":""string""}}]"\n'
    )
    same = post(parameter("a"), timeout=2.5, retryOn=[429, 503], allowHosts=["a.example", "b.example"])
    assert (
        load_catalog(tmp_path).active["f"].spec == checked(same | {"readOnly": False, "approval": True}).function.spec
    )


junk = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 700) | st.sampled_from(["", "a", "{{a}}", "{", "[1]", "string", "#"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "properties", "required", "$ref", "$defs", "enum", "a", "when"]), inner
        )
    ),
    max_leaves=6,
)


@given(st.sampled_from(keys_of(HttpSpec)), junk, st.sampled_from(keys_of(Parameter)), junk)
def test_any_value_under_any_key_is_taken_or_named(key, value, parameter_key, parameter_value):
    for keys in (post(parameter("a")) | {key: value}, post(parameter("a") | {parameter_key: parameter_value})):
        entry = checked(keys)
        assert entry.function or entry.errors
        if not entry.errors:
            renderer(keys)
