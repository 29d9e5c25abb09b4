"""Looks upstream of a bad or late table for what could explain it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

import msgspec

from wakeline.domain.delta.operations import REWRITES
from wakeline.domain.error_text import reason_of
from wakeline.domain.plurals import plural
from wakeline.domain.recovery.faults import rule_of
from wakeline.queries.history import commits_of, schema_steps, uncommitted
from wakeline.queries.latest_runs import latest_runs
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.names import aliases_of, names_of
from wakeline.queries.results import Cause, Run
from wakeline.queries.store.database import cypher
from wakeline.schemas.alerts import Alert, SchemaChange, id_of
from wakeline.schemas.times import NEVER, SECOND, to_datetime, to_micros

_MAX_TABLES, _RUNS = 2_000, 25
_STALLED_FACTOR, _STALLED_FLOOR, _STALLED_UNKNOWN = 3, 300 * SECOND, 6 * 3600 * SECOND
# A change that is shown to reach the table, a finding whose incident is open, a write by no known job, and the rest.
_REACHES, _OPEN, _BY_HAND, _OTHER = range(4)
_KINDS = ("schema_change", "finding", "failure", "stalled", "quality", "uncommitted", "commit")


def why(period: Period, dataset: str, since: int, until: int) -> list[Cause]:
    """The causes, with the most unusual kinds first, and the nearest first among those."""
    search = _CauseSearch(period, dataset, since, until)
    causes = [*((_OTHER, cause) for cause in (*search.runs(), *search.checks())), *search.findings()]
    errors = " ".join(cause.run.error or "" for _, cause in causes if cause.run and cause.kind == "failure")
    causes += search.tables(set(re.findall(r"\w+", errors.lower())))
    causes.sort(key=lambda c: (c[0], c[1].distance, _KINDS.index(c[1].kind), -to_micros(c[1].at), c[1].summary))
    return [cause for _, cause in causes]


class _CauseSearch:
    def __init__(self, period: Period, dataset: str, since: int, until: int) -> None:
        self._period, self._tx = period, period.states.tx
        self._dataset, self._since, self._until = dataset, since, until
        self._depths = Walker(period, downstream=False).tables([dataset], limit=_MAX_TABLES).depths
        # A job that has never succeeded has no current edges, yet it is why the table is late.
        for source in self._tx.value(cypher("queries/unproven_sources"), dataset=dataset):
            self._depths.setdefault(source, 1)
        self._names = names_of(self._tx, self._depths)
        period_asked = {"since": to_datetime(since), "until": to_datetime(until)}
        found = self._tx.value(cypher("queries/findings"), datasets=list(self._depths), **period_asked)
        alerts = ((msgspec.json.decode(text, type=Alert), incident) for text, incident in found)
        self._alerts = [(a, incident) for a, incident in alerts if a.kind != "quality" or rule_of(a)]

    def findings(self) -> Iterator[tuple[int, Cause]]:
        """What the monitors have found in the loads. Failures, checks and schema changes are found by their events."""
        for alert, open_incident in self._alerts:
            evidence = f"incident {open_incident} is open" if open_incident else "its incident is over"
            cause = self._cause("finding", id_of(alert.dataset), to_micros(alert.at), alert.summary, evidence)
            yield _OPEN if open_incident else _OTHER, cause

    def runs(self) -> Iterator[Cause]:
        """The latest run of each job that writes one of the tables, if it failed or is taking too long."""
        writers = self._tx.value(cypher("queries/writers"), datasets=[[dataset, True] for dataset in self._depths])
        nearest = {job: table for table, job in sorted(writers, key=lambda w: (self._depths[w[0]], w[0]), reverse=True)}
        active = {job.facts.id: job.facts for job in self._period.states.jobs.all(nearest) if job.retired_at is None}
        for job, rows in latest_runs(self._tx, active, _RUNS, self._until + 1).items():
            run, ended, kind = Run.of(rows[0]), rows[0].get("_ended", NEVER), active[job].kind
            if run.state in ("FAIL", "ABORT") and self._is_recent(ended):
                error = reason_of(run.error or "") or "it gave no error"
                summary = f"{run.job.name} {'failed' if run.state == 'FAIL' else 'was aborted'}"
                yield self._cause("failure", nearest[job], ended, summary, f"its latest run: {error}", run)
            is_batch = not (kind and kind.values[2] in ("STREAMING", "SERVICE"))
            if ended > self._until and is_batch and run.started_at and (evidence := self._stalled(rows)):
                summary = f"{run.job.name} has not ended"
                yield self._cause("stalled", nearest[job], rows[0]["_first"], summary, evidence, run)

    def _stalled(self, runs: list[dict[str, Any]]) -> str:
        """Says how long the first of these runs had been going on, if that is far longer than the others took."""
        running = self._until - runs[0]["_first"]
        done = (run for run in runs if run["state"] == "COMPLETE" and "started_at" in run)
        durations = [run["_ended"] - run["_first"] for run in done if run["_ended"] <= self._until]
        usual = median(durations or [0])
        if running <= (max(_STALLED_FACTOR * usual, _STALLED_FLOOR) if durations else _STALLED_UNKNOWN):
            return ""
        return f"running for {_duration(running)}" + (f"; it usually takes {_duration(usual)}" if usual else "")

    def checks(self) -> Iterator[Cause]:
        for row in self._tx.rows(
            cypher("queries/failing_checks"), datasets=list(self._depths), since=self._since, until=self._until
        ):
            summary = f"check {row['check']} failed" + (f" on {row['column']}" if row["column"] else "")
            yield self._cause(
                "quality", row["dataset"], row["run"]["_last"], summary, "its latest result", Run.of(row["run"])
            )

    def tables(self, error_words: set[str]) -> Iterator[tuple[int, Cause]]:
        states, done = self._period.states, set[str]()
        for stored in states.datasets.all(list(self._depths)):
            dataset = stored.facts.id
            if stored.dropped and stored.gone_at and self._is_recent(stored.gone_at):
                yield _REACHES, self._cause("schema_change", dataset, stored.gone_at, "table dropped", "not re-created")
            if dataset in done or (len(stored.facts.trusted) < 2 and stored.facts.alive_at is None):
                continue
            names = aliases_of(self._tx, dataset)
            done.update(names)
            commits = commits_of(states, names)
            for step in schema_steps(states, names, commits):
                for change in step.changes if self._is_recent(step.seen.at) else ():
                    if change.worst != "info":
                        link = self._link(dataset, change.column, step.seen.at, error_words)
                        evidence = link or "no column lineage ties it to this table"
                        yield (
                            _REACHES if link else _OTHER,
                            self._cause("schema_change", dataset, step.seen.at, str(SchemaChange.of(change)), evidence),
                        )
            yield from self._commits(dataset, names, commits)

    def _commits(self, dataset: str, names: list[str], commits: list[dict[str, Any]]) -> Iterator[tuple[int, Cause]]:
        changes = [commit for commit in commits if commit["data_changed"] and commit["_at"] <= self._until]
        found = {alert.seen_by.version for alert, _ in self._alerts if id_of(alert.dataset) in names}
        odd = [c for c in _unusual(changes) if self._is_recent(c["_at"]) and c["version"] not in found]
        has_jobs = any(commit["run"] for commit in changes)
        for commit in odd[-3:]:
            counts = [
                f"rows {verb}: {commit[f'rows_{verb}']:,}"
                for verb in ("deleted", "updated")
                if commit.get(f"rows_{verb}")
            ]
            summary = f"version {commit['version']}: {commit.get('operation') or 'a commit'}"
            is_by_hand = has_jobs and not commit["run"]
            summary += " by no known job" * is_by_hand
            evidence = (
                ", ".join(counts)
                or f"it added {plural(commit['files_added'], 'file')}, and removed {commit['files_removed']:,}"
            )
            run = commit["run"] and Run.of(commit["run"])
            yield (
                _BY_HAND if is_by_hand else _OTHER,
                self._cause("commit", dataset, commit["_at"], summary, evidence, run),
            )
        for run in uncommitted(self._period.states, names, commits):
            if run.ended_at and self._is_recent(at := to_micros(run.ended_at)):
                evidence = "the log has no commit from its time: it was rejected, or matched no rows"
                yield _OTHER, self._cause("uncommitted", dataset, at, f"{run.job.name} claimed a write", evidence, run)

    def _link(self, dataset: str, column: str | None, at: int, error_words: set[str]) -> str:
        if column is None:
            return ""
        reached = Walker(Period(self._period.states, at), downstream=True).columns([(dataset, column)]).depths
        fed = sorted(name or "every row" for holder, name in reached if holder == self._dataset)
        link = "the column is in this table" if dataset == self._dataset else f"it fed {', '.join(fed)}"
        reasons = [link] if fed else []
        return "; ".join(reasons + ["a failed run's error names it"] * (column.lower() in error_words))

    def _is_recent(self, at: int) -> bool:
        return self._since <= at <= self._until

    def _cause(self, kind: str, dataset: str, at: int, summary: str, evidence: str, run: Run | None = None) -> Cause:
        return Cause(kind, self._names[dataset], self._depths[dataset], to_datetime(at), summary, evidence, run)


def _unusual(commits: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Those by no job where jobs write the table, and those that remove rows as their writer seldom does."""

    def way(commit: dict[str, Any]) -> tuple[object, ...]:
        return commit["run"] and commit["run"]["name"], commit.get("operation")

    counts, by_jobs = Counter(map(way, commits)), sum(bool(commit["run"]) for commit in commits)
    deleted = median([commit["rows_deleted"] for commit in commits if commit.get("rows_deleted")] or [0])
    for commit in commits[1:] if commits and not commits[0]["version"] else commits:
        is_rare = counts[way(commit)] < 3 and commit.get("operation") in REWRITES
        is_by_hand = not commit["run"] and (is_rare or by_jobs > len(commits) / 2)
        if is_by_hand or (commit["files_removed"] and (is_rare or commit.get("rows_deleted", 0) > 10 * deleted)):
            yield commit


def _duration(micros: float) -> str:
    seconds = micros / SECOND
    size, unit = next(
        (size, unit)
        for size, unit in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))
        if seconds >= 2 * size or size == 1
    )
    return f"{seconds / size:.0f} {unit}"
