"""Finds the datasets that came and went: dated files, staging folders and dropped tables that nothing uses any more."""

from __future__ import annotations

from collections.abc import Sequence, Set

from wakeline.domain.names.datasets import is_file, is_staging_folder
from wakeline.domain.names.dated import series_pattern
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States


def short_lived(tx: Transaction, among: Sequence[str] | None, before: int, going: Set[str] = frozenset()) -> list[str]:
    """Those of some datasets, or of all, that can go. The datasets of one job come together.

    Leaves out those that a job's latest runs name, and those upstream of one that stays and is not among `going`.
    """
    statement = cypher("sinks/graph/short_lived", which="true" if among is None else "d.id IN $p.datasets")
    patterns = {
        dataset: series_pattern(name)
        for dataset, namespace, name, dropped in tx.value(statement, datasets=among, before=before)
        if dropped or is_staging_folder(namespace, name) or (is_file(namespace, name) and series_pattern(name) != name)
    }
    idle = tx.value(cypher("sinks/graph/unused_since"), datasets=list(patterns), at=before - 1)
    rows = sorted(tx.value(cypher("sinks/graph/neighbours"), datasets=idle), key=lambda row: (sorted(row[1]), row[0]))
    jobs = States(tx).jobs.all({job for _, users, _ in rows for job in users})
    named = {dataset for job in jobs for dataset in job.uses}
    named.update(dataset for job in jobs if job.resolved for dataset in (*job.resolved.reads, *job.resolved.writes))
    # Where each day's file is made from the day before's, all would be upstream of today's.
    fed = {
        dataset: {target for target, name in targets if series_pattern(name) != patterns[dataset]}
        for dataset, _, targets in rows
    }
    found, elsewhere = fed.keys() - named, (going & set().union(*fed.values())) - set(among or ())
    while kept := {dataset for dataset in found if not fed[dataset] - elsewhere <= found}:
        found -= kept
    return [dataset for dataset in fed if dataset in found]
