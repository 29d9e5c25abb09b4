import copy
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.events import Record, captured, commit, done, event, table
from tests.stages import Stream, merged
from wakeline.domain.lineage.current import output_lineages
from wakeline.schemas import limits
from wakeline.schemas.columns import Column
from wakeline.schemas.commits import TableState
from wakeline.schemas.definitions import LINEAGE
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts import merge
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.times import parse_time
from wakeline.stream_app.dedup import RecentEvents
from wakeline.stream_app.extract import parser
from wakeline.stream_app.settings import ExcludeSettings, NamingSettings, Rules

GOOD = done("j", 1, "a", "b")


def datasets(*items, **rules):
    (facts,) = Stream(Rules(**rules)).feed(*items)
    return sorted((dataset.namespace, dataset.name) for dataset in facts.datasets)


def test_a_reserialised_copy_is_a_duplicate_and_a_repeated_running_is_not():
    original = event("RUNNING", "r", "jöb", 1)
    copy_ = json.dumps(dict(reversed(original.items())), indent=2, ensure_ascii=False).encode()
    other_facet = event("RUNNING", "r", "jöb", 1, run_facets={"progress": {"rows": 1}})
    (facts,) = Stream().feed(original, copy_, event("RUNNING", "r", "jöb", 2), other_facet)
    assert facts.duplicates == 1


def test_events_that_differ_only_within_a_job_or_a_dataset_are_no_copies():
    base = done("j", 1, [table("a", "x int")], [table("b", "y int")])
    others = [
        base | {"job": base["job"] | {"facets": {"unread": {}}}},
        base | {"inputs": [table("a", "x int", unread={})]},
        base | {"inputs": base["outputs"], "outputs": base["inputs"]},
        base | {"outputs": [base["outputs"][0] | {"outputFacets": {"outputStatistics": {"rowCount": 2**70}}}]},
        base | {"run": base["run"] | {"facets": {"huge": {"number": 2**70}}}},
    ]
    stream = Stream()
    (facts,) = stream.feed(base, *others, base, *others)
    assert (facts.duplicates, stream.dead) == (1 + len(others), [])


@pytest.mark.parametrize("path", ["shop/airflow3.jsonl", "shop/dbt.jsonl", "fleet/spark.jsonl"])
def test_remembering_jobs_and_datasets_never_changes_the_facts(path, monkeypatch):
    def facts():
        stream = Stream()
        return [merged(stream.feed(item)) for item in captured(path)]

    remembered = facts()
    monkeypatch.setattr(parser, "_CACHE_BYTES", 5000)
    assert facts() == remembered
    monkeypatch.setattr(parser._PartCache, "_has_more_than_is_parsed", lambda *_: True)
    assert facts() == remembered


