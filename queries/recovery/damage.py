"""Marks the faults among the writes that the graph has, and replays them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import msgspec

from wakeline.domain.delta.operations import restored_time, restored_version
from wakeline.domain.recovery.faults import Fault, faults_of
from wakeline.domain.recovery.spread import OVERWRITING, Attempt, Spread, Write
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.recovery.activity import Activity, last_write
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert
from wakeline.schemas.commits import Commit
from wakeline.schemas.times import DAY, NEVER, to_datetime


class Damage:
    """What some faults have done by now. Those of datasets that have been forgotten are passed over."""

    def __init__(self, states: States, faults: Iterable[Fault]) -> None:
        self.states = states
        self.faults = [fault for fault in faults if states.datasets.get(fault.dataset)]
        self._owed: dict[str, Attempt] = {}
        starts = {fault: self._start_of(fault) for fault in (*self.faults, *self._missed_downstream())}
        self._since = min((at for at, _ in starts.values()), default=NEVER)
        self.activity = Activity(states, self._since, {fault.dataset for fault in starts})
        for fault, (at, version) in starts.items():
            self._add(fault, at, version)
        for fault in self._repeats():
            writes = self._writes(fault)
            writes[:] = [replace(w, is_needless=True) if w.version == fault.version else w for w in writes]
        self.spread = Spread(write for writes in self.activity.writes.values() for write in writes)
        self.tables = [table for table in self.spread.tables if table[0] == ids.DATASET]

    def unmended(self) -> list[str]:
        return [table for table in self.tables if self.spread.is_unmended(self.spread.now(table))]

    def mended_at(self) -> int | None:
        """Since when no table has been spoiled, or None."""
        if self.unmended() or self.activity.is_cut:
            return None
        steps = (step for table in self.tables for step in pairwise(self.spread.tables[table]))
        return max((later.after.at for earlier, later in steps if self.spread.is_unmended(earlier)), default=0)

    def _start_of(self, fault: Fault) -> tuple[int, int | None]:
        """The time of the first write that the fault is about, and the version that it names."""
        if fault.kind == "missed":
            return fault.at, None
        # A torn write's other commits come after its alert's time.
        by = fault.until if fault.kind == "period" else fault.at if fault.version is None else fault.at + DAY
        at, commit = last_write(self.states, fault.dataset, by, fault.version) or (fault.at, None)
        if fault.kind == "period":  # if nothing was written since, the write that was there then is the bad one
            return min(at, fault.at), None
        if commit and fault.kind == "restored":
            return self._first_taken_back(commit), commit.version
        return at, commit.version if commit else fault.version

    def _first_taken_back(self, restore: Commit) -> int:
        if (version := restored_version(restore)) is None:
            return min(restored_time(restore) or 0, restore.committed_at)
        table = {"dataset": ids.dataset_id(restore.namespace, restore.name), "table_id": restore.table_id}
        first: int | None = self.states.tx.value(cypher("queries/recovery/first_after"), version=version, **table)
        return first or restore.committed_at

    def _missed_downstream(self) -> Collection[Fault]:
        """Once a write is missed, every job downstream owes one too."""
        firsts = {f.dataset: f for f in sorted(self.faults, key=lambda f: -f.at) if f.kind == "missed"}
        found: dict[tuple[str, str], Fault] = {}
        walker, at_fault = Walker(Period(self.states), downstream=True), {fault.job for fault in self.faults}
        for fault in sorted(firsts.values(), key=lambda fault: fault.at):
            for hop in walker.tables([fault.dataset]).hops:
                if hop.far and hop.job and not hop.alias:
                    job = self.states.jobs[hop.job].facts
                    task = job.parent.value if job.is_statement and job.parent else job.id
                    found.setdefault((hop.far, task), Fault("missed", hop.far, fault.at, job=task))
        return [fault for fault in found.values() if fault.job not in at_fault]

    def _repeats(self) -> Iterator[Fault]:
        """A load that was a repeat is not wanted again, whichever incident it is in."""
        names = [name for table in self.activity.writes for name in self.activity.names(table)]
        statement = cypher("queries/recovery/quality_alerts")
        stored = self.states.tx.value(statement, datasets=names, since=to_datetime(self._since)) if names else ()
        others = (fault for text in stored for fault in faults_of(msgspec.json.decode(text, type=Alert)))
        return (fault for fault in (*self.faults, *others) if fault.kind == "repeated")

    def _writes(self, fault: Fault) -> list[Write]:
        return self.activity.writes.setdefault(self.activity.names(fault.dataset)[0], [])

    def _add(self, fault: Fault, at: int, version: int | None) -> None:
        table, writes = self.activity.names(fault.dataset)[0], self._writes(fault)
        if fault.kind == "missed":
            writes += [Write(table, at, "missed", owed)] if (owed := self._owed_run(table, fault)) else []
            return
        later = [write for write in writes if write.at >= at and write.mode != "missed"]
        named = [write for write in later if write.version == version and (version is not None or write.at == at)][:1]
        if fault.kind == "restored":
            taken_back = range((named[0].restored or 0) + 1, version or 0) if named else ()
            named = [write for write in later if write.version in taken_back and write.at <= fault.at]
        elif fault.kind == "period":
            named = [write for write in later if write.at < fault.until]
        if fault.kind != "restored" and not any(write.at == at for write in named):  # no job or log tells of it
            writes.append(Write(table, at, "append", is_bad=True))
        bad = {write for write in named if write.mode != "restore" or fault.kind == "written"}
        writes[:] = [replace(write, is_bad=True) if write in bad else write for write in writes]
        writes += [Write(table, fault.until, "overwrite")] if fault.until < NEVER else []

    def _owed_run(self, table: str, fault: Fault) -> Attempt | None:
        """The run that failed, or else one with no id. Either is taken to read what the job's last success read."""
        job = self.states.jobs.get(fault.job) if fault.job else None
        if job is None or job.retired_at is not None:
            return None
        failed = self.states.runs.get(ids.run_id(fault.job, fault.run_id)) if fault.run_id else None
        run = self.activity.attempts(failed.facts.id)[0][0] if failed else Attempt("", fault.job, fault.at, {})
        reads = dict.fromkeys(self.activity.tables_read([dataset for dataset, use in job.uses.items() if use.reading]))
        purpose = "" if self.activity.mode_of(table, fault.job) in OVERWRITING else run.purpose
        return self._owed.setdefault(run.id or run.job, replace(run, reads=reads | dict(run.reads), purpose=purpose))
