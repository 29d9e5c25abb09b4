"""The state that the graph keeps on each node, as `_state`, so that more facts can be merged into it.

Every other property of the node, and every edge, is computed from these records. A change to their fields needs a new
`FORMAT` in `formats.py`.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from msgspec import Struct, convert, field, msgpack

from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import CommitFact, DatasetFacts, JobFacts, RunFacts, Text, time_of
from wakeline.schemas.formats import FORMAT, SAME_LAYOUT_SINCE, require_known, state_from_format_1
from wakeline.schemas.run_compression import compress, decompress


class OutputLineage(Struct, frozen=True, order=True, array_like=True, gc=False):
    """What one run says feeds one of its outputs: its inputs, and the id of a DatasetLineage or an empty string."""

    target: str
    sources: tuple[str, ...]
    lineage: str


class ResolvedSql(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the SQL of a job's latest runs means, given the schemas that the graph has."""

    key: str  # a hash of that SQL and its runs' datasets
    usages: tuple[str, ...]  # ids of SqlUsage
    problems: tuple[str, ...] = ()
    # The rest is for SQL whose events lacked a table or a schema. It is resolved again when those change.
    uses_graph: bool = False
    outputs: tuple[OutputLineage, ...] = ()
    replaced: tuple[OutputLineage, ...] = ()  # what the events said, where `outputs` says it better
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    looked_up: tuple[str, ...] = ()  # the keys of the table names that had to be searched for
    unlisted: tuple[str, ...] = ()  # the datasets that it names, and no event lists
    basis: str = ""  # a later run with the same hash would give the same result: see `basis.py`


class CreatedSchema(Struct, frozen=True, order=True, array_like=True, gc=False):
    """The columns that a run's SQL gave to a table that it created."""

    at: int
    schema: str  # empty if they are not all known
    depth: int  # how many such schemas it rests on, through `*`


class StoredRun(Struct, frozen=True, omit_defaults=True, gc=False):
    facts: RunFacts
    closed: Text | None = None  # the final state that its DAG run reported, if it has none of its own
    unwritten: tuple[str, ...] = ()  # the Delta tables among its outputs whose logs show no commit in its time


class LineageCount(Struct, frozen=True, order=True, array_like=True, gc=False):
    """One lineage of a job's output. Its edges stay in the graph for as long as a run has it."""

    output: OutputLineage
    runs: int
    current: bool


class DatasetUse(Struct, frozen=True, omit_defaults=True, gc=False):
    """All that one job has done with one dataset."""

    read: bool = False
    reading: bool = False  # its READS edge is current
    feeds: int = 0  # how many of the job's current outputs were made by a run that read it
    written: bool = False
    deciding_runs: tuple[str, ...] = ()  # enough runs to work out what is current, and whether the job dropped it
    lineages: tuple[LineageCount, ...] = ()  # the current and the newest ones
    has_past: bool = False  # there are more, as StoredLineage
    counted: tuple[str, ...] | None = None  # `counted_inputs`, stored only if they are not its current sources
    overwritten_at: int | None = None  # if the job's latest write replaced the whole dataset

    @property
    def current(self) -> list[OutputLineage]:
        return [count.output for count in self.lineages if count.current]

    @property
    def counted_inputs(self) -> set[str]:
        """What the job's current runs read to write this output. Each of these has 1 added to its `feeds` for that."""
        sources = (source for output in self.current for source in output.sources)
        return set(sources if self.counted is None else self.counted)


class StoredJob(Struct, frozen=True, omit_defaults=True, gc=False):
    """It holds only what the job's latest runs name, so that the cost of a run doesn't grow with the job's history."""

    facts: JobFacts
    latest_runs: tuple[str, ...] = ()  # its latest run and that run's siblings, one for each distinct content
    uses: dict[str, DatasetUse] = {}
    has_past: bool = False  # there are more, as StoredUse
    owners: tuple[str, ...] = ()
    retired_at: int | None = None  # when it or an ancestor was retired, unless it has run since
    changed_at: int | None = field(default=None, name="settled_at")  # the last time its lineage can have changed
    sql_runs: tuple[str, ...] = ()  # those of `latest_runs` whose SQL is resolved
    resolved: ResolvedSql | None = None
    awaits_migration: bool = False  # it is still as format 1 had it, with all its deciding runs in `latest_runs`


