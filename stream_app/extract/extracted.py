"""The result of reading one event or commit."""

from __future__ import annotations

from dataclasses import dataclass, field

from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import CommitFact, DatasetFacts, JobFacts, RunFacts, phase_of
from wakeline.schemas.observations import CheckResult, SchemaObservation
from wakeline.stream_app.extract.dataset import ParsedDataset
from wakeline.stream_app.extract.job import ParsedJob
from wakeline.stream_app.extract.naming import CanonicalName


@dataclass(slots=True)
class Extracted:
    """What one event or commit says. It joins a batch only when complete, so a refused event leaves no trace."""

    at: int  # an order key
    source: str = ""  # the producer
    records: list[RunFacts | JobFacts | DatasetFacts] = field(default_factory=list)
    jobs: list[tuple[ParsedJob, CanonicalName | None, CanonicalName | None, str]] = field(default_factory=list)
    datasets: list[tuple[ParsedDataset, bool | None]] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    observations: list[tuple[CanonicalName, SchemaObservation, Definition]] = field(default_factory=list)
    fresh: list[tuple[CanonicalName, str]] = field(default_factory=list)  # schemas read from the table itself
    results: list[tuple[CanonicalName, CheckResult]] = field(default_factory=list)
    failed_writes: list[tuple[CanonicalName, str]] = field(default_factory=list)  # each with its run's id
    commit: CommitFact | None = None

    @property
    def has_failure(self) -> bool:
        """Whether its run or one of its checks failed."""
        return phase_of(self.at) == "FAIL" or any(result.check.status == "fail" for _, result in self.results)
