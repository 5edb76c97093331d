"""Decides, before anything is sent, which calls of a turn may go."""

import time

from toolrelay.catalog.catalog import Catalog
from toolrelay.core import logs
from toolrelay.core.calls import MAX_TURN_SECONDS, Call, Envelope
from toolrelay.core.outcomes import AFTER_A_DECLINE, DECLINED, CallFailed, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.core.text import shorten, suggestion
from toolrelay.credentials.secrets import Secrets
from toolrelay.execution import access
from toolrelay.execution.access import Consent
from toolrelay.execution.jobs import Job
from toolrelay.functions.function import Function
from toolrelay.functions.preparation import Prepared, Preparer

_CUT_OFF = "The model stopped at its token limit in this call, so its arguments may be incomplete. Make the call again."
_NEEDS_APPROVAL = "This call was not sent: it needs the user's approval."
_HELD_BACK = "This call was not sent: another call of the same turn needs the user's approval first."


def admit(calls: list[Call], envelope: Envelope, catalog: Catalog, secrets: Secrets) -> list[Job]:
    admitted = [_admit(call, position, envelope, catalog, secrets) for position, call in enumerate(calls)]
    if len(admitted) > 1:
        _hold_back_writes(admitted)
    return [job for job, _ in admitted]


def extend_deadline(calls: list[Call], envelope: Envelope, catalog: Catalog, default_timeout: float) -> float | None:
    """Puts off a deadline that nobody chose, if it would cut the functions' timeouts short. Gives the seconds left."""
    if not envelope.is_extendable:
        return None
    now = time.monotonic()
    functions = (catalog.active.get(_bare_name(call.name)) for call in calls)
    needed = max(default_timeout, sum(function.spec.timeout or 0 for function in functions if function))
    if not 0 < envelope.deadline - now < needed:
        return None
    envelope.deadline = min(envelope.deadline + needed, now + MAX_TURN_SECONDS)
    return envelope.deadline - now


def _admit(call: Call, position: int, envelope: Envelope, catalog: Catalog, secrets: Secrets) -> tuple[Job, Consent]:
    function, consent = None, Consent.NOT_NEEDED
    state: Prepared | CallFailed
    try:
        function = _find_function(call.name, catalog, envelope.only)
        state = _prepare(call, function, envelope, secrets)
        consent, digest = access.find_consent(call, state, envelope)
        if consent is Consent.AWAITED:
            state = CallFailed(Outcome.APPROVAL_REQUIRED, _NEEDS_APPROVAL, approval=digest)
        elif consent is Consent.DECLINED:
            state = DECLINED
    except CallFailed as refusal:
        state = refusal
    except Exception as bug:
        state = report_bug(bug)
    send_state = SendState(envelope.owns_delivery, in_doubt=envelope.redelivered)
    return Job(call, position, envelope, send_state, state, function), consent


def _hold_back_writes(admitted: list[tuple[Job, Consent]]) -> None:
    consents = [consent for _, consent in admitted]
    is_awaited, has_decline = Consent.AWAITED in consents, Consent.DECLINED in consents
    for job, consent in admitted:
        if is_awaited and job.runs_alone:
            # The whole turn will come again, and nothing in it may then run a second time.
            job.state = CallFailed(Outcome.APPROVAL_REQUIRED, _HELD_BACK)
        elif has_decline and job.runs_alone and consent is not Consent.APPROVED:
            job.state = AFTER_A_DECLINE


def _bare_name(name: str) -> str:
    return name.removeprefix("functions.").removeprefix("default_api.")


def _find_function(name: str, catalog: Catalog, only: tuple[str, ...] | None) -> Function:
    name = _bare_name(name)
    entry = catalog.by_name.get(name)
    if entry is None or not access.is_offered(name, entry.function, only):
        offered = (each for each, function in catalog.active.items() if access.is_offered(each, function, only))
        raise CallFailed(
            Outcome.UNKNOWN_FUNCTION, f"There is no function '{shorten(name)}'.{suggestion(name, offered)}"
        )
    if (function := catalog.active.get(name)) is None:
        cause = "its file has errors" if entry.errors else "it is switched off"
        raise CallFailed(Outcome.FUNCTION_INACTIVE, f"The function {name} is inactive: {cause}.")
    return function


def _prepare(call: Call, function: Function, envelope: Envelope, secrets: Secrets) -> Prepared:
    if call.is_cut_off:
        raise CallFailed(Outcome.INVALID_ARGUMENTS, _CUT_OFF)
    return function.compiled(Preparer).prepare(call.arguments, secrets, envelope.context)


def report_bug(bug: Exception) -> CallFailed:
    """An error in toolrelay ends one call, never the worker."""
    logs.logger().error("call.bug", **logs.describe_bug(bug))
    return CallFailed(
        Outcome.INTERNAL_ERROR, f"The worker failed on this call ({type(bug).__name__}). Its log has more."
    )
