"""The rules on Delta statistics, on tables that deltalake really writes."""

import json
import random
from datetime import date, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.producers.delta import logs
from tests.support import DATA, SHARED, needs_shared
from wakeline.domain.monitors.settings import Tuning
from wakeline.domain.monitors.table import TableMonitor, inspect
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.errors import WakelineError

ROWS = 40


def day(number, **columns):
    chance = random.Random(number)
    usual = {
        "id": range(number * ROWS, (number + 1) * ROWS),
        "day": [date(2026, 1, 1) + timedelta(number)] * ROWS,
        "amount": [chance.uniform(5, 90) for _ in range(ROWS)],
        "email": [f"person{chance.random()}@example.com" for _ in range(ROWS)],
    }
    return pa.table(usual | {name: make(usual) for name, make in columns.items()})


def nulls(_):
    return pa.nulls(ROWS, pa.float64())


def cents(rows):
    return [100 * amount for amount in rows["amount"]]


def load(path, *tables, mode="append", **options):
    for rows in tables:
        write_deltalake(path, rows, mode=mode, schema_mode="merge" if mode == "append" else None, **options)


def findings(path):
    state = TableMonitor()
    return [(c.version, f.rule, *f.columns) for c in logs.reader(path) for f in inspect(state, c, Tuning())]


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_nulls_and_a_new_scale_are_found_and_stay_out_of_what_is_usual(tmp_path, mode):
    load(
        tmp_path,
        *map(day, range(4)),
        day(4, amount=nulls),
        day(5, amount=cents),
        day(6, amount=cents),
        day(7),
        mode=mode,
    )
    assert findings(tmp_path) == [(4, "nulls", "amount"), (5, "scale", "amount"), (6, "scale", "amount")]


def test_a_scale_that_lasts_becomes_the_usual_one(tmp_path):
    load(tmp_path, *map(day, range(3)), *(day(number, amount=cents) for number in range(3, 12)))
    assert [version for version, *_ in findings(tmp_path)] == [3, 4, 5, 6]


def test_a_load_is_a_repeat_only_while_the_table_has_its_rows(tmp_path):
    def loaded(number):
        return day(number, loaded_at=lambda _: [datetime.now(timezone.utc)] * ROWS)

    load(tmp_path, *map(loaded, (0, 1, 2, 3, 4, 5, 6, 1)), partition_by="day")
    DeltaTable(tmp_path).delete("day = '2026-01-03'")
    load(tmp_path, loaded(2))
    assert findings(tmp_path) == [(7, "repeated_load")]


def test_a_large_commit_is_judged_by_its_largest_files(tmp_path):
    def spread(number, **columns):
        return day(number, part=lambda rows: [each % 20 for each in rows["id"]], **columns)

    load(tmp_path, *map(spread, (0, 1, 2, 3)), spread(4, amount=nulls), partition_by="part")
    assert findings(tmp_path) == [(4, "nulls", "amount")]


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(
            lambda n: day(n, note=lambda _: ["x"] * (n % 3 * 4) + [None] * (ROWS - n % 3 * 4 - 1) + ["y"]), id="sparse"
        ),
        pytest.param(lambda n: day(n, serial=lambda _: range(10**n, 10**n + ROWS)), id="growing"),
        pytest.param(lambda n: day(n, **({"extra": nulls if n == 4 else cents} if n > 3 else {})), id="new column"),
        pytest.param(lambda n: day(0), id="the same snapshot"),
        pytest.param(lambda n: day(n // 4), id="a snapshot that seldom changes"),
        pytest.param(lambda n: day(n, amount=lambda r: [*r["amount"][1:], 1e6 if n == 8 else 50]), id="one outlier"),
    ],
)
def test_healthy_oddities_are_quiet(tmp_path, make):
    load(tmp_path, *map(make, range(10)))
    assert findings(tmp_path) == []


def test_a_rewrite_is_judged_by_its_new_rows(tmp_path):
    load(tmp_path, *map(day, range(3)), *(day(number, extra=cents) for number in range(3, 6)))
    DeltaTable(tmp_path).optimize.compact()
    DeltaTable(tmp_path).update({"email": "'a'"}, predicate="id < 5")  # it copies the rows that have no `extra`
    DeltaTable(tmp_path).update({"amount": "NULL"}, predicate="id < 30")
    DeltaTable(tmp_path).update({"extra": "extra / 100"})
    assert findings(tmp_path) == [(8, "nulls", "amount"), (9, "scale", "extra")]


def test_nested_and_mapped_columns_have_their_own_names(tmp_path):
    def field(name, kind):
        return {
            "name": name,
            "type": kind,
            "nullable": True,
            "metadata": {"delta.columnMapping.physicalName": f"col-{name}"},
        }

    def added(number, size, **more):
        stats = {"numRecords": 9, "nullCount": {"col-price": {"col-net": 0}}}
        stats |= {
            key: {"col-price": {"col-net": size * n + number}} for n, key in enumerate(("minValues", "maxValues"), 1)
        }
        return {"add": {"path": "f", "size": 1, "dataChange": True, "stats": json.dumps(stats), **more}}

    metadata = logs.metadata()
    schema = {
        "type": "struct",
        "fields": [field("price", {"type": "struct", "fields": [field("net", "decimal(9,2)")]})],
    }
    metadata["metaData"]["schemaString"] = json.dumps(schema)
    logs.write(tmp_path, 0, logs.PROTOCOL, metadata, added(0, 10))
    old_rows = added(4, 1000, deletionVector={"cardinality": 1})
    cut = added(5, 1000, stats='{"numRecords": 9, "minV')
    for version, action in enumerate(
        [added(1, 10), added(2, 10), added(3, 1000), old_rows, cut, added(6, 1000, stats=None)], 1
    ):
        logs.write(tmp_path, version, action)
    assert findings(tmp_path) == [(3, "scale", "price.net")]
    assert [commit.statistics is None for commit in logs.reader(tmp_path)] == [False] * 4 + [True] * 3


def test_no_value_leaves_the_reader(tmp_path):
    load(
        tmp_path,
        pa.table({"email": ["someone@example.com"], "salary": [123_456], "team": ["secret"]}),
        partition_by="team",
    )
    [commit] = logs.reader(tmp_path)
    assert (commit.statistics.minimums, commit.statistics.nulls) == ({"salary": 15}, {"email": 0, "salary": 0})
    assert not any(
        word in repr(commit) or word.encode() in COMMIT.encode(commit) for word in ("someone", "123456", "secret")
    )


@pytest.mark.parametrize(
    "folder", [DATA / "delta-generated", DATA / "fleet", pytest.param(SHARED / "delta", marks=needs_shared)]
)
def test_captured_logs_are_quiet(folder):
    found, tables = [], [log.parent for log in folder.rglob("_delta_log")]
    for path in tables:
        try:
            found += [(path.name, *finding) for finding in findings(path)]
        except WakelineError:  # some are damaged on purpose
            continue
    assert (found, bool(tables)) == ([], True)
