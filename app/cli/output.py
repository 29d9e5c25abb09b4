"""Prints data as a table, JSON or CSV, escaping text that a terminal or a spreadsheet would run."""

from __future__ import annotations

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from wakeline.common.logs import printable

Row = Mapping[str, Any]


def print_json(document: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(document), indent=2 if sys.stdout.isatty() else None))


def print_rows(format_: str, rows: Sequence[Row], document: object = None, empty: str = "Nothing found.") -> None:
    """Print `rows`. In JSON, `document` takes their place if given."""
    if format_ == "json":
        print_json(rows if document is None else document)
    elif format_ == "csv":
        _print_csv(rows)
    elif rows:
        _print_table(rows)
    else:
        note(empty)


def print_fields(format_: str, fields: Row) -> None:
    """Print one record, a field to a line."""
    if format_ != "table":
        return print_rows(format_, [fields], fields)
    width = max(map(len, fields))
    for name, value in fields.items():
        click.echo(
            click.style(name.replace("_", " ").ljust(width), bold=True) + f"  {printable(_cell(value))}".rstrip()
        )
    return None


def note(message: str) -> None:
    """Print a message on standard error, apart from the data."""
    click.echo(printable(message), err=True)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return str(msgspec.to_builtins(value))
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False)


def _spreadsheet_safe(value: object) -> str:
    text = _cell(value)
    runs_as_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    if runs_as_formula and not isinstance(value, int | float):
        text = "'" + text
    return "\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text.replace("\0", "\\x00")


def _print_csv(rows: Sequence[Row]) -> None:
    writer = csv.writer(sys.stdout)
    if rows:
        writer.writerow(map(_spreadsheet_safe, rows[0]))
    writer.writerows(map(_spreadsheet_safe, row.values()) for row in rows)


def _print_table(rows: Sequence[Row]) -> None:
    def shown(value: object) -> str:
        return f"{value:%Y-%m-%d %H:%M:%S}Z" if isinstance(value, datetime) else printable(_cell(value))

    lines = [[shown(value) for value in line] for line in [rows[0], *(row.values() for row in rows)]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        click.secho(text, bold=number == 0)
