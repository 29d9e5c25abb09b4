"""Tells whether a write replaced a table's rows, added to them or changed some, from a Delta log or a run's events."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from wakeline.domain.delta.operations import REWRITES, has_predicate, is_overwrite
from wakeline.domain.recovery.spread import Mode
from wakeline.schemas.commits import Commit
from wakeline.schemas.definitions import SqlUsage
from wakeline.schemas.facts import Access


def modes_of_commits(commits: Sequence[Commit]) -> Iterator[Mode]:
    """For a table's commits in order."""
    files = 0  # it has at least so many
    for number, commit in enumerate(commits):
        is_partitioned = commit.parameters.get("partitionBy", "[]") != "[]"
        if commit.operation == "RESTORE":
            yield "restore"
        elif number and commit.table_id != commits[number - 1].table_id:
            yield "overwrite"
        elif is_overwrite(commit):  # nothing but its files tells a dynamic overwrite of some partitions
            is_partial = has_predicate(commit) or (is_partitioned and commit.files_removed < files)
            yield "update" if is_partial else "overwrite"
        else:
            yield "update" if commit.operation in REWRITES else "append"
        files = max(files - commit.files_removed, 0) + commit.files_added


def mode_of_run(accesses: Sequence[Access], usages: Sequence[SqlUsage], names: Collection[str]) -> Mode:
    """`accesses` are the run's to the table with these names, and `usages` what the job's code does."""

    def any_of(datasets: Collection[str]) -> bool:
        return not set(datasets).isdisjoint(names)

    changes = {access.lifecycle.value for access in accesses if access.lifecycle}
    if any(access.partitions or access.unique_key for access in accesses):
        return "update"
    if any(access.on_schema_change for access in accesses):  # an incremental dbt model with no key
        return "append"
    is_anew = any(access.recreated for access in accesses) or changes & {"OVERWRITE", "CREATE", "TRUNCATE", "DROP"}
    if is_anew or any(any_of((*usage.creates, *usage.emptied)) for usage in usages):
        return "overwrite"
    if any(any_of(usage.edited) for usage in usages):
        return "update"
    return "append" if any(any_of([insert.dataset for insert in usage.inserts]) for usage in usages) else "unknown"
