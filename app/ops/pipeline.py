"""The pipeline as a whole: its stages in order, how far behind each is, and waiting for them."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import timedelta

from wakeline.common import barrier, gauges, monitoring, topics
from wakeline.common.admin import Admin
from wakeline.common.barrier import Stage
from wakeline.common.producer import ConfirmedProducer
from wakeline.installation import Installation
from wakeline.local import control
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import MONITOR_REQUEST, MonitorRequest
from wakeline.schemas.times import now
from wakeline.settings.loader import Settings

_QUIET_SECONDS, _REPORT_SECONDS = 3, 10


def stages(installation: Installation, admin: Admin) -> list[Stage]:
    """List the stages in order, ending with the routes that are set here or that a running alert sink has."""
    start = topics.route_group("")
    routes = {topics.route_group(route.name) for route in installation.settings.alerts.all_routes}
    routes = {group for group in routes if admin.committed(group, admin.ends([topics.ALERTS]))}
    routes.update(admin.active_groups(start))
    delivery = [Stage(f"route {group.removeprefix(start)}", group, topics.ROUTED) for group in sorted(routes)]
    return [*barrier.PIPELINE, *delivery]


def forwarding(settings: Settings) -> list[Stage]:
    """List the stages of the forward targets. Their lag is reported, but `wait` doesn't wait for them."""
    names = (target.name for target in settings.forward.targets)
    return [Stage(f"forward {name}", f"{topics.FORWARD_GROUP}.{name}", (topics.EVENTS,)) for name in names]


def groups(settings: Settings) -> dict[str, str]:
    """Each consumer group, and what it is for."""
    return {
        topics.STREAM_GROUP: "the stream app",
        topics.GRAPH_GROUP: "the graph sink",
        topics.DECISION_GROUP: "keeping decisions in the graph",
        topics.ALERT_GROUP: "the monitors, alerts and incidents",
        topics.REPLAY_GROUP: "how far dead letters have been replayed",
        **{topics.route_group(route.name): f"delivery to {route.name}" for route in settings.alerts.all_routes},
        **{stage.group: stage.name for stage in forwarding(settings)},
    }


def ready_for_input(installation: Installation) -> Admin:
    """Create any missing topics. Blocks, and raises UnreachableError if Kafka doesn't answer."""
    if not installation.settings.kafka.bootstrap_servers and not control.processes(installation):
        raise UnreachableError("wakeline is not running: start it with `wakeline up`")
    admin = Admin(installation.kafka)
    admin.ensure_topics()
    return admin


def wait_until_drained(
    installation: Installation, timeout: float, report: Callable[[str], None] = lambda _: None, is_all: bool = False
) -> None:
    """Block until all that is now on the input topics is in the graph and its alerts are out.

    Unless that `is_all` there is, history is judged only as far as it goes.
    A long wait tells `report` what it is for. Raises UnreachableError after `timeout` seconds.
    """
    admin = ready_for_input(installation)
    deadline = time.monotonic() + timeout
    report_at = time.monotonic() + _QUIET_SECONDS

    first_seen: dict[Stage, tuple[float, int]] = {}

    def waiting(stage: Stage, behind: int) -> None:
        nonlocal report_at
        clock = time.monotonic()
        since, at_first = first_seen.setdefault(stage, (clock, behind))
        if clock > report_at:
            report_at = clock + _REPORT_SECONDS
            left = timedelta(seconds=round(behind * (clock - since) / done)) if (done := at_first - behind) > 0 else ""
            report(f"Waiting for {stage.name}, whose lag is {behind:,}" + (f": about {left} left." if left else "."))

    barrier.drain(admin, [barrier.NORMALISE, barrier.GRAPH], timeout, waiting=waiting)
    if admin.active_groups(topics.ALERT_GROUP):
        # Monitors would otherwise run, and incidents be announced, only in their own time.
        producer = ConfirmedProducer(installation.kafka)
        _request(producer, MonitorRequest(now(), more_may_come=not is_all))
        # The second time is for what the monitors have found.
        barrier.drain(
            admin, [barrier.DRIFT, barrier.ALERT, barrier.ALERT], deadline - time.monotonic(), waiting=waiting
        )
        _request(producer, MonitorRequest(now(), incidents=True))
    barrier.drain(admin, stages(installation, admin)[2:], deadline - time.monotonic(), waiting=waiting)


def _request(producer: ConfirmedProducer, request: MonitorRequest) -> None:
    producer.send(topics.CHANGES, MONITOR_REQUEST.encode(request))
    producer.flush()


def count_dead_letters(admin: Admin) -> int:
    """Count the dead letters that Kafka still has, and that were neither replayed nor discarded."""
    return admin.behind(topics.REPLAY_GROUP, admin.ends([topics.DEAD_LETTERS]))


def monitor(installation: Installation) -> None:
    """Open a role's metrics port. Each role reports every stage's lag, since a dead one can't report its own."""
    if installation.settings.metrics.port:
        admin = Admin(installation.kafka, timeout=2)
        gauges.READINGS["lag"] = lambda: barrier.lag(
            admin, stages(installation, admin) + forwarding(installation.settings)
        )
        gauges.READINGS["dead_letters_waiting"] = lambda: count_dead_letters(admin)
        monitoring.serve(installation.settings.metrics)
