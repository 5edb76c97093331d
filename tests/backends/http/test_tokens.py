import asyncio
import base64
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import jwt
import pytest
import yaml_rs
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support import function, parameter
from tests.support.api import raw, respond
from tests.support.catalog import checked
from tests.support.docs import blocks

KEY = parameter("key", secret="KEY")
RSA, EC = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())
JWT = {"type": "jwt", "key": "{{key}}", "claims": {"iss": "app"}}
OPENSSH = EC.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
).decode()


def pem(key, encryption=None):
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(encoding, form, encryption or serialization.NoEncryption()).decode()


def claims_in(seen, key=RSA, algorithm="RS256"):
    return jwt.decode(seen.headers["Authorization"].removeprefix("Bearer "), key.public_key(), [algorithm])


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", pem(RSA))


@pytest.fixture
def login(api, other_api):
    other_api.on("/login", lambda _: {"data": {"token": f"token-number-{len(other_api.requests)}"}})
    auth = {"type": "login", "request": {"endpoint": other_api.url + "/login"}, "token": "data.token"}
    return lambda *parameters, **keys: function("f", api.url + "/x", *parameters, method="POST", auth=auth | keys)


@pytest.mark.parametrize(
    ("key", "algorithm"),
    [(RSA, "RS256"), (RSA, "PS384"), (EC, "ES256"), (ed25519.Ed25519PrivateKey.generate(), "EdDSA")],
)
async def test_a_jwt_is_signed_for_its_claims_and_never_comes_back(api, in_process, monkeypatch, log, key, algorithm):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", pem(key).replace("\n", "\\r\\n" if key is EC else "\\n"))
    url = api.on("/x", lambda request: {"saw": request.headers["Authorization"]})
    auth = JWT | {"algorithm": algorithm, "lifetime": 600, "claims": {"app": "{{app}}", "of": ["u-{{app}}"]}}
    keys = function("f", url, KEY, parameter("app", "integer", context="app"), auth=auth)
    relay = await in_process(keys, log_level="Detailed")
    assert {(await relay.call(context={"app": app})).content for app in (7, 8)} == {'{"saw":"Bearer [redacted]"}'}
    first, second = (claims_in(seen, key, algorithm) for seen in api.requests)
    assert (first, second["app"]) == ({"app": 7, "of": ["u-7"], "iat": first["iat"], "exp": first["iat"] + 600}, 8)
    assert abs(first["iat"] - time.time()) < 60 and "eyJ" not in repr(log)


@pytest.mark.parametrize(
    ("text", "algorithm", "cause"),
    [
        ("no key at all", "RS256", "should be a private key in PEM"),
        (pem(RSA)[:200] + pem(RSA)[400:], "RS256", "is a malformed PEM"),
        (pem(EC, serialization.BestAvailableEncryption(b"words")), "ES256", "is a private key with a passphrase"),
        (OPENSSH, "ES256", "is in OpenSSH's format"),
        (pem(EC), "RS256", "is not the kind of key that the algorithm RS256 takes"),
        (pem(RSA), "ES256", "is not the kind of key that the algorithm ES256 takes"),
        (pem(EC), "ES384", "is not the kind of key that the algorithm ES384 takes"),
        (pem(RSA), "HS256", "is not the kind of key that the algorithm HS256 takes"),
    ],
    ids=range(8),
)
async def test_an_unusable_key_is_named_and_nothing_is_sent(api, in_process, monkeypatch, text, algorithm, cause):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", text)
    answer = await (await in_process(function("f", api.url, KEY, auth=JWT | {"algorithm": algorithm}))).call()
    assert (answer.outcome, api.requests) == ("auth_failed", [])
    assert answer.error["message"].startswith(f"The secret KEY {cause}")


