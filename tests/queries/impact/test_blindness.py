"""What can't be seen is `unknown`, `possibly` or `unseen`, and never left out."""

import json

import pytest
from click.testing import CliRunner

from tests.events import AIRFLOW_TASK, NS, captured, dataset_event, done, logged, table
from tests.graphs import names
from tests.sinks.graph.test_retention import forgets
from tests.sinks.graph.test_sql import effects, hook, seen, sql
from tests.support import DATA, neo4j_environ
from wakeline.cli import cli
from wakeline.ops import doctor

LEADS = seen(0, "crm.app.leads", "id int, email text")
MAILING = hook("dag.mail", 1, "INSERT INTO reports.mailing (address) SELECT email FROM app.leads")


def datasets(lab):
    return lab.rows("MATCH (d:Dataset) RETURN d.name")


def in_parlo(name, columns=None):
    if "/" in name:
        return table(f"/opt/parlo/{name if name.startswith('landing') else 'lake/' + name}", namespace="file")
    return table(name, columns, "postgres://127.0.0.1:25511")


def command(lab, *words):
    return CliRunner().invoke(cli, words, env=neo4j_environ(lab.database.settings), catch_exceptions=False)


@pytest.mark.parametrize(
    ("statement", "effect"),
    [
        ("SELECT * FROM leads", "unknown"),
        ("SELECT * FROM (SELECT l.* FROM leads l) AS inner_rows WHERE id > 1", "unknown"),
        ("CREATE TEMP TABLE t AS SELECT * FROM leads; SELECT * FROM t", "unknown"),
        ("DELETE FROM leads WHERE id = 1 RETURNING *", "unknown"),
        ("SELECT row_to_json(l) FROM leads l", "unknown"),
        ("COPY leads TO STDOUT", "unknown"),
        ("SELECT id FROM (SELECT * FROM leads) AS inner_rows", None),
        ("SELECT count(*) FROM leads WHERE EXISTS (SELECT * FROM leads)", None),
    ],
)
def test_rows_that_go_through_a_star_to_other_code_are_unknown(lab, statement, effect):
    lab.feed(LEADS, *hook("dag.task", 1, statement))
    assert effects(lab.check("leads", drop=["email"]))[1].get("dag.task") == effect
    assert lab.rows("MATCH (j:Job {name: 'dag.task'}) RETURN j.sql_problems = []") == [effect is None]


def test_the_jobs_behind_an_unknown_one_are_listed_if_they_would_fail(lab):
    lab.feed(
        LEADS,
        done("python", 1, "crm.app.leads", "copy"),
        done("star", 2, "copy", "again", facets=sql("create table again as select * from copy")),
        done("needs", 3, "again", "mail", facets=sql("insert into mail (a) select email from again")),
        done("spared", 3, "again", "ids", facets=sql("insert into ids (a) select id from again")),
        done("totals", 1, "crm.app.leads", [table("counts", "n int")]),
        done("beyond_totals", 2, "counts"),
    )
    unknown = dict.fromkeys(["python", "needs", "totals"], "unknown")
    assert effects(lab.check("leads", drop=["email"])) == ("breaking", unknown)


def test_every_real_failure_in_parlo_is_listed_when_its_tasks_declare_their_tables(lab):
    truth = json.loads((DATA / "parlo/truth.json").read_text())
    lake = [folder.parent.relative_to(DATA) for folder in DATA.glob("parlo/lake/*/*/_delta_log")]
    commits = [commit for folder in lake for commit in logged(str(folder), f"/opt/{folder}") if commit.version < 2]
    events = captured("parlo/declared.jsonl.gz")[4:33]
    for event in events:  # what `declare` adds
        edges = [edge for edge in truth["table_edges"] if edge["job"] == event["job"]["name"]]
        event["inputs"] += [in_parlo(edge["source"]) for edge in edges]
        event["outputs"] += [in_parlo(edge["target"]) for edge in edges]
    sources = (in_parlo(name, ", ".join(columns)) for name, columns in truth["drops"].items() if "/" not in name)
    lab.feed(*(dataset_event(source, 0) for source in sources), *events, *captured("parlo/spark.jsonl.gz"), *commits)
    missed, failures = [], 0
    for name, drops in truth["drops"].items():
        for column, real in drops.items():
            jobs = lab.check(in_parlo(name)["name"], drop=[column]).impact.jobs
            listed = [job.name for job in jobs if job.effect in ("fails", "unknown")]
            failures += len(real["failed"])
            # Spark names its own job for a task, after the application.
            missed += [(name, column, t) for t in real["failed"] if not any(t.split(".")[1] in job for job in listed)]
    assert (failures, missed) == (42, [])


@pytest.mark.parametrize("reverse", [False, True])
def test_sql_that_cannot_be_read_is_unknown_for_each_table_whose_name_is_in_it(lab, reverse):
    events = [LEADS, seen(0, "crm.app.other", "id int"), done("j", 1, facets=sql("FROBNICATE app.leads WITH GUSTO"))]
    lab.feed_each(reversed(events) if reverse else events)
    assert effects(lab.check("leads", drop=["email"])) == ("breaking", {"j": "unknown"})
    assert effects(lab.check("leads", drop_table=True))[1]["j"] == "unknown"
    assert effects(lab.check("other", drop=["id"])) == ("warning", {})


