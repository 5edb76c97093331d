"""Approving and declining, and what a digest covers."""

import pytest

from tests.support import function, parameter
from tests.support.catalog import write_functions
from toolrelay import Client


@pytest.fixture
async def shop(api, in_process):
    amount = parameter("amount", "integer")
    return await in_process(
        function("charge", api.url + "/charge/{{amount}}", amount, method="POST", approval=True),
        function("receipt", api.url + "/receipt", method="POST"),
        function("note", api.url + "/note", method="PUT"),
        function("read", api.url + "/read"),
        on_error="Ignore",
    )


TURN = [("note", {}), ("charge", {"amount": 1}), ("charge", {"amount": 2}), ("receipt", {}), ("read", {})]


async def digests_of(shop):
    return [answer.error["approval"] for answer in (await shop.turn(*TURN))[1:3]]


async def test_after_a_decline_only_the_approved_writes_run_and_no_fallback_hides_it(api, shop):
    first, second = await digests_of(shop)
    answers = await shop.turn(*TURN, approved=(second,), declined=(first,))
    assert [answer.outcome for answer in answers] == ["declined", "declined", "ok", "declined", "ok"]
    assert "declined it" in answers[1].error["message"]
    assert "declined another call" in answers[3].error["message"]
    assert api.paths() == ["/read", "/charge/2", "/read"]


@pytest.mark.parametrize(("header", "outcome"), [("approved", "approval_required"), ("declined", "declined")])
async def test_a_turn_waits_until_each_question_has_an_answer(api, shop, header, outcome):
    first, second = await digests_of(shop)
    answers = await shop.turn(*TURN, **{header: (first,)})
    assert [answer.outcome for answer in answers[:4]] == ["approval_required", outcome] + ["approval_required"] * 2
    assert [answer.error.get("approval") for answer in answers[:4]] == [None, None, second, None]
    assert set(api.paths()) == {"/read"}


async def test_a_no_beats_a_yes_and_touches_no_other_turn(api, shop):
    both = tuple(await digests_of(shop))
    assert [each.outcome for each in await shop.turn(*TURN, approved=both, declined=both)][:4] == ["declined"] * 4
    assert [each.outcome for each in await shop.turn(("note", {}), ("receipt", {}), declined=both)] == ["ok"] * 2


async def test_a_redelivered_write_is_never_said_to_be_unsent(shop):
    first, second = await digests_of(shop)
    answers = await shop.turn(*TURN, approved=(second,), declined=(first,), redelivered=True)
    assert [answer.outcome for answer in answers[1:4]] == ["outcome_unknown"] * 3


def payment(url="https://bank.example", currency="EUR", secret="KEY_{{tenant}}", **changes):
    keys = {
        "method": "POST",
        "approval": True,
        "idempotencyHeader": "Idempotency-Key",
        "headers": {"Authorization": "Bearer {{token}}", "X-Version": "1"},
        "body": {"amount": "{{amount}}", "currency": "{{currency}}", "pin": "{{code}}"},
    }
    return function(
        "f",
        url + "/accounts/{{account}}/pay?k={{key}}",
        parameter("amount", "integer"),
        parameter("currency", default=currency),
        parameter("account", context="account"),
        parameter("token", context="token"),
        parameter("code", context="code", sensitive=True),
        parameter("key", secret=secret),
        **keys | changes,
    )


CONTEXT = {"account": "a1", "token": "first-token", "code": "1234", "tenant": "A"}


@pytest.fixture
def digest(in_process, monkeypatch):
    """Each comes from an executor of its own, as from another worker."""

    async def of(keys, key="same-for-all", context=None, **envelope):
        for name in ("KEY_A", "KEY_B", "LIVE_A"):
            monkeypatch.setenv(f"TOOLRELAY_SECRET_{name}", key)
        relay = await in_process(keys)
        answer = await relay.call("f", {"amount": 500}, context=CONTEXT | (context or {}), **envelope)
        return answer.error["approval"]

    return of


async def test_a_digest_changes_with_the_request_and_the_account(digest):
    digests = [
        await digest(payment()),
        await digest(payment(currency="KWD")),
        await digest(payment("https://other.example")),
        await digest(payment(method="PATCH")),
        await digest(payment(headers={"Authorization": "Bearer {{token}}", "X-Version": "2"})),
        await digest(payment(secret="LIVE_{{tenant}}")),
        await digest(payment(), context={"account": "a2"}),
        await digest(payment(), context={"tenant": "B"}),
    ]
    assert len(set(digests)) == len(digests)


