"""The command `relay`, which runs the transport's relay as a service or shows its backlog."""

from __future__ import annotations

import signal
import threading
from datetime import datetime, timezone
from pathlib import Path

import click

from wakeline.cli.options import format_option, home_option, installation
from wakeline.cli.output import Row, print_rows
from wakeline.common import gauges, monitoring
from wakeline.common.logs import configure_logging
from wakeline.common.ready import announce_ready
from wakeline.producers.relay import relay_pid
from wakeline.producers.relay_service import RelayService, spools_in
from wakeline.producers.spool import EVENTS, REJECTED, REQUESTS, Spool, age_of, size_of
from wakeline.schemas.errors import UnreachableError, UsageError

_GRACE_SECONDS = 20  # Kubernetes gives a sidecar thirty


@click.command()
@click.option(
    "--spool",
    "root",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The transport's `spool`. [default: spool, in the home folder]",
)
@click.option("--status", is_flag=True, help="Show the backlog, its age and the last error.")
@click.option(
    "--drain",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    help="Exit when the spool is empty, or fail after this long.",
)
@format_option
@home_option
def relay(root: Path | None, status: bool, drain: float | None, format_: str) -> None:
    """Deliver the transport's spool to Kafka, until stopped.

    The transport starts a relay by itself whenever it needs one. Run this as a service or sidecar so that a backlog
    is also delivered after a restart, when no task runs. Topics and Kafka settings come from the spool.
    """
    if status and drain is not None:
        raise UsageError("--status and --drain can't be used together")
    here = installation()
    root = (root or here.home / "spool").absolute()
    try:
        if (status or drain is not None) and not root.is_dir():
            raise UsageError(f"there is no spool at {root}: give the transport's folder with --spool")
        if status:
            print_rows(format_, [_status(spool) for spool in spools_in(root)], empty="Nothing has been spooled yet.")
            return
        configure_logging(here.settings.log)
        service = RelayService(root)
        if drain is None:
            stop = threading.Event()
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: stop.set())
            gauges.READINGS["spool_events"] = lambda: sum(_status(spool)["events"] for spool in spools_in(root))
            gauges.READINGS["spool_oldest_seconds"] = lambda: max(
                (_status(spool)["oldest_seconds"] for spool in spools_in(root)), default=0
            )
            monitoring.serve(here.settings.metrics)
            announce_ready()
            service.serve(stop)
        if left := service.drain(_GRACE_SECONDS if drain is None else drain):
            reason = left[0].last_error().get("message", "no answer yet")
            raise UnreachableError(f"{left[0].folder} still has a backlog, which is kept: {reason}")
    except OSError as error:
        raise UsageError(f"the spool {root} can't be used: {error}") from None


def _status(spool: Spool) -> Row:
    destination, error = spool.destination(), spool.last_error()
    events, requests = spool.entries(EVENTS), spool.entries(REQUESTS)
    return {
        "folder": spool.folder.name,
        "servers": destination.servers,
        "topic": destination.topic,
        "events": len(events),
        "delta_requests": len(requests),
        "bytes": sum(map(size_of, events + requests)),
        "oldest_seconds": round(max(map(age_of, events[:1] + requests[:1]), default=0)),
        "set_aside": len(spool.entries(REJECTED)),
        "relay_pid": relay_pid(spool),
        "last_error_at": datetime.fromtimestamp(int(error["at"]), timezone.utc) if error else None,
        "last_error": error.get("message"),
    }
