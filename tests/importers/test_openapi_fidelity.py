"""What a document says reaches the request, or is named."""

import json

import pytest

from tests.support.documents import INTEGER, STRING, STRINGS, fields, get, given, post, ref
from toolrelay.core.outcomes import CallFailed

JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
BINARY = {"type": "string", "format": "binary"}


def takes(imported, body):
    try:
        return json.loads(imported.request({"body": body}).body) == body
    except CallFailed:
        return False


@pytest.mark.parametrize(
    ("schema", "stated", "arguments", "part"),
    [
        (BINARY, "text/csv", {"a": "aGk="}, 'filename="a.csv"\r\nContent-Type: text/csv\r\n\r\nhi'),
        (BINARY, "text/csv, text/html", {"a": "aGk=", "a_type": "text/html"}, "Content-Type: text/html\r\n\r\nhi"),
        (BINARY, "image/*", {"a": "aGk=", "a_type": "image/svg+xml"}, "Content-Type: image/svg+xml\r\n\r\nhi"),
        ({}, "application/pdf", {"a": "aGk="}, 'filename="a.pdf"\r\nContent-Type: application/pdf\r\n\r\nhi'),
        (STRINGS, "image/png", {"a": ["aGk="]}, 'filename="a.png"\r\nContent-Type: image/png\r\n\r\nhi'),
        (STRING | {"format": "byte"}, "image/png", {"a": "aGk="}, '"a"\r\nContent-Type: image/png\r\n\r\naGk='),
        (STRING, "text/html", {"a": "<b>"}, '"a"\r\nContent-Type: text/html\r\n\r\n<b>'),
        (STRINGS, JSON, {"a": ["x", "y"]}, f'Content-Type: {JSON}\r\n\r\n["x","y"]'),
        (fields(n=INTEGER), "application/ld+json", {"a": {"n": 1}}, 'application/ld+json\r\n\r\n{"n":1}'),
        (fields(n=INTEGER), "application/xml", {"a": "<n>1</n>"}, "application/xml\r\n\r\n<n>1</n>"),
    ],
)
def test_a_part_has_the_type_of_its_encoding(import_paths, schema, stated, arguments, part):
    imported = import_paths(post(fields(a=schema), MULTIPART, encoding={"a": {"contentType": stated}}))
    assert f"{part}\r\n" in imported.request(arguments).body.decode()


@pytest.mark.parametrize("stated", [f"{JSON}; version=2", f"{FORM};charset=utf-8", "text/csv; header=present"])
def test_a_body_keeps_the_parameters_of_its_type(import_paths, stated):
    assert import_paths(post(fields(a=STRING), stated)).function.source["headers"] == {"Content-Type": stated}


@pytest.mark.parametrize(
    ("pattern", "value", "sent"),
    [
        ("^shelves/[^/]+$", "shelves/a b", "shelves/a%20b"),
        (r"^\w+(\/\w+)*$", "a/b", "a/b"),
        ("^[a-z]+[/][a-z]+$", "a/b", "a/b"),
        ("^/.+", "/a/b c", "a/b%20c"),
        (r"^(\/\w+)+$", "/a/b", "a/b"),
        ("^/?[a-z]+$", "a", "a"),
        ("^[a-z+/]+$", "a/b", "a%2Fb"),
        ("^https://.+", "https://a", "https%3A%2F%2Fa"),
        ("^arn:.+/.+", "arn:a/b", "arn%3Aa%2Fb"),
    ],
)
def test_a_path_value_whose_pattern_asks_for_slashes(import_paths, pattern, value, sent):
    imported = import_paths(get(given("id", "path", STRING | {"pattern": pattern}), path="/v1/{id}"))
    assert imported.request({"id": value}).target == f"/v1/{sent}"


def answers(*media_types):
    return {"content": {media_type: {} for media_type in media_types}}


