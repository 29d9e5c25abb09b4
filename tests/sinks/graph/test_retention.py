"""`prune` and `forget`."""

from datetime import datetime, timezone

import pytest

from tests.events import JOBS, NS, START, captured, commit, dataset_event, done, event, lifecycle, table
from tests.graphs import names
from wakeline.schemas import ids
from wakeline.sinks.graph import isolate
from wakeline.sinks.graph.retention import forget
from wakeline.stream_app.settings import ExcludeSettings, Rules

TOMORROW = (datetime.now(timezone.utc) - START).total_seconds() // 60 + 1440


def forgets(lab, node=None, namespace=None):
    what = lab.database.read(lambda tx: forget.plan_deletion(tx, node, namespace))
    forget.forget(lab.writer, what, lab.database.read(lambda tx: forget.as_decisions(tx, what)))
    return what


def lineage(lab):
    return [line for line in lab.export() if line[7] in "bcd"]


def test_pruning_changes_neither_lineage_nor_schema_history(lab):
    for day in range(10):
        output = table("t", "id int" if day > 4 else "id int, fax text", lineage={"id": "a.id" if day else "old.id"})
        lab.feed(
            done("dag", day),
            done("j", day, "a", [output, *(["once"] if day == 2 else [])], parent=("dag", f"dag@{day}")),
        )
        lab.feed(commit("/lake", day, day, "id long" if day < 3 else "id long, x long"))
    before = lineage(lab), lab.history("t").steps, lab.history("/lake").steps
    plan = lab.prune(8)
    assert (len(plan.runs), len(plan.commits)) == (8, 5)
    assert sorted(lab.states()) == [f"{job}@{day}" for job in ("dag", "j") for day in (0, 2, 4, 5, 8, 9)]
    assert (lineage(lab), lab.history("t").steps, lab.history("/lake").steps) == before
    assert lab.prune(8).size == 0
    assert lab.feed(done("j", 20, "b", "t")).feeds() == ["a>once", "b>t"]


def test_a_run_that_comes_to_matter_after_the_plan_is_spared(lab):
    lab.feed(done("j", 1, "a", "t", parent=("dag", "d")), done("j", 2, "b", "t"))
    plan = lab.prune(9, meanwhile=[event("FAIL", "j@2", "j", 3)])
    assert (len(plan.runs), sorted(lab.states())) == (2, ["d", "j@1", "j@2"])


def test_a_job_stops_reading_what_it_read_only_for_a_forgotten_output(lab):
    lab.feed(done("j", 1, "old_source", "old"), done("j", 2, "source", "new"))
    reads = "MATCH (:Job)-[:READS {current: true}]->(d) RETURN d.name"
    assert lab.rows(reads) == ["old_source", "source"]
    forgets(lab, ids.dataset_id(NS, "old"))
    assert lab.rows(reads) == ["source"]


def test_a_forgotten_dataset_is_as_if_it_had_been_left_out_and_a_replay_does_not_bring_it_back(lab):
    view = {
        "lineage": {"inputs": [{"namespace": "postgres://127.0.0.1:15432", "name": "shop.public.customer_revenue"}]}
    }
    events = [*captured("shop/airflow3.jsonl"), dataset_event({"namespace": NS, "name": "view", "facets": view}, 1)]
    lab.reset(Rules(exclude=ExcludeSettings(datasets=("shop.public.customer_revenue",))))
    never_had = list(lab.feed(*events).export())
    lab.reset()
    forgets(lab.feed(*events), ids.dataset_id("postgres://127.0.0.1:15432", "shop.public.customer_revenue"))
    assert list(lab.export()) == never_had
    assert list(lab.feed(*events).export()) == never_had
    assert lab.check("order_lines", drop=["amount"]).impact.columns == ()


def by_statements():
    task = ("task", "task@9")
    statements = [done(f"task.query.{n}", n, *ends, parent=task) for n, ends in enumerate([("a x", "t"), ("b", "u")])]
    return [*statements, done("task", 9, (), "t u")]


def by_copies():
    copied = done("sync", 1, "one.s.a one.s.b", "two.s.a two.s.b", facets={"jobType": {"integration": "DEBEZIUM"}})
    return [copied]


