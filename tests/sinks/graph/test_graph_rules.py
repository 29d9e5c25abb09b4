"""The graph's contract, case by case. Each story is also told backwards, in one batch, and twice."""

import pytest

from tests.events import (
    AIRFLOW_TASK,
    JOBS,
    NS,
    STREAMING,
    at,
    dataset_event,
    declaration,
    done,
    event,
    lifecycle,
    table,
)
from tests.graphs import names
from wakeline.schemas.events import retirement
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph.settings import AliasName
from wakeline.stream_app.settings import OwnerSettings, Rules


@pytest.fixture
def tell(lab):
    def tell(*events, **settings):
        exports = []
        for batches in ([events], [[e] for e in reversed(events)], [[e] for e in events] + [events]):
            lab.reset(**settings)
            for batch in batches:
                lab.feed(*batch)
            exports.append(list(lab.export()))
        assert exports[0] == exports[1] == exports[2]
        return lab

    return tell


def uses(graph, kind):
    return graph.rows(f"MATCH (j:Job)-[:{kind} {{current: true}}]->(d) RETURN j.name + ':' + d.name")


def columns(graph):
    return graph.rows("MATCH (c:Column) RETURN c.name, c.type, c.dropped")


def symlinked(name, *others):
    return table(
        name, symlinks={"identifiers": [{"namespace": NS, "name": other, "type": "TABLE"} for other in others]}
    )


def test_a_runs_datasets_are_the_union_over_its_events(tell):
    graph = tell(
        event("START", "r", "j", 1, "a"), event("RUNNING", "r", "j", 2, (), "b"), event("COMPLETE", "r", "j", 3)
    )
    assert graph.feeds() == ["a>b"]
    assert graph.rows("MATCH (r:Run) RETURN r.state, r.started_at, r.ended_at") == [
        ("COMPLETE", "2026-06-01T00:01:00Z", "2026-06-01T00:03:00Z")
    ]


def test_a_late_event_never_reopens_a_run(tell):
    graph = tell(event("FAIL", "r", "j", 1), event("START", "r", "j", 1), event("OTHER", "r", "j", 9))
    assert graph.states() == {"r": "FAIL"}


def test_a_parent_on_one_event_only_is_an_edge_not_a_second_job(tell):
    graph = tell(event("START", "r", "j", 1, parent=("dag", "d")), event("COMPLETE", "r", "j", 2))
    assert graph.rows("MATCH (j:Job) RETURN j.name") == ["dag", "j"]
    assert graph.rows("MATCH (a)-[:CHILD_OF]->(b) RETURN coalesce(a.name, a.run_id), coalesce(b.name, b.run_id)") == [
        ("j", "dag"),
        ("r", "d"),
    ]


def test_a_table_written_once_keeps_its_origin(tell):
    graph = tell(done("j", 1, "s", "a b"), done("j", 2, "t", "a"))
    assert (graph.feeds(), graph.feeds(current=False)) == (["s>b", "t>a"], ["s>a"])
    assert uses(graph, "READS") == ["j:s", "j:t"]


def test_a_source_that_a_job_stopped_reading_is_history(tell):
    graph = tell(done("j", 1, "a b", "c"), done("j", 2, "a", "c"))
    assert (graph.feeds(), graph.feeds(current=False), uses(graph, "READS")) == (["a>c"], ["b>c"], ["j:a"])
    assert names(graph.upstream("c", all=True).datasets) == ["a", "b"]


def test_mapped_runs_are_never_paired_with_each_other(tell):
    graph = tell(*(done("copy", n, f"in{n}", f"out{n}", parent=("dag", "d")) for n in range(3)))
    assert graph.feeds() == ["in0>out0", "in1>out1", "in2>out2"]


