"""Keeps each table's monitor on a `Monitor` node, with its deadline in an index, so that waiting costs nothing."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec import Struct, field

from wakeline.domain.monitors.table import TableMonitor, accept
from wakeline.queries.monitors.updates import tables_of
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas.node_state import VersionedCodec

_KEPT_RECOVERIES = 100


class Monitor(Struct, omit_defaults=True):
    dataset: str  # the name under which the table was last updated
    source: str = ""
    job: str = ""  # its last writer
    dag: str = ""
    written_at: int = 0  # by that job
    learned: TableMonitor = field(default_factory=TableMonitor)
    due: int | None = None  # when to look at it, if no update comes
    received_at: int = 0
    faults: dict[str, int] = {}  # by kind, the time of the last finding that it has not recovered from
    recoveries: dict[str, list[int]] = {}
    relearn_from: int | None = None  # the time of the earliest update that came out of order
    accepted_at: int = 0
    zone: str = ""  # of the DAG that writes it

    def recover(self, kind: str, at: int) -> None:
        if kind in self.faults:
            self.recoveries[kind] = [*self.recoveries.get(kind, ()), max(at, self.faults.pop(kind))][-_KEPT_RECOVERIES:]

    def recovery(self, kind: str, found_at: int) -> int | None:
        """When the table recovered from a finding."""
        return next((at for at in self.recoveries.get(kind, ()) if at >= found_at), None)

    def is_in_use(self, states: States) -> bool:
        """False once the table is dropped or forgotten, or its writer is retired or forgotten."""
        dataset, job = states.datasets.get(self.dataset), states.jobs.get(self.job) if self.job else None
        return bool(dataset and not dataset.dropped and (not self.job or (job and job.retired_at is None)))


_STATE = VersionedCodec("a monitor", Monitor)


def load(tx: Transaction, monitors: Collection[str]) -> dict[str, Monitor]:
    found = {}
    rows = tx.value(cypher("queries/monitors/states"), ids=list(monitors)) if monitors else []
    for monitor_id, packed, expected_at in rows:
        monitor = found[monitor_id] = _STATE.decode(packed)
        if expected_at > monitor.accepted_at:
            accept(monitor.learned)
            monitor.accepted_at = expected_at
    return found


def out_of_use(states: States, monitors: Mapping[str, Monitor]) -> set[str]:
    """Those whose tables are no longer in use, or have another monitor since gaining or losing an alias."""
    states.datasets.load(monitor.dataset for monitor in monitors.values())
    states.jobs.load(monitor.job for monitor in monitors.values() if monitor.job)
    in_use = {monitor_id: monitor.dataset for monitor_id, monitor in monitors.items() if monitor.is_in_use(states)}
    tables = tables_of(states, set(in_use.values()))
    moved = {old: tables[dataset].monitor for old, dataset in in_use.items() if tables[dataset].monitor != old}
    successors = load(states.tx, set(moved.values()))
    return {old for old in monitors if old not in in_use or moved.get(old) in successors}


def save(tx: Transaction, monitors: Mapping[str, Monitor]) -> None:
    rows = [[monitor_id, _STATE.encode(m), m.due, m.received_at, m.relearn_from] for monitor_id, m in monitors.items()]
    if rows:
        tx.value(cypher("queries/monitors/save"), rows=rows)


def mark_expected(tx: Transaction, monitors: Collection[str], at: int) -> None:
    """Have these monitors learn afresh. The mark is beside their states, which only the alert sink writes."""
    tx.value(cypher("queries/monitors/mark_expected"), ids=list(monitors), at=at)
