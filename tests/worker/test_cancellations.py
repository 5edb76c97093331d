from toolrelay.core import cancellations as module
from toolrelay.core.calls import NO_ACTOR, Actor, Envelope
from toolrelay.core.cancellations import Cancellations, unix_microseconds


def tracked(cancellations, message_id="m", **keys):
    cancellations.track(envelope := Envelope(message_id=message_id, **keys))
    return envelope


def test_a_cancel_needs_the_id_and_the_actor_and_spares_a_later_sending():
    cancellations, ada = Cancellations(), Actor("acme", "ada")
    messages = [
        {"actor": ada, "sent_at": 99},
        {"actor": ada, "sent_at": 100},
        {"actor": ada},
        {"actor": ada, "sent_at": 101},
        {"actor": ada, "message_id": "other"},
        {"actor": ada, "message_id": None},
        {"actor": Actor("acme")},
        {},
    ]
    held = [tracked(cancellations, **keys) for keys in messages]
    cancellations.cancel("m", ada, 100)
    delivered_later = [tracked(cancellations, **keys) for keys in messages]
    for envelopes in (held, delivered_later):
        assert [each.is_cancelled for each in envelopes] == [True] * 3 + [False] * 5


def test_a_cancel_with_no_time_takes_all_tracked_and_then_counts_from_its_arrival():
    cancellations, before = Cancellations(), unix_microseconds()
    from_a_fast_clock = tracked(cancellations, sent_at=before + 10**9)
    cancellations.cancel("m", NO_ACTOR, None)
    cancellations.cancel("m", NO_ACTOR, 1)
    assert from_a_fast_clock.is_cancelled
    assert tracked(cancellations, sent_at=before).is_cancelled
    assert not tracked(cancellations, sent_at=unix_microseconds() + 1).is_cancelled


def test_a_message_that_has_ended_is_forgotten():
    cancellations = Cancellations()
    ended, running = tracked(cancellations), tracked(cancellations)
    cancellations.untrack(ended)
    cancellations.cancel("m", NO_ACTOR, None)
    assert (ended.is_cancelled, running.is_cancelled) == (False, True)


def test_the_record_is_bounded_and_expires(monkeypatch):
    monkeypatch.setattr(module, "MAX_REMEMBERED", 2)
    cancellations = Cancellations()
    for message_id in "abc":
        cancellations.cancel(message_id, NO_ACTOR, None)
    assert [tracked(cancellations, each).is_cancelled for each in "abc"] == [False, True, True]
    monkeypatch.setattr(module, "REMEMBER_SECONDS", 0)
    cancellations.cancel("d", NO_ACTOR, None)
    assert not tracked(cancellations, "d").is_cancelled
