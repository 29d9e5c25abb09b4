"""The arguments of each operation, as they travel. The fields have the names and order of its `Graph` method's."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import asdict

from wakeline.common.parse_time import parse_user_end, parse_user_time
from wakeline.schema_files import parse_schema
from wakeline.schemas.changes import Severity
from wakeline.schemas.columns import Column
from wakeline.schemas.errors import UsageError
from wakeline.schemas.incidents import Status
from wakeline.schemas.limits import WALK_NODES
from wakeline.schemas.plans import Hold

MOST_LISTED = 100_000
Name = Annotated[str, Meta(description="A name, or any unambiguous ending of it")]
Time = Annotated[str, Meta(description="`2026-12-01`, `2026-12-01T06:00Z`, or `3d` for three days ago")]
Limit = Annotated[int, Meta(ge=1, le=MOST_LISTED)]
Count = Annotated[int, Meta(ge=0, lt=2**62)]


class Request(msgspec.Struct, forbid_unknown_fields=True):
    def arguments(self) -> dict[str, Any]:
        """As the method takes them. Raises UsageError."""
        given = asdict(self)
        times = given.keys() & {"at", "since", "until"}
        return given | {name: parse_user_time(given[name]) if given[name] else None for name in times}


class ShowRequest(Request):
    name: Name
    namespace: str | None = None


class WalkRequest(ShowRequest):
    column: str | None = None
    depth: Count | None = None
    at: Time | None = None
    since: Time | None = None
    all: bool = False
    limit: Limit = WALK_NODES


class ChangesRequest(Request):
    since: Annotated[Time, Meta(min_length=1)]
    until: Time | None = None
    columns: bool = False


class HistoryRequest(ShowRequest):
    readers: bool = False
    limit: Limit = 1000


class WhyRequest(ShowRequest):
    at: Time | None = None
    since: Time | None = None


class ImpactRequest(ShowRequest):
    columns: list[str] | None = field(default=None, name="column")
    at: Time | None = None


class UnusedRequest(Request):
    name: Name | None = None
    namespace: str | None = None
    since: Time | None = None


class CheckRequest(ShowRequest):
    """A change to a table. `schema` is the whole new schema, in any JSON form that `wakeline check --schema` takes."""

    drop: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    retype: dict[str, str] = {}
    drop_table: bool = False
    schema: Any = None

    def arguments(self) -> dict[str, Any]:
        schema = self.schema
        try:
            if isinstance(schema, list) and schema and all(isinstance(c, dict) and c.get("path") for c in schema):
                schema = msgspec.convert(schema, list[Column])  # as `wakeline check --url` sends it
            elif schema is not None:
                schema = parse_schema(schema)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise UsageError(f"schema is not a schema: {error}") from None
        return asdict(self) | {"schema": schema}


class SqlCheckRequest(Request):
    """Each migration's SQL by its file's name, in the order that they run."""

    files: dict[str, str]
    namespace: str | None = None


class DbtCheckRequest(Request):
    """dbt's manifest.json with the change and, as `base`, without it."""

    manifest: Any
    base: Any = None
    namespace: str | None = None


class DbtImportRequest(Request):
    """dbt's manifest.json. With `wait`, the answer comes once the graph has it, or after `timeout` seconds."""

    manifest: Any
    namespace: str | None = None
    wait: bool = False
    timeout: float = 600


class TraceRequest(Request):
    tag: str


class TagRequest(Request):
    name: Name
    column: str
    tag: str
    namespace: str | None = None


class SearchRequest(Request):
    text: str = field(name="q")
    limit: Limit = 50


class JobsRequest(Request):
    namespace: str | None = None
    owner: str | None = None
    limit: Limit = 1000


class RunsRequest(Request):
    job: Name | None = None
    namespace: str | None = None
    state: str | None = None
    since: Time | None = None
    limit: Limit = 100


class _Filters(Request, kw_only=True):
    namespace: str | None = None
    severity: Severity = "info"
    owner: str | None = None
    since: Time | None = None
    limit: Limit = 1000


class AlertsRequest(_Filters):
    dataset: Name | None = None
    kind: str | None = None
    incident: str | None = None


class IncidentsRequest(_Filters):
    status: Status | None = None
    dataset: Name | None = None


class IncidentRequest(Request):
    id: str


class DecisionRequest(Request):
    """The body may be empty, since the id is in the path."""

    id: str = ""
    note: str = ""


class RecoverRequest(ShowRequest):
    version: Count | None = None
    since: Time | None = None
    until: Time | None = None


class GateRequest(Request):
    job: Name
    namespace: str | None = None
    hold: tuple[Hold, ...] = ()


class UnmuteRequest(ShowRequest):
    """A dataset, a pattern of datasets or a job, and perhaps one column and one kind of alert."""

    column: str | None = None
    kind: str | None = None


class MuteRequest(UnmuteRequest):
    """What to mute. `until` is a date, which is included, a time, or a duration such as `3d`."""

    until: str | None = None
    reason: str = ""

    def arguments(self) -> dict[str, Any]:
        return asdict(self) | {"until": None if self.until is None else parse_user_end(self.until)}
