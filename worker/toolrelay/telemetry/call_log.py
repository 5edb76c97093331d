"""What the log says of a call, at each level."""

from collections.abc import Callable
from typing import Any

from toolrelay.backends.http.render.request import Request
from toolrelay.core import logs
from toolrelay.core.outcomes import Outcome
from toolrelay.core.settings import LogLevel
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.execution.jobs import Job
from toolrelay.results.pipeline import preview
from toolrelay.results.response import Response, header_text

_MAX_NAME = 256
_MAX_BODY = 8192


class CallLog:
    def __init__(self, level: LogLevel) -> None:
        self._worker_level = LogLevel.DEBUG if level is LogLevel.DEFAULT else level
        self._log = logs.logger()
        self._is_heard = logs.is_heard()

    def finished(self, job: Job, outcome: Outcome, seconds: float) -> None:
        if not self._is_heard or self._level(job) is LogLevel.RELEASE:
            return
        send_state = job.send_state
        self._log.info(
            "call.finished",
            **_identity(job),
            revision=job.function and job.function.revision,
            outcome=str(outcome),
            http_status=send_state.status,
            attempts=send_state.attempts,
            duration_ms=_milliseconds(seconds),
            upstream_ms=_milliseconds(send_state.upstream_seconds),
        )

    def observer(self, job: Job, redactor: CallRedactor) -> Callable[[Request | Response], None] | None:
        if self._level(job) is not LogLevel.DETAILED:
            return None

        def observe(message: Request | Response) -> None:
            if isinstance(message, Request):
                event, fields = "http.request", message.redacted(redactor)
            else:
                headers = redactor.in_headers(
                    ((header_text(name), header_text(text)) for name, text in message.headers.items()), own=False
                )
                event = "http.response"
                fields = {"status": message.status, "headers": headers, "body": preview(message, redactor)}
            fields["body"] = fields["body"] and shorten(fields["body"], _MAX_BODY)
            self._log.info(event, **_identity(job), **fields)

        return observe

    def _level(self, job: Job) -> LogLevel:
        own = job.function.spec.log_level if job.function else LogLevel.DEFAULT
        return self._worker_level if own is LogLevel.DEFAULT else own


def _milliseconds(seconds: float) -> float:
    return round(seconds * 10_000) / 10


def _identity(job: Job) -> dict[str, Any]:
    call, envelope = job.call, job.envelope
    fields = {
        "tool_call_id": None if call.id is None else shorten(str(call.id), _MAX_NAME),
        "message_id": envelope.message_id,
        "function": job.function.name if job.function else shorten(call.name, _MAX_NAME),
    }
    if envelope.traceparent:
        fields["traceparent"] = envelope.traceparent
    return fields
