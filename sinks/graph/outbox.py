"""Leaves the monitors a list of what each transaction has ended, so that they never search the graph for news."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wakeline.domain.lineage.current import end_of
from wakeline.queries.store.bookkeeping import Bookkeeping
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.facts import time_of
from wakeline.schemas.times import HOUR, now
from wakeline.sinks.graph.changeset import Changeset

UPDATES_AT_ONCE = 5_000


def add(changeset: Changeset, bookkeeping: Bookkeeping) -> None:
    """List the runs that have ended, the new commits, and the jobs that have retired."""
    clock = now()
    runs = ((run, end_of(new)) for run, new in changeset.runs.new.items() if run[0] == ids.RUN)
    ended = {run: time_of(end.at) for run, end in runs if end}
    ended |= {new.facts.id: new.facts.commit.committed_at for old, new in changeset.commits.changed() if not old}
    if bookkeeping.rebuilding:  # the monitors have had all but the newest
        since = (bookkeeping.ended_at or clock) - HOUR // 4
        ended = {node: at for node, at in ended.items() if at > since}
    else:
        bookkeeping.ended_at = max([bookkeeping.ended_at, *(at for at in ended.values() if at <= clock + HOUR)])
        if min(ended.values(), default=clock) < clock - HOUR:
            bookkeeping.history_at = clock
    jobs = changeset.jobs.changed(ids.JOB)
    retired = [new.facts.id for old, new in jobs if old and old.retired_at is None and new.retired_at is not None]
    if lists := list(_lists(changeset, [*sorted(ended, key=ended.__getitem__), *retired])):
        changeset.tx.value(cypher("sinks/graph/add_to_outbox"), lists=lists)


def _lists(changeset: Changeset, nodes: Sequence[str]) -> Iterator[tuple[str, int]]:
    """The ids, in lists that each update about as many tables as the monitors can take in one transaction."""
    start, size = 0, 0
    for end, node in enumerate(nodes, 1):
        run = changeset.runs.new.get(node)
        size += max(1, len(run.facts.outputs) if run else 1)
        if size >= UPDATES_AT_ONCE or end == len(nodes):
            yield " ".join(nodes[start:end]), size
            start, size = end, 0
