"""Making, using and removing connections."""

import asyncio

import pytest
from aiohttp import web
from yarl import URL

from tests.support import function, mcp_functions, parameter, until
from tests.support.api import respond
from tests.support.oauth import CLIENT_SECRET, crm
from toolrelay import ToolrelayError
from toolrelay.backends.http.auth import tokens
from toolrelay.backends.http.grants import blips, consent
from toolrelay.catalog.apis import check_entries
from toolrelay.core.calls import Actor, Envelope
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.encryption_keys import new_key
from toolrelay.local.valkey import Valkey

ADA, BOB = {"tenant": "acme", "user": "ada"}, {"tenant": "acme", "user": "bob"}
DONE = "https://app.example/done"


async def user_of(relay, actor):
    result = await relay.call("me", actor=actor)
    return result.json()["user"] if result.ok else result.outcome


async def test_each_user_calls_with_the_account_that_they_connected(open_relay, provider):
    relay = await open_relay(
        crm(provider.url, scopes=["read", "write"], params={"prompt": "consent"}), log_level="Detailed"
    )
    url = await relay.connect_url("crm", actor=ADA, redirect_uri=DONE)
    expected = {"scope": "read write", "prompt": "consent", "client_id": "app", "code_challenge_method": "S256"}
    assert URL(url).query.items() >= expected.items() and CLIENT_SECRET not in url
    assert await relay.finish_connection(provider.agree(url, "ada"), actor=ADA) == "crm"
    await relay.save_connection("crm", provider.grant("bob"), actor=BOB)
    assert (await relay.call("me", actor=ADA)).json() == {"user": "ada", "token": "[redacted]"}
    others = [BOB, {"tenant": "other", "user": "ada"}, {"user": "ada"}, {"tenant": "acme"}, None]
    outcomes = ["bob", "auth_required", "auth_required", "invalid_message", "invalid_message"]
    assert [await user_of(relay, actor) for actor in others] == outcomes


async def test_a_connection_belongs_to_its_token_url_and_client_id_and_may_be_a_tenants(open_relay, provider):
    relay = await open_relay(crm(provider.url, per="tenant"))
    await relay.save_connection("crm", provider.grant("acme"), actor=ADA)
    assert [await user_of(relay, each) for each in (BOB, {"user": "ada"})] == ["acme", "invalid_message"]
    assert await user_of(await open_relay(crm(provider.url, per="tenant") | {"api": "renamed"}), BOB) == "acme"
    for change in ({"clientId": "other"}, {"tokenUrl": f"{provider.url}/other"}, {"per": "user"}):
        assert await user_of(await open_relay(crm(provider.url, **{"per": "tenant"} | change)), ADA) == "auth_required"


async def test_a_client_may_be_each_tenants_own_and_connecting_needs_only_what_auth_uses(open_relay, provider):
    keys = crm(provider.url, clientId="{{client}}") | {"headers": {"X-Region": "{{region}}"}}
    keys["parameters"] += [parameter("client", context="client"), parameter("region", context="region")]
    relay = await open_relay(keys)
    with pytest.raises(ToolrelayError, match="context has no 'client'"):
        await relay.disconnect("crm", actor=ADA)
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA, context={"client": "a"})
    results = [await relay.call("me", actor=ADA, context={"client": each, "region": "eu"}) for each in "ab"]
    assert [result.outcome for result in results] == ["ok", "auth_required"]


async def test_auth_required_names_the_api_and_is_never_ignored(open_relay):
    relay = await open_relay(on_error="Ignore")
    result = await relay.call("note", actor=ADA)
    assert (result.error["code"], result.error["api"]) == ("auth_required", "crm")
    assert "not sent" in result.error["message"]
    turn = [{"type": "tool_use", "id": "call_1", "name": "note", "input": {}}]
    assert (await relay.answer(turn, actor=ADA)).results[0].error == result.error


async def test_a_write_that_needed_a_connection_may_be_sent_again_under_its_id(open_relay, provider, valkey):
    relay = await open_relay(ledger_url=valkey.url)
    for cause in ("not been made", "revoked"):
        message_id = f"{provider.url} {cause}"
        assert cause in (await relay.call("note", actor=ADA, message_id=message_id)).error["message"]
        await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
        assert (await relay.call("note", actor=ADA, message_id=message_id)).ok
        provider.revoked.add("ada")


