"""A repeated run travels as a template and what is its own. That must never change a fact or an alert."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.events import Record, captured, done, table
from tests.sinks.graph.test_convergence import SEEDS, STORIES
from tests.stages import Stream, again, merged, without_templates
from wakeline.common import topics
from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts import Facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.limits import RUN_EDGES
from wakeline.schemas.templates import expand
from wakeline.sinks.graph.series import FactsReader
from wakeline.stream_app import series
from wakeline.stream_app.extract import templates
from wakeline.stream_app.normalise import Normaliser
from wakeline.stream_app.settings import Rules


@pytest.mark.parametrize("seed", range(5 * len(SEEDS)))
@pytest.mark.parametrize("make", STORIES)
def test_templates_change_no_fact_and_no_alert(make, seed):
    rng = random.Random(seed)
    compare_with_the_general_path(make(rng), rng)


@pytest.mark.parametrize("file", ["shop/airflow3.jsonl", "shop/dbt.jsonl", "fleet/spark.jsonl"])
def test_nor_do_they_for_real_producers(file):
    compare_with_the_general_path(captured(file), random.Random(0))


def compare_with_the_general_path(items, rng):
    items = [again(item, day, timedelta(days=day)) for day in range(4) for item in items]
    rng.shuffle(items)
    batches = [items[start : start + 25] for start in range(0, len(items), 25)]

    def outcome():
        stream = Stream()
        facts = [part for batch in batches for part in stream.feed(*batch)]
        return any(part.repeats for part in facts), merged(facts), sorted(stream.pending_alerts, key=str), stream.dead

    with without_templates():
        plain = outcome()
    assert (plain[0], (templated := outcome())[0]) == (False, True)
    assert templated[1:] == plain[1:]


def test_a_run_with_other_literals_and_row_counts_uses_the_same_template():
    def run(day):
        output = {"namespace": "db", "name": "b", "outputFacets": {"outputStatistics": {"rowCount": day}}}
        return done(
            "j", day, "a", [output], facets={"sql": {"query": f"insert into b select x from a where y = {day}"}}
        )

    (facts,) = Stream().feed(*map(run, range(5)))
    assert (len(facts.templates), len(facts.repeats)) == (1, 4)
    records, _ = merged([facts])
    assert records[facts.templates[0].job.id].sql.value.endswith("y = 4")
    assert [a.statistics.rows for r in facts.repeats for a in records[r.run.id].outputs.values()] == [1, 2, 3, 4]


class Topic(list):
    """The facts topic, written by stream workers that are behind."""

    reads = start = 0

    def worker(self):
        return Normaliser(Rules(), 1_000_000, 1, series.SentTemplates(self.__len__))

    def send(self, worker, minutes):
        for output in worker.events([Record.of(done(f"j{n % 5}", n, "a", "b")) for n in minutes]).outputs:
            if output.topic == topics.FACTS:
                self.append(KafkaRecord(topics.FACTS, 0, len(self), None, output.value))

    def read(self, _place, offsets):
        for record in self[offsets.start : offsets.stop] if offsets.start >= self.start else ():
            self.reads += 1
            yield record


@pytest.fixture
def topic():
    topic = Topic()
    workers = topic.worker(), topic.worker()
    for batch in range(6):
        topic.send(workers[batch % 2], range(300 * batch, 300 * (batch + 1)))
    return topic


def test_in_a_backlog_each_worker_sends_a_template_once(topic):
    assert [len(FACTS.decode(record.value).templates) for record in topic] == [5, 5, 0, 0, 0, 0]
    reader = FactsReader(topic.read)
    assert len(expand([reader.decode(record) for record in topic]).runs) == 1800
    assert topic.reads == 0


def test_a_sink_that_starts_in_the_middle_of_a_series_reads_its_beginning_again(topic):
    whole, reader = FactsReader(topic.read), FactsReader(topic.read)
    expected = [merged([whole.decode(record)]) for record in topic]
    assert [merged([reader.decode(record)]) for record in topic[2:]] == expected[2:]
    assert topic.reads == 2  # the first record of each worker, and no more


def test_a_record_whose_templates_have_expired_says_what_to_do(topic):
    topic.start = 2
    with pytest.raises(MalformedRecordError, match="has expired: try `wakeline rebuild`"):
        FactsReader(topic.read).decode(topic[2])


def test_a_record_in_parts_is_whole_at_its_last_part_whatever_comes_between(topic):
    records, whole = Topic(), FactsReader(topic.read).decode(topic[0])
    first, *rest = FACTS.split(topic[0].value, 5000, start=0)
    assert len(rest) > 1
    assert max(map(len, (first, *rest))) <= 5000
    others = FACTS.split(topic[1].value, 5000, start=0)[:2]  # of a worker that then died
    records += [KafkaRecord(topics.FACTS, 0, n, None, v) for n, v in enumerate([first, *others, first, *rest])]
    assert [FactsReader(records.read).decode(record) for record in records] == [Facts()] * (len(records) - 1) + [whole]
    records.start = 1
    with pytest.raises(MalformedRecordError, match="has expired"):
        FactsReader(records.read).decode(records[-1])


def test_records_stand_alone_without_a_backlog_and_once_a_series_has_ended(monkeypatch):
    monkeypatch.setattr(series, "_MAX_SECONDS", -1)
    topic = Topic()
    worker = topic.worker()
    for minutes in (range(10), range(10, 20), range(20, 320), range(320, 330)):
        topic.send(worker, minutes)
    sent = [FACTS.decode(record.value) for record in topic]
    assert [(len(facts.templates), facts.series and facts.series.start) for facts in sent] == [
        (5, None),
        (5, None),
        (5, 2),
        (5, None),
    ]


def test_repeats_of_a_wide_job_count_towards_the_size_of_a_record():
    inputs = [f"t{number}" for number in range(100)]
    batch = Stream().feed(*(done("wide", minute, inputs, "out") for minute in range(1000)))
    assert sum(len(facts.repeats) for facts in batch) == 999
    assert max(sum(len(run.inputs) for run in expand([facts]).runs) for facts in batch) <= RUN_EDGES


def test_events_that_never_repeat_are_forgotten_by_their_whole_size(monkeypatch):
    monkeypatch.setattr(templates, "_CACHE_BYTES", 100_000)
    stream, columns = Stream(), ", ".join(f"column_{number} int" for number in range(200))
    stream.feed(*(done("j", minute, (), [table(f"t{minute}", columns)]) for minute in range(100)))
    kept = stream.normaliser._extractor._known._known.values()
    assert 0 < sum(len(known.datasets.outputs[0].schema.body) for known in kept) < 100_000


def test_a_damaged_template_is_named_as_such():
    (facts,) = Stream().feed(done("j", 0, "a", "b"), done("j", 1, "a", "b"))
    with pytest.raises(MalformedRecordError, match="a template can't be used"):
        expand([replace(facts, templates=(replace(facts.templates[0], accesses=b"\xc1"),))])
