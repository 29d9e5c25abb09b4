"""Rules for functions that read and write files."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence

from wakeline.producers.python.calls import LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, either, list_of, rows_of
from wakeline.producers.python.operations import BY_POSITION
from wakeline.producers.python.places import DatasetKey, file_named
from wakeline.producers.python.rules import FrameRule, give

_SOURCE = "source path filepath_or_buffer path_or_buf io input_file path_or_paths"


def read_from(call: LibraryCall, place: object, names: Sequence[Hashable] | None) -> Data:
    """The data in a file, in several, or in a buffer that the task has filled."""
    if (held := call.known(place)) is not None:
        return held
    files = dict.fromkeys(file_named(each, call.kwargs.get("filesystem")) for each in flattened([place]))
    found = [
        call.trace.read(file, names, call.site.at) for file in files if file and (_exists(file) or not call.failed)
    ]
    if found or call.failed or isinstance(place, str):
        return either(*found)
    return call.adopt(call.written_as(place), names or ())


def _exists(file: DatasetKey) -> bool:
    return file[0] != "file" or os.path.exists(file[1])


def reads(
    choosing: str = "columns", needing: str = "", is_positional: Callable[[LibraryCall], bool] = lambda _: False
) -> FrameRule:
    """`choosing` are the parameters that select columns or rows, and `needing` the others that name columns."""

    def rule(call: LibraryCall) -> None:
        place, shape = call.arg(_SOURCE, 0), shape_of(call.result)
        chosen = call.each_arg(choosing)
        is_renamed = is_positional(call) or any(type(each) is int for each in flattened(chosen))
        names = [*shape[1], *shape[0]] if shape and not is_renamed else None
        data = read_from(call, place, names)
        call.need(data._replace(rest=min(data.inputs, default=None)), *chosen, *call.each_arg(needing))
        if is_renamed:
            call.escape(data, BY_POSITION)
            data = data.having({})
        elif names and not chosen and (file := file_named(place, call.kwargs.get("filesystem"))) in call.trace.inputs:
            seen = call.trace.inputs[file]
            seen.columns, seen.rows = tuple(map(str, names)), count_of(call.result)
        if shape:
            give(call, data)
        elif not call.failed:  # a reader, which gives frames later
            call.trace.tag(call.result if call.target is None or call.result is not None else call.target, data)
            call.gives(list_of(data) if hasattr(call.result, "__next__") else data)

    return rule


def count_of(frame: object) -> int | None:
    """The rows of a frame that is in memory. To count a lazy one would run it."""
    if type(frame).__name__ in ("DataFrame", "Table", "RecordBatch") and hasattr(frame, "__len__"):
        return len(frame)
    return None


def with_inputs(call: LibraryCall, data: Data) -> Data:
    """Data whose origin was lost may have come from anything that the task has read."""
    return data if data.inputs else data._replace(inputs=call.trace.all_inputs())


def write_to(call: LibraryCall, place: object, data: Data, mode: str = "replace", rows: int | None = None) -> None:
    if call.failed:
        return
    if file := file_named(place, call.kwargs.get("filesystem")):
        seen = call.trace.write(file, with_inputs(call, data), mode, call.site.at, rows)
        seen.columns = tuple(map(str, data.fields)) if mode == "replace" else ()
    elif place is not None and not isinstance(place, str):
        call.trace.tag(place, data)
    call.gives(rows_of(data, "dict") if place is None else NOTHING)


def writes(place: str, data: str = "", adds: Callable[[LibraryCall], bool] = lambda _: False) -> FrameRule:
    """The parameters that give the file, and the data if that is not the target."""

    def rule(call: LibraryCall) -> None:
        frame = call.arg(data, 0) if data else call.target
        written = call.value(frame)
        call.need(written, *call.each_arg("partition_cols partition_by partitioning"))
        where = call.arg(place, 1 if data else 0)
        write_to(call, where, written, "extend" if adds(call) else "replace", count_of(frame))

    return rule