async def test_a_save_that_is_delivered_again_does_not_bring_a_spent_token_back(open_relay, provider):
    relay, body = await open_relay(), {"api": "crm", "tokens": provider.grant("ada", 0)}
    for is_redelivered in (False, True):
        envelope = Envelope(message_id="one", redelivered=is_redelivered, actor=Actor(**ADA))
        await relay._route.executor.connector.answer(ConnectionRequest.SAVE, body, envelope)
        assert await user_of(relay, ADA) == "ada"


async def test_a_change_has_reached_every_worker_when_it_returns(open_relay, provider):
    relay, other = await open_relay(), await open_relay()
    for account in ("first", "second"):
        await relay.save_connection("crm", provider.grant(account), actor=ADA)
        assert await user_of(other, ADA) == account
    await relay.disconnect("crm", actor=ADA)
    assert await user_of(other, ADA) == "auth_required"


async def test_a_state_works_once_and_for_its_actor_alone(open_relay, provider):
    relay = await open_relay()
    back = provider.agree(await relay.connect_url("crm", actor=ADA, redirect_uri=DONE), "ada")
    for actor in (BOB, {"user": "ada"}, {}):
        with pytest.raises(ToolrelayError, match="another actor"):
            await relay.finish_connection(back, actor=actor)
    await relay.finish_connection(back, actor=ADA)
    with pytest.raises(ToolrelayError, match="used already"):
        await relay.finish_connection(back, actor=ADA)
    assert [await user_of(relay, each) for each in (ADA, BOB)] == ["ada", "auth_required"]


async def test_bad_input_names_its_cause_and_leaves_the_connection(open_relay, provider, monkeypatch):
    broken = {"api": "broken", "baseUrl": provider.url, "auth": {"type": "connection"}}
    relay = await open_relay(crm(provider.url), {"api": "plain", "baseUrl": provider.url}, broken)
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA)

    async def come_back(**query):
        url = URL(provider.agree(await relay.connect_url("crm", actor=ADA, redirect_uri=DONE), "eve"))
        await relay.finish_connection(url.update_query(query), actor=ADA)

    async def come_back_late():
        monkeypatch.setattr(consent, "STATE_LIFETIME", 1e-9)
        url = await relay.connect_url("crm", actor=ADA, redirect_uri=DONE)
        await relay.finish_connection(provider.agree(url, "eve"), actor=ADA)

    provider.failures = [
        respond(401, b'{"error": "invalid_client", "error_description": "%b"}' % CLIENT_SECRET.encode())
    ]
    causes = {
        r"answered 401 \(invalid_client: \[redacted\]\)": come_back(),
        "invalid_grant": come_back(code="wrong"),
        "access_denied: Not today": come_back(error="access_denied", error_description="Not today"),
        "'state' is unknown": come_back(state="made-up"),
        "over 10 minutes old": come_back_late(),
        "whole URL that the user came back to": relay.finish_connection(DONE, actor=ADA),
        "no API 'cmr'": relay.disconnect("cmr", actor=ADA),
        "plain has no connections": relay.disconnect("plain", actor=ADA),
        "broken has errors": relay.disconnect("broken", actor=ADA),
        "no 'user'": relay.disconnect("crm", actor={"tenant": "acme"}),
        "redirect_uri should be": relay.connect_url("crm", actor=ADA, redirect_uri="/done"),
        "'access_token' or a 'refresh_token'": relay.save_connection("crm", {"token": "x"}, actor=ADA),
        "printable": relay.save_connection("crm", {"access_token": "a\r\nX: 1"}, actor=ADA),
        "number of seconds": relay.save_connection("crm", {"access_token": "a", "expires_in": "soon"}, actor=ADA),
        "'tokens' should be a dict": relay.save_connection("crm", "token", actor=ADA),
    }
    for cause, request in causes.items():
        with pytest.raises(ToolrelayError, match=cause):
            await request
    assert await user_of(await open_relay(), ADA) == "ada"


async def test_a_wrong_encryption_key_is_named_and_loses_nothing(open_relay, provider):
    relay = await open_relay()
    await relay.save_connection("crm", provider.grant("ada", 0), actor=ADA)
    error = (await (await open_relay(encryption_key=new_key())).call("me", actor=ADA)).error
    assert error["code"] == "auth_failed" and "TOOLRELAY_ENCRYPTION_KEY" in error["message"]
    assert await user_of(relay, ADA) == "ada"


async def test_a_store_that_is_down_is_named_and_loses_nothing(open_relay, provider, monkeypatch):
    monkeypatch.setattr(blips, "BLIP_SECONDS", 0.1)
    with Valkey() as server:
        relay = await open_relay(store_url=server.url)
        assert await user_of(relay, ADA) == "auth_required"
        await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
        server.kill()
        error = (await relay.call("note", actor=ADA)).error
        assert error["code"] == "auth_failed" and "store cannot be reached" in error["message"]
        with pytest.raises(ToolrelayError, match="store cannot be reached"):
            await relay.disconnect("crm", actor=ADA)
        server.start()
        assert await user_of(relay, ADA) == "ada"


