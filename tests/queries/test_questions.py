"""Walks, names, time travel, history and root cause."""

from datetime import datetime

import pytest

from tests.events import NS, at, captured, commit, done, event, table
from tests.graphs import names
from wakeline.cli import drawing
from wakeline.schemas.errors import UnreachableError, UsageError


def time_of(line):
    return datetime.fromisoformat(captured("shop/airflow3.jsonl")[line - 1]["eventTime"])


def test_the_shop_then_and_now(lab):
    lab.feed(*captured("shop/airflow3.jsonl"))
    run_2, failure, revenue = time_of(60), time_of(67), "shop.public.customer_revenue"
    assert revenue in names(lab.downstream("stg_customers", at=run_2).datasets)
    assert revenue in names(lab.downstream("stg_customers", since=run_2).datasets)
    assert (
        lab.downstream("stg_customers").datasets == lab.downstream("stg_customers", since=time_of(104)).datasets == []
    )
    assert names(lab.upstream("invoice_contacts", column="contact", at=run_2).columns) == [
        "shop.public.raw_customers.fax"
    ]
    assert names(lab.upstream("invoice_contacts", column="contact").columns) == ["shop.public.raw_customers.email"]

    changes = lab.changes(run_2)
    assert [(e.source.name, e.target.name) for e in changes.removed] == [("shop.public.stg_customers", revenue)]
    assert [e.source.name for e in changes.added] == ["shop.public.raw_customers", "shop.public.raw_refunds"]

    first, second = lab.why("invoice_contacts", at=failure)
    assert (first.summary, first.dataset.name, first.evidence) == (
        "fax removed",
        "shop.public.raw_customers",
        "it fed contact; a failed run's error names it",
    )
    assert (second.kind, second.evidence) == ("failure", "its latest run: column c.fax does not exist")

    assert [[str(c) for c in step.changes] for step in lab.history("raw_customers").steps] == [
        ["fax removed"],
        ["full_name removed", "display_name added (text)"],
    ]
    assert [(m.kind, m.column) for m in lab.search("FAX")] == [("column", "fax")]
    assert lab.search("ledger")[0].name == "shop.public.ledger"
    assert [run.error.partition("\n")[0] for run in lab.runs("invoice_contacts", state="fail")] == [
        "column c.fax does not exist"
    ]
    assert {job.last_run.state for job in lab.jobs(owner="shop-data")} == {"COMPLETE"}


def test_why_lists_failures_stalls_checks_and_commits_nearest_first(lab):
    lake = [table("/lake/t", namespace="file")]
    failing = table(
        "a", dataQualityAssertions={"assertions": [{"assertion": "unique", "column": "id", "success": False}]}
    )
    lab.feed(
        *(event(phase, "old", "ingest", minute, lake, "a") for phase, minute in (("START", 0), ("COMPLETE", 2))),
        event("START", "stuck", "ingest", 10, lake, "a"),
        done("model", 3, "a", "b"),
        event("FAIL", "broken", "model", 11, "a", "b"),
        done("publish", 4, "b", "c"),
        done("test", 5, [failing]),
        event("FAIL", "elsewhere", "unrelated", 11, "a", "z"),
        commit("/lake/t", 0, 0),
        commit("/lake/t", 1, 9, operation="DELETE", files_removed=1, rows_deleted=2_000_000),
    )
    assert [(c.distance, c.kind, c.evidence) for c in lab.why("c", at=at(60))] == [
        (1, "failure", "its latest run: it gave no error"),
        (2, "stalled", "running for 50 min; it usually takes 2 min"),
        (2, "quality", "its latest result"),
        (3, "commit", "rows deleted: 2,000,000"),
    ]
    assert lab.why("c", at=at(4.5)) == []