def test_a_column_walk_says_where_the_column_may_go(lab):
    lab.feed(
        LEADS,
        done("python", 1, "crm.app.leads", "copy"),
        done("next", 2, "copy", [table("last", "x int")]),
        done("ids", 1, "crm.app.leads", "ids", facets=sql("insert into ids (a) select id from leads")),
    )
    assert names(lab.downstream("leads", column="email").possibly) == ["copy", "last"]
    assert names(lab.downstream("leads", column="email", depth=1).possibly) == ["copy"]
    assert names(lab.upstream("last", column="x").possibly) == ["copy", "crm.app.leads"]
    assert lab.upstream("ids", column="a").possibly == []
    shown = command(lab, "downstream", "leads", "--column", "email").output
    assert "Possibly also" in shown
    assert "Nothing is known" not in shown


@pytest.mark.parametrize("reverse", [False, True])
def test_a_table_that_only_sql_names_is_a_dataset_and_a_tag_reaches_it(lab, reverse):
    tagged = table("crm.app.leads", "id int, email text", tags={"tags": [{"key": "pii", "field": "email"}]})
    events = [dataset_event(tagged, 0), *MAILING, *hook("dag.send", 2, "SELECT address FROM reports.mailing")]
    lab.feed_each(reversed(events) if reverse else events)
    assert lab.rows("MATCH (d:Dataset) RETURN d.namespace, d.name") == [
        (NS, "crm.app.leads"),
        (NS, "crm.reports.mailing"),
    ]
    assert names(lab.trace_tag("pii").columns) == ["crm.app.leads.email", "crm.reports.mailing.address"]
    assert effects(lab.check("mailing", drop=["address"]))[1] == {"dag.mail": "fails", "dag.send": "fails"}


def test_such_a_table_goes_when_nothing_names_it_or_it_turns_out_to_be_another(lab):
    reader = hook("dag.send", 2, "SELECT address FROM reports.mailing")
    lab.feed(LEADS, *MAILING, *reader).feed(*hook("dag.mail", 3, "SELECT id FROM app.leads"))
    assert datasets(lab) == ["crm.app.leads"]
    lab.feed(*hook("dag.mail", 4, "INSERT INTO reports.mailing (address) SELECT email FROM app.leads"))
    assert datasets(lab) == ["crm.app.leads", "crm.reports.mailing"]
    lab.feed(seen(5, "dwh.reports.mailing", "address text"))
    assert (datasets(lab), lab.feeds()) == (
        ["crm.app.leads", "dwh.reports.mailing"],
        ["crm.app.leads>dwh.reports.mailing"],
    )


def test_such_a_table_stays_once_an_event_lists_it_and_stays_away_once_forgotten(lab):
    lab.feed(LEADS, *MAILING)
    forgets(lab, *lab.rows("MATCH (d:Dataset {name: 'crm.reports.mailing'}) RETURN d.id"))
    assert datasets(lab) == ["crm.app.leads"]
    lab.reset()
    lab.feed(LEADS, *MAILING).feed(done("j", 2, "crm.reports.mailing")).feed(*hook("dag.mail", 3, "SELECT 1"))
    assert datasets(lab) == ["crm.app.leads", "crm.reports.mailing"]


def test_jobs_that_report_nothing_are_counted_and_break_nothing(lab):
    def running(name, operator, **more):
        airflow = {"airflow": {"task": {"operator_class": operator}}}
        return done(
            name, 1, facets=AIRFLOW_TASK | {"ownership": {"owners": [{"name": "crm"}]}}, run_facets=airflow, **more
        )

    lab.feed(
        LEADS,
        running("dag.blind", "_PythonDecoratedOperator", parent=("dag", "d")),
        running("dag.wait", "ExternalTaskSensor"),
        running("dag.start", "EmptyOperator"),
        running("dag.spark", "SparkSubmitOperator"),
        done("application", 1, "other", parent=("dag.spark", "dag.spark@1")),
        done("grants", 1, facets=sql("GRANT SELECT ON ALL TABLES IN SCHEMA app TO analysts")),
    )
    verdict = lab.check("leads", drop=["email"])
    assert (verdict.severity, verdict.impact.unseen.total) == ("warning", 1)
    assert [(job.name, job.owners) for job in verdict.impact.unseen.jobs] == [("dag.blind", ("crm",))]
    for form in ("table", "markdown", "github"):
        assert (
            "1 job runs code and reports no tables"
            in command(lab, "check", "leads", "--drop=email", "--format", form).output
        )
    advice, listed = lab.database.read(doctor._unseen)
    assert ("wakeline python" in advice.detail, listed.detail) == (True, "dag.blind (crm)")
    lab.feed(done("dag.blind", 2, "crm.app.leads"))
    assert lab.check("leads", drop=["email"]).impact.unseen.total == 0


def test_a_job_that_reads_a_table_by_another_name_possibly_passes_its_columns_on(lab):
    links = {"identifiers": [{"namespace": "file", "name": "/lake/t"}]}
    lab.feed(done("load", 0, (), [table("t", "x int", symlinks=links)]))
    lab.feed(done("copy", 1, [table("/lake/t", namespace="file")], "out"))
    assert [found.name for found in lab.downstream("t", namespace=NS, column="x").possibly] == ["out"]
