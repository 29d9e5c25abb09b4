"""Parses an event's JSON. Most events repeat their job and datasets byte for byte, so each distinct one is cached."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import msgspec
import orjson
from cachetools import RRCache
from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from wakeline.domain.result_cache import recall
from wakeline.schemas import limits
from wakeline.schemas.events import RETIRE_FACET, Json, canonical_json, check_count, load, open_envelope, require_name
from wakeline.stream_app.extract.access import PER_RUN_FACETS
from wakeline.stream_app.extract.dataset import ParsedDataset, parse_dataset
from wakeline.stream_app.extract.facets import get_dict
from wakeline.stream_app.extract.job import ParsedJob, parse_job, with_dialect
from wakeline.stream_app.extract.naming import Namer

P = TypeVar("P", ParsedJob, ParsedDataset)

_CACHE_BYTES, _ENTRY_BYTES = 112 << 20, 700
_UNCACHED_FACETS = PER_RUN_FACETS | {"wakeline_shed", RETIRE_FACET}
_NULL = Raw(b"null")


class Part(msgspec.Struct, Generic[P], frozen=True, gc=False):
    """The job, or one dataset, of an event."""

    parsed: P | None  # None if the settings exclude it
    json: Json  # only its namespace and name, where `parsed` holds all that it says
    digest: str = ""
    key: bytes = b""  # a hash of the JSON that `parsed` comes from


class ParsedEvent(NamedTuple):
    at: int
    phase: str
    producer: str
    run: Json | None
    job: Part[ParsedJob] | None
    inputs: list[Part[ParsedDataset]]
    outputs: list[Part[ParsedDataset]]  # a DatasetEvent's dataset is its one output
    content: bytes  # equal for copies of the event, however they are spaced, ordered or escaped


class _RawEvent(msgspec.Struct, forbid_unknown_fields=True, rename="camel", gc=False):
    """The usual kind of event, with its large parts left undecoded."""

    event_time: str
    job: Raw
    event_type: str | None = None
    producer: str | None = None
    schema_url: str | None = msgspec.field(default=None, name="schemaURL")
    run: Raw = _NULL
    inputs: list[Raw] | None = None
    outputs: list[Raw] | None = None


_decode_raw = msgspec.json.Decoder(_RawEvent).decode


class _PartCache(Generic[P]):
    """Parses one kind of part, and remembers the results."""

    def __init__(self, parse: Callable[[Json], P | None], where: str, max_bytes: int) -> None:
        self._parse: Callable[[Json], P | None] = parse
        self._where = where
        # Eviction is random. Schedules repeat in a cycle, so the least recently used part is the next one wanted.
        self._parts: RRCache[bytes, Part[P]] = RRCache(max_bytes, getsizeof=_size_of)

    def from_bytes(self, raw: Raw, keep_json: bool = False) -> Part[P]:
        key = xxh3_128_digest(raw)
        if not keep_json and (part := self._parts.get(key)):
            return part
        value = require_name(load(bytes(raw)), self._where)
        digest = xxh3_128_hexdigest(canonical_json(value))
        if keep_json or self._has_more_than_is_parsed(value):
            return replace(self.from_json(value), digest=digest)
        return self._remember(key, Part(self._parse(value), _name_of(value), digest, key))

    def from_json(self, value: Json) -> Part[P]:
        facets = {name: facet for name, facet in get_dict(value, "facets").items() if name not in PER_RUN_FACETS}
        lasting = _name_of(value) | {"facets": facets}
        key = xxh3_128_digest(orjson.dumps(lasting), seed=1)
        part = self._parts.get(key) or self._remember(key, Part(self._parse(lasting), {}))
        return Part(part.parsed, value, key=key)

    def _has_more_than_is_parsed(self, value: Json) -> bool:
        facets = get_dict(value, "facets")
        own = "lineage" in facets if self._where == "job" else value.get("inputFacets") or value.get("outputFacets")
        return bool(own) or not _UNCACHED_FACETS.isdisjoint(facets)

    def _remember(self, key: bytes, part: Part[P]) -> Part[P]:
        with suppress(ValueError):  # larger than the whole cache
            self._parts[key] = part
        return part


class EventParser:
    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._jobs = _PartCache(partial(parse_job, namer=namer), "job", _CACHE_BYTES // 4)
        self._inputs, self._outputs = (
            _PartCache(partial(_recall_dataset, is_output=is_output, namer=namer), where, _CACHE_BYTES // share)
            for is_output, where, share in ((False, "each of inputs", 4), (True, "each of outputs", 2))
        )

    def parse(self, data: bytes) -> ParsedEvent:
        """Raises RejectedError."""
        event = self._parse(data)
        if event.job and (job := event.job.parsed) and job.query:
            namespaces = (part.parsed.name.namespace for part in (*event.inputs, *event.outputs) if part.parsed)
            return event._replace(job=replace(event.job, parsed=with_dialect(job, namespaces, self._namer)))
        return event

    def _parse(self, data: bytes) -> ParsedEvent:
        limits.check_json(data)
        try:
            raw = _decode_raw(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            try:
                raw = _decode_raw(canonical_json(load(data)))
            except msgspec.ValidationError:
                return self._parse_unusual(data)
        if raw.job == _NULL or not (job := self._jobs.from_bytes(raw.job)).parsed:
            return self._parse_unusual(data)
        header = {"eventTime": raw.event_time, "eventType": raw.event_type, "producer": raw.producer}
        envelope = open_envelope(header | {"run": load(bytes(raw.run)), "job": job.json})
        keep_json = "lineage" in get_dict(job.json, "facets")  # explicit lineage refers to the datasets' own facets
        sides = []
        for cache, side, datasets in ((self._inputs, "inputs", raw.inputs), (self._outputs, "outputs", raw.outputs)):
            check_count(datasets or (), side)
            sides.append([cache.from_bytes(dataset, keep_json) for dataset in datasets or () if dataset != _NULL])
        digests = [[part.digest for part in side] for side in sides]
        content = canonical_json([header | {"run": envelope.run}, raw.schema_url, job.digest, *digests])
        return ParsedEvent(
            envelope.at, envelope.phase, envelope.producer, envelope.run, job, sides[0], sides[1], content
        )

    def _parse_unusual(self, data: bytes) -> ParsedEvent:
        """A DatasetEvent, an event with fields of its own, one of an excluded job, or one that will be refused."""
        event = load(data)
        content, envelope = canonical_json(event), open_envelope(event)
        job = self._jobs.from_json(envelope.job) if envelope.job else None
        excluded = job is not None and job.parsed is None
        inputs = [] if excluded else list(map(self._inputs.from_json, envelope.inputs))
        outputs = [] if excluded else list(map(self._outputs.from_json, envelope.outputs))
        return ParsedEvent(envelope.at, envelope.phase, envelope.producer, envelope.run, job, inputs, outputs, content)


def _recall_dataset(dataset: Json, is_output: bool, namer: Namer) -> ParsedDataset | None:
    parse = partial(parse_dataset, dataset, is_output, namer)
    if "schema" not in get_dict(dataset, "facets"):  # then parsing is quicker than looking it up
        return parse()
    return recall((xxh3_128_digest(orjson.dumps(dataset), namer.rules_hash), is_output), parse)


def _name_of(value: Json) -> Json:
    return {"namespace": value["namespace"], "name": value["name"]}


def _size_of(part: Part[P]) -> int:
    return _ENTRY_BYTES + len(msgspec.msgpack.encode(part))
