"""The commands `search`, `jobs` and `runs`, which list what the graph holds."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import click
from msgspec.structs import asdict

from wakeline.cli.options import chosen_graph, format_option, graph_options, limit_option, namespace_option, time_option
from wakeline.cli.output import note, print_rows
from wakeline.domain.error_text import reason_of

_STATES = ["RUNNING", "COMPLETE", "FAIL", "ABORT", "SKIPPED", "UNKNOWN"]


def _print_some(format_: str, rows: list[dict[str, object]], found: Sequence[object], limit: int) -> None:
    print_rows(format_, rows[:limit], found[:limit])
    if len(found) > limit:
        note(f"There are more than {limit:,}: raise --limit to see them.")


@click.command()
@click.argument("words", nargs=-1, required=True)
@limit_option(default=50)
@format_option
@graph_options
def search(words: tuple[str, ...], limit: int, format_: str) -> None:
    """Find the datasets, jobs and columns whose names hold all of the WORDS."""
    found = chosen_graph().search(" ".join(words), limit=limit + 1)
    _print_some(format_, [asdict(match) | {"gone": match.gone or None} for match in found], found, limit)


@click.command()
@click.option("--namespace", metavar="NS")
@click.option("--owner", metavar="NAME")
@limit_option(default=1000)
@format_option
@graph_options
def jobs(namespace: str | None, owner: str | None, limit: int, format_: str) -> None:
    """List jobs, with their owners and how each last ran."""
    found = chosen_graph().jobs(namespace=namespace, owner=owner, limit=limit + 1)
    rows: list[dict[str, object]] = [
        {
            "namespace": job.namespace,
            "name": job.name,
            "owners": job.owners,
            "state": "retired" if job.retired else job.last_run and job.last_run.state,
            "last run": job.last_run and (job.last_run.ended_at or job.last_run.started_at),
        }
        for job in found
    ]
    _print_some(format_, rows, found, limit)


@click.command()
@click.argument("job", required=False)
@namespace_option
@click.option("--state", type=click.Choice(_STATES, case_sensitive=False))
@time_option("--since")
@limit_option(default=100)
@format_option
@graph_options
def runs(
    job: str | None, namespace: str | None, state: str | None, since: datetime | None, limit: int, format_: str
) -> None:
    """List the runs of a JOB, or of all jobs, the latest first."""
    found = chosen_graph().runs(job, namespace=namespace, state=state, since=since, limit=limit + 1)
    rows: list[dict[str, object]] = [
        {
            "job": run.job.name,
            "run": run.run_id,
            "state": run.state,
            "started": run.started_at,
            "ended": run.ended_at,
            "error": run.error if format_ == "csv" else run.error and reason_of(run.error)[:120],
        }
        for run in found
    ]
    _print_some(format_, rows, found, limit)
