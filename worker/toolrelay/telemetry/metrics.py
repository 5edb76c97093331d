"""The Prometheus metrics of calls."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram

from toolrelay.core.outcomes import CallResult
from toolrelay.telemetry.hooks import CallHook, RunningCall

_UNKNOWN = "(unknown)"
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


class CallMetrics(CallHook):
    """The hook that counts calls, retries and durations."""

    def __init__(self, registry: CollectorRegistry, is_in_catalog: Callable[[str], bool]) -> None:
        self._is_in_catalog = is_in_catalog
        calls = Counter("toolrelay_calls", "Calls that ended.", ("function", "outcome"), registry=registry)
        retries = Counter("toolrelay_retries", "Attempts after a request's first.", ("function",), registry=registry)
        durations = Histogram(
            "toolrelay_call_duration_seconds",
            "From a call's start to its end.",
            ("function",),
            registry=registry,
            buckets=_BUCKETS,
        )
        # Looking a series up by its labels costs more than counting.
        self._calls = cache(calls.labels)
        self._retries = cache(retries.labels)
        self._durations = cache(durations.labels)

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        name = running.function.name if running.function else running.call.name
        if not (running.function or self._is_in_catalog(name)):
            name = _UNKNOWN  # A name that a model made up must not become a series.
        self._calls(name, result.outcome).inc()
        self._durations(name).observe(seconds)
        if running.send_state.retries:
            self._retries(name).inc(running.send_state.retries)
