"""Every Prometheus metric that a role keeps. docs/guides/operations.md lists them."""

from collections.abc import Iterator, Mapping

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wakeline.common.gauges import GAUGES, READINGS
from wakeline.schemas.errors import WakelineError

RECORDS = Counter("wakeline_records", "Input records that the stream app has handled", ["topic"])
DUPLICATES = Counter("wakeline_duplicates", "Events dropped as copies of a recent one")
DEAD_LETTERS = Counter("wakeline_dead_letters", "Records that were refused")
EXPIRED = Counter("wakeline_expired_records", "Records that Kafka deleted before they were read")
DELAY = Histogram(
    "wakeline_delay_seconds",
    "From Kafka's receipt of a batch's oldest event to its commit in the graph",
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600),
)
ALERTS = Counter("wakeline_alerts", "Alerts raised", ["kind", "severity"])
DELIVERIES = Counter("wakeline_deliveries", "Attempts to deliver to a route", ["route", "outcome"])
LAST_SENT = Gauge("wakeline_last_sent_timestamp_seconds", "When a job namespace's last event came", ["namespace"])


class _Readings(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, read in list(READINGS.items()):
            try:
                values = read()
            except (WakelineError, OSError):
                continue  # no figure is better than a stale one
            meaning, labels = GAUGES[name]
            family = GaugeMetricFamily(f"wakeline_{name}", meaning, labels=labels)
            for label, value in values.items() if isinstance(values, Mapping) else [("", values)]:
                family.add_metric([label], value)
            yield family


def exposition() -> bytes:
    return generate_latest()


REGISTRY.register(_Readings())