class StoredUse(Struct, frozen=True, gc=False):
    """A use that has moved out of its job's state. If the job's state has it again, that one counts."""

    job: str
    dataset: str
    use: DatasetUse


class StoredLineage(Struct, frozen=True, gc=False):
    """A lineage that has moved out of its DatasetUse. `runs` is 0 while it is back there."""

    job: str
    output: OutputLineage
    runs: int


class StoredDataset(Struct, frozen=True, omit_defaults=True, gc=False):
    facts: DatasetFacts
    drops: dict[str, Text] = {}  # each job's latest successful DROP: its time, and its run's parent
    revived_by: tuple[str, ...] = ()  # the jobs that have written it since it was dropped or renamed
    created: dict[str, CreatedSchema] = {}  # by the job whose latest SQL creates it
    overwritten: Text | None = None  # the time of its latest overwrite, and the job
    readers: int = 0  # how many jobs currently read it
    unlisted: bool = False  # no event has listed it, so it is there only while some job's SQL names it
    named_by: tuple[str, ...] = ()  # those jobs

    @property
    def is_named(self) -> bool:
        """Whether an event or some job's SQL names it. If not, the transaction that finds so deletes it."""
        return not self.unlisted or bool(self.named_by)

    @property
    def last_drop(self) -> Text | None:
        """The latest DROP, whether or not the dataset has come back."""
        own = self.facts.dropped_at
        return max([*self.drops.values(), *([] if own is None else [Text(own, "")])], default=None)

    @property
    def dropped_at(self) -> int | None:
        return drop.at if (self.drops or self.facts.dropped_at is not None) and (drop := self.last_drop) else None

    @property
    def gone_at(self) -> int | None:
        """The time of the latest DROP or rename. A rename vacates the name, but doesn't end the lineage into it."""
        renamed = self.facts.renamed_to
        return max(time_of(renamed.at), self.dropped_at or 0) if renamed else self.dropped_at

    @property
    def dropped(self) -> bool:
        at, alive_at = self.gone_at, self.facts.alive_at
        return at is not None and not self.revived_by and (alive_at is None or alive_at <= at)


class StoredCommit(Struct, frozen=True, omit_defaults=True, gc=False):
    facts: CommitFact
    listeners: tuple[str, ...] = ()  # the ids of the runs whose Airflow listeners reported it
    read_at: int = 0


NodeState = StoredRun | StoredJob | StoredDataset | StoredCommit | StoredUse | StoredLineage | Definition
S = TypeVar("S", bound=NodeState)
T = TypeVar("T")

_VERSION = bytes([FORMAT])
_FIRST_MAP_MARKER = 0x80  # format 1 has no version byte, and starts with a MessagePack map
_encode = msgpack.Encoder().encode


def pack(state: NodeState) -> bytes:
    """A version byte, and then MessagePack. That of a run is compressed."""
    return _VERSION + (compress(_encode(state)) if isinstance(state, StoredRun) else _encode(state))


class StateDecoder(Generic[S]):
    """Reads one kind of state in any released format, so that queries work before and during a migration."""

    def __init__(self, kind: type[S]) -> None:
        self._kind = kind
        self._decoder = msgpack.Decoder(kind)

    def decode(self, packed: bytes) -> S:
        """Raises NewerFormatError."""
        if SAME_LAYOUT_SINCE <= packed[0] <= FORMAT:
            rest = memoryview(packed)[1:]
            return self._decoder.decode(decompress(rest) if self._kind is StoredRun else rest)
        found, body = (1, packed) if packed[0] >= _FIRST_MAP_MARKER else (packed[0], packed[1:])
        require_known(found, "a node of the graph")
        fields = msgpack.decode(body)
        if self._kind in (StoredRun, StoredJob, StoredDataset):
            state_from_format_1(fields)
        return convert(fields, self._kind)


class VersionedCodec(Generic[T]):
    """The same framing for the states that are not made from events, and that the first release didn't have."""

    def __init__(self, what: str, kind: type[T]) -> None:
        self._what, self._decoder = what, msgpack.Decoder(kind)

    def encode(self, state: T) -> bytes:
        return _VERSION + _encode(state)

    def decode(self, packed: bytes) -> T:
        """Raises NewerFormatError."""
        require_known(packed[0], self._what)
        return self._decoder.decode(memoryview(packed)[1:])
