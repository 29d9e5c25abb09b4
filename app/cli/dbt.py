"""The command `dbt import`, which takes owners, tags, descriptions and exposures from a manifest."""

from __future__ import annotations

from pathlib import Path

import click

from wakeline.cli.options import chosen_graph, graph_options, namespace_option, wait_options
from wakeline.cli.output import note
from wakeline.domain.plurals import plural
from wakeline.schema_files import read_manifest


@click.group()
def dbt() -> None:
    """Take what people have written in a dbt project."""


@dbt.command("import")
@click.argument("file", metavar="MANIFEST", type=click.Path(path_type=Path))
@namespace_option
@wait_options
@graph_options
def import_(file: Path, namespace: str | None, wait: bool, timeout: float) -> None:
    """Take owners, groups, tags, descriptions and exposures from manifest.json, in place of the earlier import's."""
    manifest = read_manifest(file)
    done = chosen_graph().import_dbt(manifest, namespace=namespace, wait=wait, timeout=timeout)
    note(f"Imported {plural(done.tables, 'table')} and {plural(done.exposures, 'exposure')} from {done.project}.")
