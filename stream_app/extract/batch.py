"""Merges what a batch of events says into one Facts record, and one set of observations for each dataset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from wakeline.domain.drift.schema_history import compact
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import DatasetFacts, Facts, JobFacts, RunFacts, Span, merge_all, time_of
from wakeline.schemas.observations import CheckResult, DatasetObservations, SchemaObservation
from wakeline.stream_app.extract.dataset import ParsedDataset
from wakeline.stream_app.extract.extracted import Extracted
from wakeline.stream_app.extract.job import ParsedJob
from wakeline.stream_app.extract.naming import CanonicalName


class FactsBatch:
    def __init__(self, extracts: list[Extracted]) -> None:
        self._records: dict[str, list[RunFacts | JobFacts | DatasetFacts]] = defaultdict(list)
        self._definitions: dict[str, Definition] = {}
        self._commits = [extract.commit for extract in extracts if extract.commit]
        self._observations: dict[tuple[str, str], list[SchemaObservation]] = defaultdict(list)
        self._schemas: dict[str, Definition] = {}
        self._results: dict[tuple[str, str], list[CheckResult]] = defaultdict(list)
        self._failed_runs: dict[tuple[str, str], set[str]] = defaultdict(set)
        # The latest report of a job or dataset wins, so only its last appearance in the batch needs a record.
        jobs: dict[tuple[ParsedJob, CanonicalName | None, CanonicalName | None, str], int] = {}
        datasets: dict[tuple[ParsedDataset, bool | None], int] = {}
        tagged: dict[tuple[ParsedDataset, str], int] = {}
        fresh: dict[str, dict[str, Span]] = defaultdict(dict)
        for extract in sorted(extracts, key=lambda extract: extract.at):
            self._take(extract)
            jobs.update(dict.fromkeys(extract.jobs, extract.at))
            datasets.update(dict.fromkeys(extract.datasets, extract.at))
            tagged.update({(d, extract.source): extract.at for d, _ in extract.datasets if d.tags is not None})
            at = time_of(extract.at)
            for name, schema in extract.fresh:
                spans = fresh[name.id]
                spans[schema] = Span(spans[schema].first if schema in spans else at, at)
            for job, parent, root, file in extract.jobs:
                if job.tasks:  # for a DAG's list of tasks, the first appearance counts too
                    self._add(job.to_facts(extract.at, parent, root, file))
        for (job, parent, root, file), at in jobs.items():
            self._add(job.to_facts(at, parent, root, file))
            self._define(job.sql)
            self._define(job.python)
        others: dict[CanonicalName, int] = {}
        for (parsed, trusted), at in datasets.items():
            self._add(parsed.to_facts(at, trusted, fresh.pop(parsed.name.id, None)))
            self._define(parsed.schema)
            self._define(parsed.lineage.definition if parsed.lineage else None)
            for name in parsed.others():
                if name.owners or name.spelling or name.id not in self._records:
                    others[name] = max(at, others.get(name, at))
        for (parsed, source), at in tagged.items():
            self._add(parsed.tags_from(source, at))
        for name, at in others.items():
            self._add(ParsedDataset(name).to_facts(at, None))

    def facts(self, duplicates: int = 0, received_at: int = 0) -> Facts:
        pieces = [*map(merge_all, self._records.values()), *self._definitions.values(), *self._commits]
        return Facts.of(pieces, duplicates=duplicates, received_at=received_at)

    def observations(self) -> Iterator[DatasetObservations]:
        for dataset in self._observations.keys() | self._results.keys() | self._failed_runs.keys():
            failed = self._failed_runs.get(dataset, set())
            observations = compact([seen for seen in self._observations.get(dataset, ()) if seen.run_id not in failed])
            schemas = tuple([self._schemas[schema] for schema in {seen.schema for seen in observations}])
            results = tuple(self._results.get(dataset, ()))
            yield DatasetObservations(*dataset, tuple(observations), schemas, results, tuple(sorted(failed)))

    def _take(self, extract: Extracted) -> None:
        for record in extract.records:
            self._add(record)
        for definition in extract.definitions:
            self._define(definition)
        for name, observation, schema in extract.observations:
            self._schemas[schema.id] = schema
            self._observations[name.namespace, name.name].append(observation)
        for name, run_id in extract.failed_writes:
            self._failed_runs[name.namespace, name.name].add(run_id)
        for name, result in extract.results:
            self._results[name.namespace, name.name].append(result)

    def _add(self, record: RunFacts | JobFacts | DatasetFacts) -> None:
        if record not in (known := self._records[record.id])[-1:]:  # each of a DAG's tasks names the same parent run
            known.append(record)

    def _define(self, definition: Definition | None) -> None:
        if definition:
            self._definitions[definition.id] = definition
