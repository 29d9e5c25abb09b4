"""Turns a finished trace into the facet of its steps, and OpenLineage's datasets."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import json

from wakeline.producers.facets import custom_facet, row_count, standard_facet, storage
from wakeline.producers.python.data import Data
from wakeline.producers.python.events import TaskReport
from wakeline.producers.python.places import DatasetKey, csv_header, location_of
from wakeline.producers.python.trace import SeenDataset, Trace, to_json
from wakeline.schemas.python_facet import (
    PYTHON_FACET,
    PYTHON_FACET_VERSION,
    Escape,
    Field,
    Frame,
    Need,
    PythonFacet,
    Query,
    Read,
    Step,
    Write,
)


def report_of(trace: Trace) -> TaskReport:
    _add_opened_files(trace)
    _add_headers(trace)
    temporary = {key for key in (*trace.inputs, *trace.outputs) if _is_temporary(trace, key)}
    steps = [_through(trace, position, temporary) for position in range(len(trace.steps))]
    inputs, outputs = (sorted(side.keys() - temporary) for side in (trace.inputs, trace.outputs))
    if not (inputs or outputs or any(isinstance(step, Query) for step in trace.steps)):
        return TaskReport()
    steps += _uses(trace)
    files = [trace.tree.file(trace.entry), *trace.tree.files.values()]
    code = dict(sorted((file.name, file.digest) for file in files if file.module.body))
    facet = PythonFacet(PYTHON_FACET_VERSION, tuple(steps), code)
    report = TaskReport(
        {PYTHON_FACET: custom_facet(**json.decode(to_json(facet)))},
        # A file that the task also wrote has one schema in the event: the new one.
        [_dataset(key, trace.inputs[key], "Input", has_schema=key not in outputs) for key in inputs],
        [_output(key, trace.outputs[key], facet.steps) for key in outputs],
        {location_of(*key): trace.outputs[key].commits for key in outputs if trace.outputs[key].commits},
    )
    return json.decode(to_json(report), type=TaskReport)


def _add_opened_files(trace: Trace) -> None:
    opened = dict(trace.opened)
    for file, (how, at) in opened.items():
        if how == "read" and file not in trace.inputs:
            trace.escape_all_of(trace.read(file, None, at), "it reads the file by hand", at)
    for file, (how, at) in opened.items():
        if how != "read" and file not in trace.outputs:
            read = {position for position, step in enumerate(trace.steps) if isinstance(step, Read)}
            trace.write(file, Data("frame", inputs=trace.all_inputs() | read), how, at)


def _add_headers(trace: Trace) -> None:
    """A CSV file of which the task took only a part, or that no frame held, has its columns in its first line."""
    for position, step in enumerate(trace.steps):
        if isinstance(step, Read) and (file := (step.namespace, step.name)) not in trace.outputs:
            used = {*step.columns, *(name for of, name in trace.needs if of == position)}
            if not trace.inputs[file].columns and (names := csv_header(file, used)) and used <= {*names}:
                trace.inputs[file].columns = tuple(names)


def _is_temporary(trace: Trace, dataset: DatasetKey) -> bool:
    """Whether `tempfile` made its place, or the task wrote it and then removed it."""
    namespace, path = dataset
    if namespace != "file":
        return False
    is_gone = dataset in trace.outputs and not os.path.exists(path)
    return is_gone or any(f"{path}/".startswith(f"{made}/") for made in trace.temporary)


def _through(trace: Trace, position: int, temporary: set[DatasetKey]) -> Step:
    """The step, unless it is of a temporary file. Then what is read from that file is what was written to it."""
    step = trace.steps[position]
    if not isinstance(step, Read | Write) or (step.namespace, step.name) not in temporary:
        return step
    if isinstance(step, Write):
        return Frame()
    if (written := trace.read_back.get(position)) is None:
        # Another process made it, perhaps from the task's other temporary files.
        earlier = [each for each in trace.steps[:position] if isinstance(each, Write)]
        inputs = tuple(sorted({each.rows for each in earlier if (each.namespace, each.name) in temporary}))
    else:
        inputs = (written,)
    if not step.columns and len(inputs) == 1:
        return Query("SELECT * FROM written", "duckdb", tables={"written": inputs[0]})
    origins = {name: tuple((at, name) for at in inputs if _may_have(trace.steps[at], name)) for name in step.columns}
    return Frame(tuple(Field(name, copies) for name, copies in origins.items()), inputs)


def _may_have(step: Step, column: str) -> bool:
    return not isinstance(step, Frame) or any(field.name == column for field in step.fields)


def _uses(trace: Trace) -> Iterator[Step]:
    escapes = dict(trace.escapes)
    needs = defaultdict(list)
    for (step, column), at in sorted(trace.needs.items()):
        if (step, column) in trace.optional:
            escapes[step, column] = "it tests whether the column is there", trace.optional[step, column]
        else:
            escapes.pop((step, column), None)
            needs[step, at].append(column)
    yield from (Need(step, tuple(columns), at=at) for (step, at), columns in needs.items())
    grouped: dict[tuple[int, bool, str, str], list[str]] = defaultdict(list)
    for what, (reason, at) in escapes.items():
        of, columns = (what[0], [what[1]]) if isinstance(what, tuple) else (what, [])
        grouped[-1 if of is None else of, not columns, reason, at] += columns
    for (step, _, reason, at), columns in sorted(grouped.items()):
        yield Escape(reason, None if step < 0 else step, tuple(sorted(columns)), at=at)


def _dataset(key: DatasetKey, seen: SeenDataset, side: str, has_schema: bool) -> dict[str, Any]:
    """A frame's types vary with its data, so only names are given. A Delta table's log has its schema."""
    facets = storage(seen.is_delta)
    if seen.columns and has_schema:
        facets["schema"] = standard_facet("SchemaDatasetFacet", fields=[{"name": name} for name in seen.columns])
    if seen.version is not None:
        facets["version"] = standard_facet("DatasetVersionDatasetFacet", datasetVersion=str(seen.version))
    return {"namespace": key[0], "name": key[1], "facets": facets, f"{side.lower()}Facets": row_count(side, seen.rows)}


def _output(key: DatasetKey, seen: SeenDataset, steps: tuple[Step, ...]) -> dict[str, Any]:
    dataset = _dataset(key, seen, "Output", has_schema=True)
    if seen.replaced:
        change = standard_facet("LifecycleStateChangeDatasetFacet", lifecycleStateChange="OVERWRITE")
        dataset["facets"]["lifecycleStateChange"] = change
    if fields := _column_lineage(steps, key):
        dataset["facets"]["columnLineage"] = standard_facet("ColumnLineageDatasetFacet", fields=fields)
    return dataset


def _column_lineage(steps: tuple[Step, ...], output: DatasetKey) -> dict[str, Any]:
    """An output's column lineage. Empty if a column came through SQL, since partial lineage would look complete."""
    fields = defaultdict(list)
    for write in (step for step in steps if isinstance(step, Write) and (step.namespace, step.name) == output):
        for field in frame.fields if isinstance(frame := steps[write.rows], Frame) else ():
            for position, column in (*field.copies, *field.made_from):
                if not isinstance(read := steps[position], Read):
                    return {}
                fields[field.name].append({"namespace": read.namespace, "name": read.name, "field": column})
    return {name: {"inputFields": inputs} for name, inputs in fields.items()}
