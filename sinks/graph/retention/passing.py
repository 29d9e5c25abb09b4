"""Finds the datasets that came and went: dated files, staging folders and dropped tables that nothing uses any more."""

from __future__ import annotations

from wakeline.domain.names.datasets import is_file, is_staging_folder
from wakeline.domain.names.dated import series_pattern
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States


def passing_datasets(tx: Transaction, before: int) -> list[str]:
    """Leaves out those that a job's latest runs name, and those upstream of a dataset that stays."""
    patterns = {
        dataset: series_pattern(name)
        for dataset, namespace, name, dropped in tx.value(cypher("sinks/graph/passing_datasets"), before=before)
        if dropped or is_staging_folder(namespace, name) or (is_file(namespace, name) and series_pattern(name) != name)
    }
    idle = tx.value(cypher("sinks/graph/unused_since"), datasets=list(patterns), at=before - 1)
    rows = tx.value(cypher("sinks/graph/neighbours"), datasets=idle)
    jobs = States(tx).jobs.all({job for _, users, _ in rows for job in users})
    named = {
        d for job in jobs for d in (*job.uses, *(job.resolved.reads + job.resolved.writes if job.resolved else ()))
    }
    # Where each day's file is made from the day before's, all would be upstream of today's.
    fed = {dataset: {t for t in targets if patterns.get(t) != patterns[dataset]} for dataset, _, targets in rows}
    passing = fed.keys() - named
    while kept := {dataset for dataset in passing if not fed[dataset] <= passing}:
        passing -= kept
    return sorted(passing)
