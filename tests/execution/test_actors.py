"""What a message's actor fills, picks and keeps apart, and what the log says of a call."""

import time
from decimal import Decimal

import pytest

from tests.support import function, parameter
from tests.support.catalog import checked
from toolrelay.core.calls import Actor

ADA, BOB = Actor("acme", "ada"), Actor("globex", "bob")
SECRET = "sk-8f3a9c2b7d1e"


def finished(log):
    return [line for line in log if line["event"] == "call.finished"]


async def test_a_parameter_is_filled_from_the_actor_and_from_nothing_else(api, in_process):
    parameters = parameter("org", actor="tenant"), parameter("me", actor="user", default="nobody")
    relay = await in_process(function("f", api.url + "/{{org}}/{{me}}", *parameters))
    assert relay.executor.offered()[0].schema["properties"] == {}
    assert (await relay.call("f", {"org": "globex"}, actor=ADA)).outcome == "invalid_arguments"
    for refused in ({"context": {"tenant": "acme"}}, {"actor": Actor("..")}):
        answer = await relay.call(**refused)
        assert (answer.outcome, "actor" in answer.error["message"]) == ("invalid_message", True)
    await relay.call(actor=ADA)
    await relay.call(actor=Actor("acme"))
    assert api.paths() == ["/acme/ada", "/acme/nobody"]


@pytest.mark.parametrize("keys", [{"actor": "team"}, {"actor": "user", "context": "user"}])
def test_a_bad_actor_key_is_an_error(keys):
    (error,) = checked(function("f", "https://x.example/{{me}}", parameter("me", **keys))).errors
    assert "actor" in error


@pytest.mark.parametrize(
    ("secret", "actor", "context", "expected"),
    [
        ("KEY_{{tenant}}", ADA, {}, "acme"),
        ("KEY_{{org}}", ADA, {}, "acme"),
        ("KEY_{{tenant}}", Actor(user="ada"), {"tenant": "acme"}, "acme"),
        ("KEY_{{tenant}}", Actor("7"), {"tenant": 7}, "7"),
        ("KEY_{{tenant}}", ADA, {"tenant": "7"}, "invalid_message"),
        ("KEY_{{tenant}}", Actor(user="ada"), {}, "invalid_message"),
        ("KEY_{{tenant}}", Actor("../acme"), {}, "invalid_message"),
        ("KEY_{{tenant}}", BOB, {}, "auth_failed"),
        ("KEY_{{count}}", ADA, {"count": 7}, "7"),
        ("KEY_{{tenant}}_{{user}}", Actor("a", "b_c"), {}, "a_b_c"),
        ("KEY_{{tenant}}_{{user}}", Actor("a_b", "c"), {}, "invalid_message"),
    ],
)
async def test_the_actor_or_the_context_picks_a_secret(api, in_process, monkeypatch, secret, actor, context, expected):
    for name in ("acme", "7", "a_b_c"):
        monkeypatch.setenv(f"TOOLRELAY_SECRET_KEY_{name}", name)
    parameters = parameter("key", secret=secret), parameter("org", actor="tenant", default="none")
    relay = await in_process(function("f", api.url, *parameters, headers={"X-Key": "{{key}}"}))
    answer = await relay.call(actor=actor, context=context)
    assert (api.requests[0].headers["X-Key"] if api.requests else answer.outcome) == expected


async def test_the_ledger_gives_a_result_only_to_the_actor_that_it_was_made_for(api, in_process, valkey, queue):
    url = api.on("/pay", *({"n": n} for n in range(5)))
    relay = await in_process(function("f", url, method="POST"), ledger_url=valkey.url)
    actors = [ADA, BOB, Actor(), Actor("ada"), Actor(user="ada")]
    answers = [await relay.call(queue=queue, message_id="m", actor=actor) for actor in actors * 2]
    assert [answer.json["n"] for answer in answers] == [0, 1, 2, 3, 4] * 2


async def test_an_approval_holds_for_its_actor_alone_and_names_its_approver(log, api, in_process):
    relay = await in_process(function("f", api.url, method="POST", approval=True), function("read", api.url))
    yes = {"approved": ((await relay.call(actor=ADA)).error["approval"],), "approver": "grace"}
    for other in (BOB, Actor("acme"), Actor()):
        assert (await relay.call(actor=other, **yes)).outcome == "approval_required"
    assert (await relay.call(actor=ADA, declined=yes["approved"], **yes)).outcome == "declined"
    assert [each.outcome for each in await relay.turn(("f", None), ("read", None), actor=ADA, **yes)] == ["ok", "ok"]
    assert [line.get("approved_by") for line in finished(log)] == [None] * 5 + ["grace", None]


async def test_the_log_says_who_called_and_how_long_the_call_was_queued(log, api, in_process):
    relay = await in_process(function("f", api.url))
    await relay.call(actor=ADA, received_at=time.monotonic() - 60)
    await relay.call()
    lines = [(line["tenant"], line["user"], line["queued_ms"] // 60_000, "arguments" in line) for line in finished(log)]
    assert lines == [("acme", "ada", 1, False), (None, None, 0, False)]


@pytest.mark.parametrize(("more", "outcome"), [({}, "ok"), ({"unknown": 1}, "invalid_arguments")])
async def test_an_audited_call_is_always_logged_with_redacted_arguments(
    log, api, in_process, monkeypatch, more, outcome
):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", SECRET)
    parameters = parameter("data", "object"), parameter("pin"), parameter("token", context="token")
    keys = {"method": "POST", "body": "{{data}}", "headers": {"X-Api-Key": "{{pin}}", "X-Token": "{{token}}"}}
    audited = function("f", api.url, *parameters, audit=True, logLevel="Release", **keys)
    relay = await in_process(audited, function("quiet", api.url), log_level="Release")
    data = {"note": [f"a {SECRET}", "of-a-user-123"], "password": "x", "price": Decimal("1.5"), "id": 2**70, "n": 3}
    await relay.turn(("f", {"data": data, "pin": "12", **more}), ("quiet", {}), context={"token": "of-a-user-123"})
    (line,) = finished(log)
    shown = {"note": ["a [redacted]", "[redacted]"], "password": "[redacted]", "price": 1.5, "id": str(2**70), "n": 3}
    assert (line["outcome"], line["arguments"]) == (outcome, {"data": shown, "pin": "[redacted]", **more})
