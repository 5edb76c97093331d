"""A worker's Prometheus registry, with the gauges that are read when it is scraped."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolrelay.execution.executor import Executor
from toolrelay.telemetry.metrics import CallMetrics


def create_registry(executor: Executor, is_consuming: Callable[[], bool]) -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    executor.hooks.append(CallMetrics(registry, lambda name: name in executor.catalog.current.by_name))
    ProcessCollector(registry=registry)
    registry.register(_Gauges(executor, is_consuming))
    return registry


class _Gauges(Collector):
    def __init__(self, executor: Executor, is_consuming: Callable[[], bool]) -> None:
        self._executor = executor
        self._is_consuming = is_consuming

    def collect(self) -> Iterator[GaugeMetricFamily]:
        executor = self._executor
        inactive = len(executor.catalog.current.entries) - len(executor.offered())
        yield GaugeMetricFamily("toolrelay_calls_in_flight", "Calls that are running.", executor.calls_in_flight)
        yield GaugeMetricFamily("toolrelay_consuming", "1 while the worker takes calls.", self._is_consuming())
        yield GaugeMetricFamily(
            "toolrelay_inactive_functions", "Functions that are off, have errors or lack a secret.", inactive
        )
        breakers = GaugeMetricFamily("toolrelay_open_breakers", "Hosts whose breaker is open.", labels=("function",))
        for function, count in Counter(name for name, _ in executor.limits.breakers.open_circuits()).items():
            breakers.add_metric((function,), count)
        yield breakers
