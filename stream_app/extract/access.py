"""Reads how one event's run used each dataset: versions, row counts, quality checks and the schemas that it saw."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from wakeline.domain.names.datasets import is_staging_folder, platform_of
from wakeline.domain.producer_profiles import ProducerProfile, max_staleness
from wakeline.schemas.events import Json
from wakeline.schemas.facts import (
    Access,
    Check,
    DatasetFacts,
    LastPartitions,
    LineageRef,
    Span,
    Statistics,
    Text,
    merge_all,
)
from wakeline.schemas.observations import CheckResult, SchemaObservation
from wakeline.stream_app.extract.dataset import ParsedDataset, read_checks
from wakeline.stream_app.extract.extracted import Extracted
from wakeline.stream_app.extract.facets import get_count, get_dict, get_dicts, get_str
from wakeline.stream_app.extract.naming import CanonicalName

_ASSERTIONS = ("dataQualityAssertions", "greatExpectations_assertions")
PER_RUN_FACETS = frozenset({"version", "dataQualityMetrics", *_ASSERTIONS})

DatasetEntry = tuple[ParsedDataset, Json]


class EventContext(NamedTuple):
    """Who reported an event, and at which point of which run."""

    source: ProducerProfile
    phase: str
    at: int
    streaming: bool = False
    job_namespace: str = ""
    job_name: str = ""
    run_id: str = ""

    def accesses(self, datasets: Iterable[ParsedDataset], is_output: bool, out: Extracted) -> dict[str, Access]:
        """Each dataset's Access, without measurements. The dataset and its schema observation are added to `out`."""
        at = out.at
        accesses: dict[str, list[Access]] = {}
        for parsed in datasets:
            name, schema, lineage = parsed.name, parsed.schema, parsed.lineage
            access = Access(
                schema=Text(at, schema.id) if schema else None,
                observed=self._observed(parsed, is_output, out),
                lineage=LineageRef(lineage.explicit, at, lineage.definition.id, lineage.from_sql, lineage.complete)
                if lineage
                else None,
                lifecycle=Text(at, parsed.lifecycle) if parsed.lifecycle else None,
                partitions=(name.partition,) if name.partition and not self.streaming else (),
                last_partitions=LastPartitions((name.partition,)) if name.partition and self.streaming else None,
                recreated=parsed.recreated,
                unique_key=parsed.unique_key if is_output else (),
                on_schema_change=parsed.on_schema_change if is_output else "",
                staging=is_output and is_staging_folder(name.namespace, name.name),
                table=".".join(name.name.lower().split(".")[-2:]) if self.source.copies_tables else "",
            )
            accesses.setdefault(name.id, []).append(access)
        return {dataset: merge_all(listed) for dataset, listed in accesses.items()}

    def measurements(
        self, entries: list[DatasetEntry], among: list[ParsedDataset], is_output: bool, out: Extracted
    ) -> dict[str, Access]:
        """The versions, row counts and checks of those entries that are `among` the run's datasets.

        They differ from run to run. The checks' results are added to `out`.
        """
        used = {parsed.name.id for parsed in among}
        accesses: dict[str, list[Access]] = {}
        for parsed, raw in entries:
            if parsed.name.id in used:
                facets, own = get_dict(raw, "facets"), get_dict(raw, "outputFacets" if is_output else "inputFacets")
                version = get_str(get_dict(facets, "version"), "datasetVersion")[:200]
                access = Access(
                    version=Text(out.at if is_output else -out.at, version) if version else None,
                    statistics=self._statistics(parsed, facets, own, out.at),
                    checks=self._checks(facets, own, parsed.name, out),
                )
                accesses.setdefault(parsed.name.id, []).append(access)
        return {dataset: merge_all(listed) for dataset, listed in accesses.items()}

    def is_fresh(self, parsed: ParsedDataset, is_output: bool) -> bool:
        """Whether the event has the dataset's whole schema, as the table itself had it at the time."""
        return not (self.source.stale_schemas or parsed.temporary) and self._staleness(parsed, is_output) is not None

    def _staleness(self, parsed: ParsedDataset, is_output: bool) -> int | None:
        if parsed.name.name.endswith("*") and not is_output:  # an old day's table has the schema of its day
            return None
        typed, is_table = parsed.typed, parsed.is_table
        return max_staleness(
            self.source, self.phase, is_output=is_output, streaming=self.streaming, typed=typed, is_table=is_table
        )

    def _observed(self, parsed: ParsedDataset, is_output: bool, out: Extracted) -> dict[str, dict[int, Span]]:
        source, phase, at, _, job_namespace, job_name, run_id = self
        seconds = self._staleness(parsed, is_output)
        never_written = is_output and phase in ("FAIL", "ABORT")
        out.datasets.append((parsed, None if never_written else seconds is not None))
        if never_written and source.completes_after_failing and run_id:
            out.failed_writes.append((parsed.lasting_name(), run_id))
        if source.stale_schemas and parsed.schema and parsed.typed and not never_written:
            name = parsed.name
            out.records.append(
                DatasetFacts(name.id, name.namespace, name.name, catalogued=Text(out.at, parsed.schema.id))
            )
        if parsed.schema is None or seconds is None or parsed.temporary or parsed.lifecycle == "DROP":
            return {}
        observation = SchemaObservation(source.name, at, parsed.schema.id, seconds, job_namespace, job_name, run_id)
        out.observations.append((parsed.lasting_name(), observation, parsed.schema))
        if not source.stale_schemas:
            out.fresh.append((parsed.name, parsed.schema.id))
        return {parsed.schema.id: {seconds: Span(at, at)}}

    def _statistics(self, parsed: ParsedDataset, facets: Json, own: Json, at: int) -> Statistics | None:
        facet = get_dict(own, "outputStatistics") or get_dict(own, "inputStatistics")
        facet = facet or get_dict(own, "dataQualityMetrics") or get_dict(facets, "dataQualityMetrics")
        rows, size = get_count(facet, "rowCount"), max(get_count(facet, "size"), get_count(facet, "bytes"))
        if self.source.stale_schemas and _is_no_load(parsed, rows, size):
            rows = size = -1
        return Statistics(at, rows, size, get_count(facet, "fileCount")) if facet or "outputStatistics" in own else None

    def _checks(self, facets: Json, own: Json, name: CanonicalName, out: Extracted) -> dict[str, dict[str, Check]]:
        places = [get_dict(place, kind) for place in (facets, own) for kind in _ASSERTIONS]
        assertions = [assertion for place in places for assertion in get_dicts(place, "assertions")]
        if not assertions:
            return {}
        results = read_checks(assertions, name, out.at, aborted=self.phase == "ABORT")
        named = {get_str(assertion, "name") for assertion in assertions}
        who = self.source.name, self.job_namespace, self.job_name, self.run_id
        out.results += [(name, CheckResult(self.at, check, *who, check.name not in named)) for check in results]
        by_column: dict[str, dict[str, Check]] = {}
        for check in results:
            by_column.setdefault(check.column, {})[check.name] = check
        return by_column


def _is_no_load(parsed: ParsedDataset, rows: int, size: int) -> bool:
    """On three warehouses, dbt prefers its catalogue's old totals. Without those, Snowflake gives 1 for a CREATE."""
    platform = platform_of(parsed.name.namespace)
    has_catalogue = parsed.typed or (size > 0 and platform != "bigquery")
    return (has_catalogue and platform in ("snowflake", "bigquery", "redshift")) or (platform, rows) == ("snowflake", 1)
