"""Serves wakeline's own routes. Each answers with the JSON that the matching command prints."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from wakeline.api.client import (
    PREFIX,
    CheckRequest,
    DbtCheckRequest,
    DbtImportRequest,
    MuteRequest,
    SqlCheckRequest,
    UnmuteRequest,
)
from wakeline.api.inputs import Body, Limit, TheGraph, Time, decoded
from wakeline.api.replies import ERRORS, described, reply
from wakeline.common.errors import UsageError
from wakeline.common.parse_time import parse_user_end
from wakeline.queries.lineage.walk import MAX_NODES
from wakeline.queries.results import Cause, History, Job, JobSummary, Lineage, LineageChanges, Match, Run, TableSummary
from wakeline.schema_files import parse_schema
from wakeline.schemas.alerts import Alert, Impact, Verdict
from wakeline.schemas.changes import Severity
from wakeline.schemas.columns import Column
from wakeline.schemas.decisions import MuteInForce
from wakeline.schemas.reviews import DbtImport, Review
from wakeline.schemas.unused import Unused

router = APIRouter(prefix=PREFIX, tags=["wakeline"], responses=ERRORS)

Name = Annotated[str, Query(description="A dataset's name, or any unambiguous ending of it")]
Text = str | None


async def _walk(
    name: Name,
    namespace: Text = None,
    column: Text = None,
    depth: Annotated[int | None, Query(ge=0, le=1_000_000)] = None,
    at: Time = None,
    since: Time = None,
    all: bool = False,
    limit: Limit = MAX_NODES,
) -> dict[str, Any]:
    return locals()


Walk = Annotated[dict[str, Any], Depends(_walk)]


@router.get("/upstream", responses={200: described(Lineage)})
def upstream(graph: TheGraph, walk: Walk) -> Response:
    """Where a table or column comes from: today, `at` a time, at any time `since` one, or in `all` of history."""
    return reply(graph.upstream(**walk))


@router.get("/downstream", responses={200: described(Lineage)})
def downstream(graph: TheGraph, walk: Walk) -> Response:
    """Where a table or column goes."""
    return reply(graph.downstream(**walk))


@router.get("/changes", responses={200: described(LineageChanges)})
def changes(graph: TheGraph, since: Time, until: Time = None, columns: bool = False) -> Response:
    """The edges that came and went between two times."""
    if since is None:
        raise UsageError("since must be a time")
    return reply(graph.changes(since, until, columns=columns))


@router.get("/history", responses={200: described(History)})
def history(
    graph: TheGraph, name: Name, namespace: Text = None, readers: bool = False, limit: Limit = 1000
) -> Response:
    """A table's schema changes and Delta versions."""
    return reply(graph.history(name, namespace=namespace, readers=readers, limit=limit))


@router.get("/why", responses={200: described(list[Cause])})
def why(graph: TheGraph, name: Name, namespace: Text = None, at: Time = None, since: Time = None) -> Response:
    """What could explain a bad or late table, nearest first."""
    return reply(graph.why(name, namespace=namespace, at=at, since=since))


@router.get("/impact", responses={200: described(Impact)})
def impact(
    graph: TheGraph,
    name: Name,
    namespace: Text = None,
    column: Annotated[list[str] | None, Query()] = None,
    at: Time = None,
) -> Response:
    """What a change to some columns, or else to the whole table, would reach."""
    return reply(graph.impact(name, namespace=namespace, columns=column, at=at))


@router.post("/check", responses={200: described(Verdict)}, openapi_extra={"requestBody": described(CheckRequest)})
def check(graph: TheGraph, body: Body) -> Response:
    """What a change would break. Refuse the change if `severity` is `breaking` and it is not `muted`."""
    proposal = decoded(body, CheckRequest)
    proposal.schema = None if proposal.schema is None else _columns(proposal.schema)
    return reply(graph.check(**msgspec.structs.asdict(proposal)))


@router.post(
    "/check/sql", responses={200: described(Review)}, openapi_extra={"requestBody": described(SqlCheckRequest)}
)
def check_sql(graph: TheGraph, body: Body) -> Response:
    """What some migration files would break."""
    return reply(graph.check_sql(**msgspec.structs.asdict(decoded(body, SqlCheckRequest))))


