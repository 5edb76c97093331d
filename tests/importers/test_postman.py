import json
from random import Random

import pytest

from toolrelay.core.errors import ToolrelayError

KEY = "hunter2x"
URL = "https://api.shop.example"


def entry(key, value="", **keys):
    return {"key": key, "value": value, **keys}


def auth(kind, **attributes):
    return {"type": kind, kind: [entry(*each) for each in attributes.items()]}


def item(name="Thing", url=f"{URL}/things", **request):
    return {"name": name, "request": {"url": url, **request}}


def sending(mode, content, **keys):
    return item(method="POST", body={"mode": mode, mode: content, **keys})


@pytest.fixture
def postman(tmp_path, run_import):
    def run(*items, options=(), **keys):
        file = tmp_path / "shop.postman_collection.json"
        file.write_text(json.dumps({"info": {"name": "Shop API Collection"}, "item": items, **keys}))
        return run_import("postman", file, *options)

    return run


def test_folders_become_tags_and_tell_repeated_names_apart(postman):
    orders = {"name": "Orders", "item": [item("List"), {"name": "Old, closed", "item": [item("Find an order")]}]}
    users = {"name": "Users", "item": [item("List", description={"content": "<p>All of them.</p>"})]}
    functions = postman(orders, users, {"request": f"{URL}/v1/health"}, item("Ping"), item("Ping")).functions
    assert functions.keys() == {"orders_list", "users_list", "find_an_order", "get_health", "ping", "ping_2"}
    assert functions["find_an_order"].spec.tags == ["Orders", "Old closed"]
    assert functions["users_list"].spec.description == "List. All of them."


def test_auth_is_inherited_from_the_nearest_folder_that_states_one(postman):
    admin = {"name": "Admin", "auth": auth("bearer", token=f"{KEY}b"), "item": [{"name": "In", "item": [item("b")]}]}
    items = admin, item("a", auth=None), item("c", auth={"type": "noauth"})
    imported = postman(*items, auth=auth("bearer", token=f"{KEY}a"))
    sent = [imported.request(name=name).headers.get("Authorization") for name in "abc"]
    assert sent == ["Bearer SHOP_TOKEN", "Bearer SHOP_ADMIN_TOKEN", None]
    assert "Bearer {{SHOP_TOKEN}}" in imported.api_file.read_text() and KEY not in imported.written


@pytest.mark.parametrize("is_v2_0", [False, True])
@pytest.mark.parametrize(
    ("kind", "attributes", "headers", "target"),
    [
        ("bearer", {"token": "{{jwt}}"}, {"Authorization": "Bearer SHOP_JWT"}, ""),
        ("apikey", {"key": "X-App", "value": KEY}, {"X-App": "SHOP_APP"}, ""),
        ("apikey", {"key": "Authorization", "value": "Token {{id}}"}, {"Authorization": "Token SHOP_ID"}, ""),
        ("apikey", {"key": "k", "value": KEY, "in": "query"}, {}, "?k=SHOP_K"),
        ("basic", {"username": KEY, "password": ""}, {"Authorization": "Basic U0hPUF9VU0VSTkFNRTo="}, ""),
        ("oauth2", {"accessToken": KEY}, {"Authorization": "Bearer SHOP_TOKEN"}, ""),
        ("digest", {"username": "me", "password": KEY}, {}, ""),
    ],
)
def test_each_kind_of_auth(postman, is_v2_0, kind, attributes, headers, target):
    imported = postman(item(), auth={"type": kind, kind: attributes} if is_v2_0 else auth(kind, **attributes))
    assert (imported.request().headers, imported.url(), imported.arguments) == (headers, f"{URL}/things{target}", {})
    assert KEY not in imported.written + imported.printed
    assert ("is not supported" in imported.printed) == (kind == "digest")


def test_oauth_clients_and_aws_keys_become_auth(postman):
    client = {"accessTokenUrl": "{{base}}/token", "clientId": "me", "clientSecret": KEY, "scope": "a b"}
    machine = auth("oauth2", grant_type="client_credentials", client_authentication="body", audience="x", **client)
    aws = auth("awsv4", accessKey=f"{KEY}a", secretKey="{{awsSecret}}", region="{{region}}", service="s3")
    variables = [entry("base", URL), entry("region", "eu-west-1")]
    imported = postman(
        item("a"), item("b", auth=aws, header=[entry("X-Amz-Date", "1")]), auth=machine, variable=variables
    )
    assert imported.functions["a"].source["auth"] == {
        "type": "oauth2",
        "tokenUrl": "{{SHOP_URL}}/token",
        "clientAuth": "body",
        "scopes": ["a", "b"],
        "clientId": "{{SHOP_CLIENT_ID}}",
        "clientSecret": "{{SHOP_CLIENT_SECRET}}",
        "params": {"audience": "x"},
    }
    assert imported.functions["b"].source["auth"] == {
        "type": "sigv4",
        "accessKey": "{{SHOP_ACCESS_KEY}}",
        "secretKey": "{{SHOP_AWS_SECRET}}",
        "region": "eu-west-1",
        "service": "s3",
    }


