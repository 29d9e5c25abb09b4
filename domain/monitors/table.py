"""Watches one table: takes its updates in order, and says which were late, of the wrong size or with bad data."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from wakeline.domain.monitors.contents import Contents
from wakeline.domain.monitors.empty import EmptyLoads
from wakeline.domain.monitors.freshness import LEAST_GRACE, Rhythm
from wakeline.domain.monitors.schedule import Schedule, schedule_of
from wakeline.domain.monitors.settings import Tuning
from wakeline.domain.monitors.volume import Volume
from wakeline.domain.plurals import plural
from wakeline.schemas.commits import Commit
from wakeline.schemas.times import DAY, SECOND, to_datetime


class Update(Struct, frozen=True):
    at: int
    rows: int | None = None
    schedule: str = ""  # the writing DAG's: a cron expression, a preset or a duration
    timezone: str = ""
    backfill: bool = False
    is_new_data: bool = True  # not so for housekeeping, nor for a run whose write is a Delta commit too


class MonitorFinding(Struct, frozen=True):
    monitor: Literal["freshness", "volume", "quality"]
    at: int  # the deadline, or the time of the load
    update_at: int  # the update that was judged, or the last one before the silence
    learned: bool  # False for a fact: a missed declared schedule, or an empty load
    summary: str
    details: dict[str, Any]
    counted_from: int = 0  # that last update, or a later run of the DAG that left the table alone
    rule: str = ""  # of a finding about quality
    columns: tuple[str, ...] = ()


class TableMonitor(Struct, array_like=True):
    """All that has been learned of one table. Its size is bounded."""

    last_update: int | None = None
    last_count: int = 0  # the time of the last update that had one
    accepted: bool = False  # nothing is due until the next update
    declared: Update | None = None  # the last update that came with a schedule
    rhythm: Rhythm = field(default_factory=Rhythm)
    volume: Volume | None = None  # None while no load has had a count
    skipped_at: int = 0  # when its DAG last ran well and left it alone
    resumed_at: int = 0  # the last update that came late
    contents: Contents | None = None  # None unless it is a Delta table


class _Due(Struct, frozen=True):
    last: int
    expected: int
    deadline: int
    schedule: Schedule | None = None
    skipped_at: int = 0


def expected_at(state: TableMonitor, tuning: Tuning) -> int | None:
    """When the next update is expected, before any grace."""
    due = _due(state, tuning)
    return due.expected if due else None


def expected_rows(state: TableMonitor, at: int, tuning: Tuning) -> tuple[int, int] | None:
    """The fewest and most rows that are expected of a load at this time, once that has been learned."""
    if state.volume is None or tuning.sensitivity == "off":
        return None
    return state.volume.band(tuning.local(at), tuning.tolerance)


def overdue(state: TableMonitor, tuning: Tuning) -> MonitorFinding | None:
    """The finding that becomes true if no update comes by its `at`."""
    due = _due(state, tuning)
    return _late(due) if due else None


def observe(state: TableMonitor, update: Update, tuning: Tuning) -> list[MonitorFinding]:
    """Takes an update into `state`. A backfill is ignored, since it loads the past and makes nothing fresh.

    A run and its Delta commit come in either order, so an older update still gives its schedule and its count.
    """
    if update.backfill:
        return []
    findings, local = [], tuning.local(update.at)
    if update.is_new_data and (state.last_update is None or update.at > state.last_update):
        if (due := _due(state, tuning)) and update.at > due.deadline:
            findings.append(_late(due))
            state.resumed_at = update.at
        state.last_update, state.accepted = update.at, False
        state.rhythm.learn(local, tuning)
    if update.schedule and schedule_of(update.schedule, update.timezone):
        state.declared = update if state.declared is None or update.at > state.declared.at else state.declared
    elif update.is_new_data and _has_lapsed(state, update.at, tuning):
        state.declared = None  # another writer has taken over from the DAG
    if update.rows is not None and update.rows >= 0 and update.at > state.last_count:
        state.volume, state.last_count = state.volume or Volume(), update.at
        expected = state.volume.take(local, update.rows, tuning, catches_up=update.at <= state.resumed_at)
        if expected is not None and tuning.sensitivity != "off":
            findings.append(_wrong_size(update.at, update.rows, expected))
    return findings


def inspect(state: TableMonitor, commit: Commit, tuning: Tuning) -> list[MonitorFinding]:
    """Takes a Delta commit into `state`, and says what is wrong with the rows that it wrote."""
    if state.contents is None or state.contents.table_id != commit.table_id:
        state.contents = Contents(commit.table_id, commit.version, commit.version - 1)
    at, found = commit.committed_at, state.contents.take(commit, tuning.tolerance)
    more = {"operation": commit.operation}
    return [
        MonitorFinding("quality", at, at, details["learned"], summary, details | more, rule=rule, columns=columns)
        for rule, summary, columns, details in found
        if tuning.sensitivity != "off"
    ]


def accept(state: TableMonitor) -> None:
    """Starts learning afresh, because a person has said that the present fault is expected."""
    state.accepted, state.rhythm, state.contents = True, Rhythm(), None
    if state.volume:  # past empty loads are kept, as precedents
        state.volume = Volume(empty=EmptyLoads(hours=state.volume.empty.hours))


def _declared(state: TableMonitor) -> Schedule | None:
    return schedule_of(state.declared.schedule, state.declared.timezone) if state.declared else None


def _has_lapsed(state: TableMonitor, at: int, tuning: Tuning) -> bool:
    last, schedule = state.declared, _declared(state)
    return bool(last and schedule and at > _due_by(schedule, last.at, tuning, state.skipped_at).deadline)


def _due(state: TableMonitor, tuning: Tuning) -> _Due | None:
    last = state.last_update
    if last is None or state.accepted or tuning.sensitivity == "off":
        return None
    if schedule := tuning.schedule or _declared(state):
        return _due_by(schedule, last, tuning, 0 if tuning.schedule else state.skipped_at)
    if not (learned := state.rhythm.expect(tuning)):
        return None
    local, grace = learned
    expected = last + max(local - tuning.local(last), 0)
    return _Due(last, expected, expected + (grace if tuning.grace is None else tuning.grace))


def _due_by(schedule: Schedule, last: int, tuning: Tuning, skipped_at: int) -> _Due:
    expected, period = schedule.after(max(last, skipped_at))
    grace = min(max(period // 4, LEAST_GRACE), DAY) if tuning.grace is None else tuning.grace
    return _Due(last, expected, expected + grace, schedule, skipped_at)


def _late(due: _Due) -> MonitorFinding:
    details: dict[str, Any] = {
        "expected_at": due.expected,
        "last_update": due.last,
        "grace_seconds": (due.deadline - due.expected) // SECOND,
    }
    basis = "going by its past updates"
    if due.schedule:
        details["schedule"] = due.schedule.text
        basis = f"going by its schedule ({due.schedule.text}{f', {due.schedule.zone}' if due.schedule.crons else ''})"
    summary = (
        f"An update was expected at {_text(due.expected)}, {basis}, "
        f"but by {_text(due.deadline)} there had been none since {_text(due.last)}."
    )
    counted_from = max(due.last, due.skipped_at)
    return MonitorFinding("freshness", due.deadline, due.last, due.schedule is None, summary, details, counted_from)


def _wrong_size(at: int, rows: int, expected: int) -> MonitorFinding:
    expected = int(float(f"{expected:.3g}"))  # more digits would be false precision
    seen = f"had {plural(rows, 'row')}" if rows else "was empty"
    summary = f"The load at {_text(at)} {seen}, but about {plural(expected, 'row')} had been expected."
    return MonitorFinding("volume", at, at, rows > 0, summary, {"rows": rows, "expected_rows": expected})


def _text(at: int) -> str:
    return f"{to_datetime(at):%Y-%m-%d %H:%M} UTC"
