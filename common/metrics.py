"""Every Prometheus metric that a role keeps. docs/operations.md lists them."""

from prometheus_client import Counter, Histogram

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
