"""What has been seen of the running task. Its size depends on the task's code, and not on its data."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import ClassVar

from msgspec import Struct, json, structs

from wakeline.producers.python.data import Data, column_of, dependencies, either, frame_of
from wakeline.producers.python.flow import SourceReader
from wakeline.producers.python.places import DatasetKey
from wakeline.producers.python.stack import CallTree, Invocation
from wakeline.schemas.python_facet import Field, Frame, Origin, Query, Read, Step, Write

_MOST_STEPS = 400
_MOST_BYTES = 250_000
_MOST_UNWATCHED = 200


def to_json(value: object) -> bytes:
    """A name may be of a subclass of `str`, as numpy's and SQLAlchemy's are."""
    return json.encode(value, enc_hook="".join)


class TooManyStepsError(Exception):
    pass


class SeenDataset(Struct):
    columns: tuple[str, ...] = ()  # all of them, or none
    rows: int | None = None
    version: int | None = None
    is_delta: bool = False
    replaced: bool = False
    commits: tuple[int, ...] = ()  # the Delta versions that the task wrote


class Trace:
    current: ClassVar[Trace | None] = None

    def __init__(self, entry: str, ignored: Collection[tuple[str, str]]) -> None:
        """`ignored` are the databases that are not lineage, each as a namespace and a name."""
        self.entry, self.ignored = entry, ignored
        self.lock = threading.RLock()
        self.tree = CallTree()
        self.steps: list[Step] = []
        self.inputs: dict[DatasetKey, SeenDataset] = {}
        self.outputs: dict[DatasetKey, SeenDataset] = {}
        self.needs: dict[Origin, str] = {}  # with the first place that needed each
        self.escapes: dict[Origin | int | None, tuple[str, str]] = {}  # a column, a step or all, with why and where
        self.optional: dict[Origin, str] = {}  # the task tests whether these are there
        self.temporary: set[str] = set()  # the files and folders that `tempfile` made
        self.written: dict[DatasetKey, tuple[int, Data]] = {}  # the step and the frame last written to each file
        self.read_back: dict[int, int] = {}  # for a `Read` of such a file, that step
        self.opened: dict[DatasetKey, tuple[str, str]] = {}  # files in no known reader's or writer's hands: how, where
        self.unread: dict[Invocation, None] = {}  # functions that hold rows, and whose source is still to be read
        self.has_listed_names = False  # the task has asked a frame for the names of its columns
        self.reflected: dict[str, list[str]] = {}  # the columns that SQLAlchemy found in each table
        self.added: dict[str, Data] = {}  # the objects that its session has been given for each table
        self.is_in_a_long_loop = False  # a hook that was needed has been removed
        self.statements = 0
        self.statement_shapes: dict[str, int] = {}  # how often each was watched
        self.is_like_last_repeat: Callable[[str], object] = lambda _: False
        self._positions: dict[Hashable, int] = {}
        self._bytes = 0
        self._tags: dict[int, tuple[object, object]] = {}
        self._unwatched: dict[int, tuple[type, object]] = {}

    def tag(self, thing: object, value: object) -> None:
        """Remember something of an object, without changing it or keeping it alive."""
        key, tags = id(thing), self._tags
        try:
            tags[key] = weakref.ref(thing, lambda _: tags.pop(key, None)), value
        except TypeError:  # its end can't be seen, so only the latest few are kept
            self._unwatched.pop(key, None)
            self._unwatched[key] = type(thing), value
            if len(self._unwatched) > _MOST_UNWATCHED:
                del self._unwatched[next(iter(self._unwatched))]

    def tag_of(self, thing: object) -> object:
        if found := self._tags.get(id(thing)):
            return found[1]
        kind, value = self._unwatched.get(id(thing), (None, None))
        return value if kind is type(thing) else None

    def add(self, step: Step, key: Hashable = None) -> int:
        """The position of the step, or of its like. Raises TooManyStepsError."""
        encoded = to_json(step)
        if (key := key or encoded) not in self._positions:
            if len(self.steps) >= _MOST_STEPS or self._bytes + len(encoded) > _MOST_BYTES:
                raise TooManyStepsError
            self._bytes += len(encoded)
            self._positions[key] = len(self.steps)
            self.steps.append(step)
        return self._positions[key]

    def read(self, dataset: DatasetKey, names: Sequence[Hashable] | None, at: str) -> Data:
        written_at = self.written[dataset][0] if dataset in self.written else None
        step = self.add(Read(*dataset, at=at), (dataset, written_at))
        if isinstance(earlier := self.steps[step], Read):
            columns = dict.fromkeys([*earlier.columns, *map(str, names or ())])
            self.steps[step] = structs.replace(earlier, columns=tuple(columns))
        if written_at is not None:
            self.read_back[step] = written_at
        self.inputs.setdefault(dataset, SeenDataset())
        self.opened.pop(dataset, None)
        return frame_of(step, names)

    def frame(self, data: Data) -> int:
        """A step that stands for a frame as it is now."""
        if data.rest is not None and data.inputs == {data.rest}:
            return data.rest
        fields = (
            Field(str(name), tuple(sorted(each.sources & each.depends)), tuple(sorted(each.sources - each.depends)))
            for name, each in data.fields.items()
        )
        return self.add(Frame(tuple(fields), tuple(sorted(data.inputs))))

    def write(self, dataset: DatasetKey, data: Data, mode: str, at: str, rows: int | None = None) -> SeenDataset:
        step = self.frame(data)
        self.add(Write(*dataset, step, mode, at=at))  # type: ignore[arg-type]
        self.written[dataset] = step, data
        self.opened.pop(dataset, None)
        is_first = dataset not in self.outputs or mode == "replace"
        seen = self.outputs.setdefault(dataset, SeenDataset())
        seen.rows = rows if is_first else None if rows is None or seen.rows is None else seen.rows + rows
        seen.replaced |= mode == "replace"
        return seen

    def move(self, source: DatasetKey, target: DatasetKey, at: str) -> None:
        """A file that the task wrote was copied or renamed."""
        seen = self.outputs[source]
        self.write(target, self.written[source][1], "replace", at, seen.rows).columns = seen.columns

    def need(self, origins: Iterable[Origin], at: str, is_guarded: bool = False) -> None:
        if is_guarded:
            self.escape(origins, "it catches the error of a missing column", at)
        for origin in () if is_guarded else origins:
            self.needs.setdefault(origin, at)

    def escape(self, what: Iterable[Origin | int | None], reason: str, at: str) -> None:
        for each in what:
            self.escapes.setdefault(each, (reason, at))

    def escape_all_of(self, data: Data, reason: str, at: str) -> None:
        self.escape([*dependencies(data), *([] if data.rest is None else [data.rest])], reason, at)

    def columns_named(self, name: Hashable) -> Data:
        """Any input column of that name, for a frame whose history was lost."""
        steps = [(at, step) for at, step in enumerate(self.steps) if isinstance(step, Read | Query)]
        return either(*(column_of(at, str(name)) for at, step in steps if name in step.columns))

    def all_inputs(self) -> frozenset[int]:
        return frozenset(at for at, step in enumerate(self.steps) if isinstance(step, Read | Query) and step.columns)

    def read_source(self, invocations: Iterable[Invocation]) -> None:
        """Record what these functions do with their rows."""
        reader = SourceReader(self.tree)
        for invocation in invocations:
            reader.read_all(invocation)
        for how, origins, reason, invocation, node in reader.uses:
            at = invocation.place(getattr(node, "lineno", 1))
            if how == "need" or (how == "test" and invocation.file.is_demand(node)):
                self.need(origins, at, invocation.is_guarded(node))
            elif how == "test":
                self.optional |= dict.fromkeys(origins.difference(self.optional), at)
            else:
                self.escape(origins, reason, at)
