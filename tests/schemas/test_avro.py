"""The `.avsc` files, checked with Apache's own library."""

import hashlib
import io
import json
from importlib.resources import files
from pathlib import Path

import avro.io
import avro.schema
import msgspec
import pytest

from tests.events import Record, captured, done, fleet_commits
from tests.stages import Stream
from wakeline.common import topics
from wakeline.schemas import codec, compatibility
from wakeline.schemas.codec import Codec, MalformedRecordError, NewerFormatError, versions
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.compatibility import incompatibilities
from wakeline.schemas.dead_letters import DEAD_LETTER
from wakeline.schemas.decisions import DECISION, Decision
from wakeline.schemas.definitions import LINEAGE, PYTHON, SCHEMA, SQL, SQL_USAGE, SqlText
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.observations import DRIFT_STATE, MONITOR_REQUEST, OBSERVATIONS, PENDING_ALERT, MonitorRequest

DEFINITIONS = SCHEMA, LINEAGE, SQL, SQL_USAGE, PYTHON
ALL = [COMMIT, DEAD_LETTER, FACTS.avro, DRIFT_STATE.avro, PENDING_ALERT, OBSERVATIONS.avro, MONITOR_REQUEST, DECISION]
ALL += DEFINITIONS
RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


def parsed(schema):
    return avro.schema.parse(json.dumps(schema))


@pytest.fixture(scope="module")
def samples():
    stream, commits = Stream(), fleet_commits()
    events = [*captured("fleet/spark.jsonl"), *captured("shop/airflow3.jsonl"), *captured("shop/dbt.jsonl")]
    events.append(done("task", 1, facets={"wakeline_python": {"version": 1, "steps": []}}))
    as_first_read = [msgspec.structs.replace(commit, exact_types=False) for commit in commits]
    facts = stream.feed(*events, *as_first_read, b"not JSON")
    outputs = stream.normaliser.events([Record.of(event) for event in events]).outputs
    found = {
        "commit": commits,
        "monitor_request": [MonitorRequest(1)],
        "decision": [Decision("ack", 1, "an incident"), Decision("mute", 2, subject="pattern", name="raw.*", until=3)],
        "dead_letter": stream.dead,
        "facts": [FACTS.avro.decode(FACTS.encode(part)) for part in facts],
        "memory": [DRIFT_STATE.decode(memory) for memory in stream.drift_states.values()],
        "notice": stream.pending_alerts,
        "observations": [OBSERVATIONS.avro.decode(out.value) for out in outputs if out.topic == topics.SCHEMAS],
    }
    return found | {
        kind.name: [d.open(kind) for d in facts[0].definitions if d.kind == kind.name] for kind in DEFINITIONS
    }


def test_every_released_schema_is_still_shipped_unchanged():
    """A change to a record is a new `.vN.avsc`, and a new line in released.json."""
    shipped = {
        file.name: parsed(json.loads(file.read_text())) for file in (files("wakeline.schemas") / "avro").iterdir()
    }
    assert {name: hashlib.sha256(s.canonical_form.encode()).hexdigest()[:16] for name, s in shipped.items()} == RELEASED
    assert {name.partition(".")[0] for name in shipped} == {kind.name for kind in ALL}


def test_the_newest_schemas_read_every_released_one(monkeypatch):
    assert list(incompatibilities()) == []
    old = versions("sql")[-1]
    newer = old | {"fields": [*old["fields"], {"name": "no_default", "type": "long"}]}
    monkeypatch.setattr(compatibility, "versions", lambda name: [old, newer] if name == "sql" else [old])
    assert list(incompatibilities()) == ["sql.v2.avsc can't read sql.v1.avsc: no_default"]


@pytest.mark.parametrize("kind", ALL, ids=lambda kind: kind.name)
def test_avro_reads_what_fastavro_wrote(kind, samples):
    schema = parsed(versions(kind.name)[-1])
    assert samples[kind.name]
    for record in samples[kind.name][:5]:
        data = kind.encode(record)
        assert data[:10] == b"\xc3\x01" + schema.fingerprint("CRC-64-AVRO")
        fields = avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(io.BytesIO(data[10:])))
        assert msgspec.convert(fields, kind.record) == kind.decode(data) == record


@pytest.mark.parametrize("kind", ALL, ids=lambda kind: kind.name)
def test_a_schema_has_every_field_of_its_record(kind):
    """fastavro would drop a field that the schema lacks, and say nothing."""

    def in_schema(part):
        own = (
            [(part["name"], [f["name"] for f in part["fields"]])] if isinstance(part, dict) and "fields" in part else []
        )
        inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        return own + [found for child in inner for found in in_schema(child)]

    _, components = msgspec.json.schema_components([kind.record])
    components.get("Definition", {}).get("properties", {}).pop("unused", None)  # set only in the graph
    components.get("SchemaObservation", {}).get("properties", {}).pop("exact_types", None)  # only in MessagePack
    fields = dict(in_schema(versions(kind.name)[-1])).values()  # Avro keeps a record's released name
    assert sorted(fields) == sorted(list(component["properties"]) for component in components.values())


def test_a_record_of_an_older_schema_gets_the_new_fields_defaults_and_an_older_reader_stops(monkeypatch):
    written, first = SQL.encode(SqlText(text="select 1")), versions("sql")[0]
    with monkeypatch.context() as patch:
        patch.setattr(codec, "versions", lambda _: [first])
        released = Codec("released_sql", SqlText)
        old = released.encode(SqlText(identifiers=("a",), star=True))
    assert SQL.decode(old) == SqlText(identifiers=("a",), star=True, text="")
    with pytest.raises(NewerFormatError, match="upgrade wakeline"):
        released.decode(written)


def test_drift_memories_open_in_every_version_and_a_later_one_stops_the_worker(samples):
    assert any(memory.reported for memory in samples["memory"])
    for memory in samples["memory"]:
        assert (
            DRIFT_STATE.decode(DRIFT_STATE.avro.encode(memory))
            == DRIFT_STATE.decode(DRIFT_STATE.encode(memory))
            == memory
        )
        assert DRIFT_STATE.decode(b"\x02" + DRIFT_STATE.encode(memory)[1:]) == memory
    with pytest.raises(NewerFormatError, match="upgrade wakeline"):
        DRIFT_STATE.decode(b"\x05")


def test_damaged_bytes_are_named_as_such(samples):
    for damaged in (b"", b"{}", FACTS.avro.encode(samples["facts"][0])[:200]):
        with pytest.raises(MalformedRecordError):
            FACTS.decode(damaged)
