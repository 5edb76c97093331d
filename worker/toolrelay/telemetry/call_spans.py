"""The span of each call."""

from contextlib import ExitStack

from toolrelay.core.outcomes import CallResult
from toolrelay.telemetry import tracing
from toolrelay.telemetry.hooks import CallHook, RunningCall


class CallSpans(CallHook):
    """The hook that keeps a call's span current from its start to its end."""

    def __init__(self) -> None:
        self._open: dict[RunningCall, ExitStack] = {}

    def call_started(self, running: RunningCall) -> None:
        span = self._open[running] = ExitStack()
        span.enter_context(tracing.executing(running.call, running.function.name if running.function else None))

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        with self._open.pop(running):
            tracing.note("toolrelay.outcome", result.outcome, is_error=result.is_error)