async def test_each_request_of_the_jwt_bearer_grant_has_a_new_assertion(api, other_api, in_process):
    url = other_api.on("/token", 503, {"access_token": "token-number-1"})
    auth = {"type": "oauth2", "tokenUrl": url, "assertion": {"key": "{{key}}", "claims": {"sub": "{{user}}"}}}
    relay = await in_process(function("f", api.url, KEY, parameter("user", context="user"), auth=auth))
    assert [(await relay.call(context={"user": "ada"})).outcome for _ in range(2)] == ["ok", "ok"]
    forms = [dict(parse_qsl(seen.body.decode())) for seen in other_api.requests]
    assert [form["grant_type"] for form in forms] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"] * 2
    claims = [jwt.decode(form["assertion"], RSA.public_key(), ["RS256"]) for form in forms]
    assert ({each["sub"] for each in claims}, len({each["jti"] for each in claims})) == ({"ada"}, 2)

    def refuse(_request):
        told = b"error=invalid_grant&error_description=" + other_api.requests[-1].body.partition(b"assertion=")[2]
        return respond(400, told)(None)

    other_api.on("/token", refuse)
    assert "400 (invalid_grant: [redacted])" in (await relay.call(context={"user": "bob"})).content


async def test_a_login_may_sign_in_with_a_jwt_as_a_github_app_does(api, other_api, in_process, login, log):
    api.on("/x", lambda request: {"saw": request.headers["Authorization"]})
    keys = login(KEY, request={"endpoint": other_api.url + "/login", "auth": JWT})
    relay = await in_process(keys, keys | {"name": "g"}, log_level="Detailed")
    answers = await asyncio.gather(*(relay.call(name) for name in "fg" * 5))
    assert {answer.content for answer in answers} == {'{"saw":"Bearer [redacted]"}'}
    assert [(seen.method, claims_in(seen)["iss"]) for seen in other_api.requests] == [("POST", "app")]
    assert "token-number" not in repr(log)


async def test_a_login_renews_the_token_that_it_signs_in_with(api, other_api, in_process, login):
    auth = {"type": "oauth2", "tokenUrl": api.on("/token", {"access_token": "revoked"}, {"access_token": "good"})}
    relay = await in_process(login(request={"endpoint": other_api.url + "/login", "auth": auth}))
    other_api.on("/login", 401, {"data": {"token": "token-number-1"}})
    assert (await relay.call()).outcome == "ok"
    assert [seen.headers["Authorization"] for seen in other_api.requests] == ["Bearer revoked", "Bearer good"]


async def test_each_user_has_a_login_of_their_own_in_the_header_that_the_file_names(api, other_api, in_process, login):
    headers = {"Content-Type": "multipart/form-data"}
    request = {"endpoint": other_api.url + "/login", "headers": headers, "body": {"password": "{{p}}"}}
    relay = await in_process(login(parameter("p", context="p"), request=request, header="X-Session", prefix=""))
    for password in "aba":
        await relay.call(context={"p": password})
    assert [seen.headers["X-Session"] for seen in api.requests] == [f"token-number-{each}" for each in "121"]


async def test_a_logins_endpoint_may_follow_its_apis_base_url(api, in_process):
    api.on("/v1/login", respond(body=base64.b64encode(b"a plain token")))
    auth = {"type": "login", "request": {"endpoint": "/login"}, "token": "@"}
    relay = await in_process({"api": "a", "baseUrl": api.url + "/v1", "auth": auth, "functions": [function("f", "/x")]})
    assert ((await relay.call()).outcome, api.paths()) == ("ok", ["/v1/login", "/v1/x"])
    assert api.requests[1].headers["Authorization"] == "Bearer YSBwbGFpbiB0b2tlbg=="


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("header('X-Token')", respond(201, x_token="token-number-7")),
        ('answer.session."@token"', respond(body=b'<answer><session token="token-number-7"/></answer>')),
        ("token", respond(body=b"user=me&token=token-number-7")),
    ],
)
async def test_a_token_may_come_in_a_header_xml_or_a_form(api, other_api, in_process, login, query, answer):
    other_api.on("/login", answer)
    await (await in_process(login(token=query))).call()
    assert api.requests[0].headers["Authorization"] == "Bearer token-number-7"