@pytest.mark.parametrize(
    ("responses", "schema", "accept"),
    [
        ({"200": answers("application/pdf"), "404": answers(JSON)}, None, "application/pdf"),
        ({"200": answers("text/csv", JSON)}, None, JSON),
        ({"200": answers("image/png"), "202": answers(JSON)}, None, f"image/png, {JSON}"),
        ({"200": {"$ref": "#/components/responses/csv"}}, None, "text/csv"),
        ({"200": {"$ref": "#/gone"}, "201": answers("*/*")}, None, None),
        ({"200": answers(JSON)}, {"default": "application/vnd.a+json;v=2"}, "application/vnd.a+json;v=2"),
        ({}, {"enum": ["text/xml", JSON]}, JSON),
        ({"200": answers("text/csv")}, STRING, "text/csv"),
        ({}, STRING, "*/*"),
    ],
)
def test_accept_comes_from_the_document_and_never_from_the_model(import_paths, responses, schema, accept):
    parameters = [given("accept", "header", schema, required=True)] if schema else []
    imported = import_paths(
        get(*parameters, responses=responses), components={"responses": {"csv": answers("text/csv")}}
    )
    assert (imported.arguments, imported.request().headers.get("Accept")) == ({}, accept)


def shapes(**discriminator):
    return {
        "Shape": fields("kind", kind=STRING) | {"discriminator": {"propertyName": "kind", **discriminator}},
        "Circle": {"allOf": [ref("Shape"), fields("radius", radius=INTEGER)]},
        "Box": {"allOf": [ref("Shape"), fields("side", side=INTEGER, inside=ref("Shape"))]},
        "Crate": {"allOf": [ref("Box"), fields("slats", slats=INTEGER)]},
    }


@pytest.mark.parametrize("target", ["Circle", "#/components/schemas/Circle"])
def test_the_subtypes_of_a_discriminator(import_paths, target):
    schemas = shapes(mapping={"round": target, "lost": "#/components/schemas/Gone"})
    imported = import_paths(post(ref("Shape")), components={"schemas": schemas})
    assert takes(imported, {"kind": "round", "radius": 1})
    assert takes(imported, {"kind": "Box", "side": 1, "inside": {"kind": "Crate", "side": 1, "slats": 2}})
    assert takes(imported, {"kind": "lost"})
    assert not takes(imported, {"kind": "round", "side": 1})
    assert not takes(imported, {"kind": "Box", "side": 1, "inside": {"kind": "round"}})


@pytest.mark.parametrize("order", [("Shape", "Crate"), ("Crate", "Shape")])
def test_a_subtype_does_not_inherit_the_choice(import_paths, order):
    paths = {path: item for name in order for path, item in post(ref(name), path=f"/{name}").items()}
    functions = import_paths(paths, components={"schemas": shapes()}).functions
    assert functions["post_crate"].schema["required"] == ["kind", "side", "slats"]
    assert list(functions["post_shape"].schema["properties"]) == ["body"]


def test_a_mapping_marks_the_branches_of_a_choice(import_paths):
    choice = {"oneOf": [ref("A"), ref("B")], "discriminator": {"propertyName": "is", "mapping": {"a": "A", "b": "B"}}}
    imported = import_paths(post(choice), components={"schemas": {"A": fields("x", x=INTEGER), "B": fields(y=STRING)}})
    assert takes(imported, {"is": "a", "x": 1})
    assert not takes(imported, {"is": "a", "y": "1"})


PAYING = [fields("card", card=STRING), fields("iban", iban=STRING)]
SHIPPING = [fields("street", street=STRING), fields("locker", locker=INTEGER)]


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [{"oneOf": PAYING}, {"oneOf": SHIPPING}]},
        {"allOf": [ref("Paying"), ref("Shipping")]},
        {"oneOf": PAYING, "anyOf": SHIPPING},
    ],
)
def test_two_choices_both_hold(import_paths, schema):
    schemas = {"Paying": {"oneOf": PAYING}, "Shipping": {"oneOf": SHIPPING}}
    imported = import_paths(post(schema), components={"schemas": schemas})
    assert takes(imported, {"iban": "x", "locker": 1})
    assert not takes(imported, {"iban": "x"})
    assert not takes(imported, {"locker": 1})


