"""The command `mcp`."""

from __future__ import annotations

from functools import partial

import click

from wakeline.agents.server import create_server
from wakeline.cli.options import graph_options, open_chosen_graph


@click.command()
@graph_options
def mcp() -> None:
    """Serve a coding agent over the Model Context Protocol, on standard input and output. Its tools only read."""
    create_server(partial(open_chosen_graph, click.get_current_context())).run()
