"""The `alert-sink` role. Its threads run monitors, publish and store alerts, track incidents, and serve each route."""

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
from wakeline.sinks.alerts.delivery.worker import Delivery
from wakeline.sinks.alerts.dispatcher import AlertDispatcher
from wakeline.sinks.alerts.incidents.tracker import IncidentTracker
from wakeline.sinks.alerts.monitors.worker import MonitorWorker
from wakeline.sinks.alerts.recorder import AlertRecorder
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
    dispatcher = AlertDispatcher(kafka, database, settings, stop)
    recorder = AlertRecorder(kafka, database, settings, stop)
    monitors = MonitorWorker(kafka, database, settings, monitoring, airflow, stop)
    tracker = IncidentTracker(kafka, database, settings, stop)
    loops: list[Callable[[], None]] = [
        dispatcher.admit,
        dispatcher.dispatch,
        partial(
            consume,
            kafka,
            topics.ALERT_GROUP,
            topics.CHANGES,
            dispatcher.deliver,
            stop,
            background=dispatcher,
            assigned=announce_ready,
        ),
        partial(
            consume,
            kafka,
            topics.RECORD_GROUP,
            topics.CHANGES,
            recorder.deliver,
            stop,
            positions=recorder.positions,
        ),
        partial(consume, kafka, topics.MONITOR_GROUP, topics.CHANGES, monitors.deliver, stop, idle=monitors.run_if_due),
        partial(consume, kafka, topics.INCIDENT_GROUP, topics.CHANGES, tracker.deliver, stop, idle=tracker.run_if_due),
        partial(plans.keep_fresh, database, stop),
    ]
    for route in settings.all_routes:
        group = topics.route_group(route.name)
        delivery = Delivery(kafka, settings, route, endpoint_of(route, page_url, database), stop)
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