@pytest.mark.parametrize(
    ("url", "default", "value"),
    [
        ("https://{host}", "{your-host}", "a.shop.example"),
        ("https://{host}.shop.example", "<tenant>", "a"),
        ("https://{host}.shop.example", "your-company", "a"),
        ("{host}", "https://{tenant}.shop.example", "https://a.shop.example"),
        ("{host}", "{base-url}", "https://a.shop.example"),
        ("https://<host>.shop.example", None, "a"),
    ],
)
def test_a_server_default_that_is_a_blank_has_to_be_set(import_paths, monkeypatch, url, default, value):
    imported = import_paths(get(), servers=[{"url": url, "variables": {"host": {"default": default}}}])
    assert "TOOLRELAY_VAR_SHOP_HOST (to be set)" in imported.printed
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_HOST", value)
    assert imported.url() == "https://a.shop.example/things"


@pytest.mark.parametrize(
    ("media_type", "media", "arguments", "query"),
    [
        (FORM, {"schema": fields("a", a=INTEGER, b=STRINGS)}, {"a": 1, "b": ["x", "y"]}, "a=1&b=x&b=y"),
        (FORM, {"schema": fields(b=STRINGS), "encoding": {"b": {"explode": False}}}, {"b": ["x", "y"]}, "b=x,y"),
        (FORM, {"schema": {"additionalProperties": STRING}}, {"q": {"a": "&"}}, "a=%26"),
        (JSON, {"schema": fields(a=INTEGER)}, {"q": '{"a":1}'}, "%7B%22a%22%3A1%7D"),
    ],
)
def test_a_query_described_as_a_whole(import_paths, media_type, media, arguments, query):
    imported = import_paths(get({"name": "q", "in": "querystring", "content": {media_type: media}}), openapi="3.2.0")
    assert imported.request(arguments).target == f"/things?{query}"


@pytest.mark.parametrize(
    ("paths", "named"),
    [
        ({"/a": {"additionalOperations": {"COPY": {}}}}, "(COPY /a): a function cannot have the method COPY"),
        (get(given("a", "matrix")), "the parameter 'a' is left out"),
        ({"/a": {"get": post(STRING)["/things"]["post"]}}, "the body cannot be sent with a GET"),
        (post(fields(a=STRING), MULTIPART, encoding={"a": {"headers": {"X": {}}}}), "headers of its field 'a'"),
        (get(security=[{"old": []}]), "its security scheme 'old' is not supported"),
    ],
)
def test_what_cannot_be_expressed_is_named(import_paths, paths, named):
    digest = {"type": "http", "scheme": "digest"}
    assert named in import_paths(paths, components={"securitySchemes": {"old": digest}}).printed


def with_example(schema, **keys):
    return {"/a": {"post": {"requestBody": {"content": {JSON: {"schema": schema, **keys}}}}}}


@pytest.mark.parametrize(
    ("paths", "name"),
    [
        (with_example(fields(a={"type": "object"}), example={"a": "text"}), "a"),
        (with_example(fields("a", a=STRING, b=STRING), examples={"one": {"value": {"b": "x"}}}), "a"),
        (with_example(fields("b", a=INTEGER | {"example": "x"}, b=STRING)), "a"),
        (with_example(fields("b", a=INTEGER | {"example": 1}, b=STRING)), None),
        (with_example(STRINGS | {"example": [{}]}), "body"),
        (get(given("a", schema=STRING | {"pattern": "^x"}, example="y")), "a"),
        (with_example(fields("id", id=STRING | {"readOnly": True}, a=INTEGER), example={"a": 1}), None),
        (get(given("a", schema=INTEGER, example="1"), given("b", required=True)), None),
    ],
)
def test_an_example_that_fails_its_own_schema_is_named(import_paths, paths, name):
    imported = import_paths(paths)
    assert imported.code == 0
    refusals = [line for line in imported.printed.splitlines() if "own example fails its schema" in line]
    assert [f"'{name}" in line for line in refusals] == ([True] if name else [])
