"""Rules for what all dataframe libraries do. A library's file says which of its functions follow which rule."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from wakeline.producers.python.calls import LibraryCall, flattened, shape_of
from wakeline.producers.python.data import (
    NOTHING,
    Data,
    Kind,
    computed,
    dependencies,
    either,
    list_of,
    rows_of,
    taken,
    tuple_of,
)
from wakeline.producers.python.operations import BY_POSITION

FrameRule = Callable[[LibraryCall], None]


def give(call: LibraryCall, data: Data, new: Data = NOTHING, subject: object = None) -> None:
    """The result has those columns of `data` that it shares a name with. Any other is made from `new`.

    A method that returns nothing has changed its target.
    """
    if call.failed:
        return
    subject = call.target if subject is None and call.result is None else subject
    shape = shape_of(call.result if subject is None else subject)
    if shape is None:
        call.gives(computed(data)._replace(keys=data.keys, words=frozenset()), subject)
        return
    fields, keys = ({name: _column(data, name, new) for name in names} for names in shape)
    call.gives(Data("frame", inputs=data.inputs | new.inputs, fields=fields, keys=keys), subject)


def _column(data: Data, name: Hashable, new: Data) -> Data:
    for part in (name, *(name if isinstance(name, tuple) else ())):
        if (found := data.column(part)) is not None:
            return found
    return Data(sources=new.sources)


def made_from(*values: Data) -> Data:
    return Data(sources=computed(*values).sources)


def picked(data: Data, *arguments: object) -> dict[Hashable, Data]:
    names = [name for name in flattened(arguments, keys=True) if isinstance(name, str | int)]
    return {name: column for name in names if (column := data.column(name)) is not None}


def others_given(call: LibraryCall) -> list[Data]:
    """Arguments that may hold data, such as a mask."""
    return [call.value(each) for each in (*call.args, *call.kwargs.values()) if not isinstance(each, str | int | float)]


def unfollowed(call: LibraryCall) -> None:
    """The rule for a function that has no other. It may use any column, so none is known to be unused."""
    frames = call.frames_given()
    for data in frames:
        call.escape(data, f"it hands the data to `{call.name.strip('_')}`")
    if frames and call.result is not None:
        give(call, either(*frames))


def by_position(call: LibraryCall) -> None:
    data = call.value(call.target)
    call.escape(data, BY_POSITION)
    give(call, data)


def keeps(needing: str = "", unless: Callable[[LibraryCall], bool] = lambda _: False) -> FrameRule:
    """The columns pass through by name, and the call needs those that the parameters in `needing` name."""

    def rule(call: LibraryCall) -> None:
        data = call.value(call.target)
        if not unless(call):
            call.need(data, *(call.args if "*" in needing else ()), *call.each_arg(needing))
        give(call, data.fed_by(*others_given(call)))

    return rule


def always_there(data: Data) -> Data:
    """The code lists these columns, and one that the data lacks is filled with nulls."""
    return data.having({name: each._replace(depends=frozenset()) for name, each in data.fields.items()})


def tags_alike(call: LibraryCall) -> None:
    """The result stands for its target, but its own columns can't be asked for."""
    call.gives(call.value(call.target))


def pipes(call: LibraryCall) -> None:
    """The task's own function gets a copy of the target, which is known by this call being in progress."""
    if shape_of(call.result) and (data := call.known(call.result)):
        call.gives(data)


def converts(call: LibraryCall) -> None:
    """A function builds a frame from its first argument: another frame, rows, or a dict of columns."""
    subject = call.target if call.name == "__init__" else None
    source = call.arg("data mapping df arrays obj", 0)
    shape = None if call.failed else shape_of(call.result if subject is None else subject)
    if shape is None:
        call.gives(call.value(source))
        return
    data = call.value(source)
    if isinstance(source, list | tuple) and source and (batches := [call.known(each) for each in source[:100]])[0]:
        data = either(*filter(None, batches))
    wanted = call.arg("columns names schema")
    is_named = wanted is not None and computed(call.written_as(wanted)).listed
    built = call.build(data, shape[0], by_position=wanted is not None and not is_named and not data.is_frame)
    if wanted is not None and not is_named:
        if call.name in ("from_pandas", "from_pydict", "table"):
            call.need(data, getattr(wanted, "names", wanted))
        built = always_there(built)
    give(call, built._replace(keys={**computed(data).keys, **picked(data, shape[1])}), subject=subject)


