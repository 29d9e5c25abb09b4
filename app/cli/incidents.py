"""The command `incidents`, which lists and shows incidents, and takes what people decide of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from wakeline.cli.options import (
    chosen_graph,
    format_option,
    graph_options,
    limit_option,
    namespace_option,
    table_or_json_option,
    time_option,
    user_name,
)
from wakeline.cli.output import note, print_json, print_rows
from wakeline.cli.verdicts import describe_incident
from wakeline.schemas.changes import SEVERITIES
from wakeline.schemas.incidents import STATUSES, Incident


@click.group(invoke_without_command=True)
@click.option("--status", type=click.Choice(STATUSES))
@click.option("--dataset", metavar="NAME", help="With an alert on this table.")
@namespace_option
@click.option("--severity", type=click.Choice(SEVERITIES), default="info", help="At least this severe.")
@click.option("--owner", metavar="NAME", help="An owner of a table or a job that is affected.")
@time_option("--since", help="Opened at this time or later.")
@limit_option(help="Only the latest N.")
@format_option
@graph_options
@click.pass_context
def incidents(ctx: click.Context, /, format_: str, **filters: Any) -> None:
    """List incidents, oldest first. An incident is the alerts that share a cause."""
    if not ctx.invoked_subcommand:
        print_incidents(format_, chosen_graph().incidents(**filters))


def print_incidents(format_: str, found: Sequence[Incident]) -> None:
    rows = [
        {name: getattr(incident, name) for name in ("id", "opened_at", "status", "severity")}
        | {"alerts": len(incident.alerts), "title": incident.title + " (muted)" * incident.muted}
        | {"owners": incident.owners}
        for incident in found
    ]
    print_rows(format_, rows, found, empty="No incidents.")


@incidents.command()
@click.argument("incident", metavar="ID")
@table_or_json_option
@graph_options
def show(incident: str, format_: str) -> None:
    """Show an incident: its cause, and what followed."""
    graph = chosen_graph()
    found = graph.incident(incident)
    if format_ == "json":
        print_json(found)
    else:
        click.echo(describe_incident(found, graph.alerts(incident=found.id)))


def _decision(name: str, method: str, summary: str) -> None:
    @incidents.command(name, help=summary)
    @click.argument("incident", metavar="ID")
    @click.option("--note", "text", metavar="TEXT", default="", help="Why, or what is being done.")
    @format_option
    @graph_options
    def command(incident: str, text: str, format_: str) -> None:
        decided = getattr(chosen_graph(), method)(incident, note=text, by=user_name())
        if format_ == "table":
            note(f"{decided.id} is {decided.status}: {decided.title}")
        elif format_ == "json":
            print_json(decided)
        else:
            print_incidents(format_, [decided])


_decision("ack", "acknowledge", "Say that someone is working on an incident.")
_decision("resolve", "resolve", "Close an incident that has not resolved itself.")
_decision("reopen", "reopen", "Undo `resolve`.")
_decision("note", "add_note", "Add a note, and leave the status as it is.")
_decision("expected", "mark_expected", "Resolve an incident, and have its monitors learn the new normal.")
