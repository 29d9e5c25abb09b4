"""Facts and node states carry a version, so that a reader never silently drops what a newer writer added."""

import hashlib
import json

import msgspec
import pytest

from wakeline.schemas import run_compression
from wakeline.schemas.codec import NewerFormatError
from wakeline.schemas.facts import Facts, RunFacts, Span, Text
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.formats import FORMAT
from wakeline.schemas.node_state import (
    StateDecoder,
    StoredCommit,
    StoredDataset,
    StoredJob,
    StoredLineage,
    StoredRun,
    StoredUse,
    pack,
)
from wakeline.schemas.observations import OBSERVATIONS, ObservationBatch, PackedObservations

RUN = RunFacts("a1", "b1", "run")


def test_facts_of_a_newer_format_stop_their_reader():
    packed = FACTS.avro.decode(FACTS.encode(Facts(runs=(RUN,))))
    with pytest.raises(NewerFormatError, match=f"a facts record has format {FORMAT + 1}.*upgrade wakeline"):
        FACTS.decode(FACTS.avro.encode(msgspec.structs.replace(packed, format=FORMAT + 1)))


def test_a_state_of_a_newer_format_stops_its_reader():
    packed = pack(StoredRun(RUN))
    assert StateDecoder(StoredRun).decode(packed) == StoredRun(RUN)
    with pytest.raises(NewerFormatError, match="upgrade wakeline"):
        StateDecoder(StoredRun).decode(bytes([FORMAT + 1]) + packed[1:])


def test_a_compressed_run_needs_the_dictionary_that_it_was_stored_with():
    stored = bytes.fromhex("028387141b30a416251a82826a51922134ac16032948683132818348181e4268010300")
    run = RunFacts("a1", "b1", "run", span=Span(1, 2), source="airflow", end=Text(19, "COMPLETE"))
    assert StateDecoder(StoredRun).decode(stored) == StoredRun(run)
    assert hashlib.sha256(run_compression._DICTIONARY).hexdigest()[:16] == "8ec9256b54d7ffd0"


def test_observations_of_a_newer_format_stop_their_reader():
    with pytest.raises(NewerFormatError, match="upgrade wakeline"):
        OBSERVATIONS.decode(OBSERVATIONS.avro.encode(PackedObservations((), b"?", FORMAT + 1)))


def test_the_stored_fields_change_only_with_the_format():
    """If the format has been released, raise FORMAT and add an upgrade. Then record the new hash here."""

    def fields(kind):
        if isinstance(kind, msgspec.inspect.StructType):
            return [(field.encode_name, fields(field.type)) for field in kind.fields]
        inner = (getattr(kind, name, ()) for name in ("types", "item_types", "item_type", "key_type", "value_type"))
        return [type(kind).__name__, *(fields(t) for ts in inner for t in (ts if isinstance(ts, tuple) else [ts]))]

    kinds = msgspec.inspect.multi_type_info(
        [StoredRun, StoredJob, StoredDataset, StoredCommit, StoredUse, StoredLineage, Facts, ObservationBatch]
    )
    digest = hashlib.sha256(json.dumps(list(map(fields, kinds))).encode()).hexdigest()[:16]
    assert (FORMAT, digest) == (3, "f58a43ac87741f5d")
