import json

import pytest

from tests.support import DATA, SHARED, needs_shared
from wakeline.domain.drift.column_types import normal_type, relate
from wakeline.domain.drift.schema_diff import diff, diff_schemas
from wakeline.producers.delta.definition import columns_of
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.reader import Reader
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.columns import Column
from wakeline.schemas.definitions import Schema


@pytest.mark.parametrize(
    ("before", "after", "within", "across"),
    [
        ("int4", "INTEGER", "same", "same"),
        ("long", "int64", "same", "same"),
        ("bpchar", "character(2)", "same", "same"),
        ("numeric", "DECIMAL(38, 18)", "same", "same"),
        ("", "text", "same", "same"),
        ("VARCHAR", "string", "same", "same"),
        ("varchar(20)", "text", "widened", "same"),
        ("varchar(20)", "varchar(10)", "incompatible", "same"),
        ("uuid", "string", "incompatible", "same"),
        ("timestamp", "timestamp with time zone", "incompatible", "same"),
        ("varchar(10)", "VARCHAR(MAX)", "widened", "same"),
        ("array<int>", "ARRAY<INTEGER>", "same", "same"),
        ("array<int>", "array<bigint>", "widened", "widened"),
        ("struct<x:int>", "struct<x:int,y:int>", "widened", "widened"),
        ("struct<x:int,y:int>", "struct<x:int>", "incompatible", "incompatible"),
        ("map<string,int>", "map<string,date>", "incompatible", "incompatible"),
        ("int4", "int8", "widened", "widened"),
        ("integer", "double", "widened", "widened"),
        ("long", "double", "incompatible", "incompatible"),
        ("integer", "decimal(5,1)", "incompatible", "incompatible"),
        ("integer", "decimal(11,1)", "widened", "widened"),
        ("decimal(10,2)", "decimal(12,4)", "widened", "same"),
        ("decimal(10,2)", "decimal(10,4)", "incompatible", "same"),
        ("date", "timestamp_ntz", "widened", "same"),
        ("integer", "text", "incompatible", "incompatible"),
    ],
)
def test_types_are_compared_exactly_within_a_dialect_and_by_family_across(before, after, within, across):
    assert (relate(before, after, "postgres", True), relate(before, after, "postgres", False)) == (within, across)


def test_an_enum_with_more_values_is_wider():
    old, new = ([Column(("size",), kind)] for kind in ("enum('s','m')", "ENUM('s', 'm', 'l')"))
    assert [change.worst for change in diff(old, new) + diff(new, old)] == ["warning", "breaking"]


def test_a_platform_has_its_own_meaning_for_some_names():
    assert normal_type("INTEGER", "bigquery") == normal_type("INT64", "bigquery") == "bigint"
    assert normal_type("FLOAT", "bigquery") == "double"
    assert normal_type("NUMERIC(10)") == "decimal(10,0)"


def kinds(changes):
    return [(change.kind, change.column, change.worst) for change in changes]


def test_order_and_case_are_no_change():
    assert diff([Column(("a",), "int"), Column(("B",))], [Column(("b",), "text"), Column(("A",), "int")]) == []
    assert len(diff([Column(("a",))], [Column(("A",))], "kafka")) == 2


def test_nested_fields_are_compared_only_where_both_sides_give_them():
    bare, lat, lon = Column(("p",), "struct"), Column(("p", "lat"), "double"), Column(("p", "lon"), "double")
    assert diff([bare, lat], [bare]) == []
    assert kinds(diff([bare, lat, lon], [bare, lat])) == [("removed", "p.lon", "breaking")]
    assert kinds(diff([], [bare, lat])) == [("added", "p", "info")]


def test_only_a_mapping_id_proves_a_rename():
    assert kinds(diff([Column(("a",), "int", None, 1)], [Column(("b",), "int", None, 1)])) == [
        ("renamed", "a", "breaking")
    ]
    assert [c.kind for c in diff([Column(("a",), "int")], [Column(("b",), "int")])] == ["removed", "added"]
    assert diff([Column(("a",), "int", None, 1)], [Column(("a",), "int", None, 2)]) == []


def delta(table_id, **numbers):
    return Schema(tuple(Column((name,), "long", True, number) for name, number in numbers.items()), table_id)


@pytest.mark.parametrize(
    ("after", "changes"),
    [
        (delta("t2", a=1, b=2), []),
        (delta("t1", a=3, b=4), []),
        (delta("t1", a=2, b=1), []),
        (delta("t1", b=1), [("removed", "a")]),
        (delta("t1", c=1, b=3), [("removed", "a"), ("added", "c")]),
        (delta("t1", c=1, b=2), [("renamed", "a")]),
        (delta("t2", c=1, b=2), [("replaced", None), ("removed", "a"), ("added", "c")]),
    ],
)
def test_new_delta_ids_are_no_change_and_prove_no_rename(after, changes):
    assert [(change.kind, change.column) for change in diff_schemas(delta("t1", a=1, b=2), after)] == changes


def stored_as_text(declared, kind="string"):
    field = {"name": "code", "type": kind, "metadata": {"__CHAR_VARCHAR_TYPE_STRING": declared} if declared else {}}
    return Schema(columns_of(json.dumps({"fields": [field]})), "t1")


def test_a_varchars_length_is_read_from_its_metadata():
    wide, narrow = stored_as_text("varchar(40)"), stored_as_text("varchar(8)")
    assert kinds(diff_schemas(wide, narrow)) == [("retyped", "code", "breaking")]
    assert kinds(diff_schemas(narrow, wide)) == [("retyped", "code", "warning")]
    nested = stored_as_text("map<string,char(2)>", {"type": "map", "keyType": "string", "valueType": "string"})
    assert [column.type for column in nested.columns] == ["map", "string", "char(2)"]


def test_a_replaced_table_numbers_its_columns_afresh_and_a_renamed_partition_is_the_same_partition():
    old = Schema((Column(("a",), "int", None, 1),), "t1", ("a",))
    assert [c.kind for c in diff_schemas(old, Schema((Column(("b",), "int", None, 1),), "t1", ("b",)))] == ["renamed"]
    assert [c.kind for c in diff_schemas(old, Schema((Column(("a",), "int", None, 2),), "t2"))] == [
        "replaced",
        "partitioning",
    ]


@pytest.mark.parametrize("root", [DATA / "delta-generated", pytest.param(SHARED / "delta", marks=needs_shared)])
def test_delta_schema_changes_agree_with_their_truth(root):
    compared = 0
    for name, truth in json.loads((root / "expected.json").read_text())["tables"].items():
        read = {
            c.version: c.state and c.state.columns for c in Reader(Log(Folder.at(str(root / name), DeltaSettings())))
        }
        for commit in truth["commits"]:
            before, after = read.get(commit["version"] - 1), read[commit["version"]]
            if before and after and commit["schema_changes"] is not None:
                found = {(c.kind.replace("removed", "dropped"), c.to or c.column) for c in diff(before, after)}
                assert found == {(c["kind"], c["path"]) for c in commit["schema_changes"]}, name
                compared += len(found)
    assert compared
