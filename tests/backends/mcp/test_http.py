"""MCP servers with a URL: sessions, credentials, and what is never sent twice."""

import asyncio
import hashlib
import hmac
import json
import ssl
import time

import pytest
import trustme
from aiohttp import web

from tests.support import parameter, until
from tests.support.api import held_until, open_api, raw, respond
from tests.support.catalog import write_functions
from tests.support.mcp_functions import ScriptedServer, server, tool
from tests.support.scripted_mcp import NEW, OLD, text
from toolrelay import Client
from toolrelay.backends.mcp import http_calls, pool
from toolrelay.core.calls import Actor

PER_TENANT = {"headers": {"X-Key": "{{key}}"}, "parameters": [parameter("key", secret="KEY_{{tenant}}")]}


@pytest.fixture
def mcp(api):
    return ScriptedServer(api)


@pytest.fixture
def keys(monkeypatch):
    for tenant in "abc":
        monkeypatch.setenv(f"TOOLRELAY_SECRET_KEY_{tenant}", f"the-key-of-{tenant}")


def events(*lines):
    return respond(body="".join(f"{line}\n\n" for line in lines).encode(), content_type="text/event-stream")


async def test_many_calls_share_one_session_which_ends_with_the_client(mcp, tmp_path):
    async with Client.embedded(write_functions(tmp_path, [server(mcp.url)])) as relay:
        results = await asyncio.gather(*(relay.call("write", {"action": str(n)}) for n in range(10)))
    assert [result.json() for result in results] == [{"action": str(n)} for n in range(10)]
    greeting = ["server/discover", "initialize", "notifications/initialized", "GET"]
    assert mcp.methods() == [*greeting, *["tools/call"] * 10, "DELETE"]
    assert {call.headers["Mcp-Protocol-Version"] for call in mcp.calls} == {OLD}
    assert mcp.sessions == {}


async def test_the_new_protocol_has_no_session_and_mirrors_marked_arguments(api, in_process):
    mcp = ScriptedServer(api, NEW)
    relay = await in_process(server(mcp.url, tool("f", parameter("region", schema={"x-mcp-header": "Region"}))))
    trace = f"00-{'1' * 32}-{'2' * 16}-01"
    assert (await relay.call("f", {"region": "eu"}, traceparent=trace)).json == {"region": "eu"}
    assert mcp.methods() == ["server/discover", "tools/call"]
    headers = mcp.calls[0].headers
    assert (headers["Mcp-Name"], headers["Mcp-Param-Region"], headers["traceparent"]) == ("f", "eu", trace)


@pytest.mark.parametrize(
    "refusal", [lambda: web.Response(status=404), lambda: web.Response(status=400, text="No valid session ID provided")]
)
async def test_a_write_goes_on_to_a_new_session_when_the_server_has_lost_its_own(mcp, in_process, refusal):
    mcp.on_lost_session = refusal
    relay = await in_process(server(mcp.url))
    await relay.call("read")
    mcp.sessions.clear()
    results = await asyncio.gather(*(relay.call("write") for _ in range(5)))
    assert [result.outcome for result in results] == ["ok"] * 5
    assert (len(mcp.calls), len(mcp.sessions)) == (6, 1)


async def test_a_404_for_the_result_of_a_write_is_not_taken_for_a_lost_session(api, mcp, in_process):
    mcp.on_call = [respond(303, location=api.on("/result", 404))]
    relay = await in_process(server(mcp.url))
    assert ((await relay.call("write")).outcome, len(mcp.calls)) == ("outcome_unknown", 1)


async def test_a_server_that_loses_every_session_is_asked_only_twice(mcp, in_process):
    mcp.on_call = [404] * 5
    relay = await in_process(server(mcp.url))
    assert (await relay.call("write")).error["status"] == 404
    assert len(mcp.calls) == 2


