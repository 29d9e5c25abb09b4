"""What was worked out for an event is used again for those like it. That must never change a fact."""

import random
from datetime import timedelta

import pytest

from tests.events import captured, done, table
from tests.sinks.graph.test_convergence import SEEDS, STORIES
from tests.stages import Stream, again, merged
from wakeline.domain import result_cache
from wakeline.schemas.limits import RUN_EDGES
from wakeline.stream_app.extract import event
from wakeline.stream_app.settings import ExcludeSettings, Rules


@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
@pytest.mark.parametrize("make", STORIES)
def test_remembering_changes_no_fact(make, seed, monkeypatch):
    compare_with_starting_afresh(make(random.Random(seed)), monkeypatch)


@pytest.mark.parametrize("file", ["shop/airflow3.jsonl", "shop/dbt.jsonl", "fleet/spark.jsonl"])
def test_nor_does_it_for_real_producers(file, monkeypatch):
    compare_with_starting_afresh(captured(file), monkeypatch)


def compare_with_starting_afresh(items, monkeypatch):
    def afresh(item):
        monkeypatch.setattr(result_cache, "store", result_cache.MemoryStore())
        return merged(Stream().feed(item))

    later = [again(item, 1, timedelta(days=1)) for item in items]
    expected = list(map(afresh, later))
    running = Stream().feed_each(items)
    for stream in (running, Stream()):  # the second is as after a restart
        assert [merged(stream.feed(item)) for item in later] == expected


def run(day):
    output = table("b", "x int") | {"outputFacets": {"outputStatistics": {"rowCount": day}}}
    sql = {"query": f"insert into b select x from a where y = {day}"}
    return done("j", day, [table("a", "x int, y int")], [output], facets={"sql": sql})


def test_sql_is_not_read_again_for_other_literals_and_row_counts_or_after_a_restart(monkeypatch):
    Stream().feed(run(0))
    monkeypatch.delattr(event, "corrected_by_sql")
    (facts,) = Stream().feed(run(1), run(2))
    assert facts.jobs[0].sql.value.endswith("y = 2")
    assert [access.statistics.rows for run in facts.runs for access in run.outputs.values()] == [1, 2]


def test_what_was_worked_out_under_other_rules_is_not_used():
    Stream().feed(run(0))
    (facts,) = Stream(Rules(exclude=ExcludeSettings(datasets=("a",)))).feed(run(1))
    assert [dataset.name for dataset in facts.datasets] == ["b"]


def test_the_edges_of_a_wide_job_count_towards_the_size_of_a_record():
    inputs = [f"t{number}" for number in range(100)]
    batch = Stream().feed(*(done("wide", minute, inputs, "out") for minute in range(1000)))
    assert max(sum(len(run.inputs) for run in facts.runs) for facts in batch) <= RUN_EDGES


def test_events_that_never_repeat_are_forgotten_by_their_whole_size(monkeypatch):
    monkeypatch.setattr(event, "_CACHE_BYTES", 100_000)
    stream, columns = Stream(), ", ".join(f"column_{number} int" for number in range(200))
    stream.feed(*(done("j", minute, (), [table(f"t{minute}", columns)]) for minute in range(100)))
    kept = stream.normaliser._extractor._known.values()
    assert 0 < sum(len(datasets.outputs[0].schema.body) for datasets in kept) < 100_000
