"""What is known of a value in a task: which input columns it comes from, and which parts it has. No I/O."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

from wakeline.schemas.python_facet import Origin

Kind = Literal["value", "frame", "groups", "names", "row", "dict", "tuple", "list", "mapping"]
"""Hooks see each use of a `frame`, and of its `groups`. Uses of the rest are found in the task's source.

`names` are a frame's column names. A `row` has fields by name and by position, a `dict` by name and a `tuple` by
position. A `list` has items that are alike, and a `mapping` has such items under keys that only the data gives.
"""

_HOOKED = ("frame", "groups")


class Data(NamedTuple):
    kind: Kind = "value"
    sources: frozenset[Origin] = frozenset()  # the columns that it is computed from
    depends: frozenset[Origin] = frozenset()  # those without which this field would be missing
    inputs: frozenset[int] = frozenset()  # the steps that its rows come from, by a join or a filter too
    fields: Mapping[Any, Data] = {}
    item: Data | None = None
    keys: Mapping[Any, Data] = {}  # a pandas index, a group's keys, or a mapping's
    words: frozenset[str] = frozenset()  # the strings in the code that it may be
    listed: bool = False  # it may be a name that was taken from a frame's columns
    rest: int | None = None  # the step that has any column not among the fields
    note: Any = None  # for the rules of the frame's library

    @property
    def is_frame(self) -> bool:
        return self.kind in _HOOKED

    def column(self, name: Hashable) -> Data | None:
        if name in self.fields:
            return self.fields[name]
        if self.rest is not None and isinstance(name, str):
            return column_of(self.rest, name)
        return self.keys.get(name)

    def having(self, fields: Mapping[Any, Data]) -> Data:
        return self._replace(fields=fields, rest=None)

    def fed_by(self, *others: Data) -> Data:
        return self._replace(inputs=self.inputs.union(*(part.inputs for other in others for part in parts(other))))


NOTHING = Data()


def column_of(step: int, name: str) -> Data:
    origin = frozenset({(step, name)})
    return Data(sources=origin, depends=origin)


def frame_of(step: int, names: Iterable[Hashable] | None) -> Data:
    """The result of a step. Without names, it has whichever columns are asked of it."""
    fields = {name: column_of(step, str(name)) for name in names or ()}
    return Data("frame", inputs=frozenset({step}), fields=fields, rest=step if names is None else None)


def list_of(item: Data) -> Data:
    return Data("list", item=item)


def tuple_of(*items: Data) -> Data:
    return Data("tuple", fields=dict(enumerate(items)))


def rows_of(frame: Data, kind: Kind = "row") -> Data:
    return list_of(frame._replace(kind=kind))


def parts(data: Data) -> Iterator[Data]:
    yield data
    for part in (*data.fields.values(), *([data.item] if data.item else ())):
        yield from parts(part)


def computed(*values: Data) -> Data:
    """One value that is made from all of these. It keeps the first index among them, as a pandas Series does."""
    every = [part for value in values for part in ([value] if value.kind == "names" else parts(value))]
    return Data(
        sources=frozenset().union(*(part.sources for part in every)),
        inputs=frozenset().union(*(part.inputs for part in every)),
        keys=next((part.keys for part in every if part.keys), {}),
        words=frozenset().union(*(part.words for part in every)),
        listed=any(part.listed for part in every),
    )


def dependencies(data: Data) -> frozenset[Origin]:
    return frozenset().union(*(part.depends for part in parts(data)))


def unhooked(data: Data) -> frozenset[Origin]:
    """The input columns that it holds in rows, whose uses no hook will see."""
    if data.is_frame or data.kind == "names":
        return frozenset()
    return data.depends.union(*map(unhooked, data.fields.values()), unhooked(data.item) if data.item else ())


def taken(whole: Data, field: Data) -> Data:
    """A field, once it has been taken out of its row or frame."""
    return field._replace(depends=frozenset(), inputs=field.inputs | whole.inputs, keys=field.keys or whole.keys)


def item_of(data: Data) -> Data:
    """What a loop over it gives."""
    if data.kind == "groups":
        return tuple_of(computed(*data.keys.values()), data._replace(kind="frame", keys={}))
    if data.kind == "mapping":
        return computed(*data.keys.values())
    if data.kind in ("names", "frame", "dict"):
        spelt = frozenset(name for name, field in data.fields.items() if not field.depends and isinstance(name, str))
        return Data(words=spelt, listed=len(spelt) < len(data.fields) or data.listed)
    if data.item:
        return data.item.fed_by(data._replace(item=None))
    return either(*(taken(data, field) for field in data.fields.values())) if data.fields else data


def either(*values: Data) -> Data:
    """A value that may be any one of these."""
    return reduce(_either, values) if values else NOTHING


def _either(a: Data, b: Data) -> Data:
    if a is b or b == NOTHING:
        return a
    if a.kind == "value" or (b.item and not a.item and not a.is_frame):
        a, b = b, a
    item, fields = a.item or b.item, {**a.fields, **b.fields}
    if a.item and b.item:
        item = _either(a.item, b.item)
    elif a.item and b.kind == "tuple":
        item, fields = either(a.item, *b.fields.values()), dict(a.fields)
    else:
        fields |= {name: _either(field, b.fields[name]) for name, field in a.fields.items() if name in b.fields}
    return a._replace(
        sources=a.sources | b.sources,
        depends=a.depends | b.depends,
        inputs=a.inputs | b.inputs,
        fields=fields,
        item=item,
        keys={**a.keys, **{name: _either(a.keys.get(name, NOTHING), key) for name, key in b.keys.items()}},
        words=a.words | b.words,
        listed=a.listed or b.listed,
    )


def record_in(data: Data) -> Data:
    """The row in a list of rows, or the value itself."""
    while not data.is_frame:
        if (data.item and data.kind == "list") or (
            data.kind == "tuple" and data.fields and all(f.kind not in ("value", "list") for f in data.fields.values())
        ):
            data = item_of(data)
        else:
            break
    return data


def fit(data: Data, names: Sequence[Hashable], by_position: bool = False) -> tuple[Data, frozenset[Origin]]:
    """The frame with these columns that was built from a value, and the input columns that it took by position."""
    record = record_in(data)
    frame = Data("frame", inputs=computed(data).inputs)
    is_sequence = record.kind == "tuple" or (record.kind == "row" and (by_position or record.fields.keys() != {*names}))
    if is_sequence and len(record.fields) == len(names):
        fields = {name: computed(field) for name, field in zip(names, record.fields.values(), strict=True)}
        return frame.having(fields), unhooked(record)
    found = {name: field for name in names if (field := record.column(name)) is not None}
    other = computed(record.having({}))
    if record.kind == "mapping" and len(names) > 1:
        found |= {names[0]: item_of(record)} if names[0] not in other.words else {}
    for name in names:
        if same := frozenset(origin for origin in other.sources if origin[1] == name):
            found.setdefault(name, Data(sources=same))
    # Where many columns went in and many came out, to join each to each would be mostly wrong.
    if len(names) - len(found) > 1 and len({name for _, name in other.sources}) > 1:
        other = NOTHING
    return frame.having({name: _flat(found.get(name, other)) for name in names}), frozenset()


def _flat(field: Data) -> Data:
    return Data(sources=computed(field).sources, depends=field.depends)
