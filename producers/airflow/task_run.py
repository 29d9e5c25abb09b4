"""Tracks the task that this process is running, and sends the lineage that the provider leaves out."""

from __future__ import annotations

import logging
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

from wakeline.common.logs import redact
from wakeline.producers.airflow.datasets import DeclaredDataset, of_argument, of_asset
from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.facets import custom_facet
from wakeline.producers.python import declared, observer
from wakeline.producers.python.events import TaskReport
from wakeline.producers.python.trace import Trace
from wakeline.schemas.times import now

log = logging.getLogger(__name__)


class RunEmitter(Protocol):
    """Sends the extra events and commit requests of one run."""

    run_id: str

    def emit(
        self, event_type: str, reads: list[DeclaredDataset], writes: list[DeclaredDataset], facets: dict[str, Any]
    ) -> None: ...
    def emit_observed(self, report: TaskReport) -> None: ...
    def request(self, request: CommitRequest) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class ListenerSettings:
    """airflow.cfg's [wakeline] section."""

    audit: bool = True
    delta_commits: str = "all"  # the outputs to look for commits in: `all`, those `marked` as Delta, or `none`
    omit_personal_data: bool = False
    python: bool = True  # whether to see inside Python tasks


class TaskRun:
    current: ClassVar[TaskRun | None] = None

    def __init__(self, emitter: RunEmitter, started_us: int, settings: ListenerSettings) -> None:
        self._emitter = emitter
        self.started_us = started_us
        self._settings = settings
        self._reads: list[DeclaredDataset] = []
        self._writes: list[DeclaredDataset] = []
        self._rows: dict[tuple[str, str], int] = {}

    def add_assets(self, inlets: Iterable[object], outlets: Iterable[object]) -> None:
        self.add(_convert_valid(of_asset, inlets), _convert_valid(of_asset, outlets))

    def add(self, reads: list[DeclaredDataset], writes: list[DeclaredDataset]) -> None:
        """Send what is new at once, so that a task that is killed still has its lineage."""
        reads = [dataset for dataset in dict.fromkeys(reads) if dataset not in self._reads]
        writes = [dataset for dataset in dict.fromkeys(writes) if dataset not in self._writes]
        self._reads += reads
        self._writes += writes
        if reads or writes:
            self._emitter.emit("OTHER", reads, writes, {})

    def count(self, dataset: DeclaredDataset, rows: int) -> None:
        """Send the total at once, so that it arrives before the provider says that the task has ended."""
        key = dataset.namespace, dataset.name
        self._rows[key] = self._rows.get(key, 0) + rows
        self._emitter.emit("OTHER", [], [replace(dataset, rows=self._rows[key])], {})

    def send_observed(self) -> dict[str, tuple[int, ...]]:
        """Stop observing. Returns the Delta versions that the task was seen to write, by location."""
        report = observer.stop()
        if report and report.job_facets:
            with logging_errors("report of what the task read and wrote"):
                self._emitter.emit_observed(report)
        return report.commits if report else {}

    def end(self, skipped: bool) -> None:
        versions = self.send_observed()
        if skipped:
            self._emitter.emit("COMPLETE", [], [], {"wakeline_state": custom_facet(state="SKIPPED")})
        span = self.started_us, now()
        places = [dataset for dataset in self._writes if dataset.may_be_delta]
        marked = {dataset.location for dataset in places if dataset.is_delta}.union(versions)
        wanted = {"all": marked.union(dataset.location for dataset in places), "marked": marked, "none": set()}
        for location in sorted(wanted[self._settings.delta_commits]):
            private, own = self._settings.omit_personal_data, versions.get(location, ())
            self._emitter.request(
                CommitRequest(location, self._emitter.run_id, *span, location in marked, private, own)
            )


def declare(
    *,
    reads: object = (),
    writes: object = (),
    rows: int | None = None,
    needs: str | Iterable[str] | None = None,
    columns: Mapping[str, str | Iterable[str]] | None = None,
) -> None:
    """Say, from inside an Airflow task or under `wakeline python`, what it reads and writes. This adds to what is seen.

    Each is one dataset or a list of them: a path, an object store's URI, an asset, or a `(namespace, name)` tuple.
    `rows` is how many rows it wrote, if `writes` is one dataset. The counts of several calls add up.
    If `reads` is one dataset, `needs` are all the columns that the task can't do without, and `columns` gives for each
    column of the one in `writes` those that it is made from.
    Never raises and never waits on the network. Outside a task it does nothing, so the function stays testable.
    """
    with logging_errors("declare"):
        if TaskRun.current is None and Trace.current is None:
            log.info("declare() did nothing: this process is not running a task with wakeline's transport")
            return
        given = list(_as_list(writes))
        read, written = _convert_valid(of_argument, _as_list(reads)), _convert_valid(of_argument, given)
        keys = [[(each.namespace, each.name) for each in side] for side in (read, written)]
        if needs is not None or columns is not None:
            try:
                declared.add_columns(keys[0], keys[1], needs, columns)
            except (TypeError, ValueError) as error:
                log.warning("The columns are left out of the lineage: %s", error)
        if TaskRun.current is None:
            declared.add_datasets(*keys)
            return
        TaskRun.current.add(read, written)
        if rows is not None and (count := operator.index(rows)) >= 0:  # a cursor's -1 is "unknown"
            if len(given) == len(written) == 1:
                TaskRun.current.count(written[0], count)
            else:
                log.warning("The row count is left out of the lineage: give `writes` one dataset with it")


@contextmanager
def logging_errors(what: str) -> Iterator[None]:
    """Log and swallow any exception. In Airflow 2, a listener's exception would fail the task."""
    try:
        yield
    except Exception as error:
        log.warning("wakeline's %s failed, which doesn't affect the task: %s", what, redact(repr(error)))
        log.debug("Where it failed", exc_info=True)


def _as_list(datasets: object) -> Iterable[object]:
    match datasets:
        case tuple((str(namespace), str(name))) if not _is_pair(namespace, name):
            return datasets
        case tuple((str(), str())) | str():
            return [datasets]
        case Iterable():
            return datasets
    return [] if datasets is None else [datasets]


def _is_pair(namespace: str, name: str) -> bool:
    """Whether two strings are a namespace and a name, rather than two locations."""
    return "://" not in name and "/" not in namespace.split("://")[-1].rstrip("/")


def _convert_valid(
    convert: Callable[[object], DeclaredDataset | None], items: Iterable[object]
) -> list[DeclaredDataset]:
    datasets = []
    for item in items:
        try:
            datasets.append(convert(item))
        except ValueError as error:
            log.warning("%s is left out of the lineage: %s", redact(str(getattr(item, "uri", item))), error)
    return [dataset for dataset in datasets if dataset]