@pytest.mark.parametrize(
    ("answer", "read_outcome"),
    [
        (raw(), "ok"),
        (502, "ok"),
        (events(": nothing"), "ok"),
        (events("id: 1\nretry: 1\ndata:"), "ok"),
        (500, "http_error"),
        (202, "bad_response"),
        (respond(body=b"<html>Sign in</html>"), "bad_response"),
        ({"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "Internal error"}}, "api_error"),
    ],
)
async def test_a_write_without_a_clear_answer_is_in_doubt_and_not_repeated(mcp, in_process, answer, read_outcome):
    relay = await in_process(server(mcp.url))
    mcp.on_call = [answer]
    assert (await relay.call("write")).outcome == "outcome_unknown"
    assert len(mcp.calls) == 1
    mcp.on_call = [answer]
    assert (await relay.call("read")).outcome == read_outcome


@pytest.mark.parametrize("answer", [raw(), 503, respond(body=b"<html>"), held_until(asyncio.Event())])
async def test_a_write_whose_session_never_opened_was_not_sent(api, in_process, answer):
    relay = await in_process(server(api.on("/mcp", answer), timeout=0.3, retries=0))
    assert (await relay.call("write")).outcome == "unreachable"
    assert "tools/call" not in [seen.json["method"] for seen in api.requests]


async def test_a_refused_key_reaches_every_call_that_waited_for_the_session(api, in_process):
    relay = await in_process(server(api.on("/mcp", respond(401, b"Bad key"))))
    results = await asyncio.gather(relay.call("read"), relay.call("write"))
    assert [(each.outcome, each.error["status"], each.error["body"]) for each in results] == [
        ("http_error", 401, "Bad key")
    ] * 2


async def test_a_stream_that_ends_early_is_resumed_without_a_second_call(mcp, in_process):
    def rest(request):
        answer = {"jsonrpc": "2.0", "id": mcp.calls[0].json["id"], "result": text("late")}
        return events(f"data: {json.dumps(answer)}")(request) if request.headers.get("Last-Event-ID") == "7" else 405

    mcp.on_call, mcp.on_get = [events("id: 7\nretry: 1\ndata:")], rest
    relay = await in_process(server(mcp.url))
    assert (await relay.call("write")).content == "late"
    assert len(mcp.calls) == 1


@pytest.mark.slow
async def test_only_a_read_is_cancelled_at_the_server_when_its_time_is_up(mcp, in_process):
    relay = await in_process(server(mcp.url))
    await relay.call("read")
    mcp.on_call = [lambda _: asyncio.Event().wait()] * 2
    results = await asyncio.gather(*(relay.call(name, deadline=time.monotonic() + 1) for name in ("write", "read")))
    assert [result.outcome for result in results] == ["outcome_unknown", "timeout"]
    cancels = await until(lambda: [seen.json for seen in mcp.api.requests if b"cancelled" in seen.body])
    read = [call.json for call in mcp.calls if call.json["params"]["name"] == "read"][-1]
    assert [cancel["params"]["requestId"] for cancel in cancels] == [read["id"]]


@pytest.mark.parametrize(
    "answer", [events("data: " + "x" * 2**24), respond(body=b" " * (2**24 + 1))], ids=["sse", "json"]
)
async def test_an_answer_over_the_limit_is_refused(mcp, in_process, answer):
    mcp.on_call = [answer]
    relay = await in_process(server(mcp.url))
    assert "over the limit of 16 MiB" in (await relay.call("read")).error["message"]


async def test_each_credential_has_a_session_of_its_own_and_their_number_is_bounded(mcp, in_process, keys, monkeypatch):
    monkeypatch.setattr(http_calls, "MAX_SESSIONS", 2)
    relay = await in_process(server(mcp.url, **PER_TENANT))
    results = await asyncio.gather(*(relay.call("write", actor=Actor(tenant)) for tenant in "abcabc"))
    assert {(result.outcome, result.content) for result in results} == {("ok", "{}")}
    sent = [seen.headers for seen in mcp.api.requests if "Mcp-Session-Id" in seen.headers]
    pairs = {(headers["Mcp-Session-Id"], headers["X-Key"]) for headers in sent}
    assert len(pairs) == len(dict(pairs))
    assert set(dict(pairs).values()) == {f"the-key-of-{tenant}" for tenant in "abc"}
    await until(lambda: len(mcp.sessions) == 2)


async def test_an_idle_session_is_ended(mcp, in_process, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    relay = await in_process(server(mcp.url))
    await relay.call("read")
    await until(lambda: not mcp.sessions)
    assert (await relay.call("read")).outcome == "ok"


async def test_a_refused_token_is_renewed_and_gets_a_session_of_its_own(mcp, other_api, in_process):
    tokens = other_api.on("/token", {"access_token": "the-first-token"}, {"access_token": "the-second-token"})
    relay = await in_process(server(mcp.url, auth={"type": "oauth2", "tokenUrl": tokens, "clientId": "me"}))
    mcp.on_call = [401]
    assert "the-second-token" not in (await relay.call("write", {"action": "the-second-token"})).content
    owners = [mcp.sessions[call.headers["Mcp-Session-Id"]]["Authorization"] for call in mcp.calls]
    assert owners == [call.headers["Authorization"] for call in mcp.calls]
    assert owners == ["Bearer the-first-token", "Bearer the-second-token"]


async def test_each_connected_account_has_a_session_of_its_own(mcp, other_api, tmp_path):
    auth = {"type": "connection", "authorizeUrl": other_api.url, "tokenUrl": other_api.url, "clientId": "me"}
    async with Client.embedded(write_functions(tmp_path, [server(mcp.url, auth=auth)])) as relay:
        assert (await relay.call("write", actor={"user": "ada"})).outcome == "auth_required"
        for user, token in [("ada", "token-of-ada"), ("bob", "token-of-bob"), ("ada", "her-other-account")]:
            await relay.save_connection("server", {"access_token": token}, actor={"user": user})
            assert (await relay.call("write", {"action": token}, actor={"user": user})).json() == {
                "action": "[redacted]"
            }
            session = mcp.sessions[mcp.calls[-1].headers["Mcp-Session-Id"]]
            assert session["Authorization"] == mcp.calls[-1].headers["Authorization"] == f"Bearer {token}"


async def test_a_client_certificate_is_presented(in_process, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    monkeypatch.setenv(
        "TOOLRELAY_SECRET_PEM", authority.issue_cert("me").private_key_and_cert_chain_pem.bytes().decode()
    )
    keys = {"tls": {"cert": "{{pem}}", "key": "{{pem}}"}, "parameters": [parameter("pem", secret="PEM")]}
    async with open_api(context) as api:
        relay = await in_process(server(ScriptedServer(api).url, **keys), ca_file=ca_file)
        assert (await relay.call("write")).content == "{}"


async def test_every_request_is_signed_over_its_own_body(mcp, in_process, keys):
    signed = {"message": "{{request.method}}{{request.body}}", "headers": {"X-Signature": "{{request.signature}}"}}
    auth = {"type": "hmac", "key": "{{key}}", **signed}
    relay = await in_process(server(mcp.url, auth=auth, parameters=[parameter("key", secret="KEY_a")]))
    assert (await relay.call("write")).outcome == "ok"
    for seen in mcp.api.requests:
        signature = hmac.new(b"the-key-of-a", seen.method.encode() + seen.body, hashlib.sha256).hexdigest()
        assert seen.headers["X-Signature"] == signature


async def test_the_egress_rules_apply(mcp, other_api, in_process):
    by_context = {"parameters": [parameter("host", context="host")], "allowHosts": ["*"]}
    relay = await in_process(server("http://{{host}}/mcp", **by_context))
    assert (await relay.call("read", context={"host": mcp.api.host})).outcome == "blocked"
    assert mcp.api.requests == []
    mcp.on_call = [respond(307, location=other_api.url)]
    assert (await (await in_process(server(mcp.url))).call("write")).outcome == "blocked"
    assert other_api.requests == []


async def test_a_breaker_opens_for_a_server_that_keeps_failing(mcp, in_process, log):
    mcp.on_call = [503] * 2
    relay = await in_process(server(mcp.url, retries=0, circuitBreaker={"failures": 2}))
    assert [(await relay.call("read")).error["status"] for _ in range(2)] == [503, 503]
    assert "circuit.opened" in [line["event"] for line in log]
