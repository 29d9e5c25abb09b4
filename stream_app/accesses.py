"""Reads what one event says of its run's use of each dataset."""

from __future__ import annotations

from typing import NamedTuple

from wakeline.schemas.events import Json
from wakeline.schemas.facts import Access, Check, Claim, Span, Statistics, Text, merge
from wakeline.schemas.history import Sighting
from wakeline.schemas.observations import Result
from wakeline.stream_app.datasets import Mention, read_checks
from wakeline.stream_app.facets import count, table, tables, word
from wakeline.stream_app.fold import Extract
from wakeline.stream_app.naming import Name
from wakeline.stream_app.sources import Source, doubt

_ASSERTIONS = ("dataQualityAssertions", "greatExpectations_assertions")
PER_RUN_FACETS = frozenset({"version", "dataQualityMetrics", *_ASSERTIONS})

Mentioned = tuple[Mention, Json]


class Witness(NamedTuple):
    """Who reported an event, and at which point of which run."""

    source: Source
    phase: str
    at: int
    streaming: bool = False
    job_namespace: str = ""
    job_name: str = ""
    run_id: str = ""

    def accesses(self, mentioned: list[Mentioned], is_output: bool, out: Extract) -> dict[str, Access]:
        """Each dataset's Access. Its mention, sighting and quality results are added to `out`."""
        at = out.at
        accesses: dict[str, Access] = {}
        for mention, raw in mentioned:
            name, schema, origin = mention.name, mention.schema, mention.origin
            facets, own = table(raw, "facets"), table(raw, "outputFacets" if is_output else "inputFacets")
            plain = not own and PER_RUN_FACETS.isdisjoint(facets)
            version = "" if plain else word(table(facets, "version"), "datasetVersion")[:200]
            access = Access(
                schema=Text(at, schema.id) if schema else None,
                seen=self._seen(mention, is_output, out),
                lineage=Claim(origin.explicit, at, origin.definition.id) if origin else None,
                lifecycle=Text(at, mention.lifecycle) if mention.lifecycle else None,
                version=Text(at if is_output else -at, version) if version else None,
                statistics=None if plain else _statistics(facets, own, at),
                checks={} if plain else self._checks(facets, own, name, out),
                partitions=(name.partition,) if name.partition else (),
            )
            accesses[name.id] = merge(accesses[name.id], access) if name.id in accesses else access
        return accesses

    def _seen(self, mention: Mention, is_output: bool, out: Extract) -> dict[str, Span]:
        source, phase, at, streaming, job_namespace, job_name, run_id = self
        seconds = doubt(
            source, phase, is_output=is_output, streaming=streaming, typed=mention.typed, is_table=mention.is_table
        )
        never_written = is_output and phase in ("FAIL", "ABORT")
        out.mentions.append((mention, None if never_written else seconds is not None))
        if mention.schema is None or seconds is None or mention.temporary or mention.lifecycle == "DROP":
            return {}
        sighting = Sighting(source.name, at, mention.schema.id, seconds, job_namespace, job_name, run_id)
        out.sightings.append((mention.name, sighting))
        return {f"{mention.schema.id}:{seconds}": Span(at, at)}

    def _checks(self, facets: Json, own: Json, name: Name, out: Extract) -> dict[str, Check]:
        places = [table(place, kind) for place in (facets, own) for kind in _ASSERTIONS]
        results = read_checks(
            [assertion for place in places for assertion in tables(place, "assertions")], name, out.at
        )
        who = self.source.name, self.job_namespace, self.job_name, self.run_id
        out.results += [(name, Result(self.at, check, *who)) for check in results]
        return {f"{check.name}/{check.column}": check for check in results}


def _statistics(facets: Json, own: Json, at: int) -> Statistics | None:
    facet = table(own, "outputStatistics") or table(own, "inputStatistics")
    facet = facet or table(own, "dataQualityMetrics") or table(facets, "dataQualityMetrics")
    size = max(count(facet, "size"), count(facet, "bytes"))
    return Statistics(at, count(facet, "rowCount"), size, count(facet, "fileCount")) if facet else None
