"""Hooks for a call's start and end. Logs, metrics and traces are all hooks."""

from contextlib import suppress
from typing import Protocol

from toolrelay.core import logs
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.outcomes import CallResult
from toolrelay.core.send_state import SendState
from toolrelay.functions.function import Function
from toolrelay.telemetry.audit import AuditedArguments


class RunningCall(Protocol):
    """What a hook may read of a call. It is the same object at the start and at the end."""

    call: Call
    envelope: Envelope
    send_state: SendState
    function: Function | None
    """None if it is unknown or switched off."""
    approved_by: str | None
    audit: AuditedArguments | None
    """For a function with `audit`."""


class CallHook:
    """Watches calls. Both methods run in the call's own task, and must not block."""

    def call_started(self, running: RunningCall) -> None:
        """Also for a call that is refused."""

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        """Once for each start, with the true result: before `onError` can replace it."""


class Hooks(list[CallHook]):
    """The hooks of an executor. One that raises is logged, and affects neither the call nor the others."""

    def call_started(self, running: RunningCall) -> None:
        for hook in self:
            try:
                hook.call_started(running)
            except Exception as bug:
                _report(bug)

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        for hook in self:
            try:
                hook.call_finished(running, result, seconds)
            except Exception as bug:
                _report(bug)


def _report(bug: Exception) -> None:
    with suppress(Exception):  # It may be the program's own logger that is broken.
        logs.logger().error("call.bug", **logs.describe_bug(bug))