def test_siblings_are_current_together_until_the_next_parent_run(tell):
    first = [done("j", 1, "a", "all", parent=("dag", "d1")), done("j", 2, "b", "all", parent=("dag", "d1"))]
    assert tell(*first).feeds() == ["a>all", "b>all"]
    second = done("j", 3, "c", "all", parent=("dag", "d2"))
    assert tell(*first, second).feeds() == ["c>all"]
    assert tell(*first, second, done("j", 4, "e", "all", parent=("dag", "d1"))).feeds() == ["a>all", "b>all", "e>all"]


def test_a_failed_run_makes_nothing_current_and_a_late_failure_retracts(tell):
    good, doomed = done("j", 1, "a", "c"), done("j", 2, "b", "c")
    graph = tell(good, doomed, event("FAIL", "j@2", "j", 3))
    assert (graph.feeds(), graph.feeds(current=False)) == (["a>c"], ["b>c"])


def test_an_unfinished_run_counts_only_until_the_job_has_succeeded(tell):
    running = event("START", "r", "j", 5, "b", "c")
    assert tell(running).feeds() == ["b>c"]
    assert tell(running, done("j", 1, "a", "c")).feeds() == ["a>c"]


def test_a_stream_has_lineage_from_its_first_event(tell):
    graph = tell(done("j", 1, "old", "b"), event("START", "r", "j", 2, "a", "b", facets=STREAMING))
    assert (graph.feeds(), graph.states()["r"]) == (["a>b"], "RUNNING")


def test_a_job_event_is_a_successful_run_without_a_run_node(tell):
    graph = tell(done("j", 1, "a", "c"), declaration("j", 2, "b", "c"))
    assert (graph.feeds(), list(graph.states())) == (["b>c"], ["j@1"])


def test_a_job_with_no_outputs_is_a_reader(tell):
    graph = tell(done("report", 1, "a"), done("report", 2, "b"))
    assert uses(graph, "READS") == ["report:b"]
    assert names(graph.downstream("b").jobs) == ["report"]


def test_no_dataset_feeds_itself(tell):
    graph = tell(done("merge", 1, "t u", [table("t", lineage={"x": "t.x u.x"})]))
    assert (graph.feeds(), graph.column_feeds()) == (["u>t"], ["u.x>t.x"])


def test_later_column_lineage_replaces_earlier_and_implies_its_table_edge(tell):
    graph = tell(
        event("START", "r", "j", 1, (), [table("t", lineage={"x": "a.x"})]),
        event("COMPLETE", "r", "j", 2, (), [table("t", "y int", lineage={"x": "b.x ~b.key"})]),
    )
    assert (graph.feeds(), graph.feeds(current=False)) == (["b>t"], [])
    assert graph.rows("MATCH (a:Column)-[e:FEEDS]->() RETURN a.name, e.direct") == [("key", False), ("x", True)]


def test_dataset_level_column_lineage_is_not_fanned_out(tell):
    output = table(
        "t", "x int, y int", columnLineage={"fields": {}, "dataset": [{"namespace": NS, "name": "a", "field": "k"}]}
    )
    graph = tell(done("j", 1, "a", [output]))
    assert graph.column_feeds() == []
    assert graph.rows("MATCH (c)-[:AFFECTS {current: true}]->(d) RETURN c.name, d.name") == [("k", "t")]


def test_explicit_lineage_replaces_the_pairing_of_inputs_and_outputs(tell):
    def named(name, **more):
        return {"namespace": NS, "name": name, "type": "DATASET", **more}

    entries = [
        named("c", inputs=[named("a")], fields={"x": {"inputs": [named("a", field="y")]}}),
        named("d", inputs=[]),
        named("unlisted", inputs=[named("b")]),
    ]
    graph = tell(
        event("START", "r", "j", 1, "a b", "c d"),
        event("COMPLETE", "r", "j", 2, facets={"lineage": {"entries": entries}}),
    )
    assert (graph.feeds(), graph.feeds(current=False)) == (["a>c", "b>unlisted"], [])
    assert graph.column_feeds() == ["a.y>c.x"]


