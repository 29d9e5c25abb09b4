"""Finds jobs' latest runs, without stepping over their earlier ones."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.times import NEVER


def latest_runs(
    tx: Transaction, jobs: Iterable[str], limit: int, before: int = NEVER
) -> dict[str, list[dict[str, Any]]]:
    """By job, the properties of some runs, with the job's `namespace` and `name`. The last to begin is first.

    A job that had begun no run `before` the time is left out.
    """
    found = tx.value(cypher("queries/latest_runs"), jobs=list(jobs), limit=limit, before=before)
    return {job: runs for job, runs in found if runs}
