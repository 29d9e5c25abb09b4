"""Real producers' events, against what is known to be true of them."""

import json
import re

import pytest

from tests.events import captured
from tests.support import DATA, SHARED, needs_shared
from wakeline.domain.names.spellings import column_spelling
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.settings import Rules


def true_edges(heading):
    """The edges that TRUTH.md lists, but for those that Python code makes and no event shows."""
    section = (DATA / "shop/TRUTH.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    section = section.partition("that are NOT in the list")[0]
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| shop_")
    ]
    return {f"{row[1]}>{row[2]}" for row in rows if (row[4] != "no" if heading == "Table edges" else "/" not in row[2])}


def short(edges):
    return {edge.replace("shop.public.", "") for edge in edges}


@pytest.mark.parametrize("version", [3, 2])
def test_the_shop_has_every_true_edge_and_no_other(lab, version):
    lab.feed_each(captured(f"shop/airflow{version}.jsonl"))
    assert short(lab.feeds() + lab.feeds(current=False)) == true_edges("Table edges")
    assert short(lab.column_feeds() + lab.column_feeds(current=False)) == true_edges("Column edges")
    assert short(lab.feeds(current=False)) == {"stg_customers>customer_revenue"}
    assert "RUNNING" not in lab.states().values()


def test_a_killed_task_is_ended_by_its_dag(lab):
    lab.feed(*captured("shop/oddities-airflow3.jsonl"))
    assert lab.rows("MATCH (r)-[:RUN_OF]->(j) WHERE j.name ENDS WITH 'self_kill' RETURN r.state, r.ended_by") == [
        ("FAIL", "dag")
    ]


def named(namespace, name):
    return Namer(Rules()).dataset(namespace, name)[1:3]


def column_named(namespace, name, column):
    return *named(namespace, name), column_spelling(namespace, column)


@needs_shared
def test_other_peoples_events_all_go_in_and_agree_with_their_counts(lab):
    files, total = json.loads((SHARED / "openlineage/expected.json").read_text())["files"], 0
    for file, truth in files.items():
        events = (SHARED / "openlineage" / file).read_bytes().splitlines()
        total += len(events)
        lab.reset()
        lab.feed(*events)
        assert lab.stream.changes == [], file

        states = {
            run: {"START": "RUNNING", "OTHER": "UNKNOWN"}.get(state, state) for run, state in truth["runs"].items()
        }
        own = dict(lab.rows("MATCH (r:Run) WHERE r._first IS NOT NULL RETURN r.run_id, r.state"))
        assert own == states, file
        jobs = {tuple(job) for job in truth["jobs"] + truth["parent_only_jobs"]}
        assert set(lab.rows("MATCH (j:Job) RETURN j.namespace, j.name")) == jobs, file
        if any(b'"sql":' in event for event in events):
            # Its SQL names tables and columns that its facets leave out, so the facets give only a lower bound.
            found = set(lab.rows("MATCH (d:Dataset) RETURN d.namespace, d.name"))
            assert {named(*dataset) for dataset in truth["datasets"] if "test__audit" not in dataset[1]} <= found, file
            continue
        datasets = {named(*dataset) for dataset in truth["datasets"] + truth["column_lineage_only_datasets"]}
        found = set(lab.rows("MATCH (d:Dataset) RETURN d.namespace, d.name"))
        assert datasets <= found <= datasets | set(lab.rows("MATCH (d)-[:SAME_AS]->() RETURN d.namespace, d.name")), (
            file
        )

        writes = {(*pair[:2], *named(*pair[2:])) for pair in truth["job_output_pairs"]}
        assert set(lab.rows("MATCH (j)-[:WRITES]->(d) RETURN j.namespace, j.name, d.namespace, d.name")) == writes, file
        reads = {(*named(*pair[:2]), *pair[2:]) for pair in truth["input_job_pairs"]}
        reads |= {(*read[:3], re.sub(r"\.query\.\d+$", "", read[3])) for read in reads}
        assert set(lab.rows("MATCH (j)-[:READS]->(d) RETURN d.namespace, d.name, j.namespace, j.name")) == reads, file
        columns = {(*column_named(*edge[:3]), *column_named(*edge[3:6])) for edge in truth["column_edges"]}
        statement = "MATCH (x)<-[:COLUMN_OF]-(a)-[:FEEDS]->(b)-[:COLUMN_OF]->(y)"
        statement += " RETURN x.namespace, x.name, a.name, y.namespace, y.name, b.name"
        assert set(lab.rows(statement)) == {edge for edge in columns if edge[:3] != edge[3:]}, file
    assert total == 426
