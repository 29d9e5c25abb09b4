"""Serves a table's updates, each with what its monitors expected of it."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request

from wakeline.api.page.parameters import Before, Part
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.monitors.settings import MonitorSettings, Tuning
from wakeline.domain.monitors.table import expected_rows
from wakeline.queries.monitors.findings import next_deadline, take, tuning_of
from wakeline.queries.monitors.store import Monitor
from wakeline.queries.monitors.updates import Written, recorded_updates, tables_of
from wakeline.queries.names import find, names_of
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas.times import now, to_datetime

router = Router(prefix="/page", include_in_schema=False)

_LEARNED_FROM = 1_500  # updates before those that are shown: two months of hourly loads


@router.reading("/updates")
def updates(tx: Transaction, request: Request, part: Part, before: Before, namespace: str, name: str) -> Any:
    states, settings = States(tx), request.app.state.monitors
    dataset = find(tx, "Dataset", name, namespace)[0]
    table, most = tables_of(states, [dataset])[dataset], part.end + _LEARNED_FROM
    past, monitor = recorded_updates(states, {table: before}, most)[table.monitor], Monitor(dataset)
    latest_first = list(_judged(states, monitor, past, settings))[::-1]
    due = _due(states, monitor, tuning_of(states, monitor, settings), min(before, now()))
    found = part.of(latest_first)
    return found | {"items": _with_makers(tx, found["items"]), "at_least": len(past) >= most, "due": due}


def _with_makers(tx: Transaction, updates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Put each update's Delta version and job in place of its `written`."""
    made: list[Written] = [update.pop("written") for update in updates]
    commits = [[one.dataset, one.update.at, one.version] for one in made if one.version is not None]
    by_time = dict(ask(tx, "commit_jobs", commits=commits))
    jobs = [one.job or by_time.get(one.update.at, "") for one in made]
    names = names_of(tx, filter(None, jobs))
    return [
        update | {"version": one.version, "job": names.get(job)}
        for update, one, job in zip(updates, made, jobs, strict=True)
    ]


def _judged(
    states: States, monitor: Monitor, past: list[Written], settings: MonitorSettings
) -> Iterator[dict[str, Any]]:
    for written in past:
        at, tuning = written.update.at, tuning_of(states, monitor, settings)
        expected = {"due": _due(states, monitor, tuning, at), "band": expected_rows(monitor.learned, at, tuning)}
        found = {one.finding.monitor: one.finding for one in take(states, monitor, [written], settings)}
        rows = found["volume"].details["rows"] if "volume" in found else written.update.rows
        if written.is_update:
            yield {"at": to_datetime(at), "rows": rows, "faults": list(found), "written": written} | expected


def _due(states: States, monitor: Monitor, tuning: Tuning, at: int) -> list[Any] | None:
    """When the next update is expected, and when it is late."""
    late = next_deadline(states, monitor, tuning, at)
    return [to_datetime(late.details["expected_at"]), to_datetime(late.at)] if late else None
