import base64

import pytest

from tests.support.documents import INTEGER, STRING, STRINGS, fields, get, given, post
from toolrelay.core.outcomes import CallFailed

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
BINARY = {"type": "string", "format": "binary"}
PAYLOAD = base64.b64encode(b"\x00bytes").decode()


@pytest.mark.parametrize(
    ("keys", "value", "query"),
    [
        ({"schema": STRINGS}, ["a", "b"], "v=a&v=b"),
        ({"schema": STRINGS, "explode": False}, ["a", "b"], "v=a,b"),
        ({"schema": STRINGS, "style": "spaceDelimited"}, ["a", "b"], "v=a%20b"),
        ({"schema": STRINGS, "style": "pipeDelimited"}, ["a", "b"], "v=a%7Cb"),
        ({"schema": fields(x=INTEGER)}, {"x": 1}, "x=1"),
        ({"schema": fields(x=INTEGER), "explode": False}, {"x": 1}, "v=x,1"),
        ({"schema": fields(x=INTEGER), "style": "deepObject"}, {"x": 1}, "v%5Bx%5D=1"),
        ({"content": {"application/json": {"schema": fields(x=INTEGER)}}}, '{"x":1}', "v=%7B%22x%22%3A1%7D"),
        ({"type": "array", "items": STRING}, ["a", "b"], "v=a,b"),
        ({"type": "array", "items": STRING, "collectionFormat": "multi"}, ["a", "b"], "v=a&v=b"),
        ({"type": "array", "items": STRING, "collectionFormat": "pipes"}, ["a", "b"], "v=a%7Cb"),
        ({"type": "array", "items": STRING, "collectionFormat": "tsv"}, "a\tb", "v=a%09b"),
    ],
)
def test_query_styles(import_paths, keys, value, query):
    assert import_paths(get({"name": "v", "in": "query", **keys})).request({"v": value}).target == f"/things?{query}"


@pytest.mark.parametrize(
    ("path", "keys", "target"),
    [
        ("/a/{id}", {}, "/a/x%2Fy"),
        ("/a/{id}", {"style": "label"}, "/a/.x%2Fy"),
        ("/a/{id}", {"style": "matrix"}, "/a/;id=x%2Fy"),
        ("/a/{+id}:cancel", {}, "/a/x/y:cancel"),
        ("a/:id/{id}.json", {}, "/a/x%2Fy/x%2Fy.json"),
        ("/a/{id:string}?acl#Action=Get", {}, "/a/x%2Fy?acl"),
        ("/a/{id}", {"name": "other"}, "/a/x%2Fy"),
    ],
)
def test_paths_as_frameworks_write_them(import_paths, path, keys, target):
    assert import_paths(get(given("id", "path") | keys, path=path)).request({"id": "x/y"}).target == target


def test_one_name_in_path_query_header_and_body(import_paths):
    parameters = [given("id", "header"), given("id"), given("id", "path")]
    imported = import_paths(post(fields(id=STRING), path="/a/{id}", parameters=parameters))
    request = imported.request({"id": "1", "query_id": "2", "header_id": "3", "body_id": "4"})
    assert (request.target, request.headers["id"], request.body) == ("/a/1?id=2", "3", b'{"id":"4"}')


def test_awkward_names_become_ones_that_providers_take(import_paths):
    imported = import_paths(get(*map(given, ("$top", "ids[]", "Sent<", "Sent>", "a b&c", "名前"))))
    assert list(imported.arguments) == ["top", "ids", "Sent_lt", "Sent_gt", "a_b_c", "value"]
    assert imported.request({"top": "1", "ids": "2", "a_b_c": "3"}).target == "/things?$top=1&ids[]=2&a%20b%26c=3"