@pytest.mark.parametrize(
    ("story", "gone", "left"),
    [
        (by_statements, "x", {"a>t", "b>u"}),
        (by_statements, "b", {"a>t", "x>t"}),
        (by_statements, "t", {"b>u"}),
        (by_copies, "one.s.a", {"one.s.b>two.s.b"}),
        (by_copies, "two.s.a", {"one.s.b>two.s.b"}),
    ],
)
def test_forgetting_a_dataset_leaves_each_other_output_with_its_own_sources(lab, story, gone, left):
    def of_the_task():
        return set(
            lab.rows(
                "MATCH (a:Dataset)-[e:FEEDS {current: true}]->(b), (j:Job {id: e.job}) WHERE NOT j.name CONTAINS '.'"
                " RETURN a.name + '>' + b.name"
            )
        )

    forgets(lab.feed(*story()), ids.dataset_id(NS, gone))
    assert of_the_task() == left
    after = list(lab.export())
    assert list(lab.feed(*story()).export()) == after


def test_a_job_reads_a_dataset_that_comes_back_after_it_was_forgotten_with_no_run_left_to_name_it(lab):
    apart = table("t", lineage={"id": "a.id"})
    apart["facets"]["lineage"] = {"inputs": [{"namespace": NS, "name": "a"}]}
    lab.feed(done("j", 1, "a x", [apart]), done("j", 2, "b", "u"))
    lab.writer.write_directly(lambda states: states.tx.value("MATCH (r:Run {run_id: 'j@1'}) DETACH DELETE r"))
    forgets(lab, ids.dataset_id(NS, "x"))
    lab.feed(done("j", TOMORROW, "x", "v"), done("j", TOMORROW + 1, "a", "t"))
    assert lab.rows("MATCH (:Job)-[:READS {current: true}]->(d) RETURN d.name") == ["a", "b", "x"]


def test_a_forgotten_job_goes_with_its_children_until_one_runs_again(lab):
    story = [
        done("dag", 1),
        done("dag.a", 1, "s", [table("t", lineage={"x": "s.x"})], parent=("dag", "dag@1")),
        done("other", 2, "t", "u"),
    ]
    story += [done("dag.drop", 3, (), [lifecycle("s", "DROP")], parent=("dag", "dag@1"))]
    what = forgets(lab.feed(*story), ids.job_id(JOBS, "dag"))
    assert (len(what.jobs), what.runs) == (3, 3)
    for _ in range(2):
        assert (names(lab.jobs()), list(lab.states())) == (["other"], ["other@2"])
        assert lab.feeds() + lab.feeds(current=False) + lab.column_feeds() + lab.column_feeds(current=False) == ["t>u"]
        assert lab.rows("MATCH (d:Dataset {dropped: true}) RETURN d") == []
        lab.feed_each(story)
    lab.feed(done("dag.a", TOMORROW, "s", "t", parent=("dag", "new")))
    assert (names(lab.jobs()), lab.feeds()) == (["dag", "dag.a", "other"], ["s>t", "t>u"])


def test_a_forgotten_namespace_takes_its_commits_and_can_come_back(lab):
    lake = table("/lake", namespace="file", lineage={"id": "a.id"})
    story = [done("j", 1, "a", [lake, "b"]), commit("/lake", 0, 1), commit("/never_seen_before", 0, 1)]
    forgets(lab.feed(*story[:2]), namespace="file")
    assert lab.feed(*story).rows("MATCH (n:Dataset|Commit) RETURN n.name") == ["a", "b"]
    lab.feed(done("j", TOMORROW, "a", [lake]))
    assert (lab.feeds(), lab.column_feeds()) == (["a>/lake", "a>b"], ["a.id>/lake.id"])


def test_a_later_record_in_the_same_transaction_does_not_bring_back_what_it_does_not_name(lab):
    forgets(lab.feed(done("j", 1, "gone", "b")), ids.dataset_id(NS, "gone"))
    began, ended = event("START", "r", "j", 2, "gone", "b"), event("COMPLETE", "r", "j", TOMORROW)
    lab.writer.write([*lab.stream.feed(began), *lab.stream.feed(ended)])
    assert lab.rows("MATCH (d:Dataset) RETURN d.name") == ["b"]


def test_what_comes_back_does_so_whole_even_if_its_batch_is_taken_apart(lab):
    forgets(lab.feed(done("j", 1, "a", "b")), ids.dataset_id(NS, "b"))
    (facts,) = lab.stream.feed(done("j", TOMORROW, "a", [table("b", "id int")]))
    for piece in isolate.pieces_of(facts):
        lab.writer.write([isolate.only(facts, [piece])], whole=facts)
    assert lab.rows("MATCH (c:Column)-[:COLUMN_OF]->(d) RETURN d.name, c.name") == [("b", "id")]
