"""Reads the facts records of format 2, in which an event like an earlier one was a template's id and its own run.

A template is the MessagePack of an event's facts, with placeholders for its times. In a backlog, each stream worker
sent a series of records that shared their templates, so a record may need some from before it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from cachetools import LRUCache
from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import Access, DatasetFacts, Facts, JobFacts, RunFacts, Text, merge, merge_facts, order_key
from wakeline.schemas.facts_codec import FACTS

_FORMAT = 2
_FIRST_TIME, _LAST_TIME = 0x00FF_FFFF_FFFF_0000, 0x00FF_FFFF_FFFF_1000  # the placeholders
_SERIES_AT_ONCE = 8


class _Template(Struct, frozen=True, array_like=True):
    id: str
    job: JobFacts  # only its name
    phase: str
    sql: str | None
    jobs: tuple[bytes, ...]
    datasets: tuple[bytes, ...]
    accesses: bytes  # the run's inputs and outputs
    definitions: tuple[Definition, ...]


class _Repeat(Struct, frozen=True, array_like=True):
    template: str
    at: int
    run: RunFacts
    sql: str | None = None  # where its literals differ from the template's


class _Record(Struct, frozen=True):
    templates: tuple[_Template, ...] = ()
    repeats: tuple[_Repeat, ...] = ()
    series: tuple[str, int] | None = None  # the worker, and the offset at or after which it starts


class TemplateReader:
    """`earlier` gives the records from an offset up to the one in hand, and raises MalformedRecordError if it can't."""

    def __init__(self, earlier: Callable[[KafkaRecord, int], Iterable[KafkaRecord]]) -> None:
        self._earlier = earlier
        self._by_series: LRUCache[tuple[str, int], dict[str, _Template]] = LRUCache(_SERIES_AT_ONCE)

    def with_repeats(self, facts: Facts, record: KafkaRecord) -> Facts:
        """Add to a record's plain facts those of its repeated events. Raises MalformedRecordError."""
        own = _decode(record.value)
        known = self._by_series.setdefault(own.series, {}) if own.series else {}
        known.update((template.id, template) for template in own.templates)
        wanted = {repeat.template for repeat in own.repeats}
        if own.series and not wanted <= known.keys():
            for earlier in self._earlier(record, own.series[1]):
                with suppress(MalformedRecordError):  # it has had its dead letter
                    if (other := _decode(earlier.value)).series == own.series:
                        known.update((template.id, template) for template in other.templates)
                if wanted <= known.keys():  # a replayed dead letter may be days after its series
                    break
        try:
            repeated = [_facts_of(known[repeat.template], repeat) for repeat in own.repeats]
        except (DecodeError, KeyError) as error:
            raise MalformedRecordError(f"a damaged facts record: a template can't be used: {error}") from None
        return replace(merge_facts([facts, *repeated]), received_at=facts.received_at)


def _decode(value: bytes) -> _Record:
    packed = FACTS.avro.decode(value)
    try:
        return msgpack.decode(packed.states, type=_Record) if packed.format == _FORMAT else _Record()
    except DecodeError as error:
        raise MalformedRecordError(f"a damaged facts record: {error}") from None


def _facts_of(template: _Template, repeat: _Repeat) -> Facts:
    key = order_key(repeat.at, template.phase)

    def dated(packed: bytes) -> bytes:
        for placeholder, time in ((_FIRST_TIME, repeat.at), (_LAST_TIME, repeat.at), (order_key(_LAST_TIME), key)):
            packed = packed.replace(msgpack.encode(placeholder), msgpack.encode(time))
        return packed

    inputs, outputs = msgpack.decode(dated(template.accesses), type=tuple[dict[str, Access], dict[str, Access]])
    jobs = [msgpack.decode(dated(packed), type=JobFacts) for packed in template.jobs]
    if template.sql is not None:
        jobs.append(replace(template.job, sql=Text(key, template.sql if repeat.sql is None else repeat.sql)))
    run = repeat.run
    return Facts(
        runs=(replace(run, inputs=merge(inputs, run.inputs), outputs=merge(outputs, run.outputs)),),
        jobs=tuple(jobs),
        datasets=tuple(msgpack.decode(dated(packed), type=DatasetFacts) for packed in template.datasets),
        definitions=template.definitions,
    )
