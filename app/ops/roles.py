"""Starts each role, which is one long-running process of an installation. A role's code is imported when it starts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from wakeline.installation import Installation
from wakeline.ops.disk_cache import keep_results_in


def _stream(installation: Installation) -> None:
    from wakeline.stream_app.runtime.app import run

    keep_results_in(installation.home)
    run(installation.kafka, installation.settings.rules)


def _graph_sink(installation: Installation) -> None:
    from wakeline.common.drift_state import delete_drift_state
    from wakeline.queries.store.database import Database
    from wakeline.sinks.graph.retention.prune import prune_daily
    from wakeline.sinks.graph.sink import run

    keep_results_in(installation.home)
    database, settings = Database(installation.neo4j, retry_seconds=20), installation.settings
    prune_daily(database, settings.graph, settings.rules, partial(delete_drift_state, installation.kafka))
    run(installation.kafka, installation.neo4j, installation.settings.graph, installation.settings.rules)


def _alert_sink(installation: Installation) -> None:
    from wakeline.sinks.alerts.sink import run

    run(
        installation.kafka,
        installation.neo4j,
        installation.settings.alerts,
        installation.settings.monitors,
        installation.settings.airflow,
        installation.settings.http.public_url or installation.http_url,
    )


def _api(installation: Installation) -> None:
    from wakeline.api.server import run

    run(installation)


def _forward(installation: Installation) -> None:
    from wakeline.sinks.forward.sink import run

    run(installation.kafka, installation.settings.forward, installation.settings.rules)


def _delta_watch(installation: Installation) -> None:
    from wakeline.producers.delta.watch import run

    run(installation.kafka, installation.settings.delta, installation.home / "delta")


def _catalog_watch(installation: Installation) -> None:
    from wakeline.ops.catalogs import watch_all

    watch_all(installation)


ENTRY_POINTS: dict[str, Callable[[Installation], None]] = {
    "stream": _stream,
    "graph-sink": _graph_sink,
    "alert-sink": _alert_sink,
    "api": _api,
    "delta-watch": _delta_watch,
    "forward": _forward,
    "catalog-watch": _catalog_watch,
}