async def test_a_token_that_is_replaced_between_two_pages_stays_redacted(open_relay, provider, api, monkeypatch):
    monkeypatch.setattr(tokens, "_MAX_SHARED", 0)  # As if many other users' tokens had come since.
    api.on("/list", lambda request: [request.headers["Authorization"]])
    pagination = {"type": "page", "parameter": "page", "maxPages": 2}
    pages = function("pages", "/list?page={{page}}", parameter("page", "integer"), pagination=pagination)
    relay = await open_relay(crm(provider.url) | {"baseUrl": api.url, "functions": [pages]})
    provider.lifetime = 0
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
    assert (await relay.call("pages", actor=ADA)).json()["items"] == ["Bearer [redacted]"] * 2
    assert provider.refreshes["ada"] == 2


async def test_a_token_endpoint_that_stalls_is_an_error_also_for_an_mcp_server(open_relay, provider, api):
    async def stall(request):
        await web.StreamResponse().prepare(request)
        await asyncio.Event().wait()

    keys = crm(provider.url, tokenUrl=api.on("/token", stall))
    relay = await open_relay(
        mcp_functions.server(api.url, auth=keys["auth"], parameters=keys["parameters"]), timeout=0.3
    )
    back = provider.agree(await relay.connect_url("server", actor=ADA, redirect_uri=DONE), "ada")
    with pytest.raises(ToolrelayError, match="did not finish its answer in time"):
        await relay.finish_connection(back, actor=ADA)


async def test_disconnecting_ends_the_stream_of_an_idle_mcp_session(open_relay, provider, api, monkeypatch):
    async def listen(request):
        await web.StreamResponse(headers={"Content-Type": "text/event-stream"}).prepare(request)
        listening.add(token := request.headers["Authorization"])
        try:
            await asyncio.Event().wait()
        finally:
            listening.remove(token)

    monkeypatch.setattr("toolrelay.backends.mcp.http_session._CONNECTION_CHECK_SECONDS", 0.05)
    server, keys, listening = mcp_functions.ScriptedServer(api), crm(provider.url), set()
    server.on_get = listen
    relay = await open_relay(mcp_functions.server(server.url, auth=keys["auth"], parameters=keys["parameters"]))
    for actor in (ADA, BOB):
        await relay.save_connection("server", grant := provider.grant(actor["user"]), actor=actor)
        assert (await relay.call("read", actor=actor)).ok
    await relay.disconnect("server", actor=ADA)
    await until(lambda: listening == {f"Bearer {grant['access_token']}"}, 5)
    assert (await relay.call("read", actor=BOB)).ok and len(server.sessions) == 2


async def test_a_429_slows_only_the_account_that_got_it(open_relay, provider, api):
    api.on("/me", respond(429, retry_after="600"), {"user": "bob"})
    relay = await open_relay(crm(provider.url) | {"baseUrl": api.url})
    for actor in (ADA, BOB):
        await relay.save_connection("crm", provider.grant(actor["user"]), actor=actor)
    assert [await user_of(relay, each) for each in (ADA, ADA, BOB)] == ["http_error", "rate_limited", "bob"]


@pytest.mark.parametrize(
    ("auth", "error"),
    [
        ({"params": {"state": "x"}}, "sets 'state'"),
        ({"params": {"hint": "{{secret}}"}}, "would show the client's secret"),
        ({"clientId": "{{asked}}"}, "lets the model fill 'asked'"),
        ({"authorizeUrl": "auth"}, "'authorizeUrl' that should start with"),
        ({"per": "team"}, "per"),
    ],
)
def test_a_bad_auth_is_an_error_on_each_function(auth, error):
    keys = crm("https://crm.example", **auth)
    keys["parameters"].append(parameter("asked"))
    assert [error in " ".join(entry.errors) for entry in check_entries([keys])] == [True, True]


def test_a_connection_is_on_an_api_only():
    keys = crm("https://crm.example")
    alone = function("alone", "https://crm.example", *keys["parameters"], auth=keys["auth"])
    keys["functions"] = [function("own", "/", auth=keys["auth"] | {"clientId": "other"})]
    assert ["belongs to an API" in " ".join(entry.errors) for entry in check_entries([keys, alone])] == [True, True]
