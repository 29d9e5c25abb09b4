"""Serves alerts and incidents: their lists, and each with how the jobs that it affects are doing now."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Depends, HTTPException, Response
from msgspec.structs import asdict

from wakeline.api.inputs import Count, TheDatabase, TheGraph, Time
from wakeline.api.page.lists import with_reasons
from wakeline.api.page.parameters import Part
from wakeline.api.replies import reply
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.impact.severity import united
from wakeline.queries.incidents import store
from wakeline.queries.latest_runs import latest_runs
from wakeline.queries.names import aliases_of
from wakeline.queries.results import Run
from wakeline.queries.store.database import Transaction
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert
from wakeline.schemas.changes import SEVERITIES, Severity
from wakeline.schemas.incidents import Status
from wakeline.schemas.times import to_micros

router = Router(prefix="/page", include_in_schema=False)

_UNITED = 200  # the latest alerts of an incident, whose impacts are added up


def _filters(
    database: TheDatabase,
    namespace: str = "",
    name: str | None = None,
    dataset: str = "",
    owner: str | None = None,
    kind: str | None = None,
    severity: Severity = "info",
    since: Time = None,
    until: Time = None,
) -> dict[str, Any]:
    """`dataset` is any part of a name, where `namespace` and `name` are one table's."""
    return {
        "names": name and database.read(lambda tx: aliases_of(tx, ids.dataset_id(namespace, name))),
        "text": dataset.strip().lower(),
        "owner": owner,
        "kind": kind,
        "severities": SEVERITIES[SEVERITIES.index(severity) :],
        "since": since,
        "until": until,
    }


Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.reading("/incidents")
def incidents(
    tx: Transaction, part: Part, filters: Filters, status: Status | Literal["unresolved"] | None = None
) -> Any:
    return ask(tx, "incident_list", status=status, **filters, **part._asdict())


@router.reading("/alerts")
def alerts(tx: Transaction, part: Part, filters: Filters, incident: str | None = None, after: Count = 0) -> Any:
    found = ask(tx, "alert_list", incident=incident, after=after, **filters, **part._asdict())
    return found | {"items": [_in_brief(msgspec.json.decode(text, type=Alert)) for text in found["items"]]}


def _in_brief(alert: Alert) -> dict[str, Any]:
    brief = {name: getattr(alert, name) for name in ("id", "kind", "severity", "at", "dataset", "summary", "muted")}
    return brief | {"jobs": len(alert.impact.jobs)}


@router.reading("/owners")
def owners(tx: Transaction) -> Any:
    return ask(tx, "alert_owners")


@router.get("/alert")
def alert(graph: TheGraph, database: TheDatabase, id: str) -> Response:
    for found in graph.alerts(id=id):
        return reply({"alert": found, "runs": database.read(partial(_last_runs, alert=found))})
    raise HTTPException(404, f"there is no alert {id!r}: it is not stored yet, or has been pruned")


@router.get("/incident")
def incident(graph: TheGraph, database: TheDatabase, id: str) -> Response:
    found = graph.incident(id)
    members = graph.alerts(id=found.cause) + graph.alerts(incident=found.id, limit=_UNITED)
    if not members:
        raise HTTPException(404, f"the alerts of incident {id!r} have been pruned")
    impact = united([member.impact for member in {member.id: member for member in members}.values()])
    if len(found.alerts) > _UNITED:
        note = f"This is the impact of its cause, and of the latest {_UNITED} of its {len(found.alerts):,} alerts."
        impact = msgspec.structs.replace(impact, complete=False, note=note)
    cause = msgspec.structs.replace(members[0], impact=impact)
    return reply({"incident": found, "alert": cause, "runs": database.read(partial(_last_runs, alert=cause))})


def _last_runs(tx: Transaction, alert: Alert) -> Any:
    """A success since the alert shows that a job is mended, unless the change has yet to reach it."""
    jobs = [ids.job_id(job.namespace, job.name) for job in alert.impact.jobs]
    state = store.load(tx, alert.incident)
    problems = [problem for problem in state.problems if problem.recovered_at is None] if state else []
    awaited = [job for problem in problems for job, mended_at in problem.failing.items() if mended_at is None]
    mended = set(ask(tx, "succeeded_since", jobs=jobs, since=to_micros(alert.at))).difference(awaited)
    latest = latest_runs(tx, jobs, 1)
    return with_reasons([asdict(Run.of(runs[0])) | {"mended": job in mended} for job, runs in latest.items()])
