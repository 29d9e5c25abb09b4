"""Decodes the records of `wakeline.facts`, joining those that were sent in parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts import Facts, Part
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.graph.upgrade.templates import TemplateReader


class FactsReader:
    """`read` gives a range of a partition's records, or none if the first of them has expired."""

    def __init__(self, read: Callable[[tuple[str, int], range], Iterable[KafkaRecord]]) -> None:
        self._read = read
        self._templates = TemplateReader(self._search)

    def decode(self, record: KafkaRecord) -> Facts:
        """Gives facts that can be applied alone. Raises MalformedRecordError, NewerFormatError or UnreachableError."""
        facts = FACTS.decode(record.value)
        if part := facts.part:
            return self._joined(part, record) if part.number == part.count else Facts()
        may_have_templates = facts.has_values  # both went after format 2
        return self._templates.with_repeats(facts, record) if may_have_templates else facts

    def _joined(self, last: Part, record: KafkaRecord) -> Facts:
        """The earlier parts are read again and not remembered, so a restart between them loses nothing."""
        found, earlier = {last.number: last.data}, self._search(record, last.start)
        while len(found) < last.count:
            value = next(earlier).value
            with suppress(MalformedRecordError):
                if (part := FACTS.decode(value).part) and (part.whole, part.count) == (last.whole, last.count):
                    found[part.number] = part.data
        return FACTS.decode(b"".join(found[number] for number in sorted(found)))

    def _search(self, record: KafkaRecord, start: int) -> Iterator[KafkaRecord]:
        """The records before this one. A caller that comes to their end has not found what it needs."""
        yield from self._read((record.topic, record.partition), range(start, record.offset))
        raise MalformedRecordError("it needs an earlier facts record that has expired: try `wakeline rebuild`")