def test_a_view_has_edges_with_no_job(tell):
    def view(minutes, source):
        return dataset_event(
            table("v", lineage=None) | {"facets": {"lineage": {"inputs": [{"namespace": NS, "name": source}]}}}, minutes
        )

    graph = tell(view(1, "a"), view(2, "b"), dataset_event(table("v", "x int"), 3), dataset_event(table("alone"), 1))
    assert graph.rows("MATCH (a)-[e:FEEDS]->() RETURN a.name, e.job, e.current") == [
        ("a", None, False),
        ("b", None, True),
    ]
    assert graph.rows("MATCH (j:Job) RETURN j") == []
    assert graph.downstream("alone").datasets == []
    assert names(graph.upstream("v", at=at(1.5)).datasets) == ["a"]


def test_what_a_hooks_query_read_its_task_read(tell):
    graph = tell(done("dag.task", 2, (), "file"), done("dag.task.query.1", 1, "t", parent=("dag.task", "dag.task@2")))
    assert graph.feeds() == ["t>file"]


def test_a_drop_ends_earlier_edges_and_a_later_write_revives(tell):
    story = [
        done("j", 1, "a", "t"),
        event("START", "d", "drop", 2, (), [lifecycle("t", "DROP")]),
        event("COMPLETE", "d", "drop", 3),
    ]
    dropped = "MATCH (d:Dataset {dropped: true}) RETURN d.name"
    graph = tell(*story)
    assert (graph.feeds(), uses(graph, "WRITES"), graph.rows(dropped)) == ([], [], ["t"])
    assert names(graph.upstream("t", at=at(1.5)).datasets) == ["a"]
    graph = tell(*story, done("k", 4, "b", "t"))
    assert (graph.feeds(), graph.rows(dropped)) == (["b>t"], [])
    graph = tell(*story, event("FAIL", "d", "drop", 5))
    assert (graph.feeds(), graph.rows(dropped)) == (["a>t"], [])


def test_a_renamed_table_comes_from_its_former_self(tell):
    renamed = lifecycle("new", "RENAME", "x int", previousIdentifier={"namespace": NS, "name": "old"})
    graph = tell(done("j", 1, "a", "old"), done("rename", 2, (), [renamed]))
    assert (graph.feeds(), graph.column_feeds()) == (["a>old", "old>new"], ["old.x>new.x"])


def test_a_retired_job_and_its_children_have_no_edges_until_it_runs_again(tell):
    story = [
        done("dag", 2),
        done("task", 1, "a", "b", parent=("dag", "dag@2")),
        retirement(JOBS, "dag", to_micros(at(3))),
    ]
    graph = tell(*story)
    assert (graph.feeds(), uses(graph, "READS"), graph.feeds(current=False)) == ([], [], ["a>b"])
    assert names(graph.downstream("a", at=at(2.5)).datasets) == ["b"]
    assert tell(*story, done("dag", 4)).feeds() == ["a>b"]


def test_a_task_that_left_its_dag_is_retired(tell):
    def dag(minutes, *tasks):
        return event(
            "START", f"d{minutes}", "dag", minutes, facets={"airflow": {"tasks": {task: {} for task in tasks}}}
        )

    def task(name, minutes, **more):
        return done(f"dag.{name}", minutes, name, "out", parent=("dag", "d1"), **more)

    story = [
        dag(1, "a", "b"),
        task("a", 2, facets=AIRFLOW_TASK),
        task("b", 2, facets=AIRFLOW_TASK),
        task("spark", 2),
        dag(3, "a"),
        dag(4),
    ]
    assert tell(*story).feeds() == ["a>out", "spark>out"]
    assert tell(*story, dag(5, "a", "b")).feeds() == ["a>out", "b>out", "spark>out"]


def test_a_dags_word_ends_open_tasks_but_makes_none_successful(tell):
    said = {"killed": "failed", "skipped": "skipped", "lost": "success", "fine": "failed", "cleared": "failed"}
    graph = tell(
        *(
            event("START", name, f"dag.{name}", 9 if name == "cleared" else 1, name, "t", parent=("dag", "d"))
            for name in said
        ),
        event("COMPLETE", "fine", "dag.fine", 2),
        event("FAIL", "d", "dag", 3, run_facets={"airflowState": {"tasksState": said}}),
    )
    assert graph.states() == {
        "d": "FAIL",
        "killed": "FAIL",
        "skipped": "SKIPPED",
        "lost": "UNKNOWN",
        "fine": "COMPLETE",
        "cleared": "RUNNING",
    }
    assert graph.feeds() == ["cleared>t", "fine>t"]


