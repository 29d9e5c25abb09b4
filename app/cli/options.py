"""Options that many commands share."""

from __future__ import annotations

import click

from wakeline.installation import Installation

_HOME = "wakeline.home"


def _remember_home(ctx: click.Context, _option: click.Parameter, value: str | None) -> None:
    if value:
        ctx.meta[_HOME] = value


home_option = click.option(
    "--home",
    metavar="DIR",
    expose_value=False,
    callback=_remember_home,
    help="The installation's folder. [default: $WAKELINE_HOME, or ~/.wakeline]",
)
format_option = click.option(
    "--format", "format_", type=click.Choice(["table", "json", "csv"]), default="table", show_default=True
)


def installation() -> Installation:
    """The installation that `--home` names, before the command or after it."""
    return Installation.open(click.get_current_context().meta.get(_HOME))
