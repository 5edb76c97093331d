"""One refresh at a time in the fleet, stored before it is used."""

import asyncio
from functools import partial

import pytest
from valkey import Valkey as ValkeyClient

from tests.support import function, parameter, until
from tests.support.api import raw, respond
from tests.support.oauth import crm
from tests.support.relay import open_relay as open_tcp_relay
from toolrelay.backends.http.grants import fetch
from toolrelay.local.valkey import Valkey

ADA = {"user": "ada"}


@pytest.fixture(params=["valkey", "sqlite"])
def url(request, store):
    return request.getfixturevalue("valkey").url if request.param == "valkey" else store["store_url"]


@pytest.fixture
def held_answer(provider):
    """The provider makes each refresh, and answers once this is set."""
    event = asyncio.Event()
    provider.before_answer = lambda *_: event.wait()
    yield event
    event.set()


async def outcomes(relays, name="me", **options):
    results = await asyncio.gather(*(relay.call(name, actor=ADA, **options) for relay in relays))
    return {result.outcome for result in results}


async def is_told_to_wait(relay):
    return "Another worker is still refreshing" in (await relay.call("me", actor=ADA, timeout=0.3)).content


async def test_the_fleet_refreshes_once_for_each_expiry_and_each_refusal(open_relay, provider, url):
    fleet = [await open_relay(store_url=url) for _ in range(3)]
    await fleet[0].save_connection("crm", provider.grant("ada", 0), actor=ADA)
    for refreshes in (1, 2, 3):
        assert await outcomes(fleet * 5, "note") == {"ok"}
        assert provider.refreshes == {"ada": refreshes}
        provider.end_access_tokens()


async def test_a_slow_refresher_is_waited_for_and_finishes_before_it_stops(
    open_relay, provider, url, held_answer, monkeypatch
):
    monkeypatch.setattr(fetch, "TAKEOVER_DELAY", 0)
    slow, other = [await open_relay(store_url=url) for _ in range(2)]
    await slow.save_connection("crm", provider.grant("ada", 0), actor=ADA)
    call = asyncio.create_task(slow.call("me", actor=ADA))
    await until(lambda: provider.refreshes)
    call.cancel()
    closing = asyncio.create_task(slow.close())
    await until(partial(is_told_to_wait, other))
    held_answer.set()
    await closing
    assert await outcomes([other]) == {"ok"} and provider.refreshes == {"ada": 1}


@pytest.mark.parametrize("loses_the_claim", [False, True])
async def test_an_answer_is_kept_until_the_store_takes_it(open_relay, provider, held_answer, log, loses_the_claim):
    with Valkey() as server, ValkeyClient.from_url(server.url) as client:
        relay = await open_relay(store_url=server.url)
        await relay.save_connection("crm", provider.grant("ada", 0), actor=ADA)
        [key] = client.keys()
        before = client.get(key)
        call = asyncio.create_task(relay.call("me", actor=ADA))
        await until(lambda: provider.refreshes)
        if loses_the_claim:
            client.set(key, before)
        server.kill()
        held_answer.set()
        await until(lambda: "store.unreachable" in str(log))
        assert not call.done()
        await asyncio.to_thread(server.start)
        assert (await call).ok
        provider.end_access_tokens()
        assert await outcomes([await open_relay(store_url=server.url)]) == {"ok"} and not provider.reused


async def test_a_restart_of_the_store_does_not_prove_a_refresher_dead(open_relay, provider, held_answer, monkeypatch):
    monkeypatch.setattr(fetch, "TAKEOVER_DELAY", 0)
    with Valkey() as server:
        async with open_tcp_relay(server.url) as link:
            unheard, other = await open_relay(store_url=link.url), await open_relay(store_url=server.url)
            await other.save_connection("crm", provider.grant("ada", 0), actor=ADA)
            call = asyncio.create_task(unheard.call("me", actor=ADA))
            await until(lambda: provider.refreshes)
            link.stall_on = b"NUMSUB"
            server.kill()
            await asyncio.to_thread(server.start)
            await until(partial(is_told_to_wait, other))
            held_answer.set()
            assert (await call).ok and await outcomes([other]) == {"ok"} and not provider.reused


async def test_a_refresh_does_not_undo_a_disconnect(open_relay, provider, held_answer):
    relay = await open_relay()
    await relay.save_connection("crm", provider.grant("ada", 0), actor=ADA)
    call = asyncio.create_task(relay.call("me", actor=ADA))
    await until(lambda: provider.refreshes)
    await relay.disconnect("crm", actor=ADA)
    held_answer.set()
    assert (await call).outcome == "auth_required"


