"""Each true change is told once, and nothing else is."""

import random
from collections import defaultdict

import pytest

from tests.events import (
    AIRFLOW_TASK,
    SHOP_DELTA,
    STREAMING,
    Record,
    captured,
    commit,
    done,
    event,
    fleet_commits,
    lifecycle,
    logged,
    scanned,
    table,
)
from tests.stages import Stream
from tests.support import SHARED, needs_shared
from wakeline.domain.drift.change_dedup import ChangeDeduplicator
from wakeline.schemas.changes import Change
from wakeline.schemas.observations import DRIFT_STATE
from wakeline.schemas.times import parse_time
from wakeline.stream_app.drift import MAX_PERIODS, encode_within
from wakeline.stream_app.settings import Rules, StreamSettings

A, B = "id int, fax text", "id int"
REMOVED, ADDED = ("t", "removed", "fax"), ("t", "added", "fax")
SHOP = sorted(
    [
        ("raw_customers", "removed", "fax"),
        ("raw_orders", "added", "coupon_code"),
        ("stg_orders", "added", "coupon_code"),
        ("raw_order_items", "retyped", "qty"),
        *(
            (name, kind, column)
            for name in ("raw_customers", "stg_customers")
            for kind, column in (("removed", "full_name"), ("added", "display_name"))
        ),
    ],
    key=str,
)
FLEET = {
    ("gps_pings", "added", "battery_volts"),
    ("gps_pings", "added", "position.altitude_m"),
    ("vehicles", "renamed", "plate"),
    ("vehicles", "removed", "legacy_code"),
    ("vehicles", "retyped", "odometer_km"),
    ("vehicles", "constraint", None),
    ("speed_samples", "retyped", "speed_kph"),
    ("depot_usage", "replaced", None),
    ("depot_usage", "removed", "ping_count"),
    ("depot_usage", "removed", "top_speed_kph"),
    ("depot_usage", "added", "vehicle_count"),
    ("depot_usage", "retyped", "total_km"),
}


def wrote(minutes, columns, integration=None, job="w"):
    return done(
        job, minutes, (), [table("t", columns)], facets=integration and {"jobType": {"integration": integration}}
    )


def read(phase, run, minutes, columns):
    return event(phase, run, "r", minutes, [table("t", columns)], facets=AIRFLOW_TASK)


def in_any_order(*items, tries=30):
    """What is told, which must not depend on order or on a second sending."""
    rng, outcomes = random.Random(0), []
    for _ in range(tries):
        outcomes.append(Stream().feed_each(rng.sample(items, len(items)) * 2).changes)
    assert all(outcome == outcomes[0] for outcome in outcomes), outcomes
    return outcomes[0]


@pytest.mark.parametrize("version", [3, 2])
def test_the_shop_gives_its_true_changes_in_every_order_that_keeps_each_dags_own(version):
    events = captured(f"shop/airflow{version}.jsonl")
    assert len(Stream().feed_each(events).pending_alerts) == 6
    for seed in range(25):
        rng, by_dag = random.Random(seed), defaultdict(list)
        for item in events:
            by_dag[item["job"]["name"].partition(".")[0]].append(item)
        weights, stream = {dag: rng.random() ** 3 + 0.001 for dag in by_dag}, Stream()
        while waiting := [dag for dag in by_dag if by_dag[dag]]:
            (dag,), size = rng.choices(waiting, [weights[dag] for dag in waiting]), rng.randint(1, 6)
            stream.feed(*by_dag[dag][:size])
            del by_dag[dag][:size]
        stream.feed(*events)
        assert stream.changes == SHOP


def test_the_shops_delta_table_adds_currency():
    assert in_any_order(*logged("shop/delta/airflow3/customer_revenue", SHOP_DELTA)) == [
        ("customer_revenue", "added", "currency")
    ]