def test_a_flow_in_which_users_sign_in_offers_a_connection(postman):
    imported = postman(item(), auth=auth("oauth2", authUrl=f"{URL}/ask", accessTokenUrl=f"{URL}/token"))
    assert f'#   authorizeUrl: "{URL}/ask"' in imported.api_file.read_text()


def test_variables_path_variables_and_disabled_entries(postman, monkeypatch):
    url = {
        "raw": "never read",
        "host": ["{{baseUrl}}"],
        "path": ["{{apiVersion}}", "shops", "{{shopId}}", "orders", ":order-no"],
        "variable": [entry("order-no", "17", description="On the receipt")],
        "query": [
            entry("limit", "{{size}}"),
            entry("q", "a&b"),
            entry("debug", "1", disabled=True),
            entry("all", None),
        ],
    }
    headers = [entry("X-Region", "{{region}}"), entry("X-Old", "1", disabled=True), entry("X-Trace", "{{$guid}}")]
    stated = {"baseUrl": "{{origin}}/api/", "origin": URL, "apiVersion": "v2", "shopId": 5, "size": 10, "region": "eu"}
    variables = [*(entry(*each) for each in stated.items()), entry("region", "us", disabled=True)]
    imported = postman(item(url=url, header=headers), variable=variables)
    assert imported.function.schema["required"] == ["shopId", "order-no"]
    assert imported.arguments["order-no"]["description"] == "On the receipt. For example: 17"
    arguments = {"shopId": "1", "order-no": "2"}
    assert imported.url(arguments) == f"{URL}/api/v2/shops/1/orders/2?all&limit=10&q=a%26b"
    assert imported.request(arguments).headers == {"X-Region": "eu"}


def test_a_host_that_only_an_environment_has_is_a_variable_to_set(postman, monkeypatch):
    imported = postman(item(url="{{base_url}}/things"))
    assert "TOOLRELAY_VAR_SHOP_BASE_URL (to be set)" in imported.printed
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_BASE_URL", f"{URL}/v1")
    assert imported.url() == f"{URL}/v1/things"


@pytest.mark.parametrize(
    ("stated", "arguments", "media_type", "body"),
    [
        (
            sending("raw", '{"n": {{n}}, // how many\n "to": "{{to}}", "at": "http://x"}'),
            {"n": 2, "to": '"', "at": "y"},
            "application/json",
            b'{"n":2,"to":"\\"","at":"y"}',
        ),
        (
            sending("raw", "<a><b>{{b}}</b></a>", options={"raw": {"language": "xml"}}),
            {"b": "<"},
            "application/xml",
            b"<a><b>&lt;</b></a>",
        ),
        (sending("raw", "Hello {{who}}"), {"who": "you"}, "text/plain", b"Hello you"),
        (
            sending("urlencoded", [entry("a b", "1&2"), entry("c", "{{c}}"), entry("d", "1", disabled=True)]),
            {"a_b": "x", "c": "y"},
            "application/x-www-form-urlencoded",
            b"a%20b=x&c=y",
        ),
        (sending("file", {"src": "/home/me/a.bin"}), {"body": "aGk="}, "application/octet-stream", b"hi"),
        (
            sending("graphql", {"query": "query($id: ID) {a(id: $id) {b}}", "variables": '{"id": 1}'}),
            {"id": 2},
            "application/json",
            b'{"query":"query($id: ID) {a(id: $id) {b}}","variables":{"id":2}}',
        ),
        (sending("graphql", {"query": "{a}", "variables": ""}), {}, "application/json", b'{"query":"{a}"}'),
        (sending("raw", "{}", disabled=True), {}, None, b""),
    ],
)
def test_each_body_mode(postman, stated, arguments, media_type, body):
    imported = postman(stated)
    request = imported.request(arguments)
    assert list(imported.arguments) == list(arguments)
    assert (request.headers.get("Content-Type", "").partition(";")[0] or None, request.body or b"") == (
        media_type,
        body,
    )


