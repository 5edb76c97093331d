"""A worker's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolrelay.core.outcomes import Outcome
from toolrelay.execution.executor import Executor
from toolrelay.execution.jobs import Job

_UNKNOWN = "(unknown)"
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


class Metrics(Collector):
    def __init__(self, executor: Executor, is_consuming: Callable[[], bool]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._executor = executor
        self._is_consuming = is_consuming
        self.registry = registry = CollectorRegistry()
        calls = Counter("toolrelay_calls", "Calls that ended.", ("function", "outcome"), registry=registry)
        retries = Counter("toolrelay_retries", "Exchanges after a request's first.", ("function",), registry=registry)
        durations = Histogram(
            "toolrelay_call_duration_seconds",
            "From a call's start to its end.",
            ("function",),
            registry=registry,
            buckets=_SECONDS,
        )
        # Looking a series up by its labels costs more than counting.
        self._calls, self._retries, self._durations = (
            cache(calls.labels),
            cache(retries.labels),
            cache(durations.labels),
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        executor.on_finished.append(self._count)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        executor = self._executor
        inactive = len(executor.catalog.current.entries) - len(executor.offered())
        yield GaugeMetricFamily("toolrelay_calls_in_flight", "Calls that are running.", executor.calls_in_flight)
        yield GaugeMetricFamily("toolrelay_consuming", "1 while the worker takes calls.", self._is_consuming())
        yield GaugeMetricFamily(
            "toolrelay_inactive_functions", "Functions that are off, faulty or lack a secret.", inactive
        )
        breakers = GaugeMetricFamily("toolrelay_open_breakers", "Hosts whose breaker is open.", labels=("function",))
        for function, count in Tally(name for name, _ in executor.caller.breakers.open_circuits()).items():
            breakers.add_metric((function,), count)
        yield breakers

    def _count(self, job: Job, outcome: Outcome, seconds: float) -> None:
        name = job.function.name if job.function else job.call.name
        if name not in self._executor.catalog.current.by_name:
            name = _UNKNOWN  # A name that a model made up must not become a series.
        self._calls(name, outcome).inc()
        self._durations(name).observe(seconds)
        if job.send_state.retries:
            self._retries(name).inc(job.send_state.retries)
