"""Judges a history. It is pure, and takes nothing from the code that it judges."""

from dataclasses import dataclass

from tests.support.chaos.history import FIRST_VERSION, Kind

MIN_WRITES_OK = 0.9
MIN_CONFIRMED = 0.9

_RECEIVED = {"http_error", "api_error", "bad_response"}
_NOT_SENT = {
    *("invalid_message", "unknown_function", "function_inactive", "invalid_arguments", "approval_required"),
    *("declined", "expired", "blocked", "auth_failed", "rate_limited", "circuit_open", "unreachable"),
}
_SAFE_TO_CALL_AGAIN = {"timeout", "interrupted", "internal_error"}


@dataclass(frozen=True)
class Verdict:
    """Each list holds call ids. A call is owed an answer if the broker confirmed it, or a worker answered it."""

    calls: int
    owed: int
    lost: list[str]
    sent_twice: list[str]
    untrue: list[str]
    wrong_state: list[str]
    """Documents that the API holds otherwise than a reply says."""
    reads_not_ok: list[str]
    writes_ok: float
    unknown: int
    in_flight_at_faults: int
    answered_twice: int

    def breaches(self):
        named = {
            "lost": self.lost,
            "sent twice": self.sent_twice,
            "untrue outcome": self.untrue,
            "wrong final state": self.wrong_state,
            "read not ok": self.reads_not_ok,
        }
        found = [f"{name}: {', '.join(ids[:5])}" for name, ids in named.items() if ids]
        if self.writes_ok < MIN_WRITES_OK:
            found.append(f"too few writes ok: {self.writes_ok:.1%}")
        if self.unknown > self.in_flight_at_faults:
            found.append(f"more unknown than in flight: {self.unknown} against {self.in_flight_at_faults}")
        if self.owed < MIN_CONFIRMED * self.calls:
            found.append(f"too few calls reached the broker: {self.owed} of {self.calls}")
        return found


def check(history):
    answers, requests = history.answers, history.requests
    every = [(message.id, call) for message in history.messages for call in message.calls]
    owed = [(message, call) for message, call in every if message in history.confirmed or call.id in answers]
    outcomes = {call: [answer.outcome for answer in answers.get(call.id, [])] for _, call in owed}
    # An agent acts on the first reply that it gets.
    writes = [codes[:1] for call, codes in outcomes.items() if call.kind is not Kind.READ]
    at_risk = {call for message in history.messages for call in message.at_risk}
    return Verdict(
        calls=len(every),
        owed=len(owed),
        lost=[call.id for message, call in owed if not outcomes[call] and message not in history.dead],
        sent_twice=[call.id for _, call in every if _took_effect_twice(call, requests.get(call.id, []), at_risk)],
        untrue=[
            call.id
            for call in outcomes
            if not all(
                _is_true(answer, call, requests.get(call.id, []), at_risk) for answer in answers.get(call.id, [])
            )
        ],
        wrong_state=[message.calls[0].document for message in history.messages if not _state_fits(message, history)],
        reads_not_ok=[call.id for call, codes in outcomes.items() if call.kind is Kind.READ and set(codes) != {"ok"}],
        writes_ok=writes.count(["ok"]) / len(writes) if writes else 1.0,
        unknown=writes.count(["outcome_unknown"]),
        in_flight_at_faults=history.in_flight_at_faults,
        answered_twice=sum(len(codes) > 1 for codes in outcomes.values()),
    )


def _took_effect_twice(call, requests, at_risk):
    """The API never fails here, so a second request is a replay and no retry."""
    if len(requests) < 2:
        return False
    keys = {request.key for request in requests}
    return call in at_risk or (call.kind is Kind.KEYED and (len(keys) > 1 or None in keys))


def _state_fits(message, history):
    """By every reply, the document is as the last `ok` change left it, or as a change in doubt did."""
    state = history.documents.get(message.calls[0].document)
    for reply in zip(*[history.answers.get(call.id, []) for call in message.changes], strict=False):
        outcomes = list(zip(message.changes, [answer.outcome for answer in reply], strict=True))
        done = [call.leaves for call, outcome in outcomes if outcome == "ok"]
        in_doubt = [call.leaves for call, outcome in outcomes if outcome == "outcome_unknown"]
        if state not in [done[-1] if done else FIRST_VERSION, *in_doubt]:
            return False
    return True


def _is_true(answer, call, requests, at_risk):
    if answer.outcome == "ok":
        return answer.receipt in {request.receipt for request in requests}
    if answer.outcome in _RECEIVED:
        return bool(requests)
    if answer.outcome in _NOT_SENT:
        return not requests
    if answer.outcome in _SAFE_TO_CALL_AGAIN:
        return call.kind.is_safe_to_repeat or not requests
    return answer.outcome == "outcome_unknown" and (call in at_risk or call.kind is Kind.KEYED)
