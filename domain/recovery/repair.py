"""Decides which tables to restore and which runs to repeat, and in what order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from wakeline.domain.recovery.spread import OVERWRITING, Attempt, Contents, Spread, Write

DoubtKind = Literal[
    "no_good_version", "no_writer", "lost", "overlap", "mode", "edited", "by_hand", "cycle", "skipped", "doubled"
]


class Restore(NamedTuple):
    version: int
    because: Write  # the first that it has to take back


class Repair:
    """What remains to be done. `versioned` are the tables that can be restored."""

    def __init__(self, spread: Spread, versioned: Collection[str]) -> None:
        self._spread, self._versioned = spread, versioned
        self.restores: dict[str, Restore] = {}
        self.reruns: dict[Attempt, Write] = {}  # each with a write of its own that is wanted again
        self.doubts: dict[tuple[DoubtKind, str], Write] = {}  # the first of each kind for each table
        self._written: dict[Attempt, set[str]] = defaultdict(set)
        for table, past in spread.tables.items():
            for run in filter(None, (contents.after.run for contents in past)):
                self._written[run].add(table)
        waiting = set(spread.tables)
        while waiting:  # a run that is repeated writes its other tables again too
            known = set(self.reruns)
            for table in sorted(waiting):
                self._mend(table)
            waiting = {table for run in self.reruns.keys() - known for table in self._written[run]}
        latest = {(run.job, run.purpose or run.id): run for run in sorted(self.reruns, key=lambda run: run.started)}
        self.reruns = {run: self.reruns[run] for run in latest.values()}
        for table in spread.tables:
            self.doubts |= {(kind, table): write for kind, write in self._doubts(table)}
        self.doubts |= {("skipped", write.table): write for write in spread.passed_over}
        self.steps = self._steps()

    def _mend(self, table: str) -> None:
        contents, past = self._spread.now(table), self._spread.tables[table]
        held = list(contents.held())[::-1]
        doubled = (write for write in held if write.mode == "append" and write.run in self.reruns)
        wrong = sorted(dict.fromkeys((*contents.wrong, *doubled)), key=lambda write: write.at)
        lasting = [w for w in wrong if w.run is None or w.mode == "append"]  # a rerun would leave their rows
        lacking = contents.lacking
        is_overwritten = any(c.after.mode in OVERWRITING and c.after.run in self.reruns for c in past)
        # An old run that has overwritten a newer one's rows is not wanted again: the newer one is.
        displacing = [
            w
            for w in held
            if w.mode in OVERWRITING and any(self._spread.displaces(w, o) for o in lacking if o.mode in OVERWRITING)
        ]
        self.restores.pop(table, None)
        if is_overwritten or (wrong and wrong[0].mode in OVERWRITING and wrong[0].run):
            wrong = [write for write in held if not (write.is_needless or write in displacing)]
            self._doubt("lost", (write for write in held if not (write.run or write in contents.wrong)))
        elif lasting and (good := self._last_good(table, lasting[0])) and good.after.version is not None:
            self.restores[table] = Restore(good.after.version, lasting[0])
            kept, wrong, lacking = set(good.held()), [], self._spread.taken_back(contents, good)
            self._doubt("lost", (w for w in held if not (w.run or w in kept or w in contents.wrong)))
        elif lasting:
            self._doubt("no_good_version" if lasting[0].run or table in self._versioned else "no_writer", iter(lasting))
        for write in (*wrong, *lacking):
            if write.run:
                self.reruns.setdefault(write.run, write)

    def _last_good(self, table: str, before: Write) -> Contents | None:
        past = self._spread.tables[table] if table in self._versioned else []
        end = next((number for number, contents in enumerate(past) if contents.after is before), 0)
        return next((c for c in reversed(past[:end]) if not c.wrong and c.after.version is not None), None)

    def _doubt(self, kind: DoubtKind, writes: Iterator[Write]) -> None:
        if write := next(writes, None):
            self.doubts[kind, write.table] = write

    def _doubts(self, table: str) -> Iterator[tuple[DoubtKind, Write]]:
        past, contents = self._spread.tables[table], self._spread.now(table)
        yield from (("overlap", write) for write, harm in contents.wrong.items() if not harm.is_certain)
        was_wrong = next((earlier for earlier in reversed(past) if earlier.wrong), None)
        if was_wrong is None:
            return
        first = next(iter(was_wrong.wrong))
        for write in contents.held():
            is_by_hand = write.version and not (write.run or write.is_bad) and write.at > first.at
            is_replaced = write in self._spread.harms and write not in contents.wrong and write.run not in self.reruns
            if write.mode == "unknown":
                yield "mode", write
            elif write.mode == "append" and write.version is None and is_replaced:
                yield "doubled", write
            elif is_by_hand and write.mode == "update" and contents.wrong:
                yield "edited", write
            elif is_by_hand and write.mode == "overwrite" and self._spread.from_inputs(first):
                yield "by_hand", write

    def _steps(self) -> dict[str, int]:
        """A job waits for those that write what it reads, and for one that overwrites a table that it adds to."""
        writers, overwriters, started = defaultdict(set), defaultdict[str, set[str]](set), dict[str, int]()
        for run, write in self.reruns.items():
            started[run.job] = min(run.started, started.get(run.job, run.started))
            overwriters[write.table] |= {run.job} if write.mode in OVERWRITING else set()
            for table in self._written[run]:
                writers[table].add(run.job)
        waits: dict[str, set[str]] = defaultdict(set)
        for run, write in self.reruns.items():
            first = overwriters[write.table] if write.mode not in OVERWRITING else set()
            waits[run.job] |= first.union(*(writers[table] for table in run.reads)) - {run.job}
        while True:
            try:
                order = list(TopologicalSorter(waits).static_order())
                break
            except CycleError as error:  # the job that ran first goes first again
                cycle = error.args[1]
                job = min(cycle, key=lambda job: (started[job], job))
                waits[job] -= set(cycle)
                self._doubt("cycle", (write for run, write in self.reruns.items() if run.job == job))
        steps: dict[str, int] = {}
        for job in order:
            steps[job] = 1 + max((steps[other] for other in waits[job]), default=0)
        return steps
