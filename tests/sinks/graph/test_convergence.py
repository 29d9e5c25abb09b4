"""The same events give the same graph in any order, batching or repetition, and that graph follows the rules."""

import os
import random
from collections import defaultdict
from datetime import timedelta

import pytest

from tests import shapes
from tests.events import (
    AIRFLOW_TASK,
    JOBS,
    NS,
    STREAMING,
    at,
    commit,
    dataset_event,
    declaration,
    event,
    lifecycle,
    table,
)
from tests.stages import again
from wakeline.schemas.events import retirement
from wakeline.schemas.facts import merge_facts
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph import isolate
from wakeline.sinks.graph.linking import resolve
from wakeline.sinks.graph.settings import AliasName

SEEDS = range(int(os.environ.get("WAKELINE_TEST_SEEDS", "4")))
TABLES = list("abcde")
ALIASES = ((AliasName(NS, "e"), AliasName("file", "/lake/t")),)


def some(rng, items, most):
    return rng.sample(items, rng.randint(0, most))


def mention(rng, name, is_output):
    facets = {}
    if rng.random() < 0.5:
        facets["columns"] = ", ".join(
            f"{c} {rng.choice(['int', 'text', ''])}".strip() for c in some(rng, list("xyz"), 3)
        )
    if rng.random() < 0.15:
        facets["symlinks"] = {"identifiers": [{"namespace": NS, "name": other} for other in some(rng, TABLES, 1)]}
    if rng.random() < 0.15:
        facets["ownership"] = rng.choice([{"_deleted": True}, {"owners": [{"name": rng.choice("pq")}]}])
    if rng.random() < 0.15:
        facets["tags"] = {"tags": [{"key": "pii", "field": rng.choice("xyz")}]}
    if rng.random() < 0.2:
        facets["version"] = {"datasetVersion": str(rng.randrange(4))}
    if rng.random() < 0.1:
        check = {"assertion": "unique", "column": rng.choice(["x", None]), "success": rng.random() < 0.5}
        facets["dataQualityAssertions"] = {"assertions": [check]}
    if is_output and rng.random() < 0.5:
        facets["lineage"] = {
            c: f"{rng.choice(['', '~'])}{rng.choice(TABLES)}.{rng.choice('xy')}" for c in some(rng, list("xy"), 2)
        }
    if is_output and rng.random() < 0.3:
        return lifecycle(name, rng.choice(["DROP", "DROP", "CREATE", "OVERWRITE", "OVERWRITE"]))
    return table("/lake/t", namespace="file", **facets) if rng.random() < 0.15 else table(name, **facets)


def script(rng):
    """SQL over the story's tables, with stars, cycles, temporary tables, a swap, a drop and a rename."""
    a, b, c = rng.sample(TABLES, 3)
    return rng.choice(
        [
            f"select * from {a}",
            f"select x, z as y from {a} join {b} using (y)",
            f"create table {c} as select * from {a}",
            f"create temp table t as select * from {a} where y > {rng.random()}; insert into {c} select * from t",
            f"create table n as select x from {a}; drop table {c}; alter table n rename to {c}",
            f"insert into {c} (x) select y from {a}; insert into {b} select * from {c}; nonsense z",
            f"alter table {a} rename to {b}",
            f"drop table {a}",
        ]
    )


def sql_story(rng):
    """Models, tasks and hooks whose schemas come in other events, early or late."""
    items = []
    for number in range(24):
        job, minute = rng.choice(["m1", "m2", "m3", "dag.a", "dag.b"]), rng.randrange(30)
        integration = "DBT" if job[0] == "m" else rng.choice(["AIRFLOW", "AIRFLOW", "SPARK", "OTHER"])
        facets = {"jobType": {"integration": integration}, "sql": {"query": script(rng)}}
        inputs, outputs = ([mention(rng, t, is_output) for t in some(rng, TABLES, 2)] for is_output in (False, True))
        if job[0] == "m":
            source, target = rng.sample(TABLES, 2)
            facets["sql"], inputs, outputs = {"query": f"select * from {source}"}, [source], [target]
        root = {"job": {"namespace": JOBS, "name": rng.choice(["dag", "other"])}, "run": {"runId": "d"}}
        phase, run = rng.choice(["COMPLETE", "COMPLETE", "COMPLETE", "START", "FAIL"]), f"r{number}"
        if rng.random() < 0.3:
            items.append(
                event("COMPLETE", f"q{run}", f"{job}.query.1", minute, parent=(job, run), facets=facets.copy())
            )
            del facets["sql"]
        items.append(
            event(phase, run, job, minute, inputs, outputs, facets=facets, run_facets={"parent": root | {"root": root}})
        )
    for name in [*some(rng, TABLES, 3), *some(rng, TABLES, 3), "s.a", "s.b"]:
        columns = ", ".join(f"{column} int" for column in ["x", *some(rng, ["y", "z"], 2)])
        items.append(dataset_event(table(name, columns), rng.randrange(30)))
    return items


