"""The command `tags`, which tags columns and says where tagged data goes."""

from __future__ import annotations

import click

from wakeline.cli.options import chosen_graph, format_option, graph_options, namespace_option
from wakeline.cli.output import note, print_rows
from wakeline.domain.impact.text import dataset_lines
from wakeline.queries.results import TaggedColumn


@click.group()
def tags() -> None:
    """Tag columns, and see where tagged data goes."""


@tags.command()
@click.argument("tag")
@format_option
@graph_options
def trace(tag: str, format_: str) -> None:
    """List the columns that a tag's data reaches, and the tables that it may reach."""
    found = chosen_graph().trace_tag(tag)
    if format_ == "table":
        rows = [{"column": f"{column.name}.{column.column}", "path": _path(column)} for column in found.columns]
        rows += [
            {"column": table, "path": "possibly: no column lineage says"} for table in dataset_lines(found.possibly)
        ]
    else:
        rows = [{"namespace": c.namespace, "name": c.name, "column": c.column, "path": _path(c)} for c in found.columns]
        rows += [{"namespace": d.namespace, "name": d.name, "column": "", "path": "possibly"} for d in found.possibly]
    print_rows(format_, rows, found, empty=f"No column has the tag {tag}.")
    if found.truncated and format_ != "json":
        note("The walk was cut short: there is more beyond this.")


def _path(column: TaggedColumn) -> str:
    if not column.steps:
        return f"tagged by {', '.join(column.sources)}"
    first, *between = (f"{step.name}.{step.column}" for step in column.path[:-1])
    return " > ".join([first, *["…"] * (column.steps > len(between) + 1), *between])


def _decision(name: str, method: str, summary: str, done: str) -> None:
    @tags.command(name, help=summary)
    @click.argument("table", metavar="NAME")
    @click.argument("tag")
    @click.option("--column", metavar="C", required=True)
    @namespace_option
    @graph_options
    def command(table: str, tag: str, column: str, namespace: str | None) -> None:
        decided = getattr(chosen_graph(), method)(table, column, tag, namespace=namespace)
        note(done.format(column=f"{decided.name}.{decided.column}", tag=tag))


_decision("add", "add_tag", "Tag a column, and so all that it feeds.", "{column} has the tag {tag}.")
_decision(
    "stop", "stop_tag", "Say that a tag goes no further than this column's inputs.", "{tag} stops before {column}."
)
_decision("remove", "remove_tag", "Undo `tags add` or `tags stop`.", "Undone for {tag} on {column}.")
