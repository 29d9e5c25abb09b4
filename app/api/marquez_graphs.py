"""Builds Marquez's table and column lineage graphs, and parses the ids of their nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from wakeline.api import marquez_shapes as shapes
from wakeline.api.marquez_shapes import Json
from wakeline.api.statements import ask
from wakeline.domain.names.spellings import column_spelling, dataset_spellings
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import ColumnKey, Walker
from wakeline.queries.names import UnknownNameError, names_of
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.errors import UsageError

MAX_JOBS = 2000
_MAX_COLONS = 50


def identify(tx: Transaction, kind: str, candidate_names: Iterable[tuple[str, str]], asked: str) -> str:
    """Return the id of the first (namespace, name) that exists. Raises UnknownNameError if none does."""
    make = ids.job_id if kind == "job" else ids.dataset_id
    candidates = [make(*spelling) for given in candidate_names for spelling in dataset_spellings(*given)]
    known = names_of(tx, candidates)
    for candidate in candidates:
        if candidate in known:
            return candidate
    raise UnknownNameError(f"there is no {kind} {asked!r}")


def table_lineage(tx: Transaction, node_id: str, depth: int) -> Json:
    """Walk as Marquez does: in both directions, from a job to every job that shares a dataset with it."""
    start = _node(tx, node_id, "dataset:<namespace>:<name> or job:<namespace>:<name>")
    jobs: dict[str, Json] = {}
    shown_as: dict[str, str] = {}  # all of a table's names are one node, under the first that was met

    def users(datasets: set[str]) -> list[str]:
        found = set()
        for dataset, names, using in sorted(ask(tx, "users", ids=list(datasets.difference(shown_as)))):
            shown_as.update({name: dataset for name in names if name not in shown_as})
            found.update(using)
        return sorted(found.difference(jobs))

    frontier = [start] if start[0] == ids.JOB else users({start})
    for _ in range(depth + 1 if start[0] == ids.JOB else depth or 1):
        if not frontier or len(jobs) == MAX_JOBS:
            break
        rows = ask(tx, "describe_jobs", ids=frontier[: MAX_JOBS - len(jobs)], runs=1)
        jobs |= {row["id"]: row for row in rows}
        frontier = users({dataset for row in rows for *_, dataset in row["inputs"] + row["outputs"]})
    datasets = ask(tx, "describe_datasets", ids=list(set(shown_as.values())), dated=False)
    nodes = {row["id"]: _graph_node("dataset", row, shapes.dataset(row)) for row in datasets}
    nodes |= {job: _graph_node("job", row, shapes.job(row)) for job, row in jobs.items()}
    edges = {(shown_as[dataset], job) for job, row in jobs.items() for *_, dataset in row["inputs"]}
    edges |= {(job, shown_as[dataset]) for job, row in jobs.items() for *_, dataset in row["outputs"]}
    for source, target in sorted(edges):
        edge = {"origin": nodes[source]["id"], "destination": nodes[target]["id"]}
        nodes[source]["outEdges"].append(edge)
        nodes[target]["inEdges"].append(edge)
    return {"graph": sorted(nodes.values(), key=lambda node: node["id"]), "truncated": len(jobs) == MAX_JOBS}


def column_lineage(tx: Transaction, node_id: str, depth: int, with_downstream: bool) -> Json:
    starts, period = _columns_of(tx, node_id), Period(States(tx))
    walks = {down: Walker(period, down).columns(starts, depth) for down in {False, with_downstream}}
    sources: dict[ColumnKey, set[ColumnKey]] = defaultdict(set)
    targets: dict[ColumnKey, set[ColumnKey]] = defaultdict(set)
    for down, walk in walks.items():
        for hop in walk.hops:
            if (
                hop.far
                and hop.far[1]
                and not (hop.alias and hop.near in (sources if not down else targets).get(hop.far, ()))
            ):
                source, target = (hop.near, hop.far) if down else (hop.far, hop.near)
                sources[target].add(source)
                targets[source].add(target)
    columns = sources.keys() | targets.keys()
    names = names_of(tx, (dataset for dataset, _ in columns))
    types = {(dataset, name): kind for dataset, name, kind in ask(tx, "column_types", ids=list(names))}

    def field(column: ColumnKey) -> Json:
        return {"namespace": names[column[0]].namespace, "dataset": names[column[0]].name, "field": column[1]}

    def named(column: ColumnKey) -> str:
        return ":".join(["datasetField", *field(column).values()])

    def node(column: ColumnKey) -> Json:
        inputs = sorted(sources[column])
        data = field(column) | {"fieldType": types.get(column) or "UNKNOWN", "inputFields": list(map(field, inputs))}
        # Here Marquez gives the node itself as every edge's origin, even of those that come in.
        sides = {"inEdges": inputs, "outEdges": sorted(targets[column])}
        edges = {side: [{"origin": named(column), "destination": named(c)} for c in far] for side, far in sides.items()}
        return {"id": named(column), "type": "DATASET_FIELD", "data": data} | edges

    truncated = any(walk.truncated for walk in walks.values())
    return {"graph": [node(column) for column in sorted(columns, key=named)], "truncated": truncated}


def _columns_of(tx: Transaction, node_id: str) -> list[ColumnKey]:
    kind, _, rest = node_id.partition(":")
    if kind == "datasetField":
        candidate_names = {
            ids.dataset_id(space, name): (field, column_spelling(space, field))
            for table, field in _splits(rest)
            for given in _splits(table)
            for space, name in dataset_spellings(*given)
        }
        for dataset, name, _ in ask(tx, "column_types", ids=list(candidate_names)):
            if name in candidate_names[dataset]:
                return [(dataset, name)]
        raise UnknownNameError(f"there is no field {rest!r}")
    start = _node(tx, node_id, "dataset:…, job:… or datasetField:<namespace>:<name>:<field>")
    outputs = ask(tx, "describe_jobs", ids=[start], runs=0)[0]["outputs"] if kind == "job" else [[start]]
    return [(dataset, name) for dataset, name, _ in ask(tx, "column_types", ids=[output[-1] for output in outputs])]


def _node(tx: Transaction, node_id: str, forms: str) -> str:
    kind, _, rest = node_id.partition(":")
    if kind not in ("dataset", "job"):
        raise UsageError(f"nodeId must be {forms}")
    return identify(tx, kind, _splits(rest), rest)


def _splits(text: str) -> Iterator[tuple[str, str]]:
    """Namespaces and names both hold colons, so each colon may be the one between them."""
    parts = text.split(":", _MAX_COLONS)
    return ((":".join(parts[:at]), ":".join(parts[at:])) for at in range(1, len(parts)))


def _graph_node(kind: str, row: Json, data: Json) -> Json:
    node_id = f"{kind}:{row['namespace']}:{row['name']}"
    return {"id": node_id, "type": kind.upper(), "data": data, "inEdges": [], "outEdges": []}
