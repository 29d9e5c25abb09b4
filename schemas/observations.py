"""The records of the drift stage: its input, its state for each dataset, and the pending alerts that it sends.

A field or codec that is given another name here is stored under that one, as the first release wrote it.
"""

from __future__ import annotations

import zlib

from msgspec import DecodeError, Struct, field, msgpack
from msgspec.structs import replace

from wakeline.schemas import ids
from wakeline.schemas.changes import Change, Severity
from wakeline.schemas.codec import MARKER, Codec, MalformedRecordError, NewerFormatError, deflated, inflated
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import Check
from wakeline.schemas.formats import FORMAT, require_known


class SchemaObservation(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """A trusted report of a dataset's whole schema, read up to `max_staleness` seconds before `at`.

    One that was dated after Kafka received it has that moment as its `at`, and `ahead` is the difference.
    """

    source: str
    at: int
    schema: str
    max_staleness: int = field(default=0, name="doubt")
    job_namespace: str = ""
    job_name: str = ""
    run_id: str = ""
    table_id: str = ""
    version: int = -1
    received_at: int = 0  # 0 if unknown
    ahead: int = 0
    exact_types: bool = False  # as in its Commit

    def received(self, at: int) -> SchemaObservation:
        return replace(self, at=min(self.at, at), received_at=at, ahead=max(0, self.at - at))


class ReportedChange(Struct, frozen=True, order=True):
    """A change that an alert has reported. It happened after `since` and by `at`."""

    at: int
    since: int
    subject: str
    what: str


class CheckResult(Struct, frozen=True, order=True):
    """A quality check's result, and who reported it."""

    at: int
    check: Check
    source: str
    job_namespace: str
    job_name: str
    run_id: str
    unnamed: bool = False  # it has only the name of its kind, so its job tells it from others of that kind


class DatasetObservations(Struct, frozen=True, gc=False):
    """The schemas and check results that one batch of events or commits gives for one dataset."""

    namespace: str
    name: str
    observations: tuple[SchemaObservation, ...] = field(default=(), name="sightings")
    schemas: tuple[Definition, ...] = ()
    results: tuple[CheckResult, ...] = ()
    failed_runs: tuple[str, ...] = ()  # they wrote nothing, even if a COMPLETE follows their FAIL


class ObservationBatch(Struct, frozen=True, omit_defaults=True):
    """One batch's observations of the datasets that belong to one partition."""

    datasets: tuple[DatasetObservations, ...]
    forgotten: tuple[str, ...] = ()  # the ids of those whose drift state is to be deleted


def partition_of(namespace: str, name: str, partitions: int) -> int:
    """A dataset's partition of the schemas topic, and so of the drift state."""
    return zlib.crc32(f"{namespace}\0{name}".encode()) % partitions


class PackedObservations(Struct, frozen=True):
    """The Avro record. `packed` is the MessagePack of an ObservationBatch, and `format` is its version."""

    datasets: tuple[DatasetObservations, ...]  # only format 1 has them here
    packed: bytes = b""
    format: int = FORMAT


class DriftState(Struct, frozen=True, omit_defaults=True, gc=False):
    """The drift stage's state for one dataset. Observations from before `horizon` are ignored."""

    observations: tuple[SchemaObservation, ...] = field(default=(), name="sightings")
    schemas: tuple[Definition, ...] = ()
    reported: tuple[ReportedChange, ...] = field(default=(), name="told")
    results: tuple[CheckResult, ...] = ()
    horizon: int | None = None
    read_to: int = 0  # the offset after the last record of `wakeline.schemas` that it has taken in
    failed_runs: tuple[str, ...] = ()


class PendingAlert(Struct, frozen=True):
    """An alert whose impact is not yet known. It happened after `since` and was first seen `at`."""

    id: str
    kind: str  # one of alerts.KINDS
    namespace: str
    name: str
    since: int
    at: int
    source: str = ""
    job_namespace: str = ""
    job_name: str = ""
    run_id: str = ""
    version: int | None = None
    changes: tuple[Change, ...] = ()
    # The rest is for the kinds that have no changes.
    rule: str = ""
    summary: str = ""
    columns: tuple[str, ...] = ()
    worst: Severity = "breaking"
    details: str = "{}"  # a JSON object

    def halves(self) -> list[PendingAlert]:
        """Split it in two, for when it has too many changes for one record."""
        middle = len(self.changes) // 2
        parts = self.changes[:middle], self.changes[middle:]
        return [
            replace(self, id=ids.make_id(ids.ALERT, self.id, [*map(Change.identity, part)]), changes=part)
            for part in parts
        ]


class MonitorRequest(Struct, frozen=True):
    """Asks the alert sink to run its monitors now or, with `incidents`, to announce the incidents now.

    The sink commits the request once that is done.
    """

    at: int
    incidents: bool = False
    more_may_come: bool = False  # what has been sent may be only a part of the history


class _ObservationsCodec:
    """MessagePack inside Avro, as for facts, since nearly every event has observations."""

    avro = Codec("observations", PackedObservations)
    _decoder = msgpack.Decoder(ObservationBatch)

    def encode(self, batch: ObservationBatch) -> bytes:
        return self.avro.encode(PackedObservations((), deflated(msgpack.encode(batch))))

    def decode(self, data: bytes) -> ObservationBatch:
        """Raises MalformedRecordError or NewerFormatError."""
        record = self.avro.decode(data)
        require_known(record.format, "an observations record")
        try:
            return self._decoder.decode(inflated(record.packed)) if record.packed else ObservationBatch(record.datasets)
        except DecodeError as error:
            raise MalformedRecordError(f"a damaged observations record: {error}") from None


class _DriftStateCodec:
    """A version byte and MessagePack, since a state is read and written for nearly every event. Version 1 is Avro."""

    avro = Codec("memory", DriftState)
    _VERSION = b"\x04"
    _READABLE = (b"\x02", b"\x03", _VERSION)  # version 3 added fields, and 4 compression
    _decoder = msgpack.Decoder(DriftState)

    def encode(self, state: DriftState) -> bytes:
        return self._VERSION + deflated(msgpack.encode(state))

    def decode(self, data: bytes) -> DriftState:
        """Raises NewerFormatError."""
        if data.startswith(MARKER):
            return self.avro.decode(data)
        if not data.startswith(self._READABLE):
            raise NewerFormatError(f"the drift state has the unknown version {data[:1].hex()}: upgrade wakeline")
        return self._decoder.decode(inflated(data[1:]))


OBSERVATIONS = _ObservationsCodec()
DRIFT_STATE = _DriftStateCodec()
PENDING_ALERT = Codec("notice", PendingAlert)
MONITOR_REQUEST = Codec("monitor_request", MonitorRequest)
