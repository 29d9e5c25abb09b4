"""Facts: what events have said about each run, job and dataset.

The same records travel on `wakeline.facts` and are stored in the graph. Two records about one thing can be merged in
any order, and any number of times, with the same result: see `merge`. They are a stored format, so a change to their
fields needs a new `FORMAT` in `formats.py`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from wakeline.schemas import ids
from wakeline.schemas.commits import Commit
from wakeline.schemas.definitions import Definition
from wakeline.schemas.limits import STREAM_PARTITIONS

K = TypeVar("K")
T = TypeVar("T")
Record = TypeVar("Record", "RunFacts", "JobFacts", "DatasetFacts")

_DATASET_BYTES = 60  # so that a transaction makes at most about 5,000 datasets

PHASES = ("START", "RUNNING", "OTHER", "COMPLETE", "ABORT", "FAIL")


def order_key(at: int, phase: str = "OTHER") -> int:
    """A number that orders events by time and, at the same instant, by how far their run had come."""
    return at * 8 + PHASES.index(phase)


def time_of(key: int) -> int:
    return key // 8


def phase_of(key: int) -> str:
    return PHASES[key % 8]


class Latest(Struct, frozen=True, order=True, array_like=True, gc=False):
    """A value that is replaced whole when merged. The later one wins, and at a tie the one that sorts last."""


class Text(Latest, frozen=True):
    """A string and the order key of the event that gave it. The string is empty once its facet is deleted."""

    at: int
    value: str


class Texts(Latest, frozen=True):
    """A list of strings and the order key of the event that gave it."""

    at: int
    values: tuple[str, ...]


class ColumnTags(Latest, frozen=True):
    """The tags on a dataset's columns, as pairs of a column and a tag."""

    at: int
    values: tuple[tuple[str, str], ...]


DeclaredExposure = tuple[str, str, str, tuple[str, ...]]
"""A name, a type, a URL and owners."""


class Exposures(Latest, frozen=True):
    """The exposures that depend on a job."""

    at: int
    values: tuple[DeclaredExposure, ...]


class DbtNotes(Latest, frozen=True, array_like=False, omit_defaults=True):
    """What one import of a dbt manifest says of a table."""

    at: int = 0
    owners: tuple[str, ...] = ()
    group: str = ""
    tags: tuple[str, ...] = ()
    description: str = ""
    column_tags: tuple[tuple[str, str], ...] = ()
    column_descriptions: tuple[tuple[str, str], ...] = ()
    exposures: tuple[DeclaredExposure, ...] = ()


class LineageRef(Latest, frozen=True):
    """The id of an output's DatasetLineage. The explicit lineage facet outranks the column lineage facet."""

    explicit: bool
    at: int
    lineage: str
    from_sql: bool = False  # the producer gave none, or was overruled
    complete: bool = False  # it names every dataset that feeds the output, so the run's other inputs don't


class Statistics(Latest, frozen=True):
    """How much was read or written; -1 where it is not known."""

    at: int
    rows: int
    bytes: int
    files: int


class Check(Latest, frozen=True, array_like=False):
    """One data quality result: pass, fail, error or skip."""

    at: int
    name: str
    column: str
    status: str
    severity: str


class TaskStates(Latest, frozen=True):
    """The final state of each task, as its DAG run reports it."""

    at: int
    jobs: tuple[str, ...]
    states: tuple[str, ...]


class TableHead(Latest, frozen=True):
    """A Delta table's newest known version."""

    version: int
    at: int
    schema: str
    read_at: int = 0  # as in CommitFact


class Span(Struct, frozen=True, array_like=True, gc=False):
    """The first and last time of something."""

    first: int
    last: int


class LastPartitions(Struct, frozen=True, array_like=True, gc=False):
    """The partitions that sort last. A stream never ends, so it can't keep them all."""

    values: tuple[str, ...]


class Mergeable(Struct, frozen=True, omit_defaults=True, gc=False):
    """A record that is merged field by field."""


class Access(Mergeable, frozen=True):
    """One run's reading or writing of one dataset."""

    schema: Text | None = None
    observed: dict[str, dict[int, Span]] = {}  # when a trusted schema was seen, by its id and its max staleness
    lineage: LineageRef | None = None
    lifecycle: Text | None = None
    version: Text | None = None  # an input's order key is negated, so that the earliest report wins
    statistics: Statistics | None = None
    checks: dict[str, dict[str, Check]] = {}  # by column, which is empty for the whole dataset, and name
    partitions: tuple[str, ...] = ()
    unique_key: tuple[str, ...] = ()  # of an incremental dbt model
    recreated: bool = False  # the run's SQL creates the dataset anew
    last_partitions: LastPartitions | None = None
    staging: bool = False  # the dataset is a folder made for one run's use
    table: str = ""  # where a producer copies each table to an output of its own: the name that both have
    on_schema_change: str = ""  # of an incremental dbt model

    def all_checks(self) -> Iterator[Check]:
        return (check for by_name in self.checks.values() for check in by_name.values())

    def observations(self) -> Iterator[tuple[int, str, int]]:
        """The time, schema id and max staleness of the first and last observation of each schema."""
        for schema, spans in self.observed.items():
            yield from ((at, schema, staleness) for staleness, span in spans.items() for at in {span.first, span.last})


