"""The commands `run`, `status`, `wait` and `topics`, which run and inspect the pipeline."""

from __future__ import annotations

import logging
import sys
from contextlib import closing
from typing import Any

import click

from wakeline.cli.options import format_option, home_option, installation
from wakeline.cli.output import note, print_fields, print_json, print_rows
from wakeline.common import barrier
from wakeline.common import topics as names
from wakeline.common.admin import Admin
from wakeline.common.logs import configure_logging, redact
from wakeline.installation import ROLES
from wakeline.local import control
from wakeline.ops import pipeline
from wakeline.ops.doctor import examine_home
from wakeline.ops.roles import run_role
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.compatibility import incompatibilities
from wakeline.schemas.errors import UnreachableError, UsageError, WakelineError

log = logging.getLogger(__name__)


@click.command()
@click.argument("role", type=click.Choice(ROLES), metavar="ROLE")
@home_option
def run(role: str) -> None:
    """Run one role in the foreground: stream, graph-sink, alert-sink, api, delta-watch, forward or catalog-watch.

    It exits on any error that it doesn't understand, so run it under something that restarts it.
    """
    here = installation()
    configure_logging(here.settings.log)
    try:
        if problems := list(incompatibilities()):
            raise UsageError(f"this installation of wakeline is damaged: {'; '.join(problems)}")
        pipeline.monitor(here)
        run_role(role, here)
    except ModuleNotFoundError:
        raise
    except WakelineError as error:
        if here.settings.log.format != "json":
            raise
        log.error("stopping: %s", error)
        sys.exit(error.exit_status)
    except Exception as error:
        log.exception("stopping: %r", error)  # through the log, which blanks secrets
        sys.exit(UnreachableError.exit_status)


@click.command()
@format_option
@home_option
def status(format_: str) -> None:
    """Show addresses, processes, lag, duplicates and dead letters.

    Exits 3 if a server doesn't answer, and otherwise 1 if the disk is full or the supervisor has died.
    """
    here = installation()
    processes = [{"role": role, "pid": pid} for role, pid in control.processes(here)]
    report: dict[str, Any] = {
        "kafka": here.kafka.bootstrap_servers,
        "neo4j": redact(here.neo4j.uri),
        "http": here.http_url,
    }
    report |= {"processes": processes, "lag": None, "duplicates": None, "dead_letters": None}
    causes = report["problems"] = [found.detail for found in examine_home(here) if found.status == "problem"]
    problems = []
    try:
        if not processes and not here.settings.kafka.bootstrap_servers:
            raise UnreachableError("wakeline is not running: start it with `wakeline up`")
        admin = Admin(here.kafka, timeout=5)
        lags = barrier.lag(admin, pipeline.stages(here, admin))
        report |= {"lag": sum(lags.values()), "dead_letters": pipeline.count_dead_letters(admin), "lag_by_stage": lags}
    except UnreachableError as error:
        problems.append(error)
    try:
        with closing(Database(here.neo4j)) as database:
            report["duplicates"] = read_bookkeeping(database).duplicates
    except UnreachableError as error:
        problems.append(error)
    if format_ == "json":
        print_json(report)
    else:
        report["processes"] = [f"{process['role']} {process['pid']}" for process in processes]
        report["lag_by_stage"] = [f"{stage} {lag}" for stage, lag in report.get("lag_by_stage", {}).items()]
        print_fields(format_, {name: value for name, value in report.items() if name != "problems"})
    for cause in causes:
        note(f"wakeline: {cause}")
    if problems:
        raise problems[0]
    sys.exit(1 if causes else 0)


@click.command()
@click.option("--timeout", type=click.FloatRange(min=0), default=600, show_default=True, metavar="S")
@home_option
def wait(timeout: float) -> None:
    """Wait until all that is on the input topics is in the graph and its alerts are out. Exits 3 on a timeout."""
    pipeline.wait_until_drained(installation(), timeout, note, is_all=True)


@click.command()
@format_option
@home_option
def topics(format_: str) -> None:
    """List the Kafka topics and consumer groups that wakeline needs. This asks no server."""
    settings = installation().settings
    kafka = settings.kafka
    retention = f"{kafka.retention_days:g} days" if kafka.retention_days else "forever"
    rows: list[dict[str, object]] = [
        {
            "kind": "topic",
            "name": kafka.named(topic),
            "partitions": 1 if topic in names.ORDERED else kafka.partitions,
            "retention": "compacted" if topic in names.COMPACTED else retention,
            "purpose": contents,
        }
        for topic, contents in names.CONTENTS.items()
    ]
    rows += [
        {"kind": "group", "name": kafka.named(group), "partitions": None, "retention": None, "purpose": purpose}
        for group, purpose in pipeline.groups(settings).items()
    ]
    print_rows(format_, rows)
