"""Tells the jobs that run code and report no dataset. No impact can name them, so each says how many there are."""

from __future__ import annotations

import re

from wakeline.schemas.events import WATCHER
from wakeline.schemas.node_state import StoredJob

# Airflow's operators that only wait, branch on the clock, or start something else.
_RUNS_NO_CODE = re.compile(r"Sensor|Empty|Dummy|TriggerDagRun|ExternalTaskMarker|LatestOnly|BranchDa|HITL|Approval")


def is_unseen(job: StoredJob) -> bool:
    """It may still be a wrapper, such as a Spark application, which only its child jobs show."""
    facts, resolved = job.facts, job.resolved
    if job.uses or job.retired_at is not None or facts.last_at is None or facts.is_statement or facts.tasks:
        return False
    if resolved and (resolved.reads or resolved.writes or (facts.sql and not resolved.problems)):
        return False
    has_no_code = facts.kind and facts.kind.values[1] in ("DAG", WATCHER)
    return not (has_no_code or (facts.operator and _RUNS_NO_CODE.search(facts.operator.value)))