def test_dbt_gives_its_two_steps_and_nothing_when_the_catalogue_first_appears():
    events = captured("shop/dbt.jsonl")
    stream = Stream().feed_each(captured("shop/airflow2.jsonl")).feed_each(events[:30])
    assert stream.changes == SHOP
    pending_alerts = stream.feed_each(events[30:]).pending_alerts[6:]
    assert {n.name: sorted((c.kind, c.column) for c in n.changes) for n in pending_alerts} == {
        "shop.analytics.customer_ltv": [
            ("added", "country"),
            ("added", "n_orders"),
            ("removed", "email"),
            ("removed", "order_count"),
            ("retyped", "ltv"),
        ],
        "shop.analytics.top_customers": [("retyped", "ltv")],
    }


def test_the_fleet_gives_its_true_changes_whichever_source_comes_first():
    events, commits = captured("fleet/spark.jsonl"), fleet_commits()
    logs_first = Stream().feed_each(commits + events + commits)
    assert (logs_first.changes, len(logs_first.pending_alerts)) == (sorted(FLEET, key=str), 7)
    unproven = FLEET - {("vehicles", "renamed", "plate")} | {
        ("vehicles", "removed", "plate"),
        ("vehicles", "added", "registration"),
    }
    spark = Stream().feed_each(events)
    assert set(spark.changes) < unproven
    assert spark.feed_each(commits + events).changes == sorted(unproven, key=str)


@needs_shared
def test_other_peoples_events_raise_no_change_and_each_failing_check_once():
    failing = []
    for file in sorted((SHARED / "openlineage").glob("*.jsonl")):
        stream = Stream().feed_each(file.read_bytes().splitlines() * 2)
        assert stream.changes == [], file.name
        failing += stream.pending_alerts
    assert [pending.kind for pending in failing] == ["quality"] * 6


def test_a_change_and_its_reversal_are_two_changes():
    assert in_any_order(wrote(1, A), wrote(2, B), wrote(3, A)) == [ADDED, REMOVED]


def test_the_same_change_made_twice_is_two_alerts():
    story = [wrote(minute, columns) for minute, columns in enumerate([A, B, A, B])]
    assert in_any_order(*story, tries=100) == [ADDED, REMOVED, REMOVED]
    assert len({pending.id for pending in Stream().feed_each(story).pending_alerts}) == 3


def test_a_schema_that_arrives_late_splits_no_change_in_two():
    assert in_any_order(wrote(1, A), wrote(2, B), wrote(3, B + ", x int")) == [("t", "added", "x"), REMOVED]


def test_tasks_that_straddle_a_change_do_not_make_it_flap():
    story = [
        read("START", "slow", 1, A),
        read("START", "quick", 2, B),
        read("COMPLETE", "slow", 60, A),
        read("START", "next", 70, B),
    ]
    for order in ((0, 1, 2, 3), (0, 2, 1, 3), (1, 3, 0, 2), (3, 0, 2, 1)):
        assert Stream().feed_each(story[n] for n in order).changes == [REMOVED]


@pytest.mark.parametrize(("old", "new", "change"), [(A, B, REMOVED), (B, A, ADDED)])
def test_a_task_that_alters_the_table_it_reads_went_from_its_input_to_its_output(old, new, change):
    assert in_any_order(done("alter", 1, [table("t", old)], [table("t", new)], facets=AIRFLOW_TASK)) == [change]


def test_two_sources_tell_one_change_once_even_when_one_lags():
    story = [
        wrote(1, A, "DBT"),
        read("START", "r1", 2, A),
        read("START", "r2", 4, B),
        wrote(5, A, "DBT"),
        wrote(9, B, "DBT"),
    ]
    assert in_any_order(*story) == [REMOVED]


def test_a_second_source_sets_off_nothing_by_its_spelling_but_does_by_a_change():
    baseline = read("START", "r", 1, "id int4, code bpchar, n numeric, fax uuid")
    assert in_any_order(baseline, wrote(2, "ID integer, code string, n decimal(9,2), fax string")) == []
    assert in_any_order(baseline, wrote(2, "ID integer, code string, n decimal(9,2)")) == [REMOVED]