@pytest.mark.parametrize("kind", ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"])
async def test_a_digest_depends_on_no_credential_worker_or_sending(digest, kind):
    keys = payment(headers={"Authorization": "Bearer {{token}}", "Content-Type": kind})
    digests = {
        await digest(keys),
        await digest(keys, key="a-rotated-key"),
        await digest(keys, context={"token": "refreshed-token", "code": "9999", "unread": 1}),
        await digest(keys, message_id="m", traceparent=f"00-{'1' * 32}-{'1' * 16}-01"),
        await digest(keys | {"description": "Pays."}),
    }
    assert len(digests) == 1
    assert await digest(payment(currency="KWD", headers=keys["headers"])) not in digests


async def test_a_decline_outlives_a_change_of_the_file(api, digest, in_process):
    declined = (await digest(payment(api.url)),)
    relay = await in_process(payment(api.url, currency="KWD", approval=False))
    assert (await relay.call("f", {"amount": 500}, context=CONTEXT, declined=declined)).outcome == "declined"
    assert api.requests == []


@pytest.mark.parametrize("wrap", [lambda user: user, lambda user: {"members": [user]}], ids=["flat", "nested"])
async def test_a_digest_covers_the_id_beside_a_token_in_one_object(digest, wrap):
    user = parameter("user", "object", context="user")
    keys = function("f", "https://bank.example", parameter("amount", "integer"), user, method="POST", approval=True)
    keys["body"] = {"amount": "{{amount}}", "user": "{{user}}"}
    first, refreshed, other = [
        await digest(keys, context={"user": wrap({"id": id, "token": token, "login": f"Bearer {token * 9}"})})
        for id, token in [(1, "1"), (1, "2"), (2, "1")]
    ]
    assert first == refreshed != other


@pytest.mark.parametrize(
    "auth",
    [
        {"type": "basic", "username": "{{account}}", "password": "{{token}}"},
        {
            "type": "oauth2",
            "tokenUrl": "https://bank.example/token",
            "clientId": "shop",
            "clientSecret": "{{key}}",
            "params": {"account_id": "{{account}}", "assertion": "{{grant}}"},
        },
    ],
    ids=["basic", "oauth2"],
)
async def test_a_digest_covers_an_account_that_only_the_sign_in_names(digest, auth):
    keys = payment(headers={}, auth=auth) | {"endpoint": "https://bank.example/pay"}
    if "params" in auth:
        keys["parameters"].append(parameter("grant", context="token"))
        keys["parameters"].remove(parameter("token", context="token"))
    first, refreshed, other = [await digest(keys, context=each) for each in ({}, {"token": "new"}, {"account": "a2"})]
    assert first == refreshed != other


@pytest.mark.parametrize(
    "change",
    [{"isActive": False}, {"name": "renamed"}, {"typo": 1}, {"parameters": [parameter("card", context="card")]}],
    ids=["switched off", "removed", "invalid", "other parameters"],
)
async def test_a_decline_holds_back_its_turn_whatever_became_of_its_function(api, in_process, change):
    charge = function("charge", api.url + "/charge", parameter("amount", "integer"), method="POST", approval=True)
    receipt = function("receipt", api.url + "/receipt", method="POST")
    turn = ("charge", {"amount": 1}), ("receipt", {})
    [asked, _] = await (await in_process(charge, receipt)).turn(*turn)
    answers = await (await in_process(charge | change, receipt)).turn(*turn, declined=(asked.error["approval"],))
    assert ([answer.outcome for answer in answers], api.requests) == (["declined"] * 2, [])


async def test_equal_calls_with_no_ids_are_approved_one_by_one(api, tmp_path):
    folder = write_functions(tmp_path / "functions", [function("charge", api.url, method="POST", approval=True)])
    turn = {"role": "model", "parts": [{"functionCall": {"name": "charge", "args": {}}}] * 2}
    async with Client.embedded(folder) as relay:
        first, second = (await relay.answer(turn)).approvals
        assert (await relay.answer(turn, approved=first)).approvals == [second]
        reply = await relay.answer(turn, approved=first, declined=second)
    assert ([result.outcome for result in reply.results], len(api.requests)) == (["ok", "declined"], 1)
