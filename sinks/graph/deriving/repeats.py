"""A short cut past `job_update` for the usual run, which only repeats its job's last one. The result is the same."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from wakeline.domain.lineage.current import content_of, last_time, overwrites, sibling_group, succeeded_at
from wakeline.queries.store.database import cypher
from wakeline.schemas.facts import RunFacts
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.job_update import ChangedRuns


def count_repeats(changeset: Changeset, changed: Mapping[str, ChangedRuns]) -> set[str]:
    """Bring up to date the jobs whose changed runs are all repeats, and give those jobs."""
    known = changeset.jobs.old.all(changed)
    changeset.runs.load(run for job in known for run in job.latest_runs)
    newest = {job: run for job, runs in changed.items() if (run := _newest_repeat(changeset, job, runs))}
    # A stored run under the same parent may differ, and would count together with the new one. None does if the
    # job's last run has that parent, since it would be among the job's latest runs.
    groups = [
        [run.parent.value, job]
        for job, run in newest.items()
        if run.parent
        and changeset.runs.old.get(run.parent.value)
        and sibling_group(changeset.runs[changeset.jobs[job].latest_runs[0]].facts) != run.parent.value
    ]
    for job, _ in changeset.tx.value(cypher("sinks/graph/sibling_runs"), groups=groups) if groups else ():
        newest.pop(job, None)
    for job_id, run in newest.items():
        job = changeset.jobs[job_id]
        uses = dict(job.uses)
        for dataset in run.outputs:
            (count,) = uses[dataset].lineages
            counts = (replace(count, runs=count.runs + len(changed[job_id])),)
            uses[dataset] = replace(uses[dataset], lineages=counts, deciding_runs=(run.id,))
        changed_at = max((at for at in (job.changed_at, job.facts.last_at) if at is not None), default=None)
        sql_runs = (run.id,) if job.sql_runs else ()
        changeset.jobs[job_id] = replace(
            job, uses=uses, latest_runs=(run.id,), sql_runs=sql_runs, changed_at=changed_at
        )
    return set(newest)


def _newest_repeat(changeset: Changeset, job_id: str, changed: ChangedRuns) -> RunFacts | None:
    """None unless each run is new, successful and like the job's last, and nothing else bears on their outputs."""
    old, job = changeset.jobs.old.get(job_id), changeset.jobs[job_id]
    if not old or job.awaits_migration or old.retired_at is not None or job.retired_at is not None:
        return None
    last = changeset.runs.get(job.latest_runs[0]) if len(job.latest_runs) == 1 else None
    if last is None or succeeded_at(last) is None or any(run.unwritten for run in (last, *(new for _, new in changed))):
        return None
    content, since = content_of(last.facts), last_time(last.facts)
    for was, run in changed:
        if was or succeeded_at(run) is None or last_time(run.facts) <= since or content_of(run.facts) != content:
            return None
    for dataset in last.facts.outputs:
        use, stored = job.uses.get(dataset), changeset.datasets[dataset]
        if not use or use.deciding_runs != job.latest_runs or [count.current for count in use.lineages] != [True]:
            return None
        if stored.overwritten or stored.gone_at is not None or stored.revived_by or overwrites(last.facts, dataset):
            return None
    return max((run.facts for _, run in changed), key=lambda run: (last_time(run), run.run_id, run.id))
