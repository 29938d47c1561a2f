"""What the service tells Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from clickwise.serving.served import Watcher

_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    """Counts of rows and cells are those of the current model: a switch starts them again."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.registry = watcher, CollectorRegistry()
        self.requests = Counter(
            "clickwise_requests", "Answers given.", ["path", "status"], registry=self.registry
        )
        self.seconds = Histogram(
            "clickwise_request_seconds", "Time to answer.", ["path"], buckets=_SECONDS, registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, path: str, status: int, seconds: float) -> None:
        self.requests.labels(path, status).inc()
        self.seconds.labels(path).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        watcher, served = self.watcher, self.watcher.current
        yield InfoMetricFamily("clickwise_model", "The model that is served.", {"version": served.version})
        yield CounterMetricFamily("clickwise_model_switches", "New models taken into use.", watcher.switches)
        yield CounterMetricFamily(
            "clickwise_model_rejections", "Broken models passed over.", watcher.rejections
        )
        yield CounterMetricFamily("clickwise_rows", "Rows scored.", served.rows)
        labels = ["column"]
        unknown = CounterMetricFamily("clickwise_unknown_ids", "Rows with an unknown id.", labels=labels)
        rate = GaugeMetricFamily(
            "clickwise_unknown_id_rate", "Share of rows with an unknown id.", labels=labels
        )
        stray = CounterMetricFamily("clickwise_stray_cells", "Cells with no number or time.", labels=labels)
        for column in served.model.encoder.inputs:
            name = column.name
            if column.vocabulary is None:
                stray.add_metric([name], served.stray[name])
            else:
                unknown.add_metric([name], served.unknown[name])
                rate.add_metric([name], served.unknown[name] / max(served.rows, 1))
        yield from (unknown, rate, stray)