def test_the_listeners_skip_outranks_complete(tell):
    skip = event("COMPLETE", "r", "j", 1, run_facets={"wakeline_state": {"state": "SKIPPED"}})
    graph = tell(skip, event("COMPLETE", "r", "j", 2, "a", "b"))
    assert (graph.states(), graph.feeds()) == ({"r": "SKIPPED"}, [])


def test_symlinks_join_names_transitively_and_the_latest_facet_says_which_are_current(tell):
    story = [
        done("w", 1, "src", "a"),
        done("r", 2, "c", "out"),
        done("x", 3, [symlinked("a", "b"), symlinked("c", "b")]),
    ]
    graph = tell(*story)
    assert names(graph.downstream("src").datasets) == ["a", "b", "c", "out"]
    assert graph.rows(
        "MATCH (:Dataset {name: 'src'})-[:FEEDS|SAME_AS*1.. {current: true}]->(d) RETURN DISTINCT d.name"
    ) == ["a", "b", "c", "out"]
    graph = tell(*story, done("x", 4, [symlinked("c")]))
    assert graph.rows("MATCH (a)-[:SAME_AS {current: false}]->(b) RETURN a.name + b.name") == ["bc", "cb"]


def test_an_alias_applies_and_is_withdrawn_without_a_rebuild(tell):
    aliases = ((AliasName("POSTGRESQL://db", "lake.*"), AliasName("s3://lake", "tables/*")),)
    story = [done("w", 1, "src", "lake.t"), done("r", 2, [table("tables/t", namespace="s3://lake")], "out")]
    with_alias = list(tell(*story, aliases=aliases).export())
    graph = tell(*story)
    without = list(graph.export())
    graph.restart(aliases)
    assert list(graph.export()) == with_alias
    assert "out" in names(graph.downstream("src").datasets)
    graph.restart()
    assert list(graph.export()) == without


def test_columns_survive_missing_empty_and_partial_schemas(tell):
    graph = tell(
        done("w", 1, (), [table("t", "id int4, note")]),
        done("w", 2, (), [table("t", "id INTEGER, note")]),
        done("w", 3, (), [table("t", "")]),
        done("w", 4, (), "t"),
        done("r", 5, [table("t", "id")]),
    )
    assert columns(graph) == [("id", "integer", False), ("note", None, False)]


def test_a_dropped_column_stays_and_is_marked(tell):
    graph = tell(done("w", 1, (), [table("t", "id int, fax text")]), done("w", 2, (), [table("t", "id long")]))
    assert columns(graph) == [("fax", "text", True), ("id", "bigint", False)]


def test_owners_come_from_the_users_map_then_the_facet_then_the_parent(tell):
    def owned(*owners):
        return {"ownership": {"owners": [{"name": owner} for owner in owners]}}

    graph = tell(
        done("dag", 1, facets=owned("team")),
        done("default", 1, parent=("dag", "dag@1"), facets=owned("airflow")),
        done("grandchild", 1, parent=("default", "default@1")),
        done("own", 1, parent=("dag", "dag@1"), facets=owned("me")),
        done("mapped", 1, facets=owned("me")),
        done("deleted", 1, facets=owned("me")),
        done("deleted", 2, facets={"ownership": {"_deleted": True}}),
        rules=Rules(owners=OwnerSettings(jobs={"map*": "finance"})),
    )
    assert dict(graph.rows("MATCH (j:Job) RETURN j.name, j.owners")) == {
        "dag": ["team"],
        "default": ["team"],
        "grandchild": ["team"],
        "own": ["me"],
        "mapped": ["finance"],
        "deleted": [],
    }