@pytest.mark.parametrize(
    "noise",
    [
        done("r", 2, [table("t", B)]),
        wrote(2, ""),
        wrote(2, "id, fax"),
        wrote(2, "fax text, id int"),
        wrote(2, "id", "DBT"),
        wrote(2, B, "TRINO"),
        wrote(2, B, "SPARK"),
        event("FAIL", "f", "w", 2, (), [table("t", B)], facets=AIRFLOW_TASK),
        read("RUNNING", "manual", 2, B),
        event("START", "s", "w", 2, (), [table("t", B)]),
        done("w", 2, (), [lifecycle("t", "DROP", "")]),
        done("w", 2, (), [table("t", B, datasetType={"datasetType": "TABLE", "subType": "TEMPORARY"})]),
    ],
)
def test_partial_stale_and_unwritten_schemas_raise_nothing(noise):
    assert in_any_order(wrote(1, A), noise, wrote(3, A), tries=6) == []


def test_a_streams_writes_count_at_once_and_a_drop_and_create_is_one_step():
    running = event("RUNNING", "s", "w", 2, (), [table("t", B)], facets=STREAMING)
    assert in_any_order(wrote(1, A, "FLINK"), running) == [REMOVED]
    assert in_any_order(
        wrote(1, A), done("w", 2, (), [lifecycle("t", "DROP")]), done("w", 3, (), [lifecycle("t", "CREATE", B)])
    ) == [REMOVED]


def test_the_user_can_say_how_far_to_trust_a_producer():
    story = [done("r", 1, [table("t", A)]), done("r", 2, [table("t", B)]), wrote(3, "other int")]
    assert Stream(Rules(StreamSettings(trust={"r": "all", "w": "none"}))).feed_each(story).changes == [REMOVED]


def test_commits_are_ordered_by_version_whatever_their_writers_clocks_say():
    assert in_any_order(commit("t", 0, 1, A), commit("t", 1, 5, A), commit("t", 2, 3, B)) == [REMOVED]


@pytest.mark.parametrize(("first", "second"), [(True, True), (False, True), (True, False), (False, False)])
def test_a_string_that_gains_a_length_is_a_change_unless_an_older_reader_may_have_left_that_out(first, second):
    commits = (
        commit("t", 0, 1, "code string", exact_types=first),
        commit("t", 1, 2, "code varchar(9)", exact_types=second),
    )
    assert in_any_order(*commits) == [("t", "retyped", "code")] * (first and second)


def test_a_rebuild_is_no_change_because_an_older_reader_left_a_length_out():
    rebuilt = commit("t", 0, 2, "code varchar(9)", table_id="t2", exact_types=True)
    assert in_any_order(commit("t", 0, 1, "code string", exact_types=False), rebuilt) == []


def spark_wrote(minutes, columns):
    return done("w", minutes, (), [table("/t", columns, "file")])


def test_a_delta_log_overrules_other_sources_only_for_the_time_that_it_was_read():
    (scan,) = scanned(10, commit("/t", 0, 5, "id long, fax string"))
    assert Stream().feed_each([scan, spark_wrote(7, "other int")]).changes == []
    assert in_any_order(scan, spark_wrote(11, "id bigint, fax text")) == []
    assert in_any_order(scan, spark_wrote(11, "id bigint"), spark_wrote(12, "id bigint")) == [REMOVED]
    assert in_any_order(scan, spark_wrote(1, "id bigint"), spark_wrote(2, "id bigint, fax text")) == [ADDED]


def test_a_change_after_one_scan_is_not_told_again_by_the_next():
    commits = commit("/t", 0, 1, "id long"), commit("/t", 1, 2, "id long, fax string"), commit("/t", 2, 11, "id long")
    stream = Stream().feed_each([*scanned(10, *commits[:2]), spark_wrote(12, "id bigint")])
    assert stream.changes == [ADDED, REMOVED]
    assert stream.feed_each(scanned(20, *commits)).changes == [ADDED, REMOVED]


