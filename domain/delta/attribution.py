"""Decides which run made a Delta commit, and by what evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from wakeline.domain.lineage.current import end_of, is_drop
from wakeline.schemas.facts import RunFacts, time_of
from wakeline.schemas.node_state import StoredCommit, StoredRun
from wakeline.schemas.times import NEVER


class CandidateRun(NamedTuple):
    run: RunFacts
    period: tuple[int, int]
    ancestors: tuple[str, ...]  # node ids, from its parent up
    lists_table: bool
    versions: frozenset[str]  # that it says it wrote

    @classmethod
    def of(cls, run: StoredRun, ancestors: Sequence[RunFacts], names: Collection[str]) -> CandidateRun:
        facts = run.facts
        written = [facts.outputs[name] for name in names if name in facts.outputs and not is_drop(facts, name)]
        versions = frozenset(access.version.value for access in written if access.version)
        return cls(facts, period_of(run), tuple(a.id for a in ancestors), bool(written), versions)


def period_of(run: StoredRun) -> tuple[int, int]:
    """The period in which a run can have committed. A batch run may have died, so only a stream outlasts its events."""
    span, end = run.facts.span, end_of(run)
    if span is None:
        return NEVER, -NEVER
    last = max(span.last, time_of(end.at)) if end else NEVER if run.facts.streaming else span.last
    return span.first - span.first % 1000, last  # a commit's time is cut to the millisecond


def attribute_all(
    commits: Collection[StoredCommit], candidates: Sequence[CandidateRun]
) -> Iterator[tuple[StoredCommit, tuple[str, str] | None]]:
    """Each commit with its run's node id and the method. It is weighed against only the runs that it may be of."""
    named: dict[str | None, list[CandidateRun]] = defaultdict(list)
    for run in candidates:
        for name in {run.run.run_id, *([run.run.query_id.value] if run.run.query_id else [])}:
            named[name].append(run)
    waiting, during = sorted(candidates, key=lambda run: run.period, reverse=True), list[CandidateRun]()
    for stored in sorted(commits, key=lambda stored: stored.facts.commit.committed_at):
        commit = stored.facts.commit
        while waiting and waiting[-1].period[0] <= commit.committed_at:
            during.append(waiting.pop())
        during = [run for run in during if commit.committed_at <= run.period[1]]
        names = {commit.stamp, commit.query_id, *stored.listeners}
        yield stored, _attribute(stored, list({c.run.id: c for n in names for c in named[n]}.values()), during)


def _attribute(stored: StoredCommit, named: list[CandidateRun], during: list[CandidateRun]) -> tuple[str, str] | None:
    """By the strongest evidence that points at exactly one run."""
    commit = stored.facts.commit
    if commit.stamp and (stamped := _only([c for c in named if c.run.run_id == commit.stamp], during)):
        below = [c for c in during if stamped.run.id in c.ancestors]
        return (_best([stamped, *below], lambda c: (c.lists_table, len(c.ancestors))) or stamped).run.id, "stamp"
    evidence = {
        "listener": [c for c in named if (c.run.run_id,) == stored.listeners],
        "query_id": [c for c in named if c.run.query_id and c.run.query_id.value == commit.query_id],
        "version": [c for c in during if str(commit.version) in c.versions],
        # A commit stamped with an unknown run was made by none of the known ones.
        "window": [] if commit.stamp else [c for c in during if c.lists_table],
    }
    for method, fitting in evidence.items():
        if fitting:
            # Where a task and the Spark job that it started both fit, the Spark job is meant.
            innermost = [c for c in fitting if not any(c.run.id in other.ancestors for other in fitting)]
            chosen = _only(innermost, during)
            return (chosen.run.id, method) if chosen else None
    return None


def _only(fitting: list[CandidateRun], during: list[CandidateRun]) -> CandidateRun | None:
    return _best(fitting, lambda c: (c in during, c.lists_table))


def _best(fitting: list[CandidateRun], rank: Callable[[CandidateRun], tuple[int, int]]) -> CandidateRun | None:
    top = max(map(rank, fitting), default=None)
    best = [c for c in fitting if rank(c) == top]
    return best[0] if len(best) == 1 else None
