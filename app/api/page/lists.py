"""Serves the lists of datasets, runs and names. Each gives a part of its items, and their true `total`."""

from typing import Any, Literal

from fastapi import Response
from msgspec.structs import asdict

from wakeline.api.inputs import TheDatabase, TheGraph, Time
from wakeline.api.page.parameters import Before, Part
from wakeline.api.page.readers import exposures_named, labels_of
from wakeline.api.page.tables import table_names
from wakeline.api.page.tags import tags_named
from wakeline.api.replies import reply
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.error_text import reason_of
from wakeline.queries.names import AmbiguousNameError, UnknownNameError, aliases_of, find
from wakeline.queries.results import Match
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.times import NEVER, to_micros

router = Router(prefix="/page", include_in_schema=False)

_COUNTED = 2_000  # matches past those that are shown


@router.reading("/overview")
def overview(tx: Transaction) -> Any:
    return ask(tx, "overview")


@router.reading("/datasets")
def best_connected(tx: Transaction, part: Part) -> Any:
    return ask(tx, "best_connected", **part._asdict())


@router.reading("/runs")
def runs(
    tx: Transaction,
    part: Part,
    before: Before,
    of: Literal["job", "dataset", "failures"],
    namespace: str = "",
    name: str = "",
    since: Time = None,
) -> Any:
    names = aliases_of(tx, ids.dataset_id(namespace, name)) if of == "dataset" else []
    which = {
        "job": "(:Job {id: $p.job})<-[:RUN_OF]-(r)",
        "dataset": "(d:Dataset WHERE d.id IN $p.names)<-[:READ|WROTE]-(r)",
        "failures": "(job:Job WHERE job._statement IS NULL)<-[:RUN_OF]-(r {state: 'FAIL'})",
    }[of]
    period = {"since": to_micros(since) if since else -NEVER, "before": before}
    statement = cypher("api/run_list", which=which)
    found = tx.value(statement, job=ids.job_id(namespace, name), names=names, **period, **part._asdict())
    return found | {"items": with_reasons(found["items"])}


def with_reasons(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [run | {"reason": reason_of(run["error"] or "")} for run in runs]


@router.get("/search")
def search(graph: TheGraph, database: TheDatabase, part: Part, q: str) -> Response:
    found = graph.search(q, limit=part.end + _COUNTED)
    matches = database.read(lambda tx: _matches(tx, q, found))
    return reply(part.of(matches) | {"at_least": len(found) == part.end + _COUNTED})


def _matches(tx: Transaction, text: str, found: list[Match]) -> list[dict[str, Any]]:
    """Tags and exposures come first if their names start with the text, and otherwise last."""
    jobs = {match: ids.job_id(match.namespace, match.name) for match in found if match.kind == "job"}
    labels = labels_of(tx, jobs.values())
    named: list[dict[str, Any]] = [
        asdict(match) | {"type": labels.get(jobs.get(match, ""))} for match in _once_for_each_table(tx, found)
    ]
    others = [{"kind": "tag", "name": tag} for tag in tags_named(tx, text)] + exposures_named(tx, text)
    first = [other for other in others if other["name"].lower().startswith(text.strip().lower())]
    whole = [match for match in named[:1] if match["name"].lower() == text.strip().lower()]
    return [*whole, *first, *named[len(whole) :], *(other for other in others if other not in first)]


def _once_for_each_table(tx: Transaction, matches: list[Match]) -> list[Match]:
    datasets = {m: ids.dataset_id(m.namespace, m.name) for m in matches if m.kind in ("dataset", "column")}
    names, first = table_names(tx, datasets.values()), dict[object, Match]()
    for match in matches:
        first.setdefault((names.get(datasets.get(match, ""), match), match.column), match)
    return list(first.values())


@router.reading("/find")
def find_name(tx: Transaction, label: Literal["Dataset", "Job"], name: str = "", namespace: str | None = None) -> Any:
    try:
        return {"found": find(tx, label, name, namespace)[1]}
    except UnknownNameError as error:
        return {"candidates": error.candidates, "ambiguous": isinstance(error, AmbiguousNameError)}