def growing_story(rng):
    """Jobs whose every run names something new. Some runs turn out to have failed."""
    items = [item for shape in shapes.GROWING for n in range(3) for item in shape(n)]
    items += [item for n in range(3) for item in shapes.sliding(n, width=3, outputs=2)]
    items += [item for n in range(3, 20) for item in shapes.subsets(n)]
    late = {"eventType": "FAIL", "eventTime": at(30).isoformat(), "inputs": [], "outputs": []}
    return items + [item | late for item in rng.sample(items, 5)]


def story(rng):
    """Late, failed, mapped and streaming runs, whose inputs, outputs and parents come in different events."""

    def sides():
        return ([mention(rng, name, is_output) for name in some(rng, TABLES, 2)] for is_output in (False, True))

    def minute():
        return rng.randrange(30)  # few enough for ties

    items, runs = [], [f"r{n}" for n in range(14)]
    for run in runs:
        job, began = rng.choice(["dag.a", "dag.b", "stream", "dag.a.query.1"]), minute()
        for phase in rng.choices(["START", "RUNNING", "OTHER", "COMPLETE", "COMPLETE", "FAIL"], k=rng.randint(1, 3)):
            parent = (
                ("dag.a", rng.choice(runs))
                if "query" in job
                else rng.choice([None, ("dag", "d0"), ("dag", "d0"), ("dag", "d1")])
            )
            facets = dict(STREAMING if job == "stream" else AIRFLOW_TASK) if rng.random() < 0.7 else {}
            if rng.random() < 0.15:
                target, source = ({"namespace": NS, "name": rng.choice(TABLES)} for _ in range(2))
                facets["lineage"] = {"entries": [target | {"inputs": [source]}]}
            skip = {"wakeline_state": {"state": "SKIPPED"}} if rng.random() < 0.05 else {}
            items.append(event(phase, run, job, began + rng.randrange(6), *sides(), parent, facets, skip))
    for run in ("d0", "d0", "d1"):
        facets = {
            "airflow": {"tasks": {task: {} for task in some(rng, ["a", "b"], 2)}},
            "ownership": {"owners": [{"name": rng.choice("pq")}]},
        }
        states = {"airflowState": {"tasksState": {task: rng.choice(["failed", "success", "running"]) for task in "ab"}}}
        items.append(event(rng.choice(["START", "COMPLETE"]), run, "dag", minute(), facets=facets, run_facets=states))
    items += [declaration("dag.b", minute(), *sides()) for _ in range(rng.randrange(2))]
    items += [dataset_event(mention(rng, rng.choice(TABLES), True), minute()) for _ in range(3)]
    items += [retirement(JOBS, job, to_micros(at(minute() + 10))) for job in some(rng, ["dag", "dag.a", "stream"], 1)]
    for version in range(4):
        made = minute(), rng.choice(["x long", "x long, y string"]), rng.choice(["t1", "t1", "t2"])
        stamp = rng.choice([None, None, "d0", *runs[:2]])
        items += [
            commit("/lake/t", version, *made, stamp=stamp, listener_run_id=run) for run in [None, *some(rng, runs, 1)]
        ]
    return items


def spark_story(rng):
    """Writes to a Delta table, of which many have no commit."""
    items, spark, lake = [], {"jobType": {"integration": "SPARK"}}, [table("/lake/t", namespace="file")]
    for number in range(14):
        job, began, parent = rng.choice("pq"), rng.randrange(30), rng.choice([None, None, ("app", "a0"), ("app", "a1")])
        items.append(event("START", f"r{number}", job, began, rng.choice(TABLES), lake, parent, spark))
        items.append(event("COMPLETE", f"r{number}", job, began + 1, facets=spark))
    return items + [commit("/lake/t", *made) for made in enumerate(sorted(rng.choices(range(25), k=7)))]


STORIES = {story: 0, sql_story: 1, growing_story: 2, spark_story: 2}
"""Each kind of story, and how many fewer seeds it gets."""


