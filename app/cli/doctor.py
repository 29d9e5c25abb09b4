"""The command `doctor`, which prints the results of the health checks."""

from __future__ import annotations

import sys

import click

from wakeline.cli.options import format_option, home_option, installation
from wakeline.cli.output import print_rows
from wakeline.ops.doctor import examine
from wakeline.schemas.errors import UnreachableError


@click.command()
@click.option(
    "--patience",
    "timeout",
    type=click.FloatRange(min=0),
    default=10,
    show_default=True,
    metavar="S",
    help="Call a stage stuck if it has lag and commits nothing for this long.",
)
@format_option
@home_option
def doctor(timeout: float, format_: str) -> None:
    """Check the servers, topics, constraints, roles and producers, and look for one table under two names.

    It changes nothing. Exits 1 on a problem, and 3 if a server can't be reached.
    """
    findings = examine(installation(), timeout)
    if format_ == "table":
        print_rows(format_, [{"check": f.check, "status": f.status, "detail": f.detail} for f in findings])
        for setting in filter(None, (finding.setting for finding in findings)):
            click.echo("\n# For wakeline.toml. Keep each line that names one table, then restart the graph sink.")
            click.echo(setting)
    else:
        print_rows(format_, [finding._asdict() for finding in findings])
    statuses = {finding.status for finding in findings}
    sys.exit(UnreachableError.exit_status if "unreachable" in statuses else int("problem" in statuses))
