import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import function, parameter
from tests.support.api import respond
from toolrelay.core.calls import Call, Envelope
from toolrelay.credentials.redaction import Redactor, redact_spans
from toolrelay.local.process import free_port

ENCODERS = [
    str,
    quote,
    quote_plus,
    html.escape,
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: "".join(each if each.isalnum() and each.isascii() else quote(each, safe="").lower() for each in text),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("+", "\\u002B"),
    lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
]


def redactor(values):
    return lambda text: redact_spans(text, Redactor(values).find(text))


secrets = st.text("abcXYZ019-_/+=&\"\\<' é😀", min_size=8, max_size=30)


@given(secrets, st.sampled_from(ENCODERS))
def test_a_credential_is_redacted_in_any_spelling(secret, encode):
    assert redactor([secret])(f"({encode(secret)})").replace("\\", "") == "([redacted])"


@given(secrets, st.text("uv:", max_size=5), st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]))
def test_a_credential_is_redacted_at_any_offset_within_base64(secret, before, encode):
    text = encode(f"{before}{secret}!".encode()).decode()
    left, mark, right = redactor([secret])(text).partition("[redacted]")
    assert mark and len(left) <= len(before) * 4 // 3 + 1 and len(right) <= 5


@pytest.mark.parametrize("padding", ["", "é " * 10_000], ids=["short", "long"])
def test_overlapping_credentials_go_together_and_other_text_stays(padding):
    redact = redactor(["abcdefgh12", "fgh12ijklmn", "short"])
    assert redact(padding + "x abcdefgh12ijklmn y short abcdefgh") == padding + "x [redacted] y short abcdefgh"


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ('{"id": 12345678, "in": [-12345678, 12345678.00]}', '{"id": null, "in": [null, null]}'),
        ('"%2012345678! \\u002012345678"', '"%20[redacted]! \\u0020[redacted]"'),
        (
            "Pin 12345678. Try a12345678b or /12345678.json",
            "Pin [redacted]. Try a[redacted]b or /[redacted].json",
        ),
        ('[912345678, 123456789, 0.12345678, 12345678.05, 12345678e3, "tel 4123456780"]', None),
    ],
)
def test_a_number_is_redacted_only_whole_and_leaves_the_json_valid(text, redacted):
    assert redactor(["12345678"])(text) == (redacted or text)


KEY = "00Qk7-canary_9fZx41LmPw"
SID = "AC5ef8732a3c49700934481addd5ce1659"


@pytest.mark.parametrize(
    ("secret", "kept"),
    [
        (f"SSWS {KEY}", "SSWS"),
        (f"Zoho-oauthtoken  {KEY}", "Zoho-oauthtoken"),
        (f"Token token={KEY}", "Token token"),
        (f'Token token="{KEY}", realm="production"', "production"),
        (f"key={KEY}", "key"),
        (f"{SID}:{KEY}", SID),
        (f"Key {SID}:{KEY}", SID),
        (f"123456789|{KEY}", "123456789"),
        (f"ada@shop.example/token:{KEY}", "ada@shop.example"),
        (f"{KEY}:X", "X"),
        (f"{KEY}:api_token", "token"),
        (f"AccountName=acmeproduction;AccountKey={KEY};EndpointSuffix=core.windows.net", "acmeproduction"),
        (f"theme=midnight; session={KEY}", "session"),
        (f'{{"project": "acme-corp", "apiKey": "{KEY}"}}', "acme-corp"),
        (f'{{"key": "{KEY}"}}', "key"),
        (f'["{KEY}", "spare"]', "spare"),
        (f"postgres://reporting:{KEY}@db.example/customers", "reporting customers"),
        ("Basic " + base64.b64encode(f"{SID}:{KEY}".encode()).decode(), SID),
        ("ApiKey " + base64.b64encode(f"{KEY}:".encode()).decode(), "ApiKey"),
    ],
)
def test_the_key_within_a_secret_is_redacted_alone_and_the_rest_is_not(secret, kept):
    assert redactor([secret])(f"{kept}: bad key {KEY}.") == f"{kept}: bad key [redacted]."


@pytest.mark.parametrize(
    "key",
    [KEY, "9f86d081884c7d659a2feaa0c55ad015", "qwhzkdmrtplvbnxs", "a1b2c3d4e5f6", "n4bQgYhMfWWaL+qgxVrQ/A=="],
)
@pytest.mark.parametrize("password", ["", "X", "password123", "p4ssw0rd", "correct-horse-battery-2024"])
def test_a_key_before_a_password_is_redacted_alone(key, password):
    login = f"{key}:{password}"
    for secret in (login, "Basic " + base64.b64encode(login.encode()).decode()):
        assert key.rstrip("=") not in redactor([secret])(f"bad key {key}.")


