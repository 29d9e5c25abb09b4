"""Words the repair of some damage as a plan for people, and for `recover --apply`."""

from __future__ import annotations

from collections.abc import Iterator

from wakeline.domain.lineage.current import last_time, state_of
from wakeline.domain.recovery.repair import DoubtKind, Repair
from wakeline.domain.recovery.spread import Attempt, Write
from wakeline.queries.impact.reach import exposures_of, unseen_jobs
from wakeline.queries.monitors.updates import label_of
from wakeline.queries.recovery.activity import MOST_RUNS
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.events import CHART, CLIENT
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.plans import Plan, Rerun, RerunState, TableRestore, TaskInstance
from wakeline.schemas.times import to_datetime

_DOUBTS: dict[DoubtKind, str] = {
    "no_good_version": "{table} can't be restored: delete the rows that {job} added before it runs again.",
    "no_writer": "No known job wrote the bad rows of {table}: mend them first, and then give that time as --until.",
    "lost": "The plan takes back {write}, which no known job can write again.",
    "overlap": "The run of {job} that wrote {table} began before its input went bad, so it may be good.",
    "mode": "Nothing says whether {job} overwrites {table}. If it appends, delete what its spoiled runs added.",
    "edited": "{write}, by no known job, may have mended that table. If so, give its time as --until.",
    "by_hand": "{write} is by no known job, so nothing says that it was made from good data.",
    "skipped": "{job} has run since it failed, but for another logical date. See if {table} lacks those rows.",
    "doubled": "{job} has run again. {table} is mended only if the rows that it added before were deleted.",
    "cycle": "{job} reads what is made from its own output, so the order of the steps is a guess.",
}


def plan_of(damage: Damage, holds_jobs: bool = False) -> Plan:
    return _Planner(damage).plan(holds_jobs)


