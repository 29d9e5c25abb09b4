"""Routine events are sent on in batches. Nothing is committed while it is held, and what may alert is not held."""

import json

import pytest

from tests.events import Record, done, event, table
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.schemas.facts_codec import FACTS
from wakeline.stream_app import pacing
from wakeline.stream_app.normalise import Normaliser
from wakeline.stream_app.pacing import ALERT_SECONDS, HOLD_EVENTS, HOLD_SECONDS, Pacer
from wakeline.stream_app.runtime.progress import Fetched, Progress
from wakeline.stream_app.runtime.stages import Stages
from wakeline.stream_app.settings import Rules


def load(minute, columns="id int"):
    return done("load", minute, (), [table("t", columns)])


def checked(success):
    results = {"assertions": [{"assertion": "unique", "success": success}]}
    return done("check", 1, [table("t", dataQualityAssertions=results)])


def add(pacer, *events):
    pacer.add(Normaliser(Rules(), 1 << 20, 1).take(list(map(Record.of, events)), lambda _: False))


@pytest.fixture
def pacer():
    """One that sent a load at the time 0."""
    pacer = Pacer()
    add(pacer, load(0))
    assert pacer.is_due(0)
    pacer.batch_sent(0)
    return pacer


@pytest.mark.parametrize(
    ("events", "is_held"),
    [
        ([load(1)], True),
        ([checked(True)], True),
        ([load(minute) for minute in range(1, HOLD_EVENTS)], True),
        ([load(minute) for minute in range(1, HOLD_EVENTS + 1)], False),
        ([load(1), load(2, "id text")], False),
        ([checked(False)], False),
        ([event("FAIL", "r", "load", 1)], False),
    ],
)
def test_only_a_few_routine_events_are_held(pacer, events, is_held):
    add(pacer, *events)
    assert (pacer.is_due(HOLD_SECONDS / 2), pacer.is_due(HOLD_SECONDS)) == (not is_held, True)


def test_a_return_to_an_earlier_schema_is_not_held(pacer):
    add(pacer, load(1, "id int, note text"))
    pacer.batch_sent(0)
    add(pacer, load(2))
    assert pacer.is_due(0)


def test_the_events_that_an_alert_waits_for_are_not_held(pacer):
    pacer.alert_sent(0.1)
    pacer.batch_sent(0.1)  # too early to have them all
    assert pacer.is_due(0.1 + ALERT_SECONDS)
    pacer.batch_sent(0.1 + ALERT_SECONDS)
    assert not pacer.is_due(0.1 + HOLD_SECONDS)


class Worker:
    """The stream app's first stage on a real broker, with fetches made by hand."""

    def __init__(self, kafka):
        self.admin = Admin(kafka)
        self.admin.ensure_topics()
        self.stages, self.progress = Stages(kafka, Rules(), self.admin, dict, dict), Progress(self.admin)

    def fetch(self, partition, offset, item):
        """Gives the offsets that may be committed, by partition."""
        place = self.admin.kafka.named(topics.EVENTS), partition
        record = KafkaRecord(*place, offset, None, json.dumps(item).encode())
        ends = self.progress.advance({place: Fetched([record], offset + 1)}, self.stages.events)
        return {number: end for (_, number), end in ends.items()}

    def sent_runs(self):
        records = read_between(self.admin.kafka, self.admin.starts([topics.FACTS]), self.admin.ends([topics.FACTS]))
        return [sorted(run.run_id for run in FACTS.decode(record.value).runs) for record in records]


@pytest.fixture
def worker(kafka, monkeypatch):
    """One that has sent a load, and holds a second."""
    monkeypatch.setattr(pacing, "HOLD_SECONDS", 3600)
    worker = Worker(kafka)
    assert worker.fetch(0, 0, load(0)) == {0: 1}
    assert worker.fetch(0, 1, load(1)) == {}
    return worker


def test_a_held_event_is_committed_only_with_the_batch_that_sends_it(worker):
    schemas = worker.admin.kafka.named(topics.SCHEMAS), 0
    assert worker.progress.advance({schemas: Fetched([], 0)}, worker.stages.schemas) == {}
    assert worker.sent_runs() == [["load@0"]]
    assert worker.fetch(1, 0, load(2, "id text")) == {0: 2, 1: 1}
    assert worker.sent_runs() == [["load@0"], ["load@1", "load@2"]]


def test_a_copy_of_a_held_event_is_held_too(worker):
    assert worker.fetch(1, 0, load(1)) == {}
    worker.stages.recovered([])
    assert worker.sent_runs() == [["load@0"], ["load@1"]]
