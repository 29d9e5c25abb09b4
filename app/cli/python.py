"""The command `python`, which runs a script and reports what it reads and writes."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress

import click

from wakeline.cli.options import home_option, installation
from wakeline.cli.output import note
from wakeline.common.logs import redact
from wakeline.producers.python.command import EventOutlet, run_and_report, run_of


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--job", metavar="NAME", help="The job's name. [default: the script's, after its Airflow task's]")
@click.option("--namespace", metavar="NS", help="The job's namespace. [default: $OPENLINEAGE_NAMESPACE, or default]")
@home_option
@click.argument("script", type=click.Path(exists=True, dir_okay=False))
@click.argument("arguments", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED)
def python(job: str | None, namespace: str | None, script: str, arguments: tuple[str, ...]) -> None:
    """Run a script as `python` would, and report the tables, files and columns that it uses.

    The run goes to OpenLineage's transport if one is configured, and otherwise to this installation. The exit status is
    the script's, even if the run can't be reported.
    """
    status = run_and_report([script, *arguments], run_of(script, job, namespace), _outlet, _warn)
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def _outlet() -> EventOutlet:
    """Its imports are slow, so they wait until the script is running."""
    from wakeline.producers.python.outlets import KafkaOutlet, TransportOutlet, has_transport

    if has_transport():
        return TransportOutlet()
    here = installation()
    return KafkaOutlet(here.kafka, here.settings.delta)


def _warn(error: Exception) -> None:
    note(f"wakeline: this run's lineage is incomplete, which doesn't affect the script: {redact(str(error))}")
