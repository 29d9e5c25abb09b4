"""Serves the panel beside a dataset."""

from typing import Any

from fastapi import Response

from wakeline.api.inputs import TheGraph
from wakeline.api.page.parameters import Before, Part
from wakeline.api.replies import reply
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.queries.history import current_schema
from wakeline.queries.names import aliases_of, find
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.queries.tags.trace import column_tags
from wakeline.schemas import ids
from wakeline.schemas.times import NEVER, to_micros

router = Router(prefix="/page", include_in_schema=False)


@router.reading("/dataset")
def dataset_panel(tx: Transaction, before: Before, namespace: str, name: str) -> Any:
    dataset = find(tx, "Dataset", name, namespace)[0]
    states, names = States(tx), aliases_of(tx, dataset)
    panel = ask(tx, "dataset_panel", id=dataset, names=names, before=before)
    # A column has a position only in a trusted schema, but a partial one has an order too.
    places = {column.name: place for place, column in enumerate(current_schema(states, names).columns)}
    tags = column_tags(states, names)
    columns = {column["name"]: column for column in panel["columns"]}.values()
    for column in columns:
        column["tags"] = list({tag.tag: tag for name in names for tag in tags.get((name, column["name"]), ())}.values())
    return panel | {"columns": sorted(columns, key=lambda column: places.get(column["name"], len(places)))}


@router.reading("/results")
def results(
    tx: Transaction, part: Part, before: Before, namespace: str, name: str, check: str, column: str = ""
) -> Any:
    names = aliases_of(tx, ids.dataset_id(namespace, name))
    return ask(tx, "check_results", names=names, check=check, column=column, before=before, **part._asdict())


@router.get("/history")
def history(graph: TheGraph, part: Part, before: Before, namespace: str, name: str) -> Response:
    """The latest first. The items are the Delta commits."""
    found = graph.history(name, namespace=namespace, limit=NEVER)
    commits = [commit for commit in reversed(found.commits) if to_micros(commit.committed_at) < before]
    steps = [step for step in reversed(found.steps) if to_micros(step.at) < before]
    claims = [run for run in reversed(found.uncommitted) if not run.ended_at or to_micros(run.ended_at) < before]
    return reply(part.of(commits) | {"steps": steps, "uncommitted": claims})
