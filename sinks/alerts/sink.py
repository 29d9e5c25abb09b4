"""The `alert-sink` role. One loop makes the alerts and incidents, and each route reads them at its own pace."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.airflow_api import AirflowSettings
from wakeline.common.kafka import KafkaSettings
from wakeline.common.memory import collect_rarely
from wakeline.common.ready import announce_ready
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.store.database import Database
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.sinks.alerts import plans
from wakeline.sinks.alerts.delivery.endpoint import endpoint_of
from wakeline.sinks.alerts.delivery.muting import muted_now
from wakeline.sinks.alerts.delivery.worker import Delivery
from wakeline.sinks.alerts.loop import AlertLoop
from wakeline.sinks.alerts.monitors.finding import Monitors
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.consumer import consume, run_together, start_at_end, stop_on_signals


def run(
    kafka: KafkaSettings,
    neo4j: Neo4jSettings,
    settings: AlertSettings,
    monitoring: MonitorSettings,
    airflow: AirflowSettings,
    page_url: str,
) -> None:
    """Blocks until a signal stops it. Raises on an error, so that the process is restarted."""
    stop, admin, database = stop_on_signals(), Admin(kafka), Database(neo4j, kept_plans=plans.STATEMENTS)
    admin.ensure_topics()
    alerts = AlertLoop(kafka, database, settings, Monitors(kafka, database, settings, monitoring, airflow), stop)
    loops: list[Callable[[], None]] = [
        partial(
            consume,
            kafka,
            topics.ALERT_GROUP,
            topics.CHANGES,
            alerts.deliver,
            stop,
            idle=alerts.turn,
            assigned=announce_ready,
            background=alerts,
        )
    ]
    for route in settings.all_routes:
        group = topics.route_group(route.name)
        muted = partial(muted_now, database, settings.mutes, route.name)
        delivery = Delivery(kafka, settings, route, endpoint_of(route, page_url, database), stop, muted)
        for topic in topics.ROUTED:
            start_at_end(kafka, admin, group, topic)
        loops.append(
            partial(
                consume,
                kafka,
                group,
                topics.ROUTED,
                delivery.deliver,
                stop,
                batch_bytes=16 << 20,
                idle=delivery.wait_for_allowance,
            )
        )
    collect_rarely()
    run_together(loops, stop)
