"""Gives a facts record back what was sent before it: the templates of its series, or its other parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache
from msgspec.structs import replace

from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts import Facts, Part, Series, Template
from wakeline.schemas.facts_codec import FACTS

_WORKERS, _IDLE_SECONDS = 256, 120
_EXPIRED = "it needs an earlier facts record that has expired: try `wakeline rebuild`"


@dataclass
class _Received:
    series: Series
    templates: dict[str, Template] = field(default_factory=dict)
    read_to: int = 0  # the offset up to which the series has been read again


class FactsReader:
    """Keeps the templates of each stream worker's latest series.

    `read` gives a range of a partition's records, or none if the first of them has expired.
    """

    def __init__(self, read: Callable[[tuple[str, int], range], Iterable[KafkaRecord]]) -> None:
        self._read = read
        self._by_worker: TTLCache[str, _Received] = TTLCache(_WORKERS, _IDLE_SECONDS)

    def decode(self, record: KafkaRecord) -> Facts:
        """Gives facts that can be applied alone. Raises MalformedRecordError, NewerFormatError or UnreachableError."""
        facts = FACTS.decode(record.value)
        if part := facts.part:
            facts = self._joined(part, record) if part.number == part.count else Facts()
        if (series := facts.series) is None:
            return facts
        received = self._by_worker.get(series.worker)
        received = self._by_worker[series.worker] = (
            received if received and received.series == series else _Received(series)
        )
        known, wanted = received.templates, {repeat.template for repeat in facts.repeats}
        known.update((template.id, template) for template in facts.templates)
        if not wanted <= known.keys():  # as after a restart
            self._read_again(received, record, wanted)
        if not wanted <= known.keys():
            raise MalformedRecordError(_EXPIRED)
        return replace(facts, templates=tuple(known[template] for template in wanted), series=None)

    def _joined(self, last: Part, record: KafkaRecord) -> Facts:
        """The earlier parts are read again and not remembered, so a restart between them loses nothing."""
        found = {last.number: last.data}
        for earlier in self._read((record.topic, record.partition), range(last.start, record.offset)):
            with suppress(MalformedRecordError):
                if (part := FACTS.decode(earlier.value).part) and (part.whole, part.count) == (last.whole, last.count):
                    found[part.number] = part.data
            if len(found) == last.count:
                return FACTS.decode(b"".join(found[number] for number in sorted(found)))
        raise MalformedRecordError(_EXPIRED)

    def _read_again(self, received: _Received, record: KafkaRecord, wanted: set[str]) -> None:
        offsets = range(max(received.series.start, received.read_to), record.offset)
        for earlier in self._read((record.topic, record.partition), offsets):
            with suppress(MalformedRecordError):  # it has had its dead letter
                if (facts := FACTS.decode(earlier.value)).series == received.series:
                    received.templates.update((template.id, template) for template in facts.templates)
            received.read_to = earlier.offset + 1
            if wanted <= received.templates.keys():  # a replayed dead letter may be days after its series
                break