@pytest.mark.parametrize("seconds", [-5, 3600])
@pytest.mark.parametrize(
    ("key", "write"),
    [
        ("expiresIn", str),
        ("expiresAt", lambda seconds: int(time.time() + seconds)),
        ("expiresAt", lambda seconds: int(time.time() + seconds) * 1000),
        ("expiresAt", lambda seconds: f"{datetime.now(UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"),
        ("expiresAt", lambda seconds: f"{datetime.now(UTC) + timedelta(hours=2, seconds=seconds):%FT%T}+0200"),
    ],
)
async def test_a_login_lasts_as_long_as_its_answer_says(other_api, in_process, login, key, write, seconds):
    relay = await in_process(login(**{key: "end"}))
    other_api.on("/login", {"data": {"token": "token-number-1"}, "end": write(seconds)})
    await relay.turn(("f", {}), ("f", {}))
    assert len(other_api.requests) == (2 if seconds < 0 else 1)


async def test_a_failed_login_says_why_and_shows_no_token(api, other_api, in_process, login):
    relay = await in_process(login())
    other_api.on("/login", respond(401, b'{"message": "Bad credentials"}'), {"elsewhere": "token-number-1"})
    refused, missed = await relay.call(), await relay.call()
    assert (refused.outcome, missed.outcome, api.requests) == ("auth_failed", "auth_failed", [])
    assert "401 (Bad credentials)" in refused.content
    assert "'auth.token' finds no token" in missed.content and "token-number" not in missed.content


@pytest.mark.parametrize(
    ("renew_on", "answers", "outcome", "tokens"),
    [
        (None, [401, 200, 200], "ok", "122"),
        ([403], [403, 403, 200], "http_error", "122"),
        ([403], [401, 200], "http_error", "11"),
        ([], [401, 200], "http_error", "11"),
        # The write may have run, so only the next call gets the new token.
        ([500], [500, 200], "outcome_unknown", "12"),
        (None, [raw(b"HTTP/1.1 401 No\r\nContent-Length: 9\r\n\r\n"), 200], "outcome_unknown", "12"),
    ],
)
async def test_a_write_is_sent_again_only_after_a_plain_refusal(
    api, in_process, login, renew_on, answers, outcome, tokens
):
    api.on("/x", *answers)
    relay = await in_process(login(renewOn=renew_on))
    assert [(await relay.call()).outcome for _ in range(2)] == [outcome, "ok"]
    assert "".join(seen.headers["Authorization"][-1] for seen in api.requests) == tokens


LOGIN = {"type": "login", "request": {"endpoint": "https://x.example/login"}, "token": "token"}


@pytest.mark.parametrize(
    ("auth", "error"),
    [
        (JWT | {"claims": {"exp": 1}}, "which the worker fills"),
        (JWT | {"algorithm": "none"}, "'auth.algorithm' should be"),
        (JWT | {"renewOn": [200]}, "'auth.renewOn.0' should be"),
        (LOGIN | {"expiresIn": "a", "expiresAt": "b"}, "Keep one"),
        (LOGIN | {"expiresIm": "a"}, "Did you mean 'expiresIn'?"),
        (LOGIN | {"header": "Host"}, "belongs to the connection"),
        (LOGIN | {"request": {"endpoint": "/login"}}, "'request.endpoint' that should start with http"),
        (LOGIN | {"request": {"endpoint": "https://{{host}}/login"}}, "lets the model pick the host"),
        (LOGIN | {"request": LOGIN["request"] | {"auth": LOGIN}}, "'auth.request.auth' should have a 'type' of"),
        (LOGIN | {"request": LOGIN["request"] | {"bodi": {}}}, "Did you mean 'body'?"),
    ],
)
def test_a_mistake_in_a_token_scheme_is_named(auth, error):
    assert error in " ".join(checked(function("f", "https://x.example", KEY, parameter("host"), auth=auth)).errors)


def test_every_function_on_the_page_is_valid():
    assert {tuple(checked(yaml_rs.loads(text)).errors) for text in blocks("docs/signing-in.md", "yaml")} == {()}
