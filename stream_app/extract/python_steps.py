"""Reads the steps that a Python task was seen to take. Columns are left to the graph sink, which has the schemas."""

from __future__ import annotations

from dataclasses import replace

from msgspec import ValidationError, convert, json, structs

from wakeline.domain.lineage.branches import facet_of
from wakeline.domain.lineage.from_sql import BoundTable, outline, sources_of, sql_lineage, tables_of
from wakeline.domain.lineage.table_names import bind, last_part
from wakeline.domain.sql import dialect_of, strip_literals
from wakeline.domain.sql.names import name_in
from wakeline.schemas import ids, limits
from wakeline.schemas.alerts import Name
from wakeline.schemas.definitions import LINEAGE, PYTHON, DatasetLineage, Definition, PythonSteps
from wakeline.schemas.events import Json
from wakeline.schemas.python_facet import PYTHON_FACET, PYTHON_FACET_VERSION, PythonFacet, Query, Read, Step, Write
from wakeline.stream_app.extract.column_lineage import ParsedLineage
from wakeline.stream_app.extract.dataset import EventDatasets, ParsedDataset
from wakeline.stream_app.extract.facets import get_count
from wakeline.stream_app.extract.naming import Namer


def parse_steps(raw: Json, namer: Namer) -> Definition:
    """Raises RejectedError."""
    if (version := get_count(raw, "version")) > PYTHON_FACET_VERSION:
        raise limits.RejectedError(f"its {PYTHON_FACET} facet has version {version}: upgrade wakeline")
    try:
        facet = convert(raw, PythonFacet)
    except ValidationError as error:
        raise limits.RejectedError(f"its {PYTHON_FACET} facet is not valid: {error}") from None
    limits.check(len(facet.steps), limits.PYTHON_STEPS, "steps of a Python task")
    named = structs.replace(facet, steps=tuple(_named(step, namer) for step in facet.steps))
    return Definition.of(PYTHON, PythonSteps(json.encode(named, order="deterministic").decode()))


def corrected_by_steps(python: Definition, listed: EventDatasets) -> EventDatasets:
    """Leave out the tables that the task made and dropped, and pair each output with its own inputs alone."""
    steps, names = facet_of(python).steps, {p.name.id: p.name for p in (*listed.inputs, *listed.outputs)}
    script = outline(steps, "")
    fits = bind(tables_of(script), {d: [Name(name.namespace, name.name)] for d, name in names.items()})
    lineage = sql_lineage(steps, "", fits, lambda dataset: BoundTable(dataset, names[dataset].name))
    written = ((step.namespace, step.name) for step in steps if isinstance(step, Write) and step.name)
    short_lived = {ids.dataset_id(*name) for name in written if last_part(name_in(*name)) in script.local_names}
    inputs = [parsed for parsed in listed.inputs if parsed.name.id not in short_lived]

    def with_sources(output: ParsedDataset) -> ParsedDataset:
        theirs = output.lineage
        sources = sources_of(output.name.id, (parsed.name.id for parsed in inputs), lineage)
        if sources is None or (theirs and theirs.explicit):
            return output
        edges = [edge for edge in theirs.definition.open(LINEAGE).edges if edge.dataset in sources] if theirs else []
        definition = Definition.of(LINEAGE, DatasetLineage(output.name.id, tuple(sorted(sources)), tuple(edges)))
        named = tuple(names[source] for source in sorted(sources))
        return replace(output, lineage=ParsedLineage(definition, named, False, from_sql=True, complete=True))

    return EventDatasets(inputs, [with_sources(p) for p in listed.outputs if p.name.id not in short_lived])


def _named(step: Step, namer: Namer) -> Step:
    """A dataset that the settings exclude is left with no name."""
    if isinstance(step, Read | Write):
        name = namer.dataset(step.namespace, step.name)
        return structs.replace(step, namespace=name.namespace if name else "", name=name.name if name else "")
    if isinstance(step, Query):
        dialect = dialect_of(step.dialect, step.namespace)
        text, namespace = strip_literals(step.text, dialect)[: limits.SQL], namer.namespace(step.namespace)
        return structs.replace(step, text=text, dialect=dialect, namespace=namespace)
    return step
