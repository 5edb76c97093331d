import asyncio
import base64
from urllib.parse import parse_qsl

import pytest

from tests.support import function, parameter
from tests.support.api import held_until, raw, respond

SECRET = "client s3cret/+"
KEY = parameter("key", secret="KEY")


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", SECRET)


@pytest.fixture
def oauth(api, other_api):
    other_api.on("/token", lambda _: {"access_token": f"token-number-{len(other_api.requests)}", "expires_in": 3600})
    auth = {"type": "oauth2", "tokenUrl": other_api.url + "/token", "clientId": "me", "clientSecret": "{{key}}"}
    return lambda *parameters, **keys: function("f", api.url + "/x", KEY, *parameters, method="POST", auth=auth | keys)


def tokens_seen(api):
    return [seen.headers["Authorization"].removeprefix("Bearer token-number-") for seen in api.requests]


async def test_basic_credentials_are_sent_and_never_come_back(api, in_process):
    url = api.on("/x", lambda request: {"saw": request.headers["Authorization"]})
    auth = {"type": "basic", "username": "{{user}}", "password": "{{key}}"}
    relay = await in_process(function("f", url, KEY, parameter("user"), auth=auth))
    assert (await relay.call("f", {"user": "é"})).json == {"saw": "Basic [redacted]"}
    assert base64.b64decode(api.requests[0].headers["Authorization"][6:]).decode() == f"é:{SECRET}"
    assert (await relay.call("f", {"user": "a:b"})).outcome == "invalid_arguments"


async def test_one_token_request_serves_all_the_calls_that_wait(api, other_api, in_process, oauth, log):
    api.on("/x", lambda request: {"saw": request.headers["Authorization"]})
    relay = await in_process(oauth(scopes=["a", "b"], params={"audience": "shop"}), log_level="Detailed")
    answers = [*await asyncio.gather(*(relay.call() for _ in range(50))), await relay.call()]
    assert {answer.content for answer in answers} == {'{"saw":"Bearer [redacted]"}'}
    [asked] = other_api.requests
    assert dict(parse_qsl(asked.body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "a b",
        "audience": "shop",
    }
    assert base64.b64decode(asked.headers["Authorization"][6:]) == b"me:client+s3cret%2F%2B"
    assert "token-number" not in repr(log)


async def test_tokens_are_cached_per_rendered_credentials(api, other_api, in_process, oauth):
    keys = oauth(
        parameter("r", context="r"), grant="refresh_token", clientAuth="body", params={"refresh_token": "{{r}}"}
    )
    relay = await in_process(keys)
    for user in "aba":
        await relay.call(context={"r": user})
    assert tokens_seen(api) == ["1", "2", "1"]
    form = dict(parse_qsl(other_api.requests[1].body.decode()))
    assert form == {"grant_type": "refresh_token", "refresh_token": "b", "client_id": "me", "client_secret": SECRET}


async def test_a_refused_token_is_renewed_once_for_all_calls(api, other_api, in_process, oauth):
    api.on("/x", lambda request: 401 if request.headers["Authorization"].endswith("1") else 200)
    relay = await in_process(oauth())
    assert {answer.outcome for answer in await asyncio.gather(*(relay.call() for _ in range(10)))} == {"ok"}
    assert len(other_api.requests) == 2
    api.on("/x", 401)
    assert ((await relay.call()).error["status"], tokens_seen(api)[-2:]) == (401, ["2", "3"])


async def test_an_expired_token_is_not_used(api, other_api, in_process, oauth):
    relay = await in_process(oauth())
    other_api.on("/token", lambda _: {"access_token": f"token-number-{len(other_api.requests)}", "expires_in": "0"})
    await relay.turn(("f", {}), ("f", {}))
    assert tokens_seen(api) == ["1", "2"]


async def test_a_write_is_not_repeated_for_a_401_from_its_result_page(api, in_process, oauth):
    api.on("/x", respond(303, location="/result"))
    api.on("/result", 401)
    assert ((await (await in_process(oauth())).call()).outcome, api.paths()) == ("outcome_unknown", ["/x", "/result"])


async def test_without_a_token_nothing_is_sent_and_the_next_call_asks_again(api, other_api, in_process, oauth):
    relay = await in_process(oauth() | {"timeout": 1})
    refusal = respond(400, f'{{"error": "invalid_client", "error_description": "{SECRET}"}}'.encode())
    release = asyncio.Event()
    other_api.on("/token", refusal, held_until(release, {"access_token": "token-number-9"}))
    refused, slow = await relay.call(), await relay.call()
    assert (refused.outcome, slow.outcome, api.requests) == ("auth_failed", "auth_failed", [])
    assert "400 (invalid_client: [redacted])" in refused.content
    release.set()
    assert (await relay.call()).outcome == "ok"
    assert len(other_api.requests) == 2


async def test_a_token_is_redacted_from_other_functions_results_too(api, in_process, oauth):
    relay = await in_process(oauth(), function("log", api.on("/log", {"saw": "token-number-1"})))
    assert [answer.json for answer in await relay.turn(("f", {}), ("log", {}))][1] == {"saw": "[redacted]"}


async def test_a_failed_renewal_does_not_call_a_sent_request_unsent(api, other_api, in_process, oauth):
    relay = await in_process(oauth())
    api.on("/x", 401)
    other_api.on("/token", {"access_token": "token-number-1"}, 500)
    assert (await relay.call()).error["status"] == 401


@pytest.mark.parametrize("blip", [503, 500, respond(429, retry_after="0"), raw()])
async def test_a_blip_of_the_token_endpoint_fails_no_call(other_api, in_process, oauth, blip):
    relay = await in_process(oauth() | {"retries": 0})
    other_api.on("/token", blip, {"access_token": "token-number-1"})
    assert {answer.outcome for answer in await asyncio.gather(*(relay.call() for _ in range(20)))} == {"ok"}
    assert len(other_api.requests) == 2


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
async def test_a_token_endpoint_may_answer_with_a_form(api, other_api, in_process, oauth, content_type):
    relay = await in_process(oauth())
    forms = b"error=bad_code&error_description=Too+old", b"access_token=token-number-%2B1&expires_in=60\n"
    other_api.on("/token", *[respond(body=form, content_type=content_type) for form in forms])
    assert "(bad_code: Too old)" in (await relay.call()).error["message"]
    assert ((await relay.call()).outcome, tokens_seen(api)) == ("ok", ["+1"])


async def test_a_token_endpoints_long_retry_after_reaches_the_model(api, other_api, in_process, oauth):
    relay = await in_process(oauth())
    other_api.on("/token", respond(429, retry_after="3600"))
    error = (await relay.call()).error
    assert (error["code"], error["retryAfter"], len(other_api.requests), api.requests) == ("auth_failed", 3600, 1, [])


async def test_a_huge_answer_of_a_token_endpoint_is_not_parsed(other_api, in_process, oauth):
    relay = await in_process(oauth())
    other_api.on("/token", *({"access_token": "token-number-1", "pad": "x" * size} for size in (2**20, 2**16)))
    assert "too large for a token" in (await relay.call()).error["message"]
    assert (await relay.call()).outcome == "ok"
