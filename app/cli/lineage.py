"""The commands `upstream`, `downstream` and `changes`, which show lineage."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import click

from wakeline.cli import drawing
from wakeline.cli.options import chosen_graph, format_option, graph_options, namespace_option, time_option
from wakeline.cli.output import note, print_rows
from wakeline.common.logs import printable
from wakeline.domain.impact.text import dataset_lines
from wakeline.queries.results import Lineage

_POSSIBLY = "Possibly also, through jobs that don't say what they do with each column:"


def _command(direction: str, summary: str) -> click.Command:
    @click.command(direction, help=f"{summary}\n\nNAME is a dataset's name, or any unambiguous ending of it.")
    @click.argument("name")
    @namespace_option
    @click.option("--column", metavar="C", help="Follow one column.")
    @click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Stop after N steps.")
    @time_option("--at", help="As it was then: 2026-12-01, 2026-12-01T06:00Z, 3d.")
    @time_option("--since", help="Every edge that has been current since then.")
    @click.option("--all", is_flag=True, help="Every edge there has ever been.")
    @click.option("--format", "format_", type=click.Choice(["table", "json", "csv", "mermaid", "dot"]), default="table")
    @graph_options
    def command(name: str, format_: str, **options: Any) -> None:
        print_lineage(getattr(chosen_graph(), direction)(name, **options), direction == "downstream", format_)

    return command


upstream = _command("upstream", "Show where a table or column comes from.")
downstream = _command("downstream", "Show where a table or column goes.")


@click.command()
@time_option("--since", required=True, help="The earlier time: 2026-12-01, 2026-12-01T06:00Z, 3d.")
@time_option("--until", help="The later time. [default: now]")
@click.option("--columns", is_flag=True, help="Column edges too.")
@format_option
@graph_options
def changes(since: datetime, until: datetime | None, columns: bool, format_: str) -> None:
    """Show the edges that were added to the lineage, and removed from it, between two times."""
    found = chosen_graph().changes(since, until, columns=columns)
    rows = [
        {
            "change": change,
            "from": str(edge.source),
            "to": str(edge.target),
            "job": edge.job and edge.job.name,
        }
        for change, edges in (("added", found.added), ("removed", found.removed))
        for edge in edges
        if edge.source and edge.target
    ]
    print_rows(format_, rows, found, empty="The lineage is the same at both times.")


def print_lineage(lineage: Lineage, is_downstream: bool, format_: str = "table") -> None:
    if format_ in ("json", "csv"):
        kinds: dict[str, list[Any]] = {
            "dataset": lineage.datasets,
            "job": lineage.jobs,
            "column": lineage.columns,
            "possibly": lineage.possibly,
        }
        rows = [
            {"kind": kind, "namespace": node.namespace, "name": node.name, "column": getattr(node, "column", None)}
            for kind, nodes in kinds.items()
            for node in nodes
        ]
        print_rows(format_, rows, lineage)
    elif format_ == "table":
        click.echo("\n".join(drawing.tree(lineage, is_downstream)))
        if lineage.possibly:
            click.echo(f"\n{_POSSIBLY}")
            click.echo("\n".join(f"  {printable(line)}" for line in dataset_lines(lineage.possibly)))
        elif not lineage.edges:
            note(f"Nothing is known {'downstream' if is_downstream else 'upstream'} of it.")
    else:
        click.echo("\n".join(drawing.mermaid(lineage) if format_ == "mermaid" else drawing.dot(lineage)))
        if lineage.possibly:
            note(f"{_POSSIBLY} {', '.join(dataset_lines(lineage.possibly))}")
    if lineage.truncated and format_ != "json":
        note("The walk was cut short: there is more beyond this.")
