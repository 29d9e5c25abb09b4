"""Parses the `columnLineage` facet and the explicit `lineage` facet into DatasetLineage records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from wakeline.domain.names.spellings import column_spelling
from wakeline.schemas import limits
from wakeline.schemas.definitions import LINEAGE, ColumnEdge, DatasetLineage, Definition
from wakeline.schemas.events import Json
from wakeline.schemas.facts import merge
from wakeline.stream_app.extract.facets import get_dict, get_dicts, get_str
from wakeline.stream_app.extract.naming import CanonicalName, Namer

Reference = tuple[str, Json]
"""A target column (empty for the whole dataset) and one of its inputs."""


class ParsedLineage(NamedTuple):
    """One dataset's lineage, and the datasets that it names."""

    definition: Definition
    sources: tuple[CanonicalName, ...]
    explicit: bool
    from_sql: bool = False
    complete: bool = False  # no other input of the run feeds the dataset


def column_references(facet: Json) -> list[Reference]:
    by_field = get_dict(facet, "fields").items()
    references = [(column, source) for column, entry in by_field for source in _input_fields(get_dict(entry))]
    return references + [("", source) for source in get_dicts(facet, "dataset")]


def _input_fields(entry: Json) -> list[Json]:
    """Older producers say that a column is masked once, and not for each of its inputs."""
    sources = get_dicts(entry, "inputFields")
    if get_str(entry, "transformationType").upper() != "MASKED":
        return sources
    return [source | {"transformations": source.get("transformations") or [{"masking": True}]} for source in sources]


def explicit_references(entry: Json, job_inputs: Iterable[Json], column_facet: Json) -> list[Reference]:
    """The references of an explicit lineage entry. If it names no fields, the column lineage of its inputs is used."""
    references: list[Reference] = []
    for source in get_dicts(entry, "inputs"):
        if source.get("type") != "JOB":
            references.append(("", source))
        elif not source.get("name"):
            references += [("", job_input) for job_input in job_inputs]
    if fields := get_dict(entry, "fields"):
        by_field = (
            (column, source) for column, field in fields.items() for source in get_dicts(get_dict(field), "inputs")
        )
        return references + [(column, source) for column, source in by_field if source.get("type") != "JOB"]
    allowed = {_raw_name(source) for _, source in references}
    return references + [r for r in column_references(column_facet) if _raw_name(r[1]) in allowed]


def parse_lineage(target: CanonicalName, references: list[Reference], namer: Namer, explicit: bool) -> ParsedLineage:
    limits.check(len(references), limits.COLUMN_EDGES, "column edges into a dataset")
    sources: dict[str, CanonicalName] = {}
    edges: dict[tuple[str, str, str], tuple[bool, bool]] = {}
    for column, reference in references:
        raw = _raw_name(reference)
        source = namer.dataset(*raw) if raw[1] else None
        if source is None:
            continue
        sources[source.id] = source
        if field := get_str(reference, "field"):
            how = get_dicts(reference, "transformations")
            direct = bool(column) and not (how and all(get_str(step, "type").upper() == "INDIRECT" for step in how))
            masking = any(step.get("masking") is True for step in how)
            key = (source.id, column_name(field, source), column_name(column, target))
            was_direct, was_masking = edges.get(key, (False, False))
            edges[key] = (direct or was_direct, masking or was_masking)
    lineage = DatasetLineage(
        target.id, tuple(sorted(sources)), tuple(ColumnEdge(*k, *v) for k, v in sorted(edges.items()))
    )
    return ParsedLineage(Definition.of(LINEAGE, lineage), tuple(sources.values()), explicit)


def united(a: ParsedLineage, b: ParsedLineage) -> ParsedLineage:
    """Combine the lineage of two partitions of one dataset, which one run may write from different sources."""
    one, other = a.definition.open(LINEAGE), b.definition.open(LINEAGE)
    lineage = DatasetLineage(one.target, merge(one.sources, other.sources), merge(one.edges, other.edges))
    return ParsedLineage(Definition.of(LINEAGE, lineage), tuple(sorted({*a.sources, *b.sources})), a.explicit)


def column_name(name: str, dataset: CanonicalName) -> str:
    spelled = name.strip('"').lower() if dataset.folded else column_spelling(dataset.namespace, name)
    return limits.checked_name(spelled)


def _raw_name(reference: Json) -> tuple[str, str]:
    return get_str(reference, "namespace"), get_str(reference, "name")
