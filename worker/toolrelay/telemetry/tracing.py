"""OpenTelemetry spans, by the messaging, GenAI and HTTP conventions. Without a tracer provider they cost nothing.

A span never gets arguments, results, a rendered URL or an exception's text: any of them may hold a credential.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from toolrelay.core import logs
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.text import comma_separated, shorten

Span = AbstractContextManager[object]

_NO_SPAN = nullcontext()
_tracer: Any = None


def use_global_tracer() -> None:
    """Traces from now on if this process has a tracer provider. It imports nothing that is not loaded yet."""
    global _tracer
    trace = sys.modules.get("opentelemetry.trace")
    provider = trace and trace.get_tracer_provider()
    _tracer = trace.get_tracer("toolrelay") if trace and hasattr(provider, "add_span_processor") else None
    if trace and isinstance(_tracer, trace.NoOpTracer):  # A disabled SDK's, whose ids are all zero.
        _tracer = None


def export_if_asked() -> None:
    """For commands: sets a provider up from OpenTelemetry's usual variables."""
    has_endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    listed = os.environ.get("OTEL_TRACES_EXPORTER", "").strip() or ("otlp" if has_endpoint else "")
    names = set(comma_separated(listed.lower())) - {"none"}
    if not names or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
    except ImportError:
        logs.logger().warning("tracing.off", cause="Spans need an extra. Install toolrelay with it: toolrelay[otel].")
        return
    if isinstance(trace.get_tracer_provider(), TracerProvider):
        return
    os.environ.setdefault("OTEL_SERVICE_NAME", "toolrelay")
    # Standard output carries the log, a command's result or MCP.
    exporters: dict[str, Callable[[], SpanExporter]] = {
        "otlp": OTLPSpanExporter,
        "console": lambda: ConsoleSpanExporter(out=sys.stderr),
    }
    for name in sorted(names - exporters.keys()):
        cause = f"OTEL_TRACES_EXPORTER names '{shorten(name)}', which gets no spans. Use otlp or console."
        logs.logger().warning("tracing.off", cause=cause)
    if known := names & exporters.keys():
        provider = TracerProvider()
        for name in known:
            provider.add_span_processor(BatchSpanProcessor(exporters[name]()))
        trace.set_tracer_provider(provider)


def sending(envelope: Envelope) -> Span:
    return _message_span("send", "PRODUCER", envelope, None) if _tracer else _NO_SPAN


def processing(envelope: Envelope) -> Span:
    return _message_span("process", "CONSUMER", envelope, envelope.traceparent) if _tracer else _NO_SPAN


def executing(call: Call, function: str | None) -> Span:
    if not _tracer:
        return _NO_SPAN
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": function,
        "gen_ai.tool.type": "extension",
        "gen_ai.tool.call.id": None if call.id is None else shorten(str(call.id), 256),
    }
    return _span(f"execute_tool {function or ''}".rstrip(), "INTERNAL", attributes)


def is_on() -> bool:
    return _tracer is not None


@contextmanager
def requesting(method: str, host: str, port: int | None, headers: dict[str, str]) -> Iterator[None]:
    """Only while `is_on`. Makes the API's own spans children of this one."""
    with _span(method, "CLIENT", {"http.request.method": method, "server.address": host, "server.port": port}):
        headers["traceparent"] = _traceparent()
        yield


def note(attribute: str, value: str | int, *, is_error: bool) -> None:
    """Says how the current span ended."""
    if _tracer:
        from opentelemetry import trace

        span = trace.get_current_span()
        span.set_attribute(attribute, str(value) if isinstance(value, str) else value)
        if is_error:
            span.set_attribute("error.type", str(value))
            span.set_status(trace.StatusCode.ERROR)


@contextmanager
def _message_span(operation: str, kind: str, envelope: Envelope, parent: str | None) -> Iterator[None]:
    attributes = {
        "messaging.system": "rabbitmq",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": envelope.queue,
        "messaging.message.id": envelope.message_id,
    }
    with _span(f"{operation} {envelope.queue}", kind, attributes, parent):
        envelope.traceparent = _traceparent()
        yield


def _span(name: str, kind: str, attributes: dict[str, Any], parent: str | None = None) -> Span:
    from opentelemetry.trace import SpanKind
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return _tracer.start_as_current_span(  # type: ignore[no-any-return]
        name,
        context=TraceContextTextMapPropagator().extract({"traceparent": parent}) if parent else None,
        kind=SpanKind[kind],
        attributes={key: value for key, value in attributes.items() if value is not None},
        record_exception=False,
        set_status_on_exception=False,
    )


def _traceparent() -> str:
    from opentelemetry.trace import get_current_span

    context = get_current_span().get_span_context()
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"
