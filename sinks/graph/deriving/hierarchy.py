"""Passes owners and retirement from parent jobs down to their children."""

from __future__ import annotations

from msgspec.structs import replace

from wakeline.queries.store.states import ancestors
from wakeline.schemas import ids
from wakeline.schemas.facts import JobFacts
from wakeline.schemas.node_state import StoredJob
from wakeline.sinks.graph.changeset import Changeset


def inherit(changeset: Changeset) -> None:
    """Update the jobs that have changed and, where that matters to them, their descendants."""
    jobs = changeset.jobs
    frontier, visited = set(jobs.new), set[str]()
    while frontier:
        visited |= frontier
        parents = []
        for job in frontier:
            chain = [state.facts for state in ancestors(jobs, job)]
            owners = next((o.values for facts in chain for o in (facts.assigned, facts.owners) if o and o.values), ())
            jobs[job] = replace(jobs[job], owners=owners, retired_at=_retired_at(chain))
            if (old := jobs.old.get(job)) and _inherited_fields(old) != _inherited_fields(jobs[job]):
                parents.append(job)
        frontier = set(changeset.find("child_jobs", jobs=parents)) - visited
        jobs.load(frontier)


def _inherited_fields(job: StoredJob) -> object:
    facts = job.facts
    return job.owners, job.retired_at, facts.parent and facts.parent.value, facts.tasks, facts.task_lists


def _retired_at(chain: list[JobFacts]) -> int | None:
    """A job retires with an ancestor, on request, or when its DAG stops listing it. A later run revives it."""
    retired_at, parent = None, None
    for job in reversed(chain):
        reasons = [retired_at, job.retired_at]
        if parent and parent.tasks and job.kind and job.kind.values[1] == "TASK" and job.id not in parent.tasks.values:
            listed = parent.task_lists[ids.task_list_id(parent.tasks.values)]
            reasons += [listed.first, listed.last] if listed.last != job.last_at else []
        since_last_run = (at for at in reasons if at is not None and (job.last_at is None or at >= job.last_at))
        retired_at, parent = min(since_last_run, default=None), job
    return retired_at