class _Planner:
    def __init__(self, damage: Damage) -> None:
        self._damage, self._states = damage, damage.states
        self._activity, self._spread = damage.activity, damage.spread
        self._delta = {table for table in damage.tables if self._activity.is_delta(table)}
        self._repair = Repair(self._spread, self._delta)
        self._latest = self._activity.last_active_runs({run.job for run in self._repair.reruns})
        failed = (run.id for run, write in self._repair.reruns.items() if run.id and write.mode == "missed")
        self._failed_dag_runs = {(t.namespace, t.dag_id): t.dag_run_id for run in failed if (t := self._task(run))}

    def plan(self, holds_jobs: bool) -> Plan:
        tx, repair, now, turn = self._states.tx, self._repair, self._spread.now, self._spread.turn
        tables = [table for table in self._damage.tables if now(table).wrong or now(table).lacking]
        names = self._activity.read_as(tables)
        spoiled = set(self._activity.read_as(self._damage.unmended()))
        users = tx.value(cypher("queries/recovery/users"), datasets=names)
        readers = [row for row in users if row[1] == "READS"]
        own = {(self._activity.names(name)[0], job) for name, kind, job, *_ in users if kind == "WRITES"}
        scheduled = ((name, job) for name, _, job, kind, *_ in readers if kind not in (CHART, CLIENT))
        held = {job for name, job in scheduled if name in spoiled and (self._activity.names(name)[0], job) not in own}
        notes = {self._note(kind, write): kind for (kind, _), write in repair.doubts.items()}
        silent = sorted(
            {label_of(self._states, job) for _, _, job, _, has_runs, writes in readers if writes and not has_runs}
        )
        more = [f"{job} reads one of these tables and reports no runs, so it may have used it." for job in silent]
        if self._activity.is_cut:
            more.append(f"Only the first {MOST_RUNS:,} runs since the fault were followed.")
        reruns = sorted(repair.reruns, key=lambda run: (repair.steps[run.job], self._job(run.job), turn(run)))
        return Plan(
            tuple(self._restore(table) for table in sorted(repair.restores, key=self._table)),
            tuple(self._rerun(run, repair.reruns[run]) for run in reruns),
            tuple(sorted(map(self._table, tables))),
            exposures_of(tx, names, [job for _, _, job, *_ in readers]),
            not more and set(notes.values()) <= {"no_writer"},
            (*sorted(notes), *more),
            tuple(sorted(map(self._job, held))) if holds_jobs else (),
            unseen_jobs(tx),
        )

    def _restore(self, table: str) -> TableRestore:
        (version, write), name = self._repair.restores[table], self._table(table)
        if write.run is None:
            reason = f"{self._write(write)} is bad, and no known job wrote it"
        elif write.is_needless:
            reason = f"version {write.version} repeats an earlier load"
        else:
            job = label_of(self._states, write.run.job)
            reason = f"a rerun of {job} would not take back what it added in version {write.version}"
        location = name.name if name.namespace == "file" else f"{name.namespace}/{name.name.lstrip('/')}"
        location = location.replace("dbfs/", "dbfs:/", 1) if name.namespace == "dbfs" else location
        statement = f"RESTORE TABLE delta.`{location.replace('`', '``')}` TO VERSION AS OF {version}"
        return TableRestore(name.namespace, name.name, version, reason, statement)

    def _rerun(self, attempt: Attempt, write: Write) -> Rerun:
        job, latest = self._states.jobs[attempt.job], self._latest.get(attempt.job)
        run = self._states.runs[attempt.id] if attempt.id else None
        task, reason = self._task(attempt.id), "; ".join(self._reasons(attempt, write))
        if run is None and latest:
            run, task = self._stand_in(latest, write)
        if ("no_good_version", write.table) in self._repair.doubts:
            task = None  # clearing it would double the rows
        step, run_id = self._repair.steps[attempt.job], run.facts.run_id if run else None
        state: RerunState = "waiting" if step > 1 or self._repair.restores else "ready"
        if latest and last_time(latest.facts) > write.at and state_of(latest) in ("RUNNING", "FAIL"):
            state = "running" if state_of(latest) == "RUNNING" else "failed"
        reason += "" if run_id or task else "; it needs a new run"
        return Rerun(step, self._job(attempt.job), run_id, job.owners, reason, state, task)

    def _stand_in(self, latest: StoredRun, missed: Write) -> tuple[StoredRun | None, TaskInstance | None]:
        """For a job that hasn't run: its turn in the DAG run that failed, or else its last run if that is harmless."""
        job, task = latest.facts.job, self._task(latest.facts.id)
        dag_run = task and self._failed_dag_runs.get((task.namespace, task.dag_id))
        if task and dag_run and dag_run != task.dag_run_id:
            return None, TaskInstance(task.namespace, task.dag_id, dag_run, task.task_id, -1, task.seen_until)
        is_late = any(fault.job == job for fault in self._damage.faults)
        is_harmless = self._activity.mode_of(missed.table, job) in ("overwrite", "update")
        return (latest, task) if is_harmless and not is_late else (None, None)

    def _task(self, run_id: str) -> TaskInstance | None:
        for run in (above.facts for above in ancestors(self._states.runs, run_id)):
            if run.task_instance:
                dag, dag_run, task, index = run.task_instance.values
                namespace, until = self._states.jobs[run.job].facts.namespace, to_datetime(last_time(run))
                return TaskInstance(namespace, dag, dag_run, task, int(index or -1), until)
        return None

    def _reasons(self, run: Attempt, write: Write) -> Iterator[str]:
        harm, is_table = self._spread.from_inputs(write), write.table[0] == ids.DATASET
        if write.mode == "missed":
            yield "it failed" if run.id else f"it has not written {self._table(write.table).name} since the fault"
        elif harm and harm.is_spoiled:
            kind = "spoiled" if self._spread.from_inputs(harm.source) else "bad"
            yield f"it {'read' if harm.is_certain else 'may have read'} {self._write(harm.source)}, which is {kind}"
        elif harm:
            yield f"it read {self._table(harm.source.table).name} while that was stale"
        elif write.is_bad:
            yield f"it wrote {self._write(write)}, which is bad"
        else:
            yield f"what it wrote to {self._table(write.table).name} is taken back, or overwritten by an earlier run"
        last = self._spread.now(write.table)
        if last.after.mode == "restore" and write in last.wrong:
            yield f"version {last.after.version} restored version {last.after.restored}, which is itself spoiled"
        if not is_table:
            yield "it reports no output"

    def _note(self, kind: DoubtKind, write: Write) -> str:
        job = label_of(self._states, write.run.job) if write.run else "its writer"
        table = self._table(write.table).name if write.table[0] == ids.DATASET else "its output"
        note = _DOUBTS[kind].format(table=table, job=job, write=f"version {write.version} of {table}")
        return f"V{note[1:]}" if note.startswith("version") else note

    def _write(self, write: Write) -> str:
        name = self._table(write.table).name
        if write.version is None:
            return f"{name} as of {to_datetime(write.at):%Y-%m-%d %H:%M:%S} UTC"
        return f"version {write.version} of {name}"

    def _table(self, table: str) -> Name:
        """A Delta table is shown under the name that has its log."""
        names = self._activity.names(table)
        return self._states.dataset_name(max(names, key=lambda name: bool(self._states.datasets[name].facts.tables)))

    def _job(self, job: str) -> Name:
        facts = self._states.jobs[job].facts
        return Name(facts.namespace, facts.name)
