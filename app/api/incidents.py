"""Serves the routes for incidents, their repair, and monitors."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from wakeline.api.client import PREFIX
from wakeline.api.inputs import Body, Limit, TheGraph, Time, decoded
from wakeline.api.replies import ERRORS, described, reply
from wakeline.api.routes import Name, Text
from wakeline.queries.graph import Graph
from wakeline.queries.results import BacktestFinding
from wakeline.schemas.changes import Severity
from wakeline.schemas.incidents import Incident, Status
from wakeline.schemas.plans import GateAnswer, Hold, Plan

router = APIRouter(prefix=PREFIX, tags=["wakeline"], responses=ERRORS)


class DecisionRequest(msgspec.Struct, forbid_unknown_fields=True):
    """The body may also be empty."""

    note: str = ""


@router.get("/incidents", responses={200: described(list[Incident])})
def incidents(
    graph: TheGraph,
    status: Status | None = None,
    dataset: Text = None,
    namespace: Text = None,
    severity: Severity = "info",
    owner: Text = None,
    since: Time = None,
    limit: Limit = 1000,
) -> Response:
    """The latest incidents of at least this severity, oldest first."""
    return reply(
        graph.incidents(
            status, dataset=dataset, namespace=namespace, severity=severity, owner=owner, since=since, limit=limit
        )
    )


@router.get("/incidents/{id}", responses={200: described(Incident)})
def incident(graph: TheGraph, id: str) -> Response:
    """One incident, or the one that it was merged into."""
    return reply(graph.incident(id))


def _decision(name: str, decide: Callable[..., Incident], summary: str) -> None:
    @router.post(
        f"/incidents/{{id}}/{name}",
        name=name,
        description=summary,
        responses={200: described(Incident)},
        openapi_extra={"requestBody": described(DecisionRequest)},
    )
    def route(graph: TheGraph, id: str, body: Body, request: Request) -> Response:
        return reply(decide(graph, id, note=decoded(body or b"{}", DecisionRequest).note, by=request.state.caller))


_decision("ack", Graph.acknowledge, "Say that someone is working on an incident.")
_decision("resolve", Graph.resolve, "Close an incident that has not resolved itself.")
_decision("reopen", Graph.reopen, "Undo `resolve`.")
_decision("note", Graph.add_note, "Add a note, and leave the status as it is.")
_decision("expected", Graph.mark_expected, "Resolve an incident, and have its monitors learn the new normal.")


@router.get("/recover", responses={200: described(Plan)})
def recover(
    graph: TheGraph,
    name: Annotated[str, Query(description="An incident's id or, with `version` or `since`, a table's name")],
    namespace: Text = None,
    version: Annotated[int | None, Query(ge=0, lt=2**62)] = None,
    since: Time = None,
    until: Time = None,
) -> Response:
    """What to restore and run again."""
    return reply(graph.recover(name, namespace=namespace, version=version, since=since, until=until))


@router.get("/gate", responses={200: described(GateAnswer)})
def gate(
    graph: TheGraph, job: str, namespace: Text = None, hold: Annotated[list[Hold] | None, Query()] = None
) -> Response:
    """Whether a job should wait, and why."""
    return reply(graph.gate(job, namespace=namespace, hold=hold or ()))


@router.get("/monitors/backtest", responses={200: described(list[BacktestFinding])})
def backtest(graph: TheGraph, name: Name, namespace: Text = None) -> Response:
    """What the freshness and volume monitors would have said over a table's recorded history."""
    return reply(graph.backtest(name, namespace=namespace).findings)