@pytest.mark.parametrize("key", [KEY, "9f86d081884c7d659a2feaa0c55ad015"])
@pytest.mark.parametrize("form", ["{}-us6", "anystring:{}-us21", "{}.eu", "{}-eu-west-1", "sk_live_{}", "us6-{}"])
def test_a_key_is_redacted_without_its_label(key, form):
    assert redactor([form.format(key)])(f"us6: bad key {key}.") == "us6: bad key [redacted]."


@pytest.mark.parametrize(
    ("name", "secret"),
    [
        ("svc-reporting-production", "{}:password123"),
        ("ada1815@shop.example", "{}:password123"),
        ("db1a2.eu-west-1.example", "{}:5432"),
        ("0oa1b2C3d4E5f6G7h8", "{}:" + KEY),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "{}:" + KEY),
        ("acme-production", "{}-eu"),
    ],
)
def test_a_name_or_an_id_in_a_secret_stays(name, secret):
    assert redactor([secret.format(name)])(f"by {name}.") == f"by {name}."


def test_a_word_of_a_passphrase_is_no_key():
    assert redactor(["our summer holidays"])("No holidays: our summer holidays") == "No holidays: [redacted]"


@given(st.sampled_from(["SSWS ", "Token token=", "id:", "Key id:", "key=", "7|"]), secrets.map("k{}k".format))
def test_any_key_is_found_after_any_prefix(prefix, key):
    assert key not in redactor([prefix + key])(f"({key})")


@pytest.fixture
def signed(api):
    return lambda key, **keys: function("f", api.url + "/x", key, headers={"X-Key": "{{key}}"}, **keys)


async def test_a_credential_is_redacted_before_the_result_is_cut(api, in_process, signed, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "sk-" + "7x" * 100)
    api.on("/x", lambda request: respond(body=f"got {request.headers['X-Key']}{'.' * 500}".encode())(request))
    answer = await (await in_process(signed(parameter("key", secret="KEY"), response={"maxBytes": 100}))).call()
    assert answer.json["data"].startswith("got [redacted]..")


