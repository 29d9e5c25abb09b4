"""A small lake whose jobs really copy rows, so that it can tell which tables are wrong. It reports all that it does."""

from collections import Counter
from typing import NamedTuple

from tests.events import commit, event, table

_COMMITS = {
    "overwrite": {"mode": "Overwrite"},
    "append": {"mode": "Append"},
    "update": {"mode": "Overwrite", "predicate": "day"},
}


class Job(NamedTuple):
    name: str
    inputs: tuple
    outputs: dict  # how it writes each: overwrite, append, or update, which replaces one day's rows


class Lake:
    """A row is a job, a day, and whether it is bad. Tables whose names start with / are Delta tables."""

    def __init__(self, *jobs, reports_versions=True):
        self.jobs, self.reports_versions = {job.name: job for job in jobs}, reports_versions
        self.versions, self.days, self.minutes, self._unsent = {}, {}, 0, []

    def rows(self, name):
        return self.versions.get(name, [[]])[-1]

    def version(self, name):
        return len(self.versions.get(name, ())) - 1

    def news(self):
        news, self._unsent = self._unsent, []
        return news

    def run(self, name, day, is_bad=False, fails=False):
        job, run_id = self.jobs[name], f"{name}@{self.minutes}"
        self.days[run_id] = day
        facets = {"nominalTime": {"nominalStartTime": f"day {day}"}}
        if "." in name:
            dag, task = name.split(".")
            facets["airflow"] = {"dag": {"dag_id": dag}, "dagRun": {"run_id": f"day{day}"}, "task": {"task_id": task}}
        inputs = [self._input(source) for source in job.inputs]
        self._unsent.append(event("START", run_id, name, self._tick(), inputs, run_facets=facets))
        row = name, day, is_bad or any(bad for source in job.inputs for _, _, bad in self.rows(source))
        for target, mode in () if fails else job.outputs.items():
            kept = [r for r in self.rows(target) if mode == "append" or (mode == "update" and r[:2] != row[:2])]
            self._write(target, [*kept, row], parameters=_COMMITS[mode], stamp=run_id, files_removed=mode != "append")
        outputs = [self._output(target, mode) for target, mode in job.outputs.items()]
        phase = "FAIL" if fails else "COMPLETE"
        self._unsent.append(event(phase, run_id, name, self._tick(), inputs, outputs, run_facets=facets))
        return run_id

    def run_all(self, day):
        for name in self.jobs:
            self.run(name, day)

    def spoil(self, name):
        """Make all its rows bad, by hand."""
        self._write(name, [(*row[:2], True) for row in self.rows(name)], operation="UPDATE", files_removed=1)
        return self.version(name)

    def restore(self, name, version):
        parameters = {"version": str(version)}
        self._write(name, self.versions[name][version], operation="RESTORE", parameters=parameters, files_removed=1)

    def follow(self, plan, steps=None):
        for restore in plan.restore:
            self.restore(restore.name, restore.version)
        for rerun in plan.rerun[:steps]:
            self.run(rerun.job.name, self.days[rerun.run_id])

    def contents(self):
        return {name: Counter(self.rows(name)) for name in self.versions}

    def _tick(self):
        self.minutes += 1
        return self.minutes

    def _write(self, name, rows, files_removed, **fields):
        self.versions.setdefault(name, []).append(rows)
        if name.startswith("/"):
            self._unsent.append(
                commit(name, self.version(name), self._tick(), files_removed=int(files_removed), **fields)
            )

    def _input(self, name):
        if not name.startswith("/"):
            return table(name)
        version = {"version": {"datasetVersion": str(self.version(name))}} if self.reports_versions else {}
        return table(name, namespace="file", **version)

    def _output(self, name, mode):
        if name.startswith("/"):
            return table(name, namespace="file")
        return (
            table(name, lifecycleStateChange={"lifecycleStateChange": "OVERWRITE"})
            if mode == "overwrite"
            else table(name)
        )