def play(lab, rng, items):
    lab.reset(aliases=ALIASES)
    items = items + rng.choices(items, k=len(items) // 5)
    rng.shuffle(items)
    largest = rng.choice([1, 3, 12])
    while items:
        size = rng.randint(1, largest)
        lab.feed(*items[:size])
        items = items[size:]
        if rng.random() < 0.05:
            lab.restart(ALIASES)


@pytest.mark.parametrize(
    ("make", "seed"), [(make, seed) for make, skipped in STORIES.items() for seed in SEEDS[skipped:]]
)
def test_order_batching_and_repetition_never_change_the_export(lab, seed, make):
    rng = random.Random(seed)
    items = make(rng)
    lab.reset(aliases=ALIASES)
    expected = list(lab.feed(*items).export())
    assert expected == sorted(expected)
    assert any('"edge":"FEEDS"' in line for line in expected)
    for _ in range(2):
        play(lab, rng, items)
        assert list(lab.export()) == expected


@pytest.mark.parametrize("seed", SEEDS[:-2])
def test_keeping_a_resolution_for_a_repeated_run_gives_what_resolving_it_again_would(lab, seed, monkeypatch):
    rng = random.Random(seed)
    items = sorted(sql_story(rng), key=lambda item: item["eventTime"])
    latest = list({item["job"]["name"]: item for item in items if item.get("eventType") == "COMPLETE"}.values())
    batches = [items]
    for day in range(1, 5):  # each job repeats its last run, among a few other events
        today = [again(item, day, timedelta(days=day)) for item in (*latest, *rng.sample(items, 2))]
        batches += today[::2], today[1::2]

    def exports():
        lab.reset(aliases=ALIASES)
        return [list(lab.feed(*batch).export()) for batch in batches]

    kept = exports()
    monkeypatch.setattr(resolve, "_is_up_to_date", lambda *_: False)
    assert kept == exports()


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_facts_taken_apart_give_the_same_graph(lab, seed):
    rng = random.Random(seed)
    batch = lab.stream.feed(*(story, sql_story)[seed % 2](rng))
    lab.writer.write(batch)
    expected = list(lab.export())
    lab.reset()
    facts = merge_facts(batch)
    parts = [isolate.only(facts, [piece]) for piece in isolate.pieces_of(facts)]
    for part in rng.sample(parts, len(parts)):
        lab.writer.write([part])
    assert list(lab.export()) == expected


def expected_feeds(runs, before):
    """The design's rule for `current`, written out plainly."""
    edges = set()
    for job in {run["job"] for run in runs}:
        begun = [run for run in runs if run["job"] == job and run["start"] < before]
        good = [run for run in begun if run["state"] == "COMPLETE" and run["end"] < before]
        counting = good or [run for run in begun if run["state"] is None or run["end"] >= before]
        for target in TABLES:
            if writers := [run for run in counting if target in run["outputs"]]:
                winner = max(writers, key=lambda run: (run["end"] if run["state"] else run["start"], run["id"]))
                cohort = [run for run in writers if good and run["parent"] and run["parent"] == winner["parent"]] or [
                    winner
                ]
                edges |= {(source, target) for run in cohort for source in run["inputs"] if source != target}
    return edges


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("seed", SEEDS[:-1])
def test_current_and_past_edges_follow_the_rule(lab, seed, steady):
    """A steady job's past is found by a shorter way."""
    rng = random.Random(seed)
    runs, items = [], []
    for number in range(20):
        start = rng.randrange(40)
        run = {"id": f"r{number}", "job": rng.choice("jk"), "start": start, "end": start + rng.randint(1, 9)}
        run |= {
            "state": rng.choice(["COMPLETE", "COMPLETE", "FAIL", None]),
            "parent": rng.choice([None, ("dag", "d0"), ("dag", "d1")]),
        }
        inputs = [{"j": "a", "k": "b"}[run["job"]]] if steady else some(rng, TABLES, 2)
        runs.append(run | {"inputs": inputs, "outputs": some(rng, TABLES, 2)})
        items.append(
            event("START", run["id"], run["job"], start, runs[-1]["inputs"], runs[-1]["outputs"], run["parent"])
        )
        items += [event(run["state"], run["id"], run["job"], run["end"])] if run["state"] else []
    play(lab, rng, [*items, *(dataset_event(table(name), 0) for name in TABLES)])
    assert set(lab.feeds()) == {f"{a}>{b}" for a, b in expected_feeds(runs, 99)}
    for moment in (5.5, 15.5, 30.5):
        sources = defaultdict(set)
        for source, target in expected_feeds(runs, moment):
            sources[target].add(source)
        for target in TABLES:
            assert {d.name for d in lab.upstream(target, depth=1, at=at(moment)).datasets} == sources[target], moment