def test_statistics_replace_and_the_version_read_is_the_one_named(tell):
    def output(rows, size):
        return table("t") | {"outputFacets": {"outputStatistics": {"rowCount": rows, "size": size}}}

    graph = tell(
        event("RUNNING", "r", "j", 1, [table("s", version={"datasetVersion": "1"})], [output(5, 10)]),
        event("COMPLETE", "r", "j", 2, [table("s", version={"datasetVersion": "2"})], [output(7, 2**63)]),
    )
    assert graph.rows("MATCH ()<-[r:READ]-()-[w:WROTE]->() RETURN r.version, w.rows, w.bytes") == [(1, 7, None)]


def test_odd_names_ids_and_text_are_kept_as_they_are(tell):
    odd = "a:b/c+d@e `}) DETACH DELETE n //"
    sql = {"sql": {"query": "select `a\0`"}}
    graph = tell(
        event("COMPLETE", "not a uuid", "j", 1, [table("b:c", namespace="a")], [table(odd, namespace=odd)], facets=sql),
        event("FAIL", "not a uuid", "k", 1, [table("c", namespace="a:b", schema={"fields": None})]),
    )
    assert graph.rows("MATCH (r:Run)-[:RUN_OF]->(j) RETURN j.name, r.state") == [("j", "COMPLETE"), ("k", "FAIL")]
    assert graph.rows("MATCH (d:Dataset) RETURN d.name") == [odd, "b:c", "c"]
    assert graph.rows("MATCH (j:Job {name: 'j'}) RETURN j.sql") == ["select `a\0`"]


def test_a_year_of_partitions_is_one_dataset_and_staging_is_not_production(lab):
    days = [at(day * 1440).date() for day in range(-365, 0)]
    lab.feed(*(done("j", -n, (), [table(f"orders/dt={day}", namespace="s3://prod")]) for n, day in enumerate(days)))
    lab.feed(done("k", 1, (), [table("orders", namespace="s3://staging")]))
    assert lab.rows("MATCH (d:Dataset) RETURN d.namespace, d.name") == [
        ("s3://prod", "orders"),
        ("s3://staging", "orders"),
    ]
    assert lab.rows("MATCH ()-[w:WROTE]->() RETURN count(DISTINCT w.partitions)") == [365]


def test_new_columns_are_written_in_portions_and_repeated_runs_together(lab):
    def day(number):
        columns = ", ".join(f"a_rather_long_name_{'x' * 2000}_{n} int" for n in range(100))
        return [lab.stream.feed(done(name, number, (), [table(name, columns)]))[0] for name in "abc"]

    first = day(0)
    assert list(lab.writer.portions(first)) == [slice(0, 1), slice(1, 2), slice(2, 3)]
    lab.writer.write(first)
    assert list(lab.writer.portions(day(1))) == [slice(0, 3)]


def test_a_deleted_lifecycle_facet_drops_nothing(lab):
    lab.feed(done("load", 1, "a", [lifecycle("b", "DROP", _deleted=True)]))
    assert (lab.feeds(), lab.rows("MATCH (d:Dataset {dropped: true}) RETURN d.name")) == (["a>b"], [])


def test_the_older_way_to_say_that_a_column_is_masked_counts(lab):
    output = table("b", lineage={"hash": "a.email"})
    output["facets"]["columnLineage"]["fields"]["hash"]["transformationType"] = "MASKED"
    lab.feed(done("load", 1, "a", [output]))
    assert lab.rows("MATCH (:Column)-[e:FEEDS]->() RETURN e.direct, e.masking") == [(True, True)]


def test_a_tag_finds_its_column_on_a_platform_that_stores_capitals(lab):
    tags = {"tags": [{"key": "pii", "value": "", "field": "email"}]}
    lab.feed(done("load", 1, [], [table("db.s.people", "email text", "snowflake://org-account", tags=tags)]))
    assert lab.rows("MATCH (c:Column) RETURN c.name, c.tags") == [("EMAIL", ["pii"])]