@pytest.mark.parametrize(
    ("url", "value", "variable"),
    [
        ("{{base}}things", None, ("BASE", f"{URL}/")),
        ("{{protocol}}://{{host}}/things", None, ("HOST", "api.shop.example")),
        ("{{base}}/things", "/", ("SERVER_URL", URL)),
        ("{{base}}/things", "//api.shop.example", ("URL", "")),
    ],
)
def test_ways_to_write_a_base_url(postman, monkeypatch, url, value, variable):
    imported = postman(item("a", url), item("b", url.replace("things", "b")), variable=[entry("base", value)])
    monkeypatch.setenv(f"TOOLRELAY_VAR_SHOP_{variable[0]}", variable[1])
    assert imported.url(name="a") == f"{URL}/things" and all(each.api for each in imported.functions.values())


def test_types_in_the_place_of_values_are_never_sent(postman, monkeypatch):
    needed = {"description": "(Required) "}
    query = [entry("q", "<string>", **needed), entry("top", "<double>"), entry("ids", "<long>"), entry("ids", "<long>")]
    headers = [entry("X-A", "<string>", **needed), entry("X-B", "<string>", **needed), entry("X-C", "<string>")]
    imported = postman(item(url={"raw": f"{URL}/things", "query": query}, header=headers))
    for name in "AB":
        monkeypatch.setenv(f"TOOLRELAY_VAR_SHOP_X_{name}", name)
    assert (imported.function.schema["required"], imported.url({"q": "x"})) == (["q"], f"{URL}/things?q=x")
    assert imported.request({"q": "x"}).headers == {"X-A": "A", "X-B": "B"}
    assert (imported.arguments["top"]["type"], imported.arguments["ids"]["items"]) == ("number", {"type": "integer"})


def test_a_key_in_a_path_is_an_id_unless_it_is_the_callers(postman):
    imported = postman(item(url={"raw": f"{URL}/:apiKey/calls/:Sid/:key/users/12", "variable": [entry("key", KEY)]}))
    assert list(imported.arguments) == ["Sid", "key"] and KEY not in imported.written
    assert "every call uses the id 12" in imported.printed


def test_an_environment_gives_values_and_no_secrets(postman, tmp_path):
    values = [entry("base", URL), entry("a", f"{KEY}a", type="secret"), entry("b", f"{KEY}b"), entry("size", 9)]
    (file := tmp_path / "staging.json").write_text(json.dumps({"values": [*values, entry("size", 1, enabled=False)]}))
    stated = item(url="{{base}}/things?n={{size}}&a={{a}}&b={{b}}", description=f"Try {KEY}c")
    variables = [entry("base", "https://old.example"), entry("b", f"{KEY}c", type="secret")]
    imported = postman(stated, variable=variables, options=["--environment", file])
    assert imported.url() == f"{URL}/things?n=9&a=SHOP_A&b=SHOP_B" and KEY not in imported.written + imported.printed
    with pytest.raises(ToolrelayError, match="no Postman environment"):
        postman(stated, options=["--environment", tmp_path / "shop.postman_collection.json"])


def test_another_host_joins_the_api_only_if_it_takes_its_credentials(postman):
    others = item("up", "https://files.example/a"), item("echo", "https://echo.example/a", auth={"type": "noauth"})
    imported = postman(item("a"), item("b"), *others, auth=auth("bearer", token="{{token}}"))
    assert {name for name, each in imported.functions.items() if not each.api} == {"echo"}
    assert imported.url(name="up") == "https://files.example/a"


def test_a_multipart_form_takes_its_files_as_arguments(postman):
    parts = [{"key": "scan", "type": "file", "src": "/home/me/a.png"}, entry("note", "hi", contentType="text/csv")]
    imported = postman(sending("formdata", parts))
    body = imported.request({"scan": "aGk=", "note": "n"}).body
    assert b'filename="a.png"' in body and b"text/csv" in body and "/home/me" not in imported.written


def test_only_a_graphql_query_is_a_read(postman):
    items = (sending("graphql", {"query": f"{kind} {{a}}"}) | {"name": kind} for kind in ("query", "mutation"))
    assert {name: each.is_write for name, each in postman(*items).functions.items()} == {
        "query": False,
        "mutation": True,
    }


