"""What the log says of a call, at each level."""

import time
from typing import Any

from structlog.typing import FilteringBoundLogger

from toolrelay.core import logs
from toolrelay.core.outcomes import CallResult
from toolrelay.core.settings import LogLevel
from toolrelay.core.text import shorten
from toolrelay.telemetry.hooks import CallHook, RunningCall

_EVENT = "call.finished"
_MAX_NAME = 256


class CallLog(CallHook):
    """The hook that writes `call.finished`."""

    def __init__(self, level: LogLevel) -> None:
        self._worker_level = LogLevel.DEBUG if level is LogLevel.DEFAULT else level
        self._log = logs.logger()
        self.copy_to(())

    def copy_to(self, readers: tuple[logs.LineReader, ...]) -> None:
        """From now on, these get each line as well."""
        self.readers = readers
        self._log_finished = logs.frequent_and_copied(_EVENT, readers) if readers else logs.frequent(_EVENT)
        self._is_heard = bool(readers) or logs.is_heard()

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        if not self._is_heard or (self._level(running) is LogLevel.RELEASE and not running.audit):
            return
        send_state, envelope, fields = running.send_state, running.envelope, _identity(running)
        if running.approved_by:
            fields["approved_by"] = running.approved_by
        if running.audit:
            fields["arguments"] = running.audit.redacted()
        fields["tenant"], fields["user"] = envelope.actor
        fields["revision"] = running.function and running.function.revision
        fields["outcome"] = str(result.outcome)
        fields["http_status"] = send_state.status
        fields["attempts"] = send_state.attempts
        fields["queued_ms"] = _milliseconds(max(0, time.monotonic() - seconds - envelope.received_at))
        fields["duration_ms"] = _milliseconds(seconds)
        fields["upstream_ms"] = _milliseconds(send_state.upstream_seconds)
        self._log_finished(fields)

    def detailed_logger(self, running: RunningCall) -> FilteringBoundLogger | None:
        """For the back end's own lines, if this call is logged at `Detailed`."""
        return self._log.bind(**_identity(running)) if self._level(running) is LogLevel.DETAILED else None

    def _level(self, running: RunningCall) -> LogLevel:
        own = running.function.spec.log_level if running.function else LogLevel.DEFAULT
        return self._worker_level if own is LogLevel.DEFAULT else own


def _milliseconds(seconds: float) -> float:
    return round(seconds * 10_000) / 10


def _identity(running: RunningCall) -> dict[str, Any]:
    call, envelope = running.call, running.envelope
    fields = {
        "tool_call_id": None if call.id is None else shorten(str(call.id), _MAX_NAME),
        "message_id": envelope.message_id,
        "function": running.function.name if running.function else shorten(call.name, _MAX_NAME),
    }
    if envelope.traceparent:
        fields["traceparent"] = envelope.traceparent
    return fields