def test_the_window_remembers_across_batches_and_restarts_and_then_forgets():
    normaliser, seen, rows = Stream().normaliser, RecentEvents(2), {}
    records = [Record.of(done("j", minute)) for minute in range(3)]
    for number, record in enumerate(records):
        rows |= seen.add(bytes([number]), normaliser.events([record]).digests[0])
    recovered = RecentEvents(2, [row for row in rows.items() if row[1]])
    assert [len(normaliser.take([record], recovered.__contains__)) for record in records] == [1, 0, 0]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[1]", "must be a JSON object"),
        ({"hello": "world"}, "no job and no dataset"),
        (GOOD | {"eventTime": "yesterday"}, "eventTime 'yesterday'"),
        (GOOD | {"eventTime": "2999-01-01T00:00:00Z"}, "max_future_seconds"),
        (GOOD | {"eventType": "DONE"}, "eventType 'DONE'"),
        (GOOD | {"run": {}}, "run.runId"),
        (GOOD | {"inputs": [{"name": "a"}]}, "each of inputs"),
        (done("j", 1, ["x" * 5000]), "4,000 bytes in a name"),
        (done("j", 1, [f"t{n}" for n in range(limits.DATASETS + 1)]), "10,000 inputs"),
        (done("j", 1, [f"a{n}" for n in range(400)], [f"b{n}" for n in range(400)]), "100,000 pairs"),
        (done("j", 1, [table("t", ", ".join(f"c{n}" for n in range(limits.COLUMNS + 1)))]), "20,000 columns"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "levels of nesting"),
        (b"[" * 100_000, "levels of nesting"),
        (replace(commit("/t", 0, 1), state=TableState("t", (Column(()),))), "a column has no name"),
        (commit("/t", 0, 10**8), "max_future_seconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_a_dead_letter_and_its_neighbours_go_on(bad, reason):
    stream = Stream()
    facts = stream.feed(GOOD, bad, done("k", 2))
    (letter,) = stream.dead
    assert reason in letter.reason
    assert (letter.topic, letter.original) == (Record.of(bad).topic, Record.of(bad).value)
    assert sorted(job.name for part in facts for job in part.jobs) == ["j", "k"]


def test_nan_a_lone_surrogate_and_a_bom_are_accepted():
    odd = done("j\ud800", 1, [table("t") | {"inputFacets": {"inputStatistics": {"rowCount": float("nan")}}}])
    (facts,) = Stream().feed(b"\xef\xbb\xbf" + json.dumps(odd).encode())
    assert [job.name for job in facts.jobs] == ["j?"]


@pytest.mark.parametrize(
    "text",
    [
        "2026-06-01T10:00:00+10:00",
        "2026-06-01T00:00:00",
        "2026-06-01T00:00:00.000000000Z",
        "2026-06-01T00:00Z[UTC]",
        "2026-06-01 02:00:00+0200",
        "2026-05-31T23:00:00-01",
    ],
)
def test_times_as_producers_write_them(text):
    assert parse_time(text) == parse_time("2026-06-01T00:00:00Z")


def test_no_secret_and_no_environment_variable_is_kept():
    uri = "postgres://me:hunter2@db/x?password=hunter2"
    secretive = event(
        "FAIL",
        "r",
        "j",
        1,
        [
            table(
                "t", namespace=uri, dataSource={"uri": uri}, symlinks={"identifiers": [{"namespace": uri, "name": "u"}]}
            )
        ],
        facets={
            "sourceCodeLocation": {"url": "https://hunter2@git.example/r"},
            "sql": {"query": f"COPY t FROM '{uri}'"},
        },
        run_facets={
            "environmentVariables": {"environmentVariables": [{"name": "A", "value": "hunter2"}]},
            "errorMessage": {"message": f"no {uri}"},
        },
    )
    (facts,) = Stream().feed(secretive)
    assert b"hunter2" not in FACTS.encode(facts)


def test_opt_in_naming_rules():
    raw = [
        table('DB."Public".T', namespace="snowflake://ab123.eu"),
        table("s.t", namespace="sqlserver://db"),
        table("t/region=eu/city=x/dt=2026-01-01/shop=1", namespace="s3://b"),
    ]
    naming = NamingSettings(
        fold_case=("snowflake://*", "s3://*"),
        namespaces={"snowflake://ab123*": "snowflake://org-main"},
        schemes={"sqlserver": "mssql"},
        default_ports={"mssql": 1433},
        default_databases={"mssql://*": "main"},
        cut_keys=("region",),
    )
    assert datasets(done("j", 1, raw), naming=naming) == [
        ("mssql://db:1433", "main.s.t"),
        ("s3://b", "t/city=x"),
        ("snowflake://org-main", "db.public.t"),
    ]
    assert datasets(done("j", 1, raw), naming=NamingSettings(cut_dates=False)) == sorted(
        (d["namespace"], d["name"]) for d in raw
    )


def test_daily_tables_of_bigquery_are_one_unless_dates_are_kept():
    event = done("j", 1, [table("p.d.hits_20261221", namespace="bigquery")])
    assert datasets(event) == [("bigquery", "p.d.hits_*")]
    assert datasets(event, naming=NamingSettings(cut_dates=False)) == [("bigquery", "p.d.hits_20261221")]


def test_what_is_left_out_appears_nowhere():
    events = [
        done("j", 1, ["a", "tmp_a", table("x", namespace="memory://x")], [table("b", lineage={"c": "tmp_a.c"})]),
        done("test_j", 1, "secret"),
    ]
    exclude = ExcludeSettings(namespaces=("memory://*",), jobs=("scheduler/test_*",), datasets=("tmp_*",))
    assert [name for _, name in datasets(*events, exclude=exclude)] == ["a", "b"]


def test_a_batch_too_large_for_one_record_is_split_into_records_that_stand_alone():
    stream = Stream(max_bytes=100_000)
    wide = table("wide", ", ".join(f"column_{n} text" for n in range(9000)))
    parser = stream.feed(*(done(f"j{n}", n, f"a{n}", f"b{n}") for n in range(1000)), done("wide", 1, [wide]))
    assert len(parser) > 1
    assert sum(len(facts.runs) for facts in parser) == 1001
    for facts in parser:
        assert {d for run in facts.runs for d in (*run.inputs, *run.outputs)} <= {
            dataset.id for dataset in facts.datasets
        }
    assert not stream.dead


def test_an_event_whose_schemas_outgrow_a_record_still_gives_its_facts():
    def wide(name, count):
        return table(name, ", ".join(f"{name}_column_{n} text" for n in range(count)))

    stream = Stream(max_bytes=100_000)
    [facts] = stream.feed(done("wide", 1, (), [wide("a", 3000), wide("b", 3000), wide("c", 9000)]))
    assert len(facts.datasets) == 3
    assert [letter.reason.partition(":")[0] for letter in stream.dead] == [
        "it is in the graph, but the schema of c can't be watched for changes"
    ]


def test_folding_gives_what_merging_one_event_at_a_time_gives():
    events = captured("shop/airflow2.jsonl") + captured("fleet/spark.jsonl")
    together, stream = merged(Stream().feed(*events)), Stream()
    random.Random(1).shuffle(events)
    assert merged([facts for event in events for facts in stream.feed(event)]) == together


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if not str(key).startswith("_"):
            yield value, key
            yield from places(value[key])


SEEDS = [
    *captured("fleet/spark.jsonl")[24:29],
    *captured("shop/dbt.jsonl")[15:19],
    *captured("shop/airflow3.jsonl")[28:31],
]
KEYS = st.sampled_from(["name", "namespace", "fields", "inputs", "type", "_deleted", "entries", "field"])
ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.sampled_from(["JOB", "DROP", "RENAME"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 10_000), ANY_JSON), min_size=1, max_size=4), ANY_JSON)
def test_a_damaged_event_is_used_or_refused_for_a_stated_reason(seed, damage, explicit):
    damaged = copy.deepcopy(seed)
    damaged["job"]["facets"]["lineage"] = {"entries": [explicit]}
    for where, value in damage:
        spots = list(places(damaged))
        holder, key = spots[where % len(spots)]
        holder[key] = value
    stream = Stream()
    assert len(stream.feed(damaged)) + len(stream.dead) == 1
    assert not [letter.reason for letter in stream.dead if "wakeline failed" in letter.reason]