@pytest.mark.parametrize("delay", [0, 5, 600])
def test_the_fleet_gives_each_change_once_when_its_logs_are_watched(delay):
    commits = [Record.of(c)._replace(timestamp=c.committed_at // 1000 + delay * 1000) for c in fleet_commits()]
    events = [
        Record.of(e)._replace(timestamp=parse_time(e["eventTime"]) // 1000) for e in captured("fleet/spark.jsonl")
    ]
    changes = Stream().feed_each(sorted(commits + events, key=lambda record: record.timestamp)).changes
    unproven = FLEET - {("vehicles", "renamed", "plate")} | {
        ("vehicles", "removed", "plate"),
        ("vehicles", "added", "registration"),
    }
    assert changes in (sorted(FLEET, key=str), sorted(unproven, key=str))


def test_memory_stays_bounded_and_a_replay_of_what_it_forgot_is_silent():
    story = [wrote(minute, B if minute % 2 else A) for minute in range(3 * MAX_PERIODS)]
    stream = Stream().feed_each(story * 2)
    assert len(stream.pending_alerts) == len(story) - 1
    (memory,) = map(DRIFT_STATE.decode, stream.drift_states.values())
    assert len(memory.observations) <= MAX_PERIODS
    assert DRIFT_STATE.decode(encode_within(memory, 500)).observations[-1] == memory.observations[-1]


def test_a_check_is_told_each_time_that_it_starts_failing():
    def checked(minute, status):
        result = {"assertion": "unique", "column": "id", "success": False, "status": status}
        return done("test", minute, [table("t", dataQualityAssertions={"assertions": [result]})])

    story = [
        checked(minute, status)
        for minute, status in enumerate(["skip", "pass", "fail", "error", "fail", "pass", "fail"])
    ]
    assert [(n.run_id, n.rule, n.columns) for n in Stream().feed_each(story * 2).pending_alerts] == [
        ("test@2", "unique", ("id",)),
        ("test@6", "unique", ("id",)),
    ]


@pytest.mark.parametrize(
    "schemas",
    [
        ["a date", "a timestamp", "a timestamptz", "a timestamp"],
        ["a int4", "a text", "a bpchar"],
        ["a int, b int", "a text, b int", "b int", "a int, b int", "a text, b int"],
    ],
)
def test_an_earlier_change_to_a_column_hides_no_later_one(schemas):
    stream = Stream().feed_each([wrote(minute, columns) for minute, columns in enumerate(schemas)] * 2)
    assert len(stream.pending_alerts) == len(schemas) - 1


@pytest.mark.parametrize("spelling", ["character varying(20)", "string"])
def test_a_retype_that_two_sources_spell_differently_is_told_once(spelling):
    story = [wrote(0, "a integer", "DBT"), read("START", "r1", 1, "a int4"), read("START", "r2", 3, "a bpchar")]
    assert in_any_order(*story, wrote(4, f"a {spelling}", "DBT")) == [("t", "retyped", "a")]


def test_a_column_made_anew_can_be_removed_and_a_table_dropped_again():
    deduplicator, removed, added = (
        ChangeDeduplicator(),
        Change("removed", "breaking", "b"),
        Change("added", "info", "b"),
    )
    assert deduplicator.take_unreported([([removed, added], 0, 1)]) == [(removed, added)]
    assert deduplicator.take_unreported([([removed], 2, 3)]) == [(removed,)]
    dropped = (Change("dropped", "breaking"),)
    assert deduplicator.take_unreported([(dropped, at, at) for at in (5, 9, 9)]) == [dropped, dropped, ()]


def test_a_memory_that_is_too_large_forgets_what_the_delta_log_has_overruled():
    stream = Stream().feed_each([done("w", 1, (), [table("t", A, "file")]), commit("t", 0, 2, B)])
    (memory,) = map(DRIFT_STATE.decode, stream.drift_states.values())
    assert [
        seen.source
        for seen in DRIFT_STATE.decode(encode_within(memory, len(DRIFT_STATE.encode(memory)) - 1)).observations
    ] == ["delta"]
