"""The command `monitors backtest`."""

from __future__ import annotations

import click
import msgspec

from wakeline.cli.options import chosen_graph, format_option, graph_options, namespace_option
from wakeline.cli.output import note, print_rows
from wakeline.domain.plurals import plural


@click.group()
def monitors() -> None:
    """Monitors of freshness, volume and, in Delta tables, bad data. Every table has them, with no setting up."""


@monitors.command()
@click.argument("name")
@namespace_option
@format_option
@graph_options
def backtest(name: str, namespace: str | None, format_: str) -> None:
    """Show what the monitors would have said over a table's recorded history, with today's settings."""
    result = chosen_graph().backtest(name, namespace=namespace)
    print_rows(format_, list(map(msgspec.structs.asdict, result.findings)), empty="They would have said nothing.")
    counted = (
        f"{result.counted:,} with a row count" if result.counted else "none with a row count: volume is not measured"
    )
    note(f"From {'its' if result.complete else 'only its last'} {plural(result.updates, 'update')}, {counted}.")
    if not result.with_statistics:
        note("None is a Delta commit with statistics: nulls, scale and repeated loads are not measured.")
