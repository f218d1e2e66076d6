"""The workbench's calls and plugins as Prometheus metrics, under the application's name."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from plughost._engine.model.call import Call
from plughost._engine.model.record import Status
from plughost.contract._errors import ErrorCode
from plughost.sdk._async_workbench import AsyncWorkbench

_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_HOST_CODES = frozenset(ErrorCode)


class Prometheus(Collector):
    """Labels come only from the registry and the host's codes, so no caller can add a series."""

    def __init__(self, workbench: AsyncWorkbench) -> None:
        self._workbench = workbench
        self._prefix = workbench.app.name.lower().replace("-", "_")
        self._calls: Counter[tuple[str, str, str]] = Counter()
        self._registry = CollectorRegistry()
        durations = Histogram(
            f"{self._prefix}_call_duration_seconds",
            "How long calls took.",
            ["plugin", "operation"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._durations_of = cache(durations.labels)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def record(self, call: Call) -> None:
        outcome = "ok"
        if call.error:
            outcome = str(call.error.code) if call.error.code in _HOST_CODES else "other"
        if operation := call.operation:
            self._calls[operation.plugin, operation.name, outcome] += 1
            self._durations_of(operation.plugin, operation.name).observe(call.duration)
        else:
            self._calls["", "", outcome] += 1

    def exposition(self, accepted: str) -> tuple[bytes, str]:
        """The metrics and their media type, in the format that an Accept header asks for."""
        encode, kind = choose_encoder(accepted)
        return encode(self._registry), kind

    def collect(self) -> Iterator[Metric]:
        prefix = self._prefix
        calls = CounterMetricFamily(
            f"{prefix}_calls", "Calls that have ended.", labels=["plugin", "operation", "outcome"]
        )
        for labels, count in self._calls.items():
            calls.add_metric(labels, count)

        running = GaugeMetricFamily(f"{prefix}_calls_in_flight", "Calls now.", labels=["plugin"])
        workers = GaugeMetricFamily(f"{prefix}_workers", "Workers now.", labels=["plugin"])
        crashes = CounterMetricFamily(f"{prefix}_crashes", "Workers that died.", labels=["plugin"])
        for name, health in self._workbench.health().items():
            running.add_metric([name], health["in_flight"])
            workers.add_metric([name], health["workers"])
            crashes.add_metric([name], health["crashes"])

        plugins = GaugeMetricFamily(f"{prefix}_plugins", "Installed plugins.", labels=["status"])
        statuses = Counter(record.status for record in self._workbench.plugins())
        for status in Status:
            plugins.add_metric([status.value], statuses[status])
        yield from (calls, running, workers, crashes, plugins)
