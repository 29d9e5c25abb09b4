"""Starts each role, which is one long-running process of an installation. A role's code is imported when it starts."""

from __future__ import annotations

from functools import partial

from wakeline.installation import Installation
from wakeline.ops.disk_cache import keep_results_in


def run_role(role: str, installation: Installation) -> None:
    """Block while the role, which is one of ROLES, runs."""
    settings = installation.settings
    match role:
        case "stream":
            from wakeline.stream_app.runtime import app

            keep_results_in(installation.home)
            app.run(installation.kafka, settings.rules)
        case "graph-sink":
            from wakeline.common.drift_state import delete_drift_state
            from wakeline.queries.store.database import Database
            from wakeline.sinks.graph import sink as graph_sink
            from wakeline.sinks.graph.retention.prune import prune_daily

            keep_results_in(installation.home)
            database = Database(installation.neo4j, retry_seconds=20)
            prune_daily(database, settings.graph, settings.rules, partial(delete_drift_state, installation.kafka))
            graph_sink.run(installation.kafka, installation.neo4j, settings.graph, settings.rules)
        case "alert-sink":
            from wakeline.sinks.alerts import sink as alert_sink

            kafka, neo4j = installation.kafka, installation.neo4j
            page_url = settings.http.public_url or installation.http_url
            alert_sink.run(kafka, neo4j, settings.alerts, settings.monitors, settings.airflow, page_url)
        case "api":
            from wakeline.api import server

            server.run(installation)
        case "delta-watch":
            from wakeline.producers.delta import watch

            watch.run(installation.kafka, settings.delta, installation.home / "delta")
        case "forward":
            from wakeline.sinks.forward import sink as forward_sink

            forward_sink.run(installation.kafka, settings.forward, settings.rules)
        case "catalog-watch":
            from wakeline.ops.catalogs import watch_all

            watch_all(installation)