async def test_only_invalid_grant_needs_the_user_again(open_relay, provider, log):
    relay = await open_relay()
    await relay.save_connection("crm", provider.grant("ada", 0), actor=ADA)
    for answer in (respond(401, b'{"error": "invalid_client"}'), respond(400, b"<html>"), respond(200, b"{}")):
        provider.failures = [answer]
        assert await outcomes([relay]) == {"auth_failed"}
    provider.failures = [respond(503, b'{"error": "invalid_grant"}'), raw()]
    assert await outcomes([relay]) == {"ok"}

    provider.revoked.add("ada")
    error = (await relay.call("me", actor=ADA)).error
    assert (error["code"], error["api"], error["status"]) == ("auth_required", "crm", 401)
    assert "not sent" not in error["message"]
    provider.revoked.clear()
    assert await outcomes([relay, await open_relay()]) == {"auth_required"}
    assert [(line["api"], line["user"]) for line in log if line["event"] == "connection.revoked"] == [("crm", "ada")]
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
    assert await outcomes([relay]) == {"ok"}


async def test_a_revocation_does_not_hide_that_a_write_may_have_run(open_relay, provider, api):
    api.on("/me", 503, 401)
    relay = await open_relay(crm(provider.url) | {"baseUrl": api.url, "idempotencyHeader": "Idempotency-Key"})
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
    provider.revoked.add("ada")
    assert await outcomes([relay], "note") == {"outcome_unknown"} and len(api.requests) == 2


async def test_a_connection_with_no_refresh_token_lasts_as_long_as_its_access_token(open_relay, provider):
    relay, access_token = await open_relay(), provider.grant("ada")["access_token"]
    await relay.save_connection("crm", {"access_token": access_token}, actor=ADA)
    assert await outcomes([relay]) == {"ok"}
    provider.end_access_tokens()
    assert (await relay.call("me", actor=ADA)).error["body"] == {"error": "[redacted] is no longer valid"}
    await relay.save_connection("crm", {"access_token": access_token, "expires_in": 0}, actor=ADA)
    assert await outcomes([relay]) == {"auth_required"}


def with_refresh_token(provider, name, **auth):
    keys = {"tokenUrl": f"{provider.url}/token", "grant": "refresh_token", "params": {"refresh_token": "{{first}}"}}
    first = parameter("first", secret="FIRST")
    return function(name, f"{provider.url}/me", first, auth={"type": "oauth2", **keys, **auth})


async def test_oauth2_keeps_a_rotating_refresh_token_until_its_secret_is_replaced(open_relay, provider, monkeypatch):
    functions = with_refresh_token(provider, "me"), with_refresh_token(provider, "wider", scopes=["all"])
    for _ in range(2):
        monkeypatch.setenv("TOOLRELAY_SECRET_FIRST", provider.grant("service")["refresh_token"])
        fleet = [await open_relay(*functions) for _ in range(2)]
        for _ in range(2):
            provider.refreshes.clear()
            assert await asyncio.gather(outcomes(fleet * 3), outcomes(fleet * 3, "wider")) == [{"ok"}] * 2
            assert provider.refreshes == {"service": 2}
            provider.end_access_tokens()
        provider.revoked.add("service")
        assert await outcomes([await open_relay(*functions)]) == {"http_error"}


async def test_a_restart_of_the_store_fails_no_call(open_relay, provider, monkeypatch, log):
    monkeypatch.setenv("TOOLRELAY_SECRET_FIRST", provider.grant("service")["refresh_token"])
    with Valkey() as server:
        relay = await open_relay(with_refresh_token(provider, "service"), crm(provider.url), store_url=server.url)
        await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
        assert await outcomes([relay]) == {"ok"}
        server.kill()
        provider.end_access_tokens()
        calls = asyncio.gather(outcomes([relay]), outcomes([relay], "service"))
        await until(lambda: str(log).count("store.unreachable") >= 4 or calls.done())
        await asyncio.to_thread(server.start)
        assert await calls == [{"ok"}] * 2


async def test_oauth2_follows_a_rotating_token_where_no_store_can_be_made(
    open_relay, provider, monkeypatch, tmp_path, log
):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / "file" / name)
    monkeypatch.setenv("TOOLRELAY_SECRET_FIRST", provider.grant("service")["refresh_token"])
    functions = with_refresh_token(provider, "service"), with_refresh_token(provider, "wider", scopes=["all"])
    relay = await open_relay(*functions, crm(provider.url), store_url=None, encryption_key=None)
    for _ in range(3):
        assert await asyncio.gather(outcomes([relay], "service"), outcomes([relay], "wider")) == [{"ok"}] * 2
        provider.end_access_tokens()
    assert provider.refreshes == {"service": 6}
    assert [line["provider"] for line in log if line["event"] == "token.not_stored"] == [provider.url]
    assert "Set TOOLRELAY_STORE_URL" in (await relay.call("me", actor=ADA)).content


async def test_a_call_with_a_kept_file_is_sent_on_its_actors_connection(open_relay, provider, api):
    download = api.on("/file", respond(body=b"%PDF-1.7\xff", content_type="application/pdf"))
    upload = function("put", "/me", parameter("file", file=True), method="POST", body="{{file}}")
    relay = await open_relay(
        crm(provider.url) | {"functions": [upload]}, function("get", download, response={"keep": True})
    )
    await relay.save_connection("crm", provider.grant("ada"), actor=ADA)
    kept = await relay.call("get", actor=ADA)
    assert (await relay.call("put", {"file": f"result:{kept.result_id}"}, actor=ADA)).outcome == "ok"
