"""Options that many commands share."""

from __future__ import annotations

import getpass
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from wakeline.common.parse_time import parse_user_time
from wakeline.installation import Installation, open_graph

if TYPE_CHECKING:
    from wakeline.queries.graph import Graph

F = TypeVar("F", bound=Callable[..., Any])

_HOME, _URL = "wakeline.home", "wakeline.url"


def _remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[f"wakeline.{option.name}"] = value


home_option = click.option(
    "--home",
    metavar="DIR",
    expose_value=False,
    callback=_remember,
    help="The installation's folder. [default: $WAKELINE_HOME, or ~/.wakeline]",
)
format_option = click.option(
    "--format", "format_", type=click.Choice(["table", "json", "csv"]), default="table", show_default=True
)
table_or_json_option = click.option(
    "--format", "format_", type=click.Choice(["table", "json"]), default="table", show_default=True
)
time_option = partial(click.option, type=parse_user_time, metavar="TIME")
limit_option = partial(click.option, "--limit", type=click.IntRange(1, 10**9), show_default=True)
namespace_option = click.option("--namespace", metavar="NS", help="The namespace, if the name exists in several.")


def graph_options(command: F) -> F:
    """For a command that calls `chosen_graph`."""
    summary = "Ask the wakeline at this address, with the token in WAKELINE_HTTP__TOKEN."
    return click.option("--url", expose_value=False, callback=_remember, help=summary)(home_option(command))


def wait_options(command: F) -> F:
    timeout = click.option(
        "--timeout", type=click.FloatRange(min=0), default=600, metavar="S", help="For --wait. [default: 600]"
    )
    return click.option("--wait", is_flag=True, help="Return once it is all in the graph and its alerts are out.")(
        timeout(command)
    )


def installation() -> Installation:
    """The installation that `--home` names, before the command or after it."""
    return Installation.open(click.get_current_context().meta.get(_HOME))


@contextmanager
def without_data_frames() -> Iterator[None]:
    """Neo4j's driver imports these libraries if it can, which takes 80 MB and most of a command's time."""
    hidden: dict[str, Any] = {name: None for name in ("numpy", "pandas", "pyarrow") if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


def chosen_graph() -> Graph:
    """It is closed when the command ends."""
    ctx = click.get_current_context()
    return ctx.with_resource(open_chosen_graph(ctx))


def open_chosen_graph(ctx: click.Context) -> Graph:
    """That of the server which `--url` names, or else the installation's."""
    here = Installation.open(ctx.meta.get(_HOME))
    if _URL not in ctx.meta:
        with without_data_frames():
            return open_graph(here)
    from wakeline.api.client import remote_graph

    return remote_graph(ctx.meta[_URL], here.settings.http.token)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a number that has no name
        return ""
