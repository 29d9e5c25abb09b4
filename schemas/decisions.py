"""What a person has told wakeline, as it is kept on `wakeline.decisions`."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from wakeline.schemas import ids
from wakeline.schemas.codec import Codec
from wakeline.schemas.times import to_datetime

CLOSING = ("resolve", "expected")
"""The kinds of decision that resolve an incident."""


class Decision(Struct, frozen=True):
    """Datasets and jobs are given by name, since naming rules change their ids. Times are in microseconds."""

    # mute, unmute, retire, forget or dbt; of an incident, ack, note, resolve, reopen or expected; or tag, stop or untag
    kind: str
    at: int
    incident: str = ""
    note: str = ""
    by: str = ""
    subject: str = ""  # what `namespace` and `name` stand for: a dataset, a job, a namespace or a pattern
    namespace: str = ""
    name: str = ""
    node: str = ""  # the subject's id, in place of a name that graph format 1 did not keep
    column: str = ""
    alert_kind: str = ""
    until: int | None = None
    tag: str = ""
    project: str = ""  # of dbt
    notes: str = ""  # the JSON of what `dbt import` took from it for this dataset
    severity: str = ""  # of the incident, when it was acknowledged

    @property
    def key(self) -> str:
        """Its key in Kafka, and its node's id. Of the decisions that share one, only the latest counts."""
        kind = {"unmute": "mute", "stop": "tag", "untag": "tag"}.get(self.kind, self.kind)
        about = self.incident, self.subject, self.namespace, self.name, self.node, self.column, self.alert_kind
        written = self.at if self.kind == "note" else 0  # a note replaces no other
        return ids.make_id(ids.DECISION, kind, *about, self.tag, *filter(None, [self.project, written]))


DECISION = Codec("decision", Decision)


class MuteInForce(Struct, frozen=True):
    """A mute, as `wakeline mutes` lists it. An empty `column` or `kind` means all."""

    subject: str  # dataset, job or pattern
    namespace: str
    name: str
    column: str
    kind: str
    until: datetime | None
    reason: str
    from_settings: bool = False
    by: str = ""

    @classmethod
    def of(cls, mute: Decision) -> MuteInForce:
        until = None if mute.until is None else to_datetime(mute.until)
        return cls(mute.subject, mute.namespace, mute.name, mute.column, mute.alert_kind, until, mute.note, by=mute.by)