@router.post(
    "/check/dbt", responses={200: described(Review)}, openapi_extra={"requestBody": described(DbtCheckRequest)}
)
def check_dbt(graph: TheGraph, body: Body) -> Response:
    """What a compiled dbt project would break, compared with `base` or else with what last ran."""
    return reply(graph.check_dbt(**msgspec.structs.asdict(decoded(body, DbtCheckRequest))))


@router.post(
    "/dbt/import", responses={200: described(DbtImport)}, openapi_extra={"requestBody": described(DbtImportRequest)}
)
def import_dbt(graph: TheGraph, body: Body) -> Response:
    """Take a manifest's owners, groups, tags, descriptions and exposures, in place of the earlier import's."""
    return reply(graph.import_dbt(**msgspec.structs.asdict(decoded(body, DbtImportRequest))))


@router.post("/mute", responses={200: described(MuteInForce)}, openapi_extra={"requestBody": described(MuteRequest)})
def mute(graph: TheGraph, body: Body, request: Request) -> Response:
    """Mute a dataset, a pattern of datasets or a job."""
    asked = msgspec.structs.asdict(decoded(body, MuteRequest))
    until = asked.pop("until")
    return reply(graph.mute(**asked, until=None if until is None else parse_user_end(until), by=request.state.caller))


@router.post(
    "/unmute", responses={200: described(list[MuteInForce])}, openapi_extra={"requestBody": described(UnmuteRequest)}
)
def unmute(graph: TheGraph, body: Body) -> Response:
    """End a name's mutes, and list those that ended."""
    return reply(graph.unmute(**msgspec.structs.asdict(decoded(body, UnmuteRequest))))


@router.get("/mutes", responses={200: described(list[MuteInForce])})
def mutes(graph: TheGraph) -> Response:
    """The mutes in force."""
    return reply(graph.mutes())


def _columns(schema: Any) -> list[Column]:
    try:
        if isinstance(schema, list) and schema and all(isinstance(c, dict) and c.get("path") for c in schema):
            return msgspec.convert(schema, list[Column])  # as `wakeline check --url` sends it
        return parse_schema(schema)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"schema is not a schema: {error}") from None


@router.get("/show", responses={200: described(TableSummary | JobSummary)})
def show(graph: TheGraph, name: Name, namespace: Text = None) -> Response:
    """A table or a job at a glance."""
    return reply(graph.show(name, namespace=namespace))


@router.get("/unused", responses={200: described(Unused)})
def unused(graph: TheGraph, name: Text = None, namespace: Text = None, since: Time = None) -> Response:
    """The tables and columns that nothing has needed since a time, and what can't be seen."""
    return reply(graph.unused(name, namespace=namespace, since=since))


@router.get("/search", responses={200: described(list[Match])})
def search(graph: TheGraph, q: str, limit: Limit = 50) -> Response:
    """Datasets, jobs and columns whose names hold every word; the closest first."""
    return reply(graph.search(q, limit=limit))


@router.get("/jobs", responses={200: described(list[Job])})
def jobs(graph: TheGraph, namespace: Text = None, owner: Text = None, limit: Limit = 1000) -> Response:
    """Jobs, each with its last run."""
    return reply(graph.jobs(namespace=namespace, owner=owner, limit=limit))


@router.get("/runs", responses={200: described(list[Run])})
def runs(
    graph: TheGraph,
    job: Text = None,
    namespace: Text = None,
    state: Text = None,
    since: Time = None,
    limit: Limit = 100,
) -> Response:
    """The runs of one job, or of all; the latest first."""
    return reply(graph.runs(job, namespace=namespace, state=state, since=since, limit=limit))


@router.get("/alerts", responses={200: described(list[Alert])})
def alerts(
    graph: TheGraph,
    dataset: Text = None,
    namespace: Text = None,
    kind: Text = None,
    severity: Severity = "info",
    owner: Text = None,
    since: Time = None,
    limit: Limit = 1000,
    incident: Text = None,
) -> Response:
    """The latest alerts of at least this severity, oldest first."""
    return reply(
        graph.alerts(
            dataset,
            namespace=namespace,
            kind=kind,
            severity=severity,
            owner=owner,
            since=since,
            limit=limit,
            incident=incident,
        )
    )


@router.get("/alerts/{id}", responses={200: described(Alert)})
def alert(graph: TheGraph, id: str) -> Response:
    """One alert."""
    for found in graph.alerts(id=id):
        return reply(found)
    raise HTTPException(404, f"there is no alert {id!r}: it is not stored yet, or has been pruned")
