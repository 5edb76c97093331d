"""The checker can fail."""

import pytest

from tests.support.chaos.checker import check
from tests.support.chaos.history import FIRST_VERSION, Answer, Call, History, Kind, Message, Request, workload


@pytest.fixture
def history():
    """Of a run in which nothing went wrong."""
    messages = workload(seed=1, size=200)
    calls = [call for message in messages for call in message.calls]
    return History(
        messages,
        confirmed={message.id for message in messages},
        requests={call.id: [Request(call.id, "key" if call.kind is Kind.KEYED else None)] for call in calls},
        answers={call.id: [Answer("ok", call.id)] for call in calls},
        documents={
            message.calls[0].document: message.changes[-1].leaves if message.changes else FIRST_VERSION
            for message in messages
        },
    )


def alone(history, kind):
    """The ids of a message that holds one call of this kind, and of that call."""
    return next((each.id, each.calls[0].id) for each in history.messages if [c.kind for c in each.calls] == [kind])


def test_a_sound_history_passes(history):
    assert check(history).breaches() == []


def test_a_seed_fixes_the_workload():
    assert workload(1, 500) == workload(1, 500) != workload(2, 500)
    assert sum(len(message.calls) for message in workload(1, 500)) == 500


def test_a_confirmed_call_with_no_reply_is_lost_unless_it_lies_in_the_dead_queue(history):
    message, call = alone(history, Kind.PLAIN)
    del history.answers[call]
    assert check(history).breaches() == [f"lost: {call}"]
    history.dead.add(message)
    assert check(history).breaches() == []


def test_an_unconfirmed_write_is_owed_no_reply_but_may_not_be_sent_twice(history):
    message, call = alone(history, Kind.PLAIN)
    del history.answers[call]
    history.confirmed.remove(message)
    assert check(history).breaches() == []
    history.requests[call] *= 2
    assert check(history).breaches() == [f"sent twice: {call}"]


@pytest.mark.parametrize(
    ("kind", "key", "is_breach"),
    [
        (Kind.PLAIN, None, True),
        (Kind.KEYED, "another", True),
        (Kind.KEYED, None, True),
        (Kind.KEYED, "key", False),
        (Kind.PUT, None, True),
        (Kind.DELETE, None, True),
        (Kind.IDEMPOTENT, None, False),
        (Kind.READ, None, False),
    ],
)
def test_a_second_request_is_a_breach_if_it_takes_effect(history, kind, key, is_breach):
    _, call = alone(history, kind)
    history.requests[call].append(Request("second", key))
    assert check(history).breaches() == [f"sent twice: {call}"] * is_breach


@pytest.mark.parametrize(
    ("kind", "answer", "was_sent"),
    [
        (Kind.PLAIN, Answer("ok"), False),
        (Kind.PLAIN, Answer("ok", "another call's receipt"), True),
        (Kind.PLAIN, Answer("http_error"), False),
        (Kind.PLAIN, Answer("unreachable"), True),
        (Kind.PLAIN, Answer("no_such_code"), True),
        (Kind.KEYED, Answer("interrupted"), True),
        (Kind.IDEMPOTENT, Answer("outcome_unknown"), True),
    ],
)
def test_an_untrue_outcome_is_found_in_a_second_reply_too(history, kind, answer, was_sent):
    _, call = alone(history, kind)
    if not was_sent:
        del history.requests[call]
        history.answers[call] = [Answer("unreachable")]
        assert check(history).untrue == []
    history.answers[call].append(answer)
    assert f"untrue outcome: {call}" in check(history).breaches()


@pytest.mark.parametrize(
    ("outcomes", "state", "fits"),
    [
        (["ok", "ok"], "post", True),
        (["ok", "ok"], None, False),
        (["ok", "outcome_unknown"], None, True),
        (["ok", "outcome_unknown"], "post", True),
        (["ok", "outcome_unknown"], FIRST_VERSION, False),
        (["ok", "expired"], "post", False),
        (["outcome_unknown", "outcome_unknown"], FIRST_VERSION, True),
    ],
)
def test_the_apis_final_state_has_to_fit_the_replies(outcomes, state, fits):
    message = Message("m", (Call("delete", Kind.DELETE, "d"), Call("post", Kind.PLAIN, "d")))
    answers = {call.id: [Answer(outcome)] for call, outcome in zip(message.calls, outcomes, strict=True)}
    breaches = check(History([message], answers=answers, documents={"d": state})).breaches()
    assert ("wrong final state: d" not in breaches) is fits


def test_a_read_must_be_ok(history):
    _, call = alone(history, Kind.READ)
    history.answers[call] = [Answer("timeout")]
    assert check(history).breaches() == [f"read not ok: {call}"]


def test_an_unknown_outcome_needs_a_fault_that_excuses_it(history):
    history.answers[alone(history, Kind.PLAIN)[1]] = [Answer("outcome_unknown")]
    assert check(history).breaches() == ["more unknown than in flight: 1 against 0"]
    history.in_flight_at_faults = 1
    assert check(history).breaches() == []


def test_doubting_every_write_does_not_pass(history):
    history.in_flight_at_faults = 200
    for call in (call for message in history.messages for call in message.at_risk):
        history.answers[call.id] = [Answer("outcome_unknown")]
    assert [breach.partition(":")[0] for breach in check(history).breaches()] == ["too few writes ok"]


def test_a_run_in_which_nothing_happened_does_not_pass(history):
    assert check(History(history.messages)).breaches() == ["too few calls reached the broker: 0 of 200"]
