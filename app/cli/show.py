"""The command `show`, which puts a table or a job on one screen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import click

from wakeline.cli.options import chosen_graph, graph_options, namespace_option, table_or_json_option
from wakeline.cli.output import print_json
from wakeline.common.logs import printable
from wakeline.domain.error_text import reason_of
from wakeline.domain.impact.text import dataset_lines, describe_exposure, describe_owners
from wakeline.domain.plurals import plural
from wakeline.queries.results import ColumnSummary, JobOwners, JobSummary, Run, TableSummary

_LISTED, _COLUMNS, _LINE = 8, 40, 160


@click.command()
@click.argument("name")
@namespace_option
@table_or_json_option
@graph_options
def show(name: str, namespace: str | None, format_: str) -> None:
    """Show a table or a job at a glance. NAME is its name, or any unambiguous ending of it."""
    found = chosen_graph().show(name, namespace=namespace)
    if format_ == "json":
        return print_json(found)
    gone = " (dropped)" * found.dropped if isinstance(found, TableSummary) else " (retired)" * found.retired
    click.echo(click.style(printable(found.name) + gone, bold=True) + "  " + printable(found.namespace))
    shared = {
        "owners": [", ".join(found.owners) or "none"],
        "about": (found.description or "").splitlines()[:1],
        "tags": [", ".join(found.tags)] if found.tags else [],
        "incidents": [f"{i.title} ({i.severity}, {i.status}, {i.id})" for i in found.incidents],
    }
    return _print(shared | (_of_table(found) if isinstance(found, TableSummary) else _of_job(found)))


def _of_table(table: TableSummary) -> dict[str, list[str]]:
    rows = "rows not measured" if table.rows is None else plural(table.rows, "row")
    return {
        "also": [f"{alias.name} ({alias.namespace})" for alias in table.aliases],
        "updated": [f"{table.last_update:%Y-%m-%d %H:%M} UTC, {rows}" if table.last_update else "no update is known"],
        "failing": [check.name + (f" on {check.column}" if check.column else "") for check in table.failing_checks],
        "writers": _jobs(table.writers),
        "readers": _jobs(table.readers),
        "exposures": list(map(describe_exposure, table.exposures)),
        "columns": _columns(table.columns) or ["none is known"],
    }


def _of_job(job: JobSummary) -> dict[str, list[str]]:
    return {
        "parent": [job.parent.name] if job.parent else [],
        "source": [job.source_url] if job.source_url else [],
        "reads": dataset_lines(job.reads),
        "writes": dataset_lines(job.writes),
        "its SQL": list(job.sql_problems),
        "last runs": list(map(_run, job.latest_runs)),
    }


def _jobs(jobs: Iterable[JobOwners]) -> list[str]:
    return [f"{job.name} ({describe_owners(job.owners)})" for job in jobs]


def _run(run: Run) -> str:
    at, error = run.ended_at or run.started_at, reason_of(run.error or "")
    return "  ".join(filter(None, [f"{at:%Y-%m-%d %H:%M} UTC" if at else "", run.state, error]))


def _columns(columns: Sequence[ColumnSummary]) -> list[str]:
    shown = columns[:_COLUMNS]
    names, types = max((len(c.name) for c in shown), default=0), max((len(c.type or "") for c in shown), default=0)
    lines = []
    for column in columns:
        tags = (
            t.tag + (f" (from {t.inherited_from.name}.{t.inherited_from.column})" if t.inherited_from else "")
            for t in column.tags
        )
        lines.append(f"{column.name:{names}}  {column.type or '':{types}}  {', '.join(tags)}".rstrip())
    return lines


def _print(sections: Mapping[str, list[str]]) -> None:
    for heading, lines in sections.items():
        most = _COLUMNS if heading == "columns" else _LISTED
        rest = [f"and {len(lines) - most:,} more, which --format json lists"] if len(lines) > most else []
        for number, line in enumerate([*lines[:most], *rest]):
            text = printable(line if len(line) <= _LINE else line[: _LINE - 1] + "…")
            click.echo(f"  {click.style((heading if number == 0 else '').ljust(10), dim=True)} {text}")