class RunFacts(Mergeable, frozen=True):
    """A run or, with an empty `run_id`, a declaration. A run that is only named as a parent has no `span`."""

    id: str
    job: str
    run_id: str
    span: Span | None = None
    started: Span | None = None
    end: Text | None = None
    running: bool = False
    skipped: bool = False
    streaming: bool = False
    explicit: bool = False  # its inputs don't all feed its outputs
    incomplete: bool = False
    source: str = ""
    parent: Text | None = None
    root: Text | None = None
    error: Text | None = None
    sql: Text | None = None
    query_id: Text | None = None
    log_url: Text | None = None
    nominal: Text | None = None
    tags: Texts | None = None
    tasks: TaskStates | None = None
    shed: tuple[str, ...] = ()
    inputs: dict[str, Access] = {}
    outputs: dict[str, Access] = {}
    usage: Text | None = None  # the id of its SqlUsage, if one event held all the schemas that the SQL needs
    statements: dict[str, int] = {}  # the SQL that its child runs ran for it, each with its position negated
    completed: Span | None = None  # its first and last COMPLETE, since it may have had several attempts
    failed: Text | None = None  # its last FAIL or ABORT
    statement_sources: dict[str, tuple[str, ...]] = {}  # what its child runs read for each dataset that they wrote
    schedule: Texts | None = None  # of its DAG: a cron expression or a duration, and a time zone; empty if it has none
    backfill: bool = False
    has_retries_left: bool = False
    mapped: bool = False  # it is one instance of a mapped task
    python: tuple[str, ...] = ()  # the ids of the PythonSteps that it was seen to take
    fresh_retries: int = 0  # those that its task was given when it was cleared
    task_instance: Texts | None = None  # Airflow's ids of its DAG, DAG run and task, and its map index or nothing

    @property
    def usage_id(self) -> str:
        return self.usage.value if self.usage else ""

    @property
    def has_code(self) -> bool:
        """Whether there is anything for the SQL resolver to read."""
        return bool(self.sql or self.statements or self.python)


class JobFacts(Mergeable, frozen=True):
    """A job or, with no name, the derivation that stands in for the job of a view or a clone."""

    id: str
    namespace: str
    name: str
    last_at: int | None = None
    retired_at: int | None = None
    kind: Texts | None = None  # integration, type, processing type
    parent: Text | None = None
    root: Texts | None = None  # namespace, name
    owners: Texts | None = None
    assigned: Texts | None = None  # owners by the user's patterns
    tags: Texts | None = None
    description: Text | None = None
    source: Texts | None = None  # url, path, version
    file: Text | None = None
    sql: Text | None = None
    tasks: Texts | None = None
    task_lists: dict[str, Span] = {}  # when each list of tasks was seen, by its hash
    is_statement: bool = False  # it stands for one SQL statement of its parent
    operator: Text | None = None  # the class of an Airflow task
    branches: dict[str, Text] = {}  # for each way through its Python code, the latest PythonSteps that took it
    exposures: Exposures | None = None


class DatasetFacts(Mergeable, frozen=True):
    """A dataset. `trusted` and `partial` map each schema's id to the order key of its last observation."""

    id: str
    namespace: str
    name: str
    spellings: tuple[str, ...] = ()
    trusted: dict[str, int] = {}
    partial: dict[str, int] = {}
    tables: dict[str, TableHead] = {}
    owners: Texts | None = None
    assigned: Texts | None = None
    tags: Texts | None = None
    description: Text | None = None
    kind: Text | None = None
    storage: Text | None = None
    uri: Text | None = None
    symlinks: Texts | None = None
    linked: tuple[str, ...] = ()  # every symlink that it has ever had
    alive_at: int | None = None
    dropped_at: int | None = None
    column_tags: ColumnTags | None = None
    fresh: dict[str, Span] = {}  # when each schema was read from the table itself, and not from an old catalogue
    catalogued: Text | None = None  # its latest schema from such a catalogue
    renamed_to: Text | None = None
    dbt: dict[str, DbtNotes] = {}  # by project
    symlinks_by_namespace: dict[str, Texts] = {}  # an event that names one catalogue says nothing of the others
    tags_by_source: dict[str, ColumnTags] = {}  # each producer's latest; the column is empty for the whole dataset
    unlinked_at: int | None = None  # when an event last said that it has no symlinks
    successor: str = ""  # of a dataset that format 1 stored: its id under the present naming rules, if that differs

    def present_symlinks(self) -> set[str]:
        listed = (self.symlinks, *self.symlinks_by_namespace.values())
        return {link for links in listed if links and links.at > (self.unlinked_at or -1) for link in links.values}


class CommitFact(Struct, frozen=True):
    """A commit, with its schema's id in place of the schema."""

    commit: Commit
    schema: str
    read_at: int = 0  # when it was read from the log, which is therefore known up to that time

    @property
    def dataset(self) -> str:
        return ids.dataset_id(self.commit.namespace, self.commit.name)

    @property
    def id(self) -> str:
        return ids.commit_id(self.dataset, self.commit.table_id, self.commit.version)