def one_column(call: LibraryCall) -> None:
    data, key = call.value(call.target), call.args[0] if call.args else next(iter(call.kwargs.values()))
    if not isinstance(key, str):
        by_position(call)
        return
    call.need(data, key)
    call.gives(taken(data, data.column(key) or NOTHING))


def names(call: LibraryCall) -> None:
    """The task looks at the names of the columns. What it does with them is found in its source."""
    if call.failed or not (call.name == "__iter__" or call.is_written_as(call.name)):
        return
    call.trace.has_listed_names = True
    data = call.value(call.target)
    if call.name != "__iter__":
        call.gives(Data("names", fields=data.fields, rest=data.rest, listed=True))


def contains(call: LibraryCall) -> None:
    origins = dependencies(tuple_of(*picked(call.value(call.target), call.args[0]).values()))
    if call.site.node and call.site.invocation.file.is_demand(call.site.node):
        call.need_origins(origins)
    else:
        call.trace.optional |= dict.fromkeys(origins, call.site.at)


def rows(kind: Kind) -> FrameRule:
    return lambda call: call.gives(rows_of(call.value(call.target), kind))


def dict_of_columns(call: LibraryCall) -> None:
    call.gives(call.value(call.target)._replace(kind="dict"))


def pieces(call: LibraryCall) -> None:
    """It gives several frames with its target's columns."""
    data = call.value(call.target)
    call.need(data, *(each for each in call.args if isinstance(each, str | list)))
    for piece in flattened([call.result]):
        if shape_of(piece):
            call.trace.tag(piece, data)
    call.gives(Data("mapping", item=data) if isinstance(call.result, dict) else list_of(data))


def renamed(call: LibraryCall, data: Data) -> None:
    """The result has the same columns in the same order, under names that may be new."""
    subject = call.target if call.result is None else None
    shape = None if call.failed else shape_of(call.result if subject is None else subject)
    if shape and len(shape[0]) == len(data.fields):
        keys = dict(zip(shape[1], data.keys.values(), strict=False))
        give(call, data.having(dict(zip(shape[0], data.fields.values(), strict=True)))._replace(keys=keys))
    else:
        by_position(call)


def named_by_position(call: LibraryCall, new_names: object) -> None:
    """A list of names that is written in the code fits only while every column is there."""
    data = call.value(call.target)
    if not computed(call.written_as(new_names)).listed:
        call.need_origins(dependencies(data))
    renamed(call, data)


def joined(left: Data, right: Data, result: Sequence[Hashable], suffixes: Sequence[Any], keys: Sequence[Any]) -> Data:
    """Where both sides have a column, the names that it gets depend on both."""
    fields = {**right.keys, **right.fields, **left.keys, **left.fields}
    for name in (left.fields.keys() & right.fields.keys()).difference(keys):
        both = left.fields[name].depends | right.fields[name].depends
        for side, suffix in zip((left, right), suffixes, strict=True):
            if (new := f"{name}{suffix or ''}") in result:
                fields[new] = side.fields[name]._replace(depends=both if suffix else frozenset())
    return Data("frame", inputs=left.inputs | right.inputs, fields=fields)


def stacked(call: LibraryCall, frames: Sequence[Data], is_strict: bool) -> Data:
    """Frames one under another. If strict, they must have the same columns; if not, one that has a column is enough."""
    result = (shape_of(call.result) or ((),))[0]
    frames = [each if each.rest is None else each.having(picked(each, list(result))) for each in frames]
    data = either(*frames)
    fields: Mapping[Any, Data] = data.fields
    shared = {name: each for name, each in fields.items() if len(each.depends) > 1}
    if is_strict:
        uneven = [
            each
            for name, each in fields.items()
            if len({f.column(name) and f.fields[name].depends for f in frames}) > 1
        ]
        call.need_origins(dependencies(tuple_of(*uneven)))
    return data.having({**fields, **{name: each._replace(depends=frozenset()) for name, each in shared.items()}})


def frames_in(call: LibraryCall, things: object) -> list[Data]:
    """The frames in an argument, which may be an iterator that the library has used up."""
    found = [each for each in flattened([things]) if call.known(each)]
    if len(found) == len(list(flattened([things]))):
        return [call.value(each) for each in found]
    written = call.written_as(things)
    items = [written.item] if written.item else written.fields.values()
    return [*map(call.value, found), *(each for each in items if not (found and each.is_frame and not written.item))]
