"""Serves the read routes of Marquez's API."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Query
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from wakeline.api import marquez_shapes as shapes
from wakeline.api.inputs import Count
from wakeline.api.marquez_graphs import column_lineage, identify, table_lineage
from wakeline.api.marquez_shapes import Json
from wakeline.api.replies import ERRORS
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.names.spellings import namespace_spellings
from wakeline.queries.names import UnknownNameError
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids

router = Router(prefix="/api/v1", tags=["Marquez"], responses=ERRORS)

Segment = Annotated[str, AfterValidator(unquote)]
NodeId = Annotated[str, Query(alias="nodeId", max_length=12_100)]

_ALL = 1_000_000_000  # Neo4j slices lists by 32-bit numbers
_LATEST_RUNS = 10


def keeping_slashes(app: ASGIApp) -> ASGIApp:
    """Route on the path as it was sent: decoded first, `s3%3A%2F%2Fbucket` would be three segments."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(("/api/v1/namespaces/", "/api/v1/jobs/runs/")):
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await app(scope, receive, send)

    return route


@router.reading("/lineage")
def get_lineage(tx: Transaction, node: NodeId, depth: Count = 20) -> Json:
    return table_lineage(tx, node, depth)


@router.reading("/column-lineage")
def get_column_lineage(
    tx: Transaction,
    node: NodeId,
    depth: Count = 20,
    downstream: Annotated[bool, Query(alias="withDownstream")] = False,
) -> Json:
    return column_lineage(tx, node, depth, downstream)


@router.reading("/search")
def search_names(
    tx: Transaction,
    q: str,
    filter: Annotated[str, Query(pattern="(?i)^(dataset|job|)$")] = "",
    sort: Annotated[str, Query(pattern="(?i)^(name|updated?_at)$")] = "name",
    namespace: str | None = None,
    limit: Count = 10,
) -> Json:
    by_name = sort.lower() == "name"
    statement = cypher("api/find_names", labels=filter.capitalize() or "Dataset|Job")
    asked = {"text": q.lower(), "namespaces": namespace_spellings(namespace) if namespace else None}
    rows = tx.value(statement, limit=limit if by_name else _ALL, **asked)
    results = []
    for node, space, name, last in rows if by_name else sorted(rows, key=lambda row: -(row[3] or 0))[:limit]:
        kind = ids.LABELS[node[0]]
        result = {"type": kind.upper(), "name": name, "namespace": space, "nodeId": f"{kind.lower()}:{space}:{name}"}
        results.append(result | {"updatedAt": shapes.time(last or 0)})
    return {"totalCount": len(results), "results": results}


@router.reading("/namespaces")
def list_namespaces(tx: Transaction, limit: Count = 100, offset: Count = 0) -> Json:
    names = ask(tx, "namespaces", names=None)
    return {"namespaces": [shapes.namespace(name) for name in names[offset : offset + limit]]}


@router.reading("/namespaces/{namespace}")
def get_namespace(tx: Transaction, namespace: Segment) -> Json:
    return shapes.namespace(_namespace(tx, namespace))


@router.reading("/namespaces/{namespace}/datasets")
def list_datasets(tx: Transaction, namespace: Segment, limit: Count = 100, offset: Count = 0) -> Json:
    total, page = _members(tx, "Dataset", namespace, limit, offset)
    rows = ask(tx, "describe_datasets", ids=page, dated=True)
    return {"datasets": list(map(shapes.dataset, rows)), "totalCount": total}


@router.reading("/namespaces/{namespace}/datasets/{dataset}")
def get_dataset(tx: Transaction, namespace: Segment, dataset: Segment) -> Json:
    return shapes.dataset(_dataset(tx, namespace, dataset))


@router.reading("/namespaces/{namespace}/datasets/{dataset}/versions")
def list_versions(tx: Transaction, namespace: Segment, dataset: Segment, limit: Count = 100, offset: Count = 0) -> Json:
    return _versions(tx, _dataset(tx, namespace, dataset), limit, offset)


@router.reading("/namespaces/{namespace}/datasets/{dataset}/versions/{version}")
def get_version(tx: Transaction, namespace: Segment, dataset: Segment, version: Segment) -> Json:
    versions: list[Json] = _versions(tx, _dataset(tx, namespace, dataset), _ALL, 0)["versions"]
    for found in versions:
        if found["version"] == version:
            return found
    raise UnknownNameError(f"{dataset} has no version {version!r}")


@router.reading("/namespaces/{namespace}/jobs")
def list_jobs(tx: Transaction, namespace: Segment, limit: Count = 100, offset: Count = 0) -> Json:
    total, page = _members(tx, "Job", namespace, limit, offset)
    rows = ask(tx, "describe_jobs", ids=page, runs=_LATEST_RUNS)
    return {"jobs": list(map(shapes.job, rows)), "totalCount": total}


@router.reading("/namespaces/{namespace}/jobs/{job}")
def get_job(tx: Transaction, namespace: Segment, job: Segment) -> Json:
    return shapes.job(ask(tx, "describe_jobs", ids=[_job(tx, namespace, job)], runs=_LATEST_RUNS)[0])


@router.reading("/namespaces/{namespace}/jobs/{job}/runs")
def list_runs(tx: Transaction, namespace: Segment, job: Segment, limit: Count = 100, offset: Count = 0) -> Json:
    total, rows = ask(tx, "job_runs", id=_job(tx, namespace, job), limit=limit, offset=offset)
    return {"runs": list(map(shapes.run, rows)), "totalCount": total}


@router.reading("/jobs/runs/{id}")
def get_run(tx: Transaction, id: Segment) -> Json:
    if row := ask(tx, "run", id=id):
        return shapes.run(row)
    raise UnknownNameError(f"there is no run {id!r}")


def _namespace(tx: Transaction, namespace: str) -> str:
    if found := ask(tx, "namespaces", names=namespace_spellings(namespace)):
        return namespace if namespace in found else str(found[0])
    raise UnknownNameError(f"there is no namespace {namespace!r}")


def _members(tx: Transaction, label: str, namespace: str, limit: int, offset: int) -> tuple[int, list[str]]:
    statement = cypher("api/members", label=label)
    total, page = tx.value(statement, namespaces=namespace_spellings(namespace), limit=limit, offset=offset)
    if not total:
        _namespace(tx, namespace)  # raises if it is unknown, not just empty
    return total, page


def _job(tx: Transaction, namespace: str, name: str) -> str:
    return identify(tx, "job", [(namespace, name)], f"{namespace}:{name}")


def _dataset(tx: Transaction, namespace: str, name: str) -> Json:
    found = identify(tx, "dataset", [(namespace, name)], f"{namespace}:{name}")
    row: Json = ask(tx, "describe_datasets", ids=[found], dated=True)[0]
    return row


def _versions(tx: Transaction, dataset: Json, limit: int, offset: int) -> Json:
    total, writers = ask(tx, "writes", id=dataset["id"], limit=limit, offset=offset)
    if not total:
        return {"versions": [shapes.version(dataset, None, dataset["columns"])][offset:][:limit], "totalCount": 1}
    states = States(tx)
    columns = {
        schema: [(column.name, column.type, None) for column in states.schema(schema).columns] if schema else []
        for schema in {writer["schema"] for writer in writers}
    }
    versions = [shapes.version(dataset, writer, columns[writer["schema"]]) for writer in writers]
    return {"versions": versions, "totalCount": total}
