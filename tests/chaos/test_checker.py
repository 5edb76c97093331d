"""The checker can fail."""

from dataclasses import replace

import pytest

from tests.support.chaos.checker import check
from tests.support.chaos.history import (
    FIRST_VERSION,
    Answer,
    Api,
    Call,
    Fault,
    History,
    Kind,
    Message,
    Moment,
    Request,
    workload,
)


@pytest.fixture
def history():
    """Of a run in which a worker was killed, and nothing went wrong."""
    messages = [Message(message.id, message.calls) for message in workload(seed=1, size=300)]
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
        faults=[Fault("kill", frozenset(message.id for message in messages), 300, moment=Moment.PARKING)],
        parked=1,
    )


def alone(history, kind):
    """The ids of a message that holds one call of this kind, and of that call."""
    return next((each.id, each.calls[0].id) for each in history.messages if [c.kind for c in each.calls] == [kind])


def answer_alone(history, kind, *answers, sent_at=None, **keys):
    """Rewrites what became of a call of this kind, in a message with these keys. Gives the call's id."""
    message_id, _ = alone(history, kind)
    history.messages = [replace(each, **keys) if each.id == message_id else each for each in history.messages]
    (call,) = next(each.calls for each in history.messages if each.id == message_id)
    history.answers[call.id] = list(answers)
    history.requests[call.id] = [] if sent_at is None else [Request("receipt", "key", sent_at)]
    history.documents[call.document] = FIRST_VERSION if sent_at is None or kind is Kind.READ else call.leaves
    return call.id


def change_fault(history, **keys):
    history.faults = [replace(history.faults[0], **keys)]


def test_a_sound_history_passes(history):
    assert check(history).breaches() == []


def test_a_seed_fixes_the_workload():
    assert workload(1, 500) == workload(1, 500) != workload(2, 500)
    assert sum(len(message.calls) for message in workload(1, 500)) == 500


def test_a_confirmed_call_with_no_reply_is_lost_unless_it_lies_in_the_dead_queue(history):
    message, call = alone(history, Kind.PLAIN)
    del history.answers[call]
    assert check(history).breaches() == [f"lost: {call}"]
    history.dead[message] = "delivery_limit"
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


@pytest.mark.parametrize("keys", [{"max_redelivered": 0}, {"messages": frozenset()}])
def test_an_unknown_outcome_needs_a_fault_that_excuses_it(history, keys):
    call = answer_alone(history, Kind.PLAIN, Answer("outcome_unknown"))
    assert check(history).breaches() == []
    change_fault(history, **keys)
    assert check(history).breaches() == [f"unknown with no fault to excuse it: {call}"]


def test_a_fault_excuses_no_more_messages_than_its_worker_can_hold(history):
    calls = {answer_alone(history, kind, Answer("outcome_unknown")) for kind in (Kind.PLAIN, Kind.PUT)}
    change_fault(history, max_redelivered=2)
    assert check(history).breaches() == []
    change_fault(history, max_redelivered=1)
    assert set(check(history).unexcused) == calls


@pytest.mark.parametrize(("sent_at", "is_excused"), [(0, True), (None, False)])
def test_a_deadline_excuses_doubt_only_about_a_write_that_was_sent(history, sent_at, is_excused):
    change_fault(history, max_redelivered=0)
    call = answer_alone(history, Kind.PLAIN, Answer("outcome_unknown"), sent_at=sent_at, deadline=1)
    assert check(history).unexcused == ([] if is_excused else [call])


@pytest.mark.parametrize(("sent_at", "is_late"), [(4, False), (5.01, False), (5.1, True)])
def test_no_write_starts_after_its_outcome_unknown(history, sent_at, is_late):
    call = answer_alone(history, Kind.PLAIN, Answer("outcome_unknown", at=5), sent_at=sent_at)
    assert check(history).breaches() == [f"started after its outcome_unknown: {call}"] * is_late


