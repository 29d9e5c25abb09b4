"""The commands `history` and `why`, which show a table's past and what could explain a fault."""

from __future__ import annotations

from datetime import datetime

import click

from wakeline.cli.options import chosen_graph, format_option, graph_options, limit_option, namespace_option, time_option
from wakeline.cli.output import note, print_rows
from wakeline.common.logs import printable
from wakeline.queries.results import Cause, History, TableVersion


@click.command()
@click.argument("name")
@namespace_option
@click.option("--readers", is_flag=True, help="Also show the runs that read each version.")
@limit_option(default=1000, help="The most versions to show.")
@format_option
@graph_options
def history(name: str, namespace: str | None, readers: bool, limit: int, format_: str) -> None:
    """Show a table's schema changes and, for a Delta table, each version with its run. Oldest first."""
    found = chosen_graph().history(name, namespace=namespace, readers=readers, limit=limit)
    if format_ == "table":
        click.secho(printable(f"{found.dataset.name}  {found.dataset.namespace}"), bold=True)
        columns = ", ".join(f"{column.name} {column.type}".strip() for column in found.columns)
        click.echo(printable(f"Now: {columns or 'no schema is known'}") + "\n")
    print_rows(format_, _rows(found, readers), found, empty="No change has been seen.")
    if found.truncated and format_ != "json":
        note(f"Only the last {limit:,} versions are shown: raise --limit for more.")


def _rows(found: History, readers: bool) -> list[dict[str, object]]:
    if not found.commits:
        return [
            {
                "at": step.at,
                "change": str(change),
                "seen by": step.seen_by.job.name if step.seen_by.job else step.seen_by.source,
            }
            for step in found.steps
            for change in step.changes
        ]
    dated = [(commit.committed_at, _version(commit, readers)) for commit in found.commits]
    for run in found.uncommitted:
        at = run.ended_at or dated[-1][0]
        row = dict.fromkeys(dated[0][1]) | {
            "at": at,
            "job": run.job.name,
            "run": run.run_id,
            "notes": "claimed, not committed",
        }
        dated.insert(sum(when <= at for when, _ in dated), (at, row))
    return [row for _, row in dated]


def _version(commit: TableVersion, readers: bool) -> dict[str, object]:
    counts = {"+": commit.rows_inserted, "~": commit.rows_updated, "−": commit.rows_deleted}  # noqa: RUF001
    return {
        "version": commit.version,
        "at": commit.committed_at,
        "operation": commit.operation,
        "rows": " ".join(f"{sign}{count:,}" for sign, count in counts.items() if count),
        "job": commit.run and commit.run.job.name,
        "run": commit.run and commit.run.run_id,
        "known by": commit.method,
        "notes": "; ".join([*map(str, commit.changes), *commit.notes]),
    } | ({"read by": [f"{run.job.name} {run.run_id}" for run in commit.readers or ()]} if readers else {})


@click.command()
@click.argument("name")
@namespace_option
@time_option("--at", help="When the table was bad or late. [default: now]")
@time_option("--since", help="How far back to look. [default: 30 days before that]")
@format_option
@graph_options
def why(name: str, namespace: str | None, at: datetime | None, since: datetime | None, format_: str) -> None:
    """List the changes, findings, failures, checks and unusual commits that could explain a bad or late table.

    First come changes that are shown to reach it, findings in open incidents, and writes by no known job.
    """
    causes = chosen_graph().why(name, namespace=namespace, at=at, since=since)
    if format_ == "table" and causes:
        print_causes(causes)
        return
    rows = [
        {
            "kind": c.kind,
            "dataset": c.dataset.name,
            "distance": c.distance,
            "at": c.at,
            "summary": c.summary,
            "evidence": c.evidence,
        }
        for c in causes
    ]
    print_rows(format_, rows, causes, empty="Nothing upstream explains it in that period.")


def print_causes(causes: list[Cause]) -> None:
    for number, cause in enumerate(causes, 1):
        where = f"{cause.distance} upstream" if cause.distance else "this table"
        click.secho(printable(f"{number}. {cause.dataset.name}: {cause.summary}"), bold=True, nl=False)
        click.secho(f"  {where}, {cause.at:%Y-%m-%d %H:%M:%S} UTC", dim=True)
        click.echo(printable(f"   {cause.evidence}"))
