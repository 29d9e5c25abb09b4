"""The task that this process is running, and what wakeline adds to the provider's account of it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from wakeline.common.logs import redact
from wakeline.producers.airflow.datasets import Declared, of_argument, of_asset
from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.facets import custom_facet

log = logging.getLogger(__name__)


class Channel(Protocol):
    """The way out for one run's additions."""

    run_id: str

    def emit(self, event_type: str, reads: list[Declared], writes: list[Declared], facets: dict[str, Any]) -> None: ...
    def request(self, request: CommitRequest) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class ListenerSettings:
    """airflow.cfg's [wakeline] section."""

    audit: bool = True
    delta_commits: str = "all"  # the outputs to look for commits in: `all`, those `marked` as Delta, or `none`
    omit_personal_data: bool = False


class TaskRun:
    current: ClassVar[TaskRun | None] = None

    def __init__(self, channel: Channel, started_us: int, settings: ListenerSettings) -> None:
        self._channel = channel
        self._started_us = started_us
        self._settings = settings
        self._reads: list[Declared] = []
        self._writes: list[Declared] = []

    def add_assets(self, inlets: Iterable[object], outlets: Iterable[object]) -> None:
        self.add(_understood(of_asset, inlets), _understood(of_asset, outlets))

    def add(self, reads: list[Declared], writes: list[Declared]) -> None:
        """Send what is new at once, so that a task that is killed still has its lineage."""
        reads = [dataset for dataset in dict.fromkeys(reads) if dataset not in self._reads]
        writes = [dataset for dataset in dict.fromkeys(writes) if dataset not in self._writes]
        self._reads += reads
        self._writes += writes
        if reads or writes:
            self._channel.emit("OTHER", reads, writes, {})

    def end(self, skipped: bool) -> None:
        if skipped:
            self._channel.emit("COMPLETE", [], [], {"wakeline_state": custom_facet(state="SKIPPED")})
        span = self._started_us, time.time_ns() // 1000
        places = [dataset for dataset in self._writes if dataset.may_be_delta]
        marked = {dataset.location for dataset in places if dataset.is_delta}
        wanted = {"all": {dataset.location for dataset in places}, "marked": marked, "none": set()}
        for location in sorted(wanted[self._settings.delta_commits]):
            private = self._settings.omit_personal_data
            self._channel.request(CommitRequest(location, self._channel.run_id, *span, location in marked, private))


def declare(*, reads: object = (), writes: object = ()) -> None:
    """Say, from inside an Airflow task, what it reads and writes.

    Each is one dataset or a list of them: a path, an object store's URI, an asset, or a `(namespace, name)` tuple.
    Never raises and never waits on the network. Outside a task it does nothing, so the function stays testable.
    """
    with contained("declare"):
        if TaskRun.current is None:
            log.info("declare() did nothing: this process is not running a task with wakeline's transport")
            return
        TaskRun.current.add(_understood(of_argument, _listed(reads)), _understood(of_argument, _listed(writes)))


@contextmanager
def contained(what: str) -> Iterator[None]:
    """Lineage must never fail a task, and in Airflow 2 a listener's exception would."""
    try:
        yield
    except Exception as error:
        log.warning("wakeline's %s failed, which doesn't affect the task: %s", what, redact(repr(error)))
        log.debug("Where it failed", exc_info=True)


def _listed(datasets: object) -> Iterable[object]:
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


def _understood(convert: Callable[[object], Declared | None], items: Iterable[object]) -> list[Declared]:
    datasets = []
    for item in items:
        try:
            datasets.append(convert(item))
        except ValueError as error:
            log.warning("%s is left out of the lineage: %s", redact(str(getattr(item, "uri", item))), error)
    return [dataset for dataset in datasets if dataset]
