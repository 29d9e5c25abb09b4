"""The commands `query` and `export`, which read the graph directly."""

from __future__ import annotations

import json
import sys

import click

from wakeline.cli.options import chosen_graph, format_option, home_option, limit_option
from wakeline.cli.output import note, print_rows
from wakeline.common.text import decode_text
from wakeline.schemas.errors import UsageError


@click.command()
@click.argument("cypher")
@click.option(
    "--param", "params", multiple=True, metavar="K=V", help="The value of $K: JSON if it reads as such, else text."
)
@limit_option(default=100_000, help="The most rows to print.")
@click.option("--timeout", type=click.FloatRange(min=0.001), default=60, show_default=True, metavar="S")
@format_option
@home_option
def query(cypher: str, params: tuple[str, ...], limit: int, timeout: float, format_: str) -> None:
    """Run read-only Cypher; - reads it from standard input."""
    statement = decode_text(sys.stdin.buffer.read()) if cypher == "-" else cypher
    table = chosen_graph().query(statement, dict(map(_parameter, params)), limit=limit, timeout=timeout)
    print_rows(format_, table.rows, empty="No rows.")
    if table.truncated:
        note(f"Cut short at {limit:,} rows: raise --limit for more.")


@click.command()
@home_option
def export() -> None:
    """Print the graph as sorted JSON Lines, without alerts or bookkeeping. Equal graphs give equal bytes."""
    sys.stdout.writelines(line + "\n" for line in chosen_graph().export())


def _parameter(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--param {text!r} must have the form K=V")
    try:
        parsed = json.loads(value)
    except ValueError:
        return key, value
    return key, value if isinstance(parsed, int) and not -(2**63) <= parsed < 2**63 else parsed
