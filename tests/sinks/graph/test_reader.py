"""A facts record may need earlier ones: its other parts or, in format 2, its templates."""

from base64 import b64decode

import pytest

from tests.compatibility.releases import load
from tests.events import done
from tests.stages import Stream, merged
from wakeline.common import topics
from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts import Facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.graph.reader import FactsReader

RELEASED = {name: list(map(b64decode, values)) for name, values in load("5ad73e8", "templates.json.gz").items()}


class Topic(list):
    reads = start = 0

    def __init__(self, values):
        super().__init__(KafkaRecord(topics.FACTS, 0, offset, None, value) for offset, value in enumerate(values))

    def read(self, _place, offsets):
        for record in self[offsets.start : offsets.stop] if offsets.start >= self.start else ():
            self.reads += 1
            yield record


def test_a_record_in_parts_is_whole_at_its_last_part_whatever_comes_between():
    (whole,), (other,) = (Stream().feed(*(done(job, n, "a", "b") for n in range(100))) for job in "jk")
    first, *rest = FACTS.split(FACTS.encode(whole), 5000, start=0)
    assert len(rest) > 1
    assert max(map(len, (first, *rest))) <= 5000
    others = FACTS.split(FACTS.encode(other), 5000, start=0)[:2]  # of a worker that then died
    topic = Topic([first, *others, b"damaged", first, *rest])
    parts = [record for record in topic if record.value != b"damaged"]
    assert [FactsReader(topic.read).decode(record) for record in parts] == [Facts()] * (len(parts) - 1) + [whole]
    topic.start = 1
    with pytest.raises(MalformedRecordError, match="has expired: try `wakeline rebuild`"):
        FactsReader(topic.read).decode(topic[-1])


def test_templated_records_give_what_their_release_sent_without_templates():
    topic = Topic(RELEASED["series"])
    reader = FactsReader(topic.read)
    expected = [merged([FACTS.decode(value)]) for value in RELEASED["without_templates"]]
    assert [merged([reader.decode(record)]) for record in topic] == expected
    assert topic.reads == 0
    assert merged([restarted := FactsReader(topic.read).decode(topic[1])]) == expected[1]
    assert restarted.has_values
    assert topic.reads == 1


def test_a_record_whose_template_is_gone_is_refused_with_the_reason():
    topic = Topic([b"damaged", *RELEASED["series"][1:]])
    with pytest.raises(MalformedRecordError, match="needs an earlier facts record"):
        FactsReader(topic.read).decode(topic[1])
