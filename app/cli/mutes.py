"""The commands `mute`, `unmute` and `mutes`."""

from __future__ import annotations

from typing import Any

import click
import msgspec

from wakeline.cli.options import chosen_graph, format_option, graph_options, namespace_option, user_name
from wakeline.cli.output import note, print_rows
from wakeline.common.parse_time import parse_user_end
from wakeline.schemas.alerts import KINDS
from wakeline.schemas.decisions import MuteInForce


@click.command()
@click.argument("name")
@namespace_option
@click.option("--column", metavar="C", help="Only this column, or those that fit this pattern.")
@click.option("--kind", type=click.Choice(KINDS), help="Only this kind of alert.")
@click.option("--until", metavar="TIME", help="A date, which is included, a time, or a duration such as 3d.")
@click.option("--reason", metavar="TEXT", default="")
@graph_options
def mute(name: str, until: str | None, **options: Any) -> None:
    """Mute a dataset, a pattern of datasets, or a job's failure, freshness and volume alerts.

    A muted alert is recorded and goes to no route, and a muted change passes `check`.
    """
    muted = chosen_graph().mute(name, until=None if until is None else parse_user_end(until), by=user_name(), **options)
    note(f"Muted {_described(muted)}" + (f" until {muted.until:%Y-%m-%d %H:%M} UTC." if muted.until else "."))


@click.command()
@click.argument("name")
@namespace_option
@click.option("--column", metavar="C", help="Only the mutes of this column.")
@click.option("--kind", type=click.Choice(KINDS), help="Only the mutes of this kind.")
@graph_options
def unmute(name: str, **options: Any) -> None:
    """End the mutes that `mute` gave a dataset, a pattern or a job."""
    ended = chosen_graph().unmute(name, **options)
    for muted in ended:
        note(f"Unmuted {_described(muted)}.")


@click.command()
@format_option
@graph_options
def mutes(format_: str) -> None:
    """List the mutes in force: those of the settings, and then those of `mute`."""
    print_rows(format_, list(map(msgspec.structs.asdict, chosen_graph().mutes())), empty="Nothing is muted.")


def _described(muted: MuteInForce) -> str:
    parts = [muted.kind and f"{muted.kind} alerts", muted.column and f"the column {muted.column}"]
    whose = f"the {muted.subject} {muted.name}" + (f" ({muted.namespace})" if muted.namespace else "")
    return " of ".join([*filter(None, parts), whose])