def test_a_documents_text_never_becomes_a_placeholder(import_paths):
    paths = post(fields(**{"{{token}}": STRING}), parameters=[given("{{token}}", "query")], security=[{"key": []}])
    imported = import_paths(paths, components={"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}})
    request = imported.request({"token": "a", "body_token": "b"})
    assert (request.target, request.body) == ("/things?%7B%7Btoken%7D%7D=a", b'{"{{token}}":"b"}')


def test_an_operations_parameter_replaces_its_paths(import_paths):
    paths = get(given("n", schema=INTEGER))
    paths["/things"]["parameters"] = [given("n"), {"$ref": "#/components/parameters/q"}]
    assert import_paths(paths, components={"parameters": {"q": given("q")}}).arguments == {"n": INTEGER, "q": STRING}


def test_headers_and_cookies(import_paths):
    names = ("X-Page-Token", "Content-Length", "Content-Type", "Idempotency-Key")
    imported = import_paths(get(*(given(name, "header") for name in names), given("lang", "cookie")))
    assert imported.request({"X-Page-Token": "7", "lang": "de"}).headers == {"X-Page-Token": "7", "Cookie": "lang=de"}
    assert imported.function.spec.idempotency_header == "Idempotency-Key"
    with pytest.raises(CallFailed):
        imported.request({"lang": "de; admin=1"})


def test_a_form_follows_its_encodings(import_paths):
    body = fields(tags=STRINGS, expand=STRINGS, meta=fields(a=STRING))
    imported = import_paths(post(body, FORM, encoding={"expand": {"style": "deepObject", "explode": True}}))
    request = imported.request({"tags": ["a", "b"], "expand": ["c"], "meta": {"a": "d"}})
    assert request.body == b"tags=a&tags=b&expand%5B0%5D=c&meta%5Ba%5D=d"


@pytest.mark.parametrize(
    "paths",
    [
        post(fields(scan=BINARY), MULTIPART),
        post(fields(scan={"type": "string", "contentMediaType": "image/png"}), MULTIPART),
        post({"oneOf": [fields("scan", scan=BINARY), fields("link", link=STRING)]}, MULTIPART),
        {"/things": {"post": {"parameters": [{"name": "scan", "in": "formData", "type": "file"}]}}},
    ],
)
def test_an_upload_is_a_file_part(import_paths, paths):
    request = import_paths(paths).request({"scan": PAYLOAD})
    assert request.headers["Content-Type"].startswith(MULTIPART)
    assert b'filename="scan"' in request.body
    assert b"\r\n\r\n\x00bytes\r\n" in request.body


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "sent_as", "sent"),
    [
        ("application/json", STRINGS, ["a"], "application/json", b'["a"]'),
        ("*/*", {"type": "object"}, {"a": 1}, "application/json", b'{"a":1}'),
        ("application/merge-patch+json", {}, {"a": None}, "application/merge-patch+json", b'{"a":null}'),
        (FORM, {"additionalProperties": STRING}, {"a": "b"}, FORM, b"a=b"),
        ("text/csv; charset=latin-1", STRING, "a,b", "text/csv; charset=utf-8", b"a,b"),
        ("application/xml", fields(a=STRING), "<a>1</a>", "application/xml", b"<a>1</a>"),
        ("image/*", BINARY, PAYLOAD, "application/octet-stream", b"\x00bytes"),
    ],
)
def test_a_body_without_fields_is_one_parameter(import_paths, media_type, schema, value, sent_as, sent):
    request = import_paths(post(schema, media_type)).request({"body": value})
    assert (request.headers["Content-Type"], request.body) == (sent_as, sent)


@pytest.mark.parametrize(
    ("keys", "base"),
    [
        (
            {"servers": [{"url": "/"}, {"url": "http://a.example/v1/"}, {"url": "https://a.example/v1/"}]},
            "https://a.example/v1",
        ),
        ({"servers": [{"url": "a.example/v1"}]}, "https://a.example/v1"),
        ({"servers": [{"url": "https://me:pw@a.example"}]}, "https://a.example"),
        (
            {"servers": [{"url": "{root}/v1", "variables": {"root": {"default": "http://a.example"}}}]},
            "http://a.example/v1",
        ),
        (
            {"servers": [{"url": "{s}://a.example:{p}", "variables": {"s": {"enum": ["http"]}, "p": {"default": 81}}}]},
            "http://a.example:81",
        ),
        ({"swagger": "2.0", "basePath": "/v2", "schemes": ["http", "https"]}, "https://shop.example/v2"),
    ],
)
def test_servers(import_paths, keys, base):
    assert import_paths(get(), **keys).url() == f"{base}/things"


def test_a_server_variable_is_the_operators_to_set(import_paths, monkeypatch):
    imported = import_paths(
        get(), servers=[{"url": "https://{region}.a.example", "variables": {"region": {"default": "eu"}}}]
    )
    assert "TOOLRELAY_VAR_SHOP_REGION (default: eu)" in imported.printed
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_REGION", "us")
    assert (imported.arguments, imported.url()) == ({}, "https://us.a.example/things")


def test_a_relative_server_in_a_file_needs_a_variable_or_a_base_url(import_paths, monkeypatch):
    imported = import_paths(get(), servers=[{"url": "/v1"}])
    assert "TOOLRELAY_VAR_SHOP_SERVER_URL (to be set)" in imported.printed
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_SERVER_URL", "https://a.example/")
    assert imported.url() == "https://a.example/v1/things"
    (imported.out / "_shop.yaml").unlink()
    replaced = import_paths(get(servers=[{"url": "/v1"}]), "--base-url", "https://b.example/v2/", "--overwrite")
    assert replaced.url() == "https://b.example/v2/things"


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ({"oneOf": [{"required": ["id"]}, {"required": ["a", "b"]}]}, "Add. It needs one of: id, a + b."),
        ({"minProperties": 1}, "Add. It needs one of: id, a, b."),
        ({"anyOf": [{"properties": {"a": {"enum": ["x"]}}, "required": ["b"]}, {}]}, "Add"),
    ],
)
def test_fields_that_depend_on_one_another_are_still_parameters(import_paths, rule, told):
    imported = import_paths(post(fields(id=INTEGER, a=STRING, b=STRING) | rule, summary="Add"))
    assert (list(imported.arguments), imported.function.spec.description) == (["id", "a", "b"], told)


def test_a_form_field_that_holds_json_is_sent_as_json(import_paths):
    imported = import_paths(post(fields(ids=STRINGS), FORM, encoding={"ids": {"contentType": "application/json"}}))
    assert imported.request({"ids": '["a"]'}).body == b"ids=%5B%22a%22%5D"


def test_a_name_in_another_script_is_kept_in_the_description(import_paths):
    imported = import_paths(get(given("名前"), given("住所", description="Where")))
    assert [each["description"] for each in imported.arguments.values()] == ["名前", "住所. Where"]