class Part(Struct, frozen=True, array_like=True, gc=False):
    """Some bytes of a facts record that is too large for Kafka. All its parts come at or after the offset `start`."""

    whole: str  # a hash of that record
    start: int
    number: int  # from 1
    count: int
    data: bytes


class Facts(Struct, frozen=True, omit_defaults=True):
    """The merged facts of a batch of events. It holds all that it refers to."""

    runs: tuple[RunFacts, ...] = ()
    jobs: tuple[JobFacts, ...] = ()
    datasets: tuple[DatasetFacts, ...] = ()
    definitions: tuple[Definition, ...] = ()
    commits: tuple[CommitFact, ...] = ()
    duplicates: int = 0
    received_at: int = 0  # when Kafka took the oldest event, for the delay metric
    has_values: bool = False  # it was made under a format that left them in
    part: Part | None = None  # if set, nothing else is

    @classmethod
    def of(cls, pieces: Sequence[object], **others: Any) -> Facts:
        """Sort runs, jobs, datasets, definitions and commits into their fields."""
        kinds = RunFacts, JobFacts, DatasetFacts, Definition, CommitFact
        fields: list[Any] = [tuple(piece for piece in pieces if type(piece) is kind) for kind in kinds]
        return cls(*fields, **others)

    @property
    def pairs(self) -> int:
        """How many table edges its runs may imply. Its size in bytes doesn't bound that."""
        return sum(len(run.inputs) * len(run.outputs) for run in self.runs if not run.explicit)

    @property
    def run_edges(self) -> int:
        """About how many edges its runs have."""
        return sum(1 + len(run.inputs) + len(run.outputs) for run in self.runs)

    def definition_costs(self) -> dict[tuple[str, str], int]:
        """The bytes that turn into columns and edges in the graph, by definition and dataset.

        A schema counts once for each dataset that has it, since a thousand shards may share one. Other definitions
        count once, with no dataset. A dataset itself counts once, with no definition.
        """
        sizes = {definition.id: len(definition.body) for definition in self.definitions}
        uses = {(s, d.id): sizes.get(s, 0) for d in self.datasets for seen in (d.trusted, d.partial) for s in seen}
        uses |= {("", dataset.id): _DATASET_BYTES for dataset in self.datasets}
        return {(d.id, ""): 0 if d.kind == "schema" else len(d.body) for d in self.definitions} | uses


def merge(a: T, b: T) -> T:
    """Combine two values of one type. The order and any repetition make no difference to the result.

    Tuples are united, spans are widened, maps and records are merged by key, and of other values the greater wins.
    """
    if a is None or b is None:
        return b if a is None else a
    merged: T = _MERGERS[type(a)](a, b)
    return merged


def merge_all(values: Sequence[T]) -> T:
    """Merge one or more values. Merging them in halves keeps the cost near linear, where tuples grow as they merge."""
    middle = len(values) // 2
    return merge(merge_all(values[:middle]), merge_all(values[middle:])) if middle else values[0]


def merge_facts(batch: Sequence[Facts]) -> Facts:
    """One record that says all that these do."""
    return Facts(
        runs=merge_by_id(run for facts in batch for run in facts.runs),
        jobs=merge_by_id(job for facts in batch for job in facts.jobs),
        datasets=merge_by_id(dataset for facts in batch for dataset in facts.datasets),
        definitions=tuple({definition.id: definition for facts in batch for definition in facts.definitions}.values()),
        commits=tuple(commit for facts in batch for commit in facts.commits),
        duplicates=sum(facts.duplicates for facts in batch),
        has_values=any(facts.has_values for facts in batch),
    )


def merge_by_id(records: Iterable[Record]) -> tuple[Record, ...]:
    by_id = defaultdict(list)
    for record in records:
        by_id[record.id].append(record)
    return tuple(map(merge_all, by_id.values()))


def _merge_records(a: Mergeable, b: Mergeable) -> Mergeable:
    pairs = zip(astuple(a), astuple(b))  # noqa: B905
    return type(a)(
        *[x if x is y or y is None or x == y else y if x is None else _MERGERS[type(x)](x, y) for x, y in pairs]
    )


def _merge_maps(a: dict[K, T], b: dict[K, T]) -> dict[K, T]:
    merged = a | b
    for key in a.keys() & b.keys():
        merged[key] = merge(a[key], b[key])
    return merged


_MERGERS: defaultdict[type, Callable[..., Any]] = defaultdict(lambda: max)
_MERGERS |= dict.fromkeys((Access, RunFacts, JobFacts, DatasetFacts), _merge_records)
_MERGERS[dict] = _merge_maps
_MERGERS[tuple] = lambda a, b: tuple(sorted({*a, *b}))
_MERGERS[LastPartitions] = lambda a, b: LastPartitions(merge(a.values, b.values)[-STREAM_PARTITIONS:])
_MERGERS[Span] = lambda a, b: Span(min(a.first, b.first), max(a.last, b.last))