async def test_another_functions_secret_and_one_in_a_file_or_a_location_never_come_back(api, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_OTHER", "other-0123456789")
    pdf = respond(body=b"%PDF other-0123456789", content_type="application/pdf")
    url = api.on("/x", {"keys": ["other-0123456789"]}, respond(201, location="/?k=other-0123456789"), pdf)
    relay = await in_process(function("f", url))
    assert (await relay.call()).json == {"keys": ["[redacted]"]}
    assert (await relay.call()).json["location"] == "/?k=[redacted]"
    assert (await relay.call()).media is None


async def test_each_tenant_has_its_own_secret(api, in_process, signed, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY_a", "from-a-variable")
    (tmp_path / "KEY_b-2").write_bytes(b"\xef\xbb\xbffrom-a-file\r\n")
    relay = await in_process(signed(parameter("key", secret="KEY_{{tenant}}")), secrets_dir=tmp_path)
    tenants = ["a", "b-2", "c", "../KEY_a", None]
    outcomes = [(await relay.call(context={"tenant": tenant})).outcome for tenant in tenants]
    assert outcomes == ["ok", "ok", "auth_failed", "invalid_message", "invalid_message"]
    assert [seen.headers["X-Key"] for seen in api.requests] == ["from-a-variable", "from-a-file"]


async def test_context_in_a_credentials_place_is_one_unless_it_says_otherwise(api, in_process, signed):
    api.on("/x", lambda request: {"saw": request.headers["X-Key"].removeprefix("Bearer ")})
    open_key = parameter("key", context="user", sensitive=False)
    relay = await in_process(signed(parameter("key", context="user")), signed(open_key) | {"name": "open"})
    answers = await relay.turn(("f", {}), ("open", {}), context={"user": "Bearer user-token-1"})
    assert [answer.json["saw"] for answer in answers] == ["[redacted]", "user-token-1"]
    for context in ({}, {"user": "a\nb"}, {"user": ["a"]}):
        assert (await relay.call(context=context)).outcome == "invalid_message"


async def test_a_function_is_inactive_until_its_secret_and_variable_are_set(api, in_process, signed):
    relay = await in_process(
        signed(parameter("key", secret="KEY")), function("g", "{{base}}/x", parameter("base", env="BASE"))
    )
    answers = await relay.turn(("f", {}), ("g", {}))
    assert [answer.outcome for answer in answers] == ["function_inactive"] * 2
    assert "KEY is not set" in answers[0].content and "TOOLRELAY_VAR_BASE is not set" in answers[1].content
    assert relay.executor.offered() == []


async def test_the_detailed_log_hides_short_secrets_and_any_credential_header(api, in_process, log, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_PIN", "4z!")
    api.on("/x", respond(set_cookie="session=from-the-api"))
    keys = function("f", api.url + "/x?pin={{pin}}", parameter("pin", secret="PIN"), parameter("t"), method="POST")
    keys |= {"headers": {"X-Auth-Token": "{{t}}", "Authorization": "as-written"}, "body": {"pin": "{{pin}}"}}
    down = keys | {"name": "down", "endpoint": f"http://127.0.0.1:{free_port()}/?pin={{{{pin}}}}", "retries": 0}
    answers = await (await in_process(keys, down, log_level="Detailed")).turn(
        ("f", {"t": "from-the-model"}), ("down", {})
    )
    assert [line["event"] for line in log[:3]] == ["http.request", "http.response", "call.finished"]
    assert (log[0]["url"], log[0]["body"]) == (api.url + "/x?pin=[redacted]", '{"pin":"[redacted]"}')
    for hidden in ("4z", "from-the-model", "as-written", "from-the-api"):
        assert hidden not in repr((log, answers))


@pytest.mark.parametrize(
    ("secret", "json_type", "keys"),
    [
        ("https://hooks.x.example:443/services/T1/Canary0123456789abc", "string", {"endpoint": "{{k}}"}),
        ('{"user": "me", "key": "Canary0123456789abc"}', "object", {"body": "{{k}}"}),
        ("Canary0123456789abc", "string", {"endpoint": "https://{{k}}.x.example"}),
    ],
)
async def test_a_credential_that_is_sent_in_another_shape_is_still_found(
    in_process, monkeypatch, secret, json_type, keys
):
    monkeypatch.setenv("TOOLRELAY_SECRET_K", secret)
    spec = function(
        "f", "https://x.example", parameter("k", json_type, secret="K"), method="POST", allowHosts="*.x.example"
    )
    [job] = (await in_process(spec | keys)).executor.admit([Call("1", "f", {})], Envelope()).jobs  # Sends nothing.
    assert "0123456789" not in repr(job.state.request.redacted(job.state.redactor))
    assert job.state.redactor.redact("Cannot POST Canary0123456789abc") == "Cannot POST [redacted]"


async def test_escaped_letters_and_base64_of_a_query_hide_no_credential(api, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_K", "canary/0123456789")
    cursor = base64.b64encode(b"k=canary%2F0123456789")
    bodies = [b'{"k": "\\u0063anary/01234%356789"}', b'{"next": "%b"}' % cursor, b'{"rate": "100%50 \\u0063"}']
    relay = await in_process(function("f", api.on("/x", *(respond(400, body) for body in bodies))))
    escaped, encoded, innocent = [(await relay.call()).error["body"] for _ in bodies]
    assert (escaped, innocent) == ({"k": "[redacted]"}, {"rate": "100%50 c"})
    assert "[redacted]" in encoded["next"]


async def test_ordinary_ids_in_the_context_stay_in_results_but_out_of_logs_and_the_key(api, in_process, log):
    body = {"order": 410000001, "user": 10000001, "mail": "ada@acme-corp.example", "next": "YWNtZS1jb3JwOjI="}
    ids = parameter("user", "integer", context="user"), parameter("tenant", context="tenant")
    keys = function("f", api.on("/x", body) + "?user={{user}}", *ids, headers={"X-Tenant": "{{tenant}}"})
    relay = await in_process(keys, log_level="Detailed")
    assert (await relay.call(context={"user": 10000001, "tenant": "acme-corp"})).json == body
    assert (log[0]["url"], log[0]["headers"]["X-Tenant"]) == (api.url + "/x?user=[redacted]", "[redacted]")
    assert relay.executor.offered()[0].open_context_keys == []


PLAIN = "plain-words-here"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("declared", "keys", "value", "is_hunted"),
    [
        ({}, {"body": {"owner": "{{v}}"}}, PLAIN, False),
        ({}, {"body": {"owner": "{{v}}"}}, "3f2b8c1e-7a54-4d09-b6e3-91c07d5a2f48", False),
        ({}, {"headers": {"X-Project-Key": "{{v}}"}}, PLAIN, False),
        ({"sensitive": True}, {"body": {"owner": "{{v}}"}}, PLAIN, True),
        ({"context": "refreshToken"}, {"body": {"owner": "{{v}}"}}, PLAIN, True),
        ({"context": "refreshToken", "sensitive": False}, {"body": {"owner": "{{v}}"}}, PLAIN, False),
        ({}, {"body": {"owner": "{{v}}"}}, "ghp_0123456789abcdefghij", True),
        ({}, {"headers": {"Authorization": "SSWS {{v}}"}}, PLAIN, True),
        ({}, {"headers": {"Cookie": "id={{v}}"}}, PLAIN, True),
        ({}, {"headers": {"X-On-Behalf": "Bearer {{v}}"}}, PLAIN, True),
        ({}, {"endpoint": "/x?a=1&api_key={{v}}"}, PLAIN, True),
        ({}, {"endpoint": "/x?api_key=1&a={{v}}"}, PLAIN, False),
        ({}, {"body": {"login": [{"password": "{{v}}"}]}}, PLAIN, True),
        ({}, {"body": '{"credentials": {"value": "{{v}}"}}'}, PLAIN, True),
        ({}, {"body": {"user[password]": "{{v}}"}, "headers": FORM}, PLAIN, True),
        ({}, {"body": "<a><s:Password>{{v}}</s:Password></a>", "headers": {"Content-Type": "text/xml"}}, PLAIN, True),
        ({}, {"auth": {"type": "basic", "username": "{{v}}", "password": "X"}}, PLAIN, True),
        ({}, {"auth": {"type": "basic", "username": "me", "password": "{{v}}"}}, PLAIN, True),
    ],
)
async def test_context_is_a_credential_by_its_mark_name_form_or_place(
    api, in_process, declared, keys, value, is_hunted
):
    api.on("/x", {"saw": value})
    spec = function("f", "/x", parameter("v", context="who") | declared, method="POST") | keys
    relay = await in_process(spec | {"endpoint": api.url + spec["endpoint"]})
    answer = await relay.call(context={"who": value, "refreshToken": value})
    assert answer.json == {"saw": "[redacted]" if is_hunted else value}


async def test_of_an_object_in_the_context_only_the_credentials_are_hunted(api, in_process):
    who = {"tenant": "acme-corp", "accessToken": PLAIN}
    keys = function("f", api.on("/x", who), parameter("v", "object", context="who"), method="POST", body="{{v}}")
    assert (await (await in_process(keys)).call(context={"who": who})).json == who | {"accessToken": "[redacted]"}


@pytest.mark.parametrize("padding", [0, 3 * 2**20], ids=["small", "read in another process"])
async def test_queries_see_the_body_as_sent_and_their_result_is_redacted(api, in_process, monkeypatch, padding):
    monkeypatch.setenv("TOOLRELAY_SECRET_STAGE", "production")
    monkeypatch.setenv("TOOLRELAY_SECRET_PIN", "12345678")
    url = api.on("/x", {"production": {"up": True}, "stage": "production", "pin": 12345678, "pad": "x" * padding})
    readings = [
        {"select": "[production.up, stage]"},
        {"select": "pin"},
        {"errorWhen": "stage == 'production' && stage"},
        {"select": "abs(stage)"},
    ]
    relay = await in_process(*(function(f"f{at}", url, response=each) for at, each in enumerate(readings)))
    selected, number, reported, mismatched = await relay.turn(*((f"f{at}", {}) for at in range(len(readings))))
    assert (selected.json, number.json, reported.error["body"]) == ([True, "[redacted]"], None, "[redacted]")
    assert mismatched.outcome == "bad_response" and "production" not in mismatched.content


@pytest.mark.parametrize(
    ("secret", "said", "shown"),
    [
        ("hunter2", "Bad key:\nhunter2, in ?a=x%20hunter2", "Bad key:\n[redacted], in ?a=x%20[redacted]"),
        ("p@ss1", "p%40ss1", "[redacted]"),
        ("a1b2", "ca1b2 a1b2c", "ca1b2 a1b2c"),
        ("admin", "role admin", "role admin"),
        ("1234", "order 1234", "order 1234"),
    ],
)
@pytest.mark.parametrize("padding", [0, 2**19], ids=["small", "large"])
async def test_a_short_key_that_a_call_sent_is_redacted_unless_it_could_be_chance(
    api, in_process, monkeypatch, secret, said, shown, padding
):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", secret)
    url = api.on("/x", {"said": said, "rest": " " * padding})
    keys = function("f", url, parameter("key", secret="KEY"), headers={"X-Key": "{{key}}"}, response={"select": "said"})
    assert (await (await in_process(keys)).call()).json == shown
