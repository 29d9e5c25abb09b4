"""Reads a DAG's schedule and a task's ids and retries from the facets of Airflow's provider."""

from __future__ import annotations

import re
from datetime import timedelta, timezone

from wakeline.domain.monitors.schedule import OR
from wakeline.schemas.events import Json
from wakeline.stream_app.extract.facets import get_count, get_dict, get_str, get_strs

# A month or a year counts as the longest that it can be.
_SECONDS = {"years": 366 * 86_400, "months": 31 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def airflow_facet(facets: Json) -> Json:
    return get_dict(facets, "airflow") or get_dict(facets, "airflowDagRun")


def schedule_of(dag: Json) -> tuple[str, str] | None:
    """The schedule and its time zone, which are empty for a DAG that doesn't run by the clock."""
    if not dag:
        return None
    timetable, summary = get_dict(dag, "timetable"), get_str(dag, "timetable_summary")
    # A DAG that runs on assets or by the clock has the clock's timetable inside its own. One that needs both may wait.
    if (inner := get_dict(timetable, "timetable")) and not re.search(r"(?i)\band\b", summary):
        timetable = get_dict(inner, "__var") or inner
    delta, zone = timetable.get("delta"), timetable.get("timezone")
    if isinstance(delta, dict):
        delta = sum(max(get_count(delta, unit), 0) * seconds for unit, seconds in _SECONDS.items())
    if isinstance(delta, int | float):
        return f"{delta:.0f}s", ""
    expression = get_str(timetable, "expression") or OR.join(get_strs(timetable, "expressions"))
    if isinstance(zone, int) and abs(zone) < 86_400:
        zone = str(timezone(timedelta(seconds=zone)))
    return (expression or get_str(dag, "schedule_interval"))[:1000], zone[:64] if isinstance(zone, str) else ""


def retries_of(airflow: Json) -> tuple[bool, int]:
    """Whether a task may have retries left and, if it has been cleared, how many it was given anew.

    After clearing, its try number goes on rising, so only its earlier tries tell how many it has used.
    """
    tried = get_count(get_dict(airflow, "taskInstance"), "try_number")
    retries = get_count(get_dict(airflow, "task"), "retries")
    if retries > 0 and (tried > retries + 1 or get_count(get_dict(airflow, "dagRun"), "clear_number") > 0):
        return True, retries
    return 0 < tried <= retries, 0


def task_instance_of(airflow: Json) -> tuple[str, ...] | None:
    """What Airflow's API knows a task's run by."""
    parts = ("dag", "dag_id"), ("dagRun", "run_id"), ("task", "task_id")
    names = [get_str(get_dict(airflow, part), key)[:250] for part, key in parts]
    index = get_count(get_dict(airflow, "taskInstance"), "map_index")
    return (*names, str(index) if index >= 0 else "") if all(names) else None
