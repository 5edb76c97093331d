"""Judges a history. It is pure, and takes nothing from the code that it judges."""

from collections import Counter
from dataclasses import dataclass

from tests.support.chaos.history import FIRST_VERSION, Answer, Api, Call, Fault, Kind, Message, Moment, Request

MIN_WRITES_OK = 0.9
MIN_CONFIRMED = 0.9
TRANSIT_SECONDS = 0.05
"""A request that had left a worker may reach the API's handler this much after a reply that followed it."""

_UNKNOWN = "outcome_unknown"
_RECEIVED = {"http_error", "api_error", "bad_response"}
_NOT_SENT = {
    *("invalid_message", "unknown_function", "function_inactive", "invalid_arguments", "approval_required"),
    *("declined", "expired", "blocked", "auth_failed", "rate_limited", "circuit_open", "unreachable", "cancelled"),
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
    """Of those that no cancel, deadline or limit may refuse."""
    unknown: int
    """Writes in doubt, but for those that their own deadline cut off."""
    unexcused: list[str]
    started_late: list[str]
    """Writes that started after their `outcome_unknown`."""
    excused_late: list[str]
    run_after_refusal: list[str]
    outcomes: Counter
    parking_unconfirmed: int
    answered_twice: int
    gaps: list[str]
    """What the run should have put to the test, and did not."""

    def breaches(self):
        named = {
            "lost": self.lost,
            "sent twice": self.sent_twice,
            "untrue outcome": self.untrue,
            "wrong final state": self.wrong_state,
            "read not ok": self.reads_not_ok,
            "unknown with no fault to excuse it": self.unexcused,
            "started after its outcome_unknown": self.started_late,
        }
        found = [f"{name}: {', '.join(ids[:5])}" for name, ids in named.items() if ids]
        if self.writes_ok < MIN_WRITES_OK:
            found.append(f"too few writes ok: {self.writes_ok:.1%}")
        if self.owed < MIN_CONFIRMED * self.calls:
            found.append(f"too few calls reached the broker: {self.owed} of {self.calls}")
        return found + self.gaps


@dataclass(frozen=True)
class _Case:
    """All that is known of one call."""

    call: Call
    message: Message
    requests: list[Request]
    answers: list[Answer]
    faults: list[Fault]
    """Those that may have had its message redelivered."""
    ran_on_first_release: bool

    @property
    def outcomes(self):
        return [answer.outcome for answer in self.answers]

    @property
    def is_change(self):
        return self.call.kind is not Kind.READ

    @property
    def may_be_replayed(self):
        """The first release treats a redelivered change as new, unless it is a plain write."""
        is_repeatable = self.is_change and self.call.kind is not Kind.PLAIN
        return self.ran_on_first_release and is_repeatable and bool(self.faults)

    @property
    def is_at_risk(self):
        return self.call in self.message.at_risk

    @property
    def allowed_outcomes(self):
        """Those that need no fault."""
        allowed = {"ok"}
        if self.message.cancel_after is not None:
            allowed.add("cancelled")
        if self.message.deadline is not None:
            allowed |= {"expired", "timeout", "unreachable"}  # The last, if it passes while connecting.
        if self.message.api is Api.LIMITED and (self.message.deadline is not None or self.ran_on_first_release):
            allowed.add("rate_limited")
        return allowed

    @property
    def took_effect_twice(self):
        """The APIs never fail here, so a second request is a replay and no retry."""
        if len(self.requests) < 2:
            return False
        keys = {request.key for request in self.requests}
        if self.call.kind is Kind.KEYED:
            return len(keys) > 1 or None in keys
        return self.is_at_risk and not self.may_be_replayed

    @property
    def needs_excuse(self):
        was_cut_off = self.message.deadline is not None and self.requests
        return _UNKNOWN in self.outcomes and not was_cut_off

    @property
    def started_late(self):
        doubts = [answer.at for answer in self.answers if answer.outcome == _UNKNOWN]
        return bool(doubts and self.requests) and self.requests[0].at > doubts[0] + TRANSIT_SECONDS

    @property
    def may_start_late(self):
        return self.may_be_replayed or any(fault.allows_late_writes for fault in self.faults)

    @property
    def ran_after_refusal(self):
        """A worker that dies between its reply and its ack leaves a repeatable change to run on redelivery."""
        if not (self.is_change and self.faults and self.requests and len(self.answers) > 1) or self.is_at_risk:
            return False
        return self.outcomes[0] in _NOT_SENT and self.requests[0].at > self.answers[0].at - TRANSIT_SECONDS

    def is_true(self, answer):
        outcome = answer.outcome
        if outcome == "ok":
            return answer.receipt in {request.receipt for request in self.requests}
        if outcome in _RECEIVED:
            return bool(self.requests)
        if outcome in ("cancelled", "rate_limited") and outcome not in self.allowed_outcomes:
            return False
        if outcome in _NOT_SENT:
            may_have_read = not self.is_change and (outcome == "cancelled" or bool(self.faults))
            ran_later = self.ran_after_refusal and answer is self.answers[0]
            return not self.requests or may_have_read or ran_later or self.may_be_replayed
        if outcome in _SAFE_TO_CALL_AGAIN:
            return self.call.kind.is_safe_to_repeat or not self.requests
        may_be_refused = self.is_change and self.allowed_outcomes != {"ok"}
        return outcome == _UNKNOWN and (self.is_at_risk or self.call.kind is Kind.KEYED or may_be_refused)


def check(history):
    by_message = {message: _cases(message, history) for message in history.messages}
    every = [case for cases in by_message.values() for case in cases]
    owed = [case for case in every if case.message.id in history.confirmed or case.answers]
    # An agent acts on the first reply that it gets.
    writes = [case.outcomes[:1] for case in owed if case.is_change and case.allowed_outcomes == {"ok"}]
    return Verdict(
        calls=len(every),
        owed=len(owed),
        lost=_ids(case for case in owed if not case.answers and case.message.id not in history.dead),
        sent_twice=_ids(case for case in every if case.took_effect_twice),
        untrue=_ids(case for case in owed if not all(map(case.is_true, case.answers))),
        wrong_state=[cases[0].call.document for cases in by_message.values() if not _state_fits(cases, history)],
        reads_not_ok=_ids(case for case in owed if not case.is_change and set(case.outcomes) - case.allowed_outcomes),
        writes_ok=writes.count(["ok"]) / len(writes) if writes else 1.0,
        unknown=sum(case.needs_excuse and case.outcomes[0] == _UNKNOWN for case in owed),
        unexcused=_ids(_unexcused([case for case in owed if case.needs_excuse])),
        started_late=_ids(case for case in owed if case.started_late and not case.may_start_late),
        excused_late=_ids(case for case in owed if case.started_late and case.may_start_late),
        run_after_refusal=_ids(case for case in owed if case.ran_after_refusal),
        outcomes=Counter(case.outcomes[0] for case in owed if case.answers),
        parking_unconfirmed=list(history.dead.values()).count("parking_unconfirmed"),
        answered_twice=sum(len(case.answers) > 1 for case in owed),
        gaps=_gaps(history),
    )


def _cases(message, history):
    faults = [fault for fault in history.faults if fault.max_redelivered and message.id in fault.messages]
    requests, answers, old_calls = history.requests, history.answers, history.first_release_calls or ()
    return [
        _Case(call, message, requests.get(call.id, []), answers.get(call.id, []), faults, call.id in old_calls)
        for call in message.calls
    ]


def _ids(cases):
    return [case.call.id for case in cases]


def _unexcused(in_doubt):
    """Those that met no fault, or whose fault left more messages in doubt than the workers that it struck can hold."""
    only_fault = {case.message.id: case.faults[0] for case in in_doubt if len(case.faults) == 1}
    cost = Counter(only_fault.values())
    return [case for case in in_doubt if all(cost[fault] > fault.max_redelivered for fault in case.faults)]


def _state_fits(cases, history):
    """By every reply, the document is as the last `ok` change left it, or as a change in doubt did."""
    changes = [case for case in cases if case.is_change]
    if any(case.may_be_replayed or (case.started_late and case.may_start_late) for case in changes):
        return True  # Two runs of the turn may interleave.
    state = history.documents.get(cases[0].call.document)
    for reply in zip(*[case.outcomes for case in changes], strict=False):
        outcomes = list(zip(changes, reply, strict=True))
        done = [case.call.leaves for case, outcome in outcomes if outcome == "ok"]
        in_doubt = [
            case.call.leaves
            for case, outcome in outcomes
            if outcome in (_UNKNOWN, *_SAFE_TO_CALL_AGAIN) or case.ran_after_refusal
        ]
        if state not in [done[-1] if done else FIRST_VERSION, *in_doubt]:
            return False
    return True


def _gaps(history):
    gaps = {
        "no message was parked": not history.parked,
        "no fault struck while messages were moved": all(fault.moment is Moment.ANY for fault in history.faults),
        "the first release ran no call": history.first_release_calls == set(),
    }
    return [gap for gap, is_open in gaps.items() if is_open]
