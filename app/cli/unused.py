"""The command `unused`, which lists the tables and columns that nothing has needed."""

from __future__ import annotations

from datetime import datetime

import click
from msgspec.structs import asdict

from wakeline.cli.options import chosen_graph, format_option, graph_options, namespace_option, time_option
from wakeline.cli.output import note, print_rows
from wakeline.domain.impact.text import unseen_lines


@click.command()
@click.argument("name", required=False)
@namespace_option
@time_option("--since", help="Such as 30d or a date. [default: 90d, or the first run if later]")
@format_option
@graph_options
def unused(name: str | None, namespace: str | None, since: datetime | None, format_: str) -> None:
    """List the tables that nothing has read, and the columns that nothing has needed, with their owners.

    With NAME, only that table. A column that a reader may need is not listed.
    """
    found = chosen_graph().unused(name, namespace=namespace, since=since)
    whole = "(the whole table)" if format_ == "table" else None
    blank = {"namespace": "", "name": "", "column": whole}
    rows = [blank | asdict(each) for each in (*found.datasets, *found.columns)]
    print_rows(format_, rows, found, empty="Nothing is known to be unused.")
    if format_ != "json":
        looked = f"This looks back to {found.since:%Y-%m-%d %H:%M}Z."
        for line in (looked, *found.limits, *unseen_lines(found.unseen)):
            note(line)
