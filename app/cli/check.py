"""The command `check`, which says what a proposed schema change, a migration or a dbt change would break."""

from __future__ import annotations

import sys
from pathlib import Path, PurePosixPath

import click
from msgspec.structs import asdict, astuple, replace

from wakeline.cli.options import chosen_graph, graph_options, installation, namespace_option
from wakeline.cli.output import note, print_rows
from wakeline.cli.reviews import review_annotations, review_markdown, review_text
from wakeline.cli.verdicts import describe, markdown
from wakeline.schema_files import read_delta_schema, read_manifest, read_schema_file, read_text, with_seed_columns
from wakeline.schemas.alerts import Verdict
from wakeline.schemas.changes import SEVERITIES
from wakeline.schemas.errors import UsageError
from wakeline.schemas.reviews import FileVerdict, Review

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("names", metavar="[NAME]", nargs=-1)
@namespace_option
@click.option("--drop", multiple=True, metavar="C", help="Remove a column.")
@click.option("--rename", multiple=True, metavar="C=D", help="Rename a column.")
@click.option("--retype", multiple=True, metavar="C=TYPE", help="Change a column's type.")
@click.option("--drop-table", is_flag=True, help="Drop the whole table.")
@click.option("--schema", "file", type=_PATH, help="The whole proposed schema, as JSON or CSV.")
@click.option("--delta", metavar="LOCATION", help="A Delta table that has the proposed schema.")
@click.option("--sql", multiple=True, metavar="FILE...", help="Judge migration files, or - for standard input.")
@click.option("--dbt", type=_PATH, metavar="MANIFEST", help="Judge a compiled dbt project.")
@click.option("--base", type=_PATH, metavar="MANIFEST", help="The project before the change. [default: what last ran]")
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "breaking", "never"]),
    default="breaking",
    show_default=True,
    help="The least severity that makes it exit 1.",
)
@click.option("--format", "format_", type=click.Choice(["table", "json", "csv", "markdown", "github"]), default="table")
@graph_options
def check(
    names: tuple[str, ...],
    namespace: str | None,
    drop: tuple[str, ...],
    rename: tuple[str, ...],
    retype: tuple[str, ...],
    drop_table: bool,
    file: Path | None,
    delta: str | None,
    sql: tuple[str, ...],
    dbt: Path | None,
    base: Path | None,
    fail_on: str,
    format_: str,
) -> None:
    """Say what a change would break, and who owns that. Exits 1 if it is breaking and not muted.

    Give a table's NAME and the change to it, or migration files with --sql, or a dbt project with --dbt.
    """
    if [bool(sql), bool(dbt), bool(drop or rename or retype or drop_table or file or delta)].count(True) > 1:
        raise UsageError("give only one of --sql, --dbt and a change to one table")
    if base and not dbt:
        raise UsageError("--base goes with --dbt")
    if not sql and len(names) != (0 if dbt else 1):
        raise UsageError("give one table's NAME, or --sql FILE..., or --dbt MANIFEST")
    if file and delta:
        raise UsageError("give --schema or --delta, not both")
    if sql or dbt:
        review = _check_dbt(dbt, base, namespace) if dbt else _check_sql(sql + names, namespace)
        _print_review(review, format_)
        severity = review.severity
    else:
        schema = read_schema_file(file) if file else None
        schema = read_delta_schema(delta, installation().settings.delta) if delta else schema
        renames, retypes = _pairs("--rename", "C=D", rename), _pairs("--retype", "C=TYPE", retype)
        verdict = chosen_graph().check(
            names[0],
            namespace=namespace,
            drop=drop,
            rename=renames,
            retype=retypes,
            drop_table=drop_table,
            schema=schema,
        )
        _print_verdict(verdict, format_)
        severity = "info" if verdict.muted else verdict.severity
    reached = SEVERITIES[: SEVERITIES.index(severity) + 1]
    sys.exit(1 if fail_on in reached else 0)


def _check_sql(files: tuple[str, ...], namespace: str | None) -> Review:
    texts = {"standard input" if file == "-" else file: read_text(Path(file)) for file in files}
    return chosen_graph().check_sql(texts, namespace=namespace)


def _check_dbt(file: Path, base: Path | None, namespace: str | None) -> Review:
    project = file.parent.parent
    new, old = with_seed_columns(read_manifest(file), project), read_manifest(base) if base else None
    review = chosen_graph().check_dbt(new, base=old, namespace=namespace)
    # A manifest's paths start at its project, which may be a folder of the repository.
    if file.is_absolute() or not (project / "dbt_project.yml").is_file():
        return review
    findings = {name: found for name, found in asdict(review).items() if isinstance(found, tuple)}
    moved = {
        name: tuple(replace(each, file=str(PurePosixPath(project, each.file))) for each in found)
        for name, found in findings.items()
    }
    return replace(review, **moved)


def _print_verdict(verdict: Verdict, format_: str) -> None:
    if format_ == "github":
        click.echo(review_annotations(Review(verdict.severity, (FileVerdict(*astuple(verdict)),), ())))
    elif format_ in ("table", "markdown"):
        click.echo(describe(verdict) if format_ == "table" else markdown(verdict))
    else:
        print_rows(format_, _rows(verdict), verdict)


def _print_review(review: Review, format_: str) -> None:
    if write := {"table": review_text, "markdown": review_markdown, "github": review_annotations}.get(format_):
        click.echo(write(review))
        return
    places = [({"table": v.dataset.name, "file": v.file, "line": v.line}, v) for v in review.verdicts]
    print_rows(format_, [place | row for place, verdict in places for row in _rows(verdict)], review)
    for each in review.unchecked if format_ == "csv" else ():
        note(f"{each.file}:{each.line}: {each}")


def _rows(verdict: Verdict) -> list[dict[str, object]]:
    jobs = [job.name for job in verdict.impact.jobs]
    shared = {"jobs": jobs, "unseen": verdict.impact.unseen.total}
    return [{"severity": verdict.severity, "change": str(change)} | shared for change in verdict.changes]


def _pairs(option: str, form: str, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [tuple(part.strip() for part in value.partition("=")) for value in values]
    for pair in pairs:
        if not all(pair):
            raise UsageError(f"{option} {''.join(pair)!r} must have the form {form}")
    return {column: value for column, _, value in pairs}