def test_a_late_write_that_the_promise_allows_is_counted_apart(history):
    call = answer_alone(history, Kind.PLAIN, Answer("outcome_unknown", at=5), sent_at=6)
    change_fault(history, allows_late_writes=True)
    assert (check(history).breaches(), check(history).excused_late) == ([], [call])


@pytest.mark.parametrize(
    ("kind", "outcome", "sent_at", "keys", "is_true"),
    [
        (Kind.PLAIN, "cancelled", None, {"cancel_after": 0}, True),
        (Kind.PLAIN, "cancelled", None, {}, False),
        (Kind.PLAIN, "cancelled", 4, {"cancel_after": 0}, False),
        (Kind.KEYED, "cancelled", 6, {"cancel_after": 0}, False),
        (Kind.IDEMPOTENT, "cancelled", 4, {"cancel_after": 0}, False),
        (Kind.READ, "cancelled", 4, {"cancel_after": 0}, True),
        (Kind.PLAIN, "rate_limited", None, {"api": Api.LIMITED, "deadline": 1}, True),
        (Kind.PLAIN, "rate_limited", 4, {"api": Api.LIMITED, "deadline": 1}, False),
        (Kind.PLAIN, "rate_limited", None, {"api": Api.LIMITED}, False),
        (Kind.PLAIN, "rate_limited", None, {"deadline": 1}, False),
    ],
)
def test_a_refusal_needs_its_cause_and_says_that_no_write_was_sent(history, kind, outcome, sent_at, keys, is_true):
    call = answer_alone(history, kind, Answer(outcome, at=5), sent_at=sent_at, **keys)
    assert check(history).breaches()[:1] == ([] if is_true else [f"untrue outcome: {call}"])


@pytest.mark.parametrize(
    ("kind", "sent_at", "is_true"), [(Kind.KEYED, 6, True), (Kind.KEYED, 4, False), (Kind.PLAIN, 6, False)]
)
def test_only_a_repeatable_change_may_run_on_redelivery_after_its_refusal(history, kind, sent_at, is_true):
    answers = Answer("cancelled", at=5), Answer("ok", "receipt", at=7)
    call = answer_alone(history, kind, *answers, sent_at=sent_at, cancel_after=0)
    assert check(history).breaches()[:1] == ([] if is_true else [f"untrue outcome: {call}"])
    assert check(history).run_after_refusal == [call] * is_true


@pytest.mark.parametrize(("kind", "is_breach"), [(Kind.PUT, False), (Kind.PLAIN, True), (Kind.KEYED, True)])
def test_the_first_release_may_repeat_a_put_but_no_write(history, kind, is_breach):
    _, call = alone(history, kind)
    history.requests[call].append(Request("second", "another key"))
    history.first_release_calls = {call}
    assert check(history).breaches() == [f"sent twice: {call}"] * is_breach
    history.first_release_calls = {"another call"}
    assert check(history).breaches() == [f"sent twice: {call}"]


def test_an_unconfirmed_parking_is_counted(history):
    answer_alone(history, Kind.READ)
    history.dead[alone(history, Kind.READ)[0]] = "parking_unconfirmed"
    assert (check(history).breaches(), check(history).parking_unconfirmed) == ([], 1)


def test_doubting_every_write_does_not_pass(history):
    for call in (call for message in history.messages for call in message.at_risk):
        history.answers[call.id] = [Answer("outcome_unknown")]
    assert [breach.partition(":")[0] for breach in check(history).breaches()] == ["too few writes ok"]


def test_a_run_in_which_nothing_happened_does_not_pass(history):
    assert check(
        History(history.messages, faults=[Fault("kill", frozenset(), 1)], first_release_calls=set())
    ).breaches() == [
        "too few calls reached the broker: 0 of 300",
        "no message was parked",
        "no fault struck while messages were moved",
        "the first release ran no call",
    ]
