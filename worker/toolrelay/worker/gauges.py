"""A worker's Prometheus registry, with the gauges that are read when it is scraped."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from toolrelay.execution.executor import Executor
from toolrelay.telemetry.metrics import CallMetrics
from toolrelay.worker.worker import Worker


def create_registry(executor: Executor, worker: Worker) -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    executor.hooks.append(CallMetrics(registry, lambda name: name in executor.catalog.current.by_name))
    ProcessCollector(registry=registry)
    registry.register(_Gauges(executor, worker))
    return registry


class _Gauges(Collector):
    def __init__(self, executor: Executor, worker: Worker) -> None:
        self._executor = executor
        self._worker = worker

    def collect(self) -> Iterator[Metric]:
        executor = self._executor
        inactive = len(executor.catalog.current.entries) - len(executor.offered())
        yield GaugeMetricFamily("toolrelay_calls_in_flight", "Calls that are running.", executor.calls_in_flight)
        waiting = executor.scheduling.room.scheduler.waiting_calls
        yield GaugeMetricFamily("toolrelay_calls_waiting", "Calls that wait in memory for their turn.", waiting)
        yield CounterMetricFamily("toolrelay_parked", "Messages moved to a waiting queue.", self._worker.parking.parked)
        yield GaugeMetricFamily("toolrelay_consuming", "1 while the worker takes calls.", self._worker.is_consuming)
        yield GaugeMetricFamily(
            "toolrelay_inactive_functions", "Functions that are off, have errors or lack a secret.", inactive
        )
        breakers = GaugeMetricFamily("toolrelay_open_breakers", "Breakers that are open.", labels=("function",))
        for function, count in Counter(executor.scheduling.limits.open_breakers()).items():
            breakers.add_metric((function,), count)
        yield breakers
