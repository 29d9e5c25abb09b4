"""An incident: the shape of its JSON, the state that the graph keeps of it, and the record that announces it."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from msgspec import Struct

from wakeline.schemas.alerts import Alert, Name
from wakeline.schemas.changes import Severity

Status = Literal["open", "acknowledged", "resolved"]
STATUSES: tuple[Status, ...] = ("open", "acknowledged", "resolved")


class Action(Struct, frozen=True):
    """What a person has said of an incident."""

    kind: str  # ack, note, resolve, reopen or expected
    at: datetime
    note: str = ""
    by: str = ""


class Incident(Struct, frozen=True):
    """The alerts that share a cause. Other programs read this, so add fields and change none."""

    id: str
    status: Status
    severity: Severity
    opened_at: datetime
    resolved_at: datetime | None
    cause: str  # the id of the alert at its root
    alerts: tuple[str, ...]
    title: str
    owners: tuple[str, ...]
    muted: bool = False  # every one of its alerts is
    actions: tuple[Action, ...] = ()


class IncidentProblem(Struct, omit_defaults=True, kw_only=True):
    """One thing that is wrong. It stands for an alert and all that repeat it. Times are in microseconds."""

    alert: str
    kind: str
    severity: Severity
    dataset: Name
    title: str
    owners: tuple[str, ...] = ()
    learned: bool = False
    muted: bool = False
    unmuted_at: int = 0  # when a mute ended while it was still wrong
    other_datasets: tuple[Name, ...] = ()
    # A mute may name any of these.
    aliases: tuple[Name, ...] = ()
    columns: tuple[str, ...] = ()
    jobs: tuple[Name, ...] = ()  # its job, and those above it
    since: int  # it began after this
    first: int
    last: int
    recovered_at: int | None = None
    # Problems are related through keys, such as `failure:<job id>`.
    own_keys: tuple[str, ...] = ()  # a repeat has these too
    cause_keys: tuple[str, ...] = ()  # a problem that explains one of these is its cause; the likeliest is first
    explains: tuple[str, ...] = ()
    # The rest shows when it has recovered.
    job: str = ""
    parent_run: str = ""  # of a mapped task, whose other instances prove nothing
    monitor: str = ""
    check: tuple[str, str] | None = None  # its name and column
    error: str = ""
    rule: str = ""  # if it was found in a Delta log
    spoiled: tuple[str, ...] = ()  # the monitors of the tables that are still to be mended
    reverts: dict[str, str] = {}  # by column, what it has to be again for the change to be undone
    failing: dict[str, int | None] = {}  # the jobs that it breaks, each with the time that it was seen to be mended
    carrying: dict[str, int | None] = {}  # the jobs that pass it on, each with the time of its next success


class IncidentState(Struct, omit_defaults=True):
    id: str
    problems: list[IncidentProblem]  # the cause is first
    merged: list[str] = []  # the ids of incidents that turned out to be part of this one
    reopened_at: int = 0
    migrated: bool = False  # all its alerts are from before there were incidents, so nobody is told of it


class Told(Struct, frozen=True):
    """What one route has heard of an incident."""

    status: Status
    severity: Severity
    owners: tuple[str, ...]
    problems: int = 0  # how many
    missed: bool = False  # a mute stopped a message on its way, so the incident is to be announced again


class Announced(Struct, frozen=True):
    """What the routes have heard of an incident, by their names, as it was after its change at `changed_at`."""

    changed_at: int = 0
    routes: dict[str, Told] = {}


Event = Literal["opened", "worsened", "widened", "reopened", "acknowledged", "resolved", "merged", "updated", "unmuted"]
"""Only a Slack bot gets `updated`. Only a route for alerts gets `unmuted`, as the alert that is the cause."""


class News(Struct, frozen=True):
    """What a route is told of an incident."""

    event: Event
    incident: Incident
    cause: Alert  # with the impact of the incident's latest alerts added to its own
    followed_by: tuple[str, ...] = ()  # a line for each other problem
    still_stale: tuple[str, ...] = ()  # once it is resolved: the jobs downstream that have not run since

    @property
    def is_only_an_edit(self) -> bool:
        """Whether it is not worth a message of its own to people."""
        return self.event in ("updated", "merged")


Message = Alert | News


class Announcement(Struct, frozen=True):
    """A record of `wakeline.incidents`."""

    events: dict[str, Event]  # by the route that is to hear of it
    announced: Announced
    incident: Incident
    cause: Alert
    followed_by: tuple[str, ...] = ()
    version: Literal[1] = 1
    followed_by_route: dict[str, tuple[str, ...]] = {}  # with the route's own problems first
    still_stale: tuple[str, ...] = ()

    def news_for(self, route: str) -> Message | None:
        if (event := self.events.get(route)) is None or event == "unmuted":
            return self.cause if event else None
        followed_by = self.followed_by_route.get(route, self.followed_by)
        return News(event, self.incident, self.cause, followed_by, self.still_stale)