def test_runs_that_each_imply_many_edges_are_not_gathered_into_one_transaction():
    sides = [f"in{n}" for n in range(250)], [f"out{n}" for n in range(250)]
    assert [facts.pairs for facts in Stream().feed(*(done(job, 1, *sides) for job in "abc"))] == [62_500] * 3


def test_tables_that_share_a_schema_count_its_columns_each():
    columns = ", ".join(f"column_{n} int" for n in range(200))
    batch = Stream().feed(*(done("j", n, (), [table(f"shard{n}", columns)]) for n in range(500)))
    assert sum(len(facts.datasets) for facts in batch) == 500
    assert max(len(facts.datasets) for facts in batch) * 200 < 50_000


def test_a_run_that_passes_the_limit_on_pairs_over_several_events_is_left_unpaired():
    many = [f"t{n}" for n in range(400)]
    start, end = Stream().feed(event("START", "r", "j", 1, many), event("COMPLETE", "r", "j", 2, (), many))
    assert {shape.sources for shape in output_lineages(merge(*start.runs, *end.runs))} == {()}


def test_two_partitions_in_one_event_both_give_their_column_lineage():
    outputs = [table(f"o/dt=2026-06-0{n}", namespace="s3://b", lineage={"x": f"source{n}.x"}) for n in (1, 2)]
    (facts,) = Stream().feed(done("j", 1, (), outputs))
    ((access,),) = (run.outputs.values() for run in facts.runs)
    assert len({d.id: d for d in facts.definitions}[access.lineage.lineage].open(LINEAGE).edges) == 2


def test_an_event_is_no_dead_letter_because_kafka_was_away():
    def seen(_digest):
        raise UnreachableError("Kafka can't be reached")

    with pytest.raises(UnreachableError):
        Stream().normaliser.take([Record.of(done("j", 0))], seen)
