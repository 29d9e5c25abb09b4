"""The roles: long-running processes that make up an installation. Light to import."""

from __future__ import annotations

from collections.abc import Callable

from wakeline.installation import Installation


def _stream(installation: Installation) -> None:
    from wakeline.stream_app.app import run

    run(installation.kafka, installation.settings.rules)


def _graph_sink(installation: Installation) -> None:
    from wakeline.queries.database import Database
    from wakeline.sinks.graph.prune import prune_daily
    from wakeline.sinks.graph.sink import run

    prune_daily(Database(installation.neo4j, patience=20), installation.settings.graph)
    run(installation.kafka, installation.neo4j, installation.settings.graph)


def _alert_sink(installation: Installation) -> None:
    from wakeline.sinks.alerts.sink import run

    run(
        installation.kafka,
        installation.neo4j,
        installation.settings.alerts,
        installation.settings.http.public_url or installation.http_url,
    )


def _api(installation: Installation) -> None:
    from wakeline.api.server import run

    run(installation)


def _forward(installation: Installation) -> None:
    from wakeline.sinks.forward import run

    run(installation.kafka, installation.settings.forward)


def _delta_watch(installation: Installation) -> None:
    from wakeline.producers.delta.watch import run

    run(installation.kafka, installation.settings.delta, installation.home / "delta")


ROLES: dict[str, Callable[[Installation], None]] = {
    "stream": _stream,
    "graph-sink": _graph_sink,
    "alert-sink": _alert_sink,
    "api": _api,
    "delta-watch": _delta_watch,
    "forward": _forward,
}


def roles_for(installation: Installation) -> list[str]:
    """The roles that `up` starts."""
    settings = installation.settings
    idle = {"delta-watch": not settings.delta.watch, "forward": not settings.forward.targets}
    return [role for role in ROLES if not idle.get(role)]
