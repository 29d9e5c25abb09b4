"""Answers `recover`: the plan for an incident, a bad Delta version, or a table that has been bad since a time."""

from __future__ import annotations

from msgspec.structs import replace

from wakeline.domain.recovery.faults import HOLDING_RULES, Fault, faults_of
from wakeline.queries.incidents import store
from wakeline.queries.incidents.listing import find_state
from wakeline.queries.monitors.updates import label_of
from wakeline.queries.names import UnknownNameError, find
from wakeline.queries.recovery.activity import last_write
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.recovery.plan import plan_of
from wakeline.queries.store.states import States
from wakeline.schemas.errors import UsageError
from wakeline.schemas.plans import Plan
from wakeline.schemas.times import NEVER


def recover(
    states: States, name: str, namespace: str | None, version: int | None, since: int | None, until: int
) -> Plan:
    """Raises UsageError."""
    if version is None and since is None:
        return _of_incident(states, name, until)
    if version is not None and since is not None:
        raise UsageError("give only one of version and since")
    dataset, table = find(states.tx, "Dataset", name, namespace)
    if since is not None:
        fault = Fault("period", dataset, since, until=until)
    elif found := last_write(states, dataset, NEVER, version):
        fault = Fault("written", dataset, found[0], version, until)
    else:
        raise UnknownNameError(f"version {version} of {table.name} is not known: `wakeline history` lists its versions")
    if until <= fault.at:
        raise UsageError("until is not later than the fault")
    return plan_of(Damage(states, [fault]))


def _of_incident(states: States, incident: str, until: int) -> Plan:
    try:
        state = find_state(states.tx, incident)
    except UnknownNameError as error:
        raise UnknownNameError(f"{error}. For a table, give --version or --since") from None
    faults = [fault for alert in store.alerts_of(states.tx, state) for fault in faults_of(alert)]
    faults = [f._replace(until=until) if f.dataset == faults[0].dataset and f.at < until else f for f in faults]
    unsettled = [problem for problem in state.problems if problem.recovered_at is None]
    plan = plan_of(Damage(states, faults), any(p.rule in HOLDING_RULES and not p.muted for p in unsettled))
    failing = states.jobs.all({job for problem in unsettled for job, at in problem.failing.items() if at is None})
    if labels := sorted({label_of(states, job.facts.id) for job in failing}):
        note = f"Undo the schema change first, or mend the jobs that it may break: {', '.join(labels)}."
        return replace(plan, complete=False, notes=(note, *plan.notes))
    return plan