def test_cycles_and_diamonds_are_fine_and_a_cut_walk_says_so(lab):
    ladder = [done(f"{side}{n}", 1, f"n{n}", f"{side}{n}") for n in range(40) for side in "lr"]
    lab.feed(*ladder, *(done(f"join{n}", 1, f"l{n} r{n}", f"n{(n + 1) % 40}") for n in range(40)))
    whole, near, capped = lab.downstream("n0"), lab.downstream("n0", depth=2), lab.upstream("n0", limit=10)
    assert (len(whole.datasets), len(whole.jobs), whole.truncated) == (119, 120, False)
    assert (names(near.datasets), names(near.jobs), near.truncated) == (["l0", "n1", "r0"], ["join0", "l0", "r0"], True)
    assert (len(capped.datasets), capped.truncated) == (10, True)
    assert len(list(drawing.tree(whole, downstream=True))) == 1 + len(whole.edges) == 161


def test_a_name_is_any_unambiguous_ending(lab):
    staging = "postgres://staging:5432"
    lab.feed(
        done(
            "j",
            1,
            ["db.s.orders", "db.s.raw_orders", "db.s.twin", table("db.s.twin", namespace=staging)],
            [table("k/t", namespace="s3://b")],
        )
    )
    assert [lab.downstream(name).start.name for name in ("orders", "w_orders", "s3a://b/k/t/")] == [
        "db.s.orders",
        "db.s.raw_orders",
        "k/t",
    ]
    assert lab.downstream("twin", namespace="postgresql://staging").start.namespace == staging
    with pytest.raises(UsageError, match=f"(?s)fits 2 datasets.*{NS}.*{staging}"):
        lab.downstream("twin")
    with pytest.raises(UsageError, match=r"(?s)no dataset is called 'odrers'.*db\.s\.orders"):
        lab.downstream("odrers")


def test_names_stay_text_in_every_drawing(lab):
    lab.feed(done("j", 1, "a", ['x"] --> y["\x1b[2J\\']))
    lineage = lab.downstream("a")
    assert "\x1b[2J" not in "".join(drawing.tree(lineage, downstream=True))
    assert list(drawing.mermaid(lineage))[2:] == [
        '  n1["x#34;#93; --#62; y#91;#34;#27;#91;2J#92;"]',
        '  n0 -->|"j"| n1',
    ]
    assert list(drawing.dot(lineage))[2] == r'  n1 [label="x\"] --> y[\"\\x1b[2J\\", shape=box]'


def test_queries_are_read_only_capped_and_timed(lab):
    lab.feed(done("j", 1, "a"))
    for statement in ("CREATE (:Dataset)", "MATCH (n) SET n.name = 'x'", "CREATE INDEX FOR (n:X) ON (n.y)"):
        with pytest.raises(UsageError):
            lab.query(statement)
    with pytest.raises(UsageError, match="LOAD CSV is not allowed"):
        lab.query("LOAD CSV FROM 'file:///nothing.csv' AS line RETURN line")
    with pytest.raises(UnreachableError, match="ran for more than"):
        lab.query(
            "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b WITH a + b AS c WHERE c < 0 RETURN c",
            timeout=0.1,
        )
    capped = lab.query("UNWIND range(1, 5000) AS n RETURN n", limit=2)
    assert (capped.rows, capped.truncated) == ([{"n": 1}, {"n": 2}], True)
    (row,) = lab.query(
        "MATCH p = (r:Run)-[:READ]->() RETURN r, p, date('2026-01-01') AS day, duration('P1D') AS long"
    ).rows
    assert (row["r"]["ended_at"], row["p"][1], row["day"], row["long"]) == (
        "2026-06-01T00:01:00Z",
        "READ",
        "2026-01-01",
        "P1D",
    )
    assert not [key for key in row["r"] if key.startswith("_")]


def test_a_graph_of_a_newer_format_is_refused_untouched(lab):
    lab.database.write(lambda tx: tx.value("MATCH (w:Wakeline {id: 'graph'}) SET w.format = 99"))
    with pytest.raises(UsageError, match="format 99"):
        lab.feed(done("j", 1))
    assert lab.rows("MATCH (j:Job) RETURN j") == []
    lab.reset()
