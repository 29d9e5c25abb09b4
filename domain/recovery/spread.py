"""Replays the writes to some tables in order, to tell what each table holds now and which of that is bad.

A run is spoiled if it read a bad write, or what a spoiled run wrote. It is stale if a table it read lacked a write.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Literal, NamedTuple

Mode = Literal["overwrite", "append", "update", "unknown", "restore", "missed", "unchanged"]
"""An `update` replaces the rows of the same run's earlier tries. An `unknown` write is taken for an overwrite.

A `missed` write should have happened, and didn't. A commit such as OPTIMIZE leaves the rows `unchanged`.
"""
OVERWRITING = ("overwrite", "unknown")
_time = attrgetter("after.at")


@dataclass(frozen=True, eq=False)
class Attempt:
    """One try of a run."""

    id: str
    job: str
    started: int
    reads: Mapping[str, int | None]  # each table, with its version if the run reported that
    purpose: str = ""  # what a rerun shares with it, such as its logical date; empty if not known

    def may_repeat(self, other: Attempt) -> bool:
        return self.job == other.job and (self.purpose == other.purpose or not (self.purpose and other.purpose))


@dataclass(frozen=True, eq=False)
class Write:
    table: str
    at: int
    mode: Mode
    run: Attempt | None = None
    version: int | None = None  # in a Delta log
    restored: int | None = None  # the version that a restore went back to
    is_bad: bool = False  # bad in itself, even if its inputs were good
    is_needless: bool = False  # it repeats an earlier load


class Harm(NamedTuple):
    """Why a write is wrong: its run read `source`, or the write is that source itself."""

    is_spoiled: bool  # or else only stale
    is_certain: bool  # False if the source was written while the run was going on
    source: Write


@dataclass(frozen=True, eq=False)
class Contents:
    """A table after a write."""

    after: Write
    top: Write | None = None  # the last write that it holds
    below: Contents | None = None  # the contents that `top` was added to
    wrong: dict[Write, Harm] = field(default_factory=dict)  # the wrong ones among the writes that it holds
    lacking: tuple[Write, ...] = ()  # the writes that were missed or taken back, and have not been made up for

    def held(self) -> Iterator[Write]:
        """The writes whose rows the table holds, latest first."""
        contents: Contents | None = self
        while contents and contents.top:
            yield contents.top
            contents = contents.below

    @property
    def is_spoiled(self) -> bool:
        return any(harm.is_spoiled for harm in self.wrong.values())


class Spread:
    """`writes` are those since the first fault. A table's must be in order, and their times must not fall."""

    def __init__(self, writes: Iterable[Write]) -> None:
        self.tables: dict[str, list[Contents]] = {}  # each starts with what it held before, which is good
        self.harms: dict[Write, Harm] = {}
        self.passed_over: list[Write] = []  # missed, and followed only by runs for other purposes
        self._versions: dict[tuple[str, int | None], Contents] = {}
        self._turns: dict[tuple[str, str], int] = {}
        self._reading: dict[Attempt, tuple[int, Harm | None]] = {}  # how far each run's inputs have been looked at
        for write in sorted(writes, key=attrgetter("at")):
            if write.table not in self.tables:
                before = Write(write.table, -1, "overwrite", version=write.version - 1 if write.version else None)
                self.tables[write.table] = [Contents(before)]
            if write.run and write.run.purpose:
                self._turns.setdefault((write.run.job, write.run.purpose), write.run.started)
            harm = self._harm_of(write)
            if write.is_bad and not (harm and harm.is_spoiled and harm.is_certain):
                harm = Harm(True, True, write)
            if harm:
                self.harms[write] = harm
            contents = self._versions[write.table, write.version] = self._after(write, harm)
            self.tables[write.table].append(contents)

    def now(self, table: str) -> Contents:
        return self.tables[table][-1]

    def turn(self, run: Attempt) -> int:
        """When the run began or, if it repeats an earlier one, when that did."""
        return self._turns.get((run.job, run.purpose), run.started)

    def from_inputs(self, write: Write) -> Harm | None:
        """Why the write is wrong, if that is because of what its run read."""
        harm = self.harms.get(write)
        return harm if harm and harm.source is not write else None

    def spoiled_runs(self) -> set[Attempt]:
        return {w.run for w in self.harms if w.run and (harm := self.from_inputs(w)) and harm.is_spoiled}

    def is_unmended(self, contents: Contents) -> bool:
        """Whether it holds something spoiled, or still lacks the good form of what a spoiled run wrote."""
        return contents.is_spoiled or any(harm and harm.is_spoiled for harm in map(self.from_inputs, contents.lacking))

    def taken_back(self, contents: Contents, restored: Contents) -> tuple[Write, ...]:
        """What a table lacks once it is restored. An overwrite is wanted again only if its inputs were at fault."""
        kept = set(restored.held())
        gone = [write for write in contents.held() if write not in kept and write.run and not write.is_needless]
        gone = [w for w in reversed(gone) if w.mode not in OVERWRITING or self.from_inputs(w)]
        return tuple(dict.fromkeys((*restored.lacking, *contents.lacking, *gone)))

    def displaces(self, repeat: Write, other: Write) -> bool:
        """Whether `repeat` is by a rerun of a run that came before the run of `other`."""
        old, new = repeat.run, other.run
        return bool(old and new and other.mode != "missed" and self.turn(new) > self.turn(old) < old.started)

    def _displaced(self, contents: Contents, by: Write) -> tuple[Write, ...]:
        """If an old run is repeated and overwrites what a newer one wrote, the table lacks that."""
        return tuple([w for w in (contents.top, *contents.lacking) if w and self.displaces(by, w)][-1:])

    def _harm_of(self, write: Write) -> Harm | None:
        if write.run is None or write.mode in ("missed", "restore"):
            return None
        run, (since, known) = write.run, self._reading.get(write.run, (write.run.started, None))
        found = [
            Harm(contents.is_spoiled, is_certain, _source(contents))
            for table in sorted(run.reads)
            for contents, is_certain in self._read(run, table, since, write.at)
            if contents.wrong or (contents.lacking and table != write.table)
        ]
        harm = max(filter(None, [known, *found]), key=lambda harm: harm[:2], default=None)
        self._reading[run] = max(since, write.at - 1), harm
        return harm

    def _read(self, run: Attempt, table: str, since: int, until: int) -> Iterator[tuple[Contents, bool]]:
        """What the run may have seen of a table between two times, and whether it is known to have."""
        past, version = self.tables.get(table, []), run.reads[table]
        first = bisect_right(past, run.started, key=_time)
        if version is not None and past:
            if reported := self._versions.get((table, version)):
                is_same = past[first - 1].top is reported.top  # a missed write makes no new version
                yield past[first - 1] if is_same else reported, True
                return
            if version <= (past[0].after.version or -1):
                return
        yield from ((contents, True) for contents in past[first - 1 : first])
        during = past[bisect_right(past, since, key=_time) : bisect_left(past, until, key=_time)]
        yield from ((contents, False) for contents in during if contents.after.run is not run)

    def _after(self, write: Write, harm: Harm | None) -> Contents:
        last, own = self.now(write.table), {write: harm} if harm else {}
        wrong, lacking, run = last.wrong, last.lacking, write.run
        if write.mode == "unchanged":  # a person may call any version bad
            return replace(last, after=write, wrong=wrong | own) if own else replace(last, after=write)
        if write.mode == "missed":
            others = (w for w in lacking if not (w.mode == "missed" and run and w.run and run.may_repeat(w.run)))
            return replace(last, after=write, lacking=(*others, write))
        if write.mode == "restore":
            restored = self._versions.get((write.table, write.restored), self.tables[write.table][0])
            return replace(restored, after=write, wrong=restored.wrong | own, lacking=self.taken_back(last, restored))
        if write.mode in OVERWRITING:
            return Contents(write, write, None, own, self._displaced(last, write))
        if run and run.purpose and _is_redone_in_place(write):
            wrong = {w: h for w, h in wrong.items() if not _is_replaced(w, run)}
        if run:
            made_up = [w for w in lacking if w.run and run.may_repeat(w.run)][: None if run.purpose else 1]
            # Another run may have loaded what a failed one should have, and then repeating that would double it.
            passed_over = [w for w in lacking if w.mode == "missed" and w.run and w.run.job == run.job and not made_up]
            self.passed_over = [w for w in self.passed_over if not (w.run and run.may_repeat(w.run))] + passed_over
            lacking = tuple(w for w in lacking if w not in (*made_up, *passed_over))
        # A stream commits without end, and its first wrong write stands for the rest.
        if own and not (run and wrong and next(reversed(wrong)).run is run):
            wrong = {**wrong, **own}
        return Contents(write, write, last, wrong, lacking)


def _is_replaced(write: Write, by: Attempt) -> bool:
    earlier = write.run
    return bool(
        earlier and earlier is not by and _is_redone_in_place(write) and earlier.purpose and by.may_repeat(earlier)
    )


def _is_redone_in_place(write: Write) -> bool:
    """Outside Delta, a person has to delete an append's rows before repeating it, and no event shows that."""
    return write.mode == "update" or write.version is None


def _source(contents: Contents) -> Write:
    spoiled = (write for write, harm in contents.wrong.items() if harm.is_spoiled)
    return next(spoiled, None) or next(iter(contents.wrong or contents.lacking))
