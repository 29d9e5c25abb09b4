"""Makes templates, and turns the events that use them back into ordinary facts.

A template is the MessagePack of an event's facts, with placeholders where its times would be. The facts of any event
like it are then had by replacing a few bytes. Merging keeps only the first and last time of anything, so what is said
alike of a job or a dataset is decoded once for a whole batch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from wakeline.schemas import ids
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts import (
    Access,
    DatasetFacts,
    Facts,
    JobFacts,
    Repeat,
    RunFacts,
    Template,
    Text,
    merge,
    merge_by_id,
    order_key,
    time_of,
)

FIRST, LAST = 0x00FF_FFFF_FFFF_0000, 0x00FF_FFFF_FFFF_1000
"""The placeholders. They and their order keys contain the byte FF, which no UTF-8 text does."""

Accesses = tuple[dict[str, Access], dict[str, Access]]
"""A run's inputs and outputs."""

_encode = msgpack.Encoder().encode
_decode_job, _decode_dataset = msgpack.Decoder(JobFacts).decode, msgpack.Decoder(DatasetFacts).decode
_decode_accesses = msgpack.Decoder(Accesses).decode
_FIRST, _LAST, _LAST_KEY = _encode(FIRST), _encode(LAST), _encode(order_key(LAST))


class _Repeats(NamedTuple):
    """The events of a batch that have one template."""

    template: Template
    events: list[Repeat]
    first: int
    last_key: int


def make_template(job: JobFacts, phase: str, sql: str | None, facts: Facts, accesses: Accesses) -> Template:
    """`facts` are those of two equal events, at FIRST and at LAST. `accesses` are those of the one at LAST."""

    def packed(value: object) -> bytes:  # the same for every phase
        return _encode(value).replace(_encode(order_key(LAST, phase)), _LAST_KEY)

    jobs, datasets = tuple(map(packed, facts.jobs)), tuple(map(packed, facts.datasets))
    content = job, phase, sql, jobs, datasets, packed(accesses), facts.definitions
    return Template(ids.make_id(ids.DEFINITION, content), *content)


def expand(batch: Sequence[Facts]) -> Facts:
    """Merge the batch into one record that uses no templates. Raises MalformedRecordError."""
    try:
        parts = [*batch, _facts_of(list(_by_template(batch)))]
    except (DecodeError, KeyError) as error:
        raise MalformedRecordError(f"a damaged facts record: a template can't be used: {error}") from None
    return Facts(
        runs=merge_by_id(run for facts in parts for run in facts.runs),
        jobs=merge_by_id(job for facts in parts for job in facts.jobs),
        datasets=merge_by_id(dataset for facts in parts for dataset in facts.datasets),
        definitions=tuple({definition.id: definition for facts in parts for definition in facts.definitions}.values()),
        commits=tuple(commit for facts in batch for commit in facts.commits),
        duplicates=sum(facts.duplicates for facts in batch),
        has_values=any(facts.has_values for facts in batch),
    )


def with_accesses(run: RunFacts, accesses: Accesses) -> RunFacts:
    """Add these to what the run already says of its datasets."""
    inputs, outputs = accesses
    return replace(
        run,
        inputs=merge(inputs, run.inputs) if run.inputs else inputs,
        outputs=merge(outputs, run.outputs) if run.outputs else outputs,
    )


def _by_template(batch: Sequence[Facts]) -> Iterator[_Repeats]:
    templates, events = {template.id: template for facts in batch for template in facts.templates}, defaultdict(list)
    for facts in batch:
        for repeat in facts.repeats:
            events[repeat.template].append(repeat)
    for template_id, own in events.items():
        template, times = templates[template_id], [repeat.at for repeat in own]
        yield _Repeats(template, own, min(times), order_key(max(times), template.phase))


def _facts_of(groups: Sequence[_Repeats]) -> Facts:
    jobs = _each_once((packed, group) for group in groups for packed in group.template.jobs)
    datasets = _each_once((packed, group) for group in groups for packed in group.template.datasets)
    return Facts(
        runs=tuple(
            with_accesses(event.run, _decode_accesses(_dated(template.accesses, order_key(event.at, template.phase))))
            for template, events, _, _ in groups
            for event in events
        ),
        jobs=(*map(_decode_job, jobs), *(_latest_sql(group) for group in groups if group.template.sql is not None)),
        datasets=tuple(map(_decode_dataset, datasets)),
        definitions=tuple(definition for group in groups for definition in group.template.definitions),
    )


def _each_once(records: Iterable[tuple[bytes, _Repeats]]) -> Iterator[bytes]:
    """Each distinct record, with the first and last time of all the events that have it."""
    times: dict[bytes, tuple[int, int]] = {}
    for packed, (_, _, first, last_key) in records:
        known = times.get(packed)
        times[packed] = (min(first, known[0]), max(last_key, known[1])) if known else (first, last_key)
    return (_dated(packed.replace(_FIRST, _encode(first)), last_key) for packed, (first, last_key) in times.items())


def _latest_sql(group: _Repeats) -> JobFacts:
    template, last = group.template, time_of(group.last_key)
    texts = (template.sql if event.sql is None else event.sql for event in group.events if event.at == last)
    return replace(template.job, sql=Text(group.last_key, max(text or "" for text in texts)))


def _dated(packed: bytes, key: int) -> bytes:
    return packed.replace(_LAST_KEY, _encode(key)).replace(_LAST, _encode(time_of(key)))