@pytest.mark.parametrize(
    "keys",
    [
        {"auth": auth("bearer", token=KEY)},
        {"auth": auth("bearer", token="{{t}}"), "variable": [entry("t", KEY)]},
        {"auth": auth("hawk", authKey=KEY)},
        {"variable": [entry("t", KEY, type="secret")]},
        {"variable": [entry("apiKey", KEY)]},
        {"variable": [entry("base", f"https://me:{KEY}@api.shop.example")]},
    ],
)
def test_a_credential_is_written_nowhere(postman, keys):
    echo = item(f"Try {KEY}", f"{{{{base}}}}/a/{KEY}?c={KEY}&d={{{{t}}}}", description=f"With {KEY}")
    echo["request"]["header"] = [entry("X-Note", KEY), entry("X-Other", "{{t}}")]
    imported = postman(echo, sending("raw", json.dumps({"note": KEY})), **keys)
    assert len(imported.functions) == 2 and KEY not in imported.written + imported.printed


def test_two_written_out_credentials_never_share_a_secret(postman):
    reset = item("Reset", f"https://other.example/a?token={KEY}b", auth={"type": "noauth"})
    items = reset, item("Me"), item("Old", auth=auth("bearer", token="{{key}}")), item("Find", f"{URL}/a?key={KEY}c")
    functions = postman(*items, auth=auth("bearer", token=f"{KEY}a")).functions
    assert {name: {each.secret for each in functions[name].spec.parameters} - {None} for name in functions} == {
        "me": {"SHOP_TOKEN"},
        "reset": {"SHOP_RESET_TOKEN"},
        "old": {"SHOP_KEY"},
        "find": {"SHOP_TOKEN", "SHOP_FIND_KEY"},
    }


def test_a_variable_may_be_a_whole_url(postman, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_NEXT", f"{URL}/a")
    variables = [entry("known", f"{URL}/b?c=1"), entry("hook", f"{URL}/{KEY}", type="secret")]
    imported = postman(*(item(each, f"{{{{{each}}}}}") for each in ("next", "known", "hook")), variable=variables)
    assert (imported.url(name="next"), imported.url(name="known")) == (f"{URL}/a", f"{URL}/b?c=1")
    assert KEY not in imported.written + imported.printed


def test_what_cannot_be_imported_is_named_and_the_rest_goes_on(postman):
    script = {"event": [{"listen": "prerequest", "script": {"exec": ["sign()"]}}]}
    items = item("a", method="PURGE"), item("b", ""), sending("raw", '{"a": }'), item("d") | script
    imported = postman(*items)
    assert list(imported.functions) == ["d"]
    for cause in ("a: a function cannot have", "b: The request's URL", "body is not valid JSON", "d: Postman runs"):
        assert cause in imported.printed


def test_a_request_that_is_gone_is_switched_off(postman):
    postman(item("a"), item("b"), options=["--activate"])
    assert [each.is_switched_on for each in postman(item("a")).functions.values()] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"requests": []}', "v1 collection"),
        ('{"values": []}', "environment"),
        ('{"item": []}', "no requests"),
        ("{", "JSON"),
    ],
)
def test_another_kind_of_file_is_named(run_import, tmp_path, text, cause):
    (file := tmp_path / "c.json").write_text(text)
    with pytest.raises(ToolrelayError, match=cause):
        run_import("postman", file)


@pytest.mark.parametrize("seed", range(3))
def test_parts_of_the_wrong_type_cause_no_traceback(postman, seed):
    random = Random(seed)

    def damaged(value):
        if random.random() < 0.08:
            return random.choice([None, 1, True, "", "{{a}}", "{{", "\ufdd2x\ufdd3", "é\n", [], [[]], {}, {"a": {}}])
        if isinstance(value, dict):
            return {key: damaged(member) for key, member in value.items()}
        return [damaged(each) for each in value] if isinstance(value, list) else value

    pairs = [entry("a", "{{a}}"), entry("b", "1", type="file")]
    url = {"protocol": "https", "host": ["a", "example"], "path": [":a"], "query": pairs, "variable": pairs}
    modes = {"raw": '{"a": 1}', "urlencoded": pairs, "formdata": pairs, "graphql": {"query": "{a}", "variables": "{}"}}
    attributes = {"key": "k", "value": "v", "grant_type": "client_credentials", "accessTokenUrl": URL}
    items = [
        damaged(
            item(url=url, method="PUT", header=pairs, body={"mode": mode, mode: body}, auth=auth(kind, **attributes))
        )
        for mode, body in modes.items()
        for kind in ("basic", "apikey", "oauth2", "awsv4") * 3
    ]
    assert postman(*items, variable=[entry("a", "{{a}}{{a}}")]).functions
