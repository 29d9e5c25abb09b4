"""The command `unused`, which lists the tables and columns that nothing has needed."""

from __future__ import annotations

from datetime import datetime

import click
from msgspec.structs import asdict

from wakeline.api.client import unused_at
from wakeline.cli.options import TIME, format_option, home_option, installation, namespace_option, url_option
from wakeline.cli.output import note, print_rows
from wakeline.domain.impact_text import unseen_lines
from wakeline.installation import open_graph


@click.command()
@click.argument("name", required=False)
@namespace_option
@click.option("--since", type=TIME, help="Such as 30d or a date. [default: when reading began, and 90 days at most]")
@url_option
@format_option
@home_option
def unused(name: str | None, namespace: str | None, since: datetime | None, url: str | None, format_: str) -> None:
    """List the tables that nothing has read, and the columns that nothing has needed, with their owners.

    With NAME, only that table. A column that a reader may need is not listed.
    """
    here = installation()
    if url:
        found = unused_at(url, here.settings.http.token, name, namespace, since)
    else:
        with open_graph(here) as graph:
            found = graph.unused(name, namespace=namespace, since=since)
    whole = "(the whole table)" if format_ == "table" else None
    blank = {"namespace": "", "name": "", "column": whole}
    rows = [blank | asdict(each) for each in (*found.datasets, *found.columns)]
    print_rows(format_, rows, found, empty="Nothing is unused.")
    if format_ != "json":
        looked = f"This looks back to {found.since:%Y-%m-%d %H:%M}Z."
        for line in (looked, *found.limits, *unseen_lines(found.unseen)):
            note(line)
