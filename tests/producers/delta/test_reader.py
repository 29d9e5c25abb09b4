import os
import shutil
import subprocess
import sys
import tracemalloc

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.producers.delta.logs import PROTOCOL, commit_file, create, identities, info, metadata, reader, write
from wakeline.producers.delta import delta_rs_stamp, spark_stamp
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.reader import BATCH, commits_between
from wakeline.producers.delta.record import commit_record
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.errors import UsageError

HOUR = 3_600_000


def test_a_real_writers_rows_and_stamp_are_read(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2, 3]}), commit_properties=delta_rs_stamp("run-1"))
    DeltaTable(tmp_path).delete("id = 1")
    merge = DeltaTable(tmp_path).merge(pa.table({"id": [3, 4, 5]}), "t.id = s.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    commits = list(reader(tmp_path))
    assert [(c.stamp, c.rows_inserted, c.rows_updated, c.rows_deleted) for c in commits] == [
        ("run-1", 3, None, None),
        (None, None, None, 1),
        (None, 2, 1, 0),
    ]
    assert commits[0].bytes_added == sum(DeltaTable(tmp_path, 0).get_add_actions()["size_bytes"].to_pylist())


@pytest.mark.parametrize(
    ("user_metadata", "stamp"),
    [(spark_stamp("run-1"), "run-1"), ("nightly load", None), ('["openlineage.runId"]', None), (7, None)],
)
def test_only_a_stamp_is_taken_from_user_metadata(tmp_path, user_metadata, stamp):
    write(tmp_path, 0, info(userMetadata=user_metadata))
    assert [commit.stamp for commit in reader(tmp_path)] == [stamp]


def test_stamping_loads_nothing_heavy():
    code = "import sys, wakeline.producers.delta; print({'obstore', 'deltalake', 'fastavro'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_an_in_commit_timestamp_counts_only_where_the_table_enables_it(tmp_path):
    write(tmp_path, 0, info(timestamp=1, inCommitTimestamp=2), metadata())
    write(tmp_path, 1, info(timestamp=3, inCommitTimestamp=4), metadata(**{"delta.enableInCommitTimestamps": "true"}))
    write(tmp_path, 2, info(timestamp="soon"))
    os.utime(commit_file(tmp_path, 2), (5, 5))
    assert [commit.committed_at for commit in reader(tmp_path)] == [1000, 4000, 5_000_000]


def test_personal_data_can_be_left_out(tmp_path):
    parameters = {"mode": "Overwrite", "replaceWhere": "email = 'a@example.com'"}
    write(tmp_path, 0, info(userName="b@example.com", operationParameters=parameters))
    (full,), (bare,) = reader(tmp_path), reader(tmp_path, omit_personal_data=True)
    assert (full.user, full.parameters) == ("b@example.com", parameters)
    assert b"example.com" not in COMMIT.encode(bare)
    assert bare.parameters == {"mode": "Overwrite"}


def test_what_strict_json_refuses_is_still_read(tmp_path):
    write(tmp_path, 0, info(operationMetrics={"ratio": float("nan")}, userName="\ud83d"), metadata(columns=["\udc00"]))
    (commit,) = reader(tmp_path)
    assert COMMIT.decode(COMMIT.encode(commit)).state.columns[0].name == commit.user == "?"


@pytest.mark.parametrize("name", ["two words", "50%25", "a#b?c", "größe", "x=[1]"])
def test_any_folder_name_will_do(tmp_path, name):
    create(tmp_path / name, 2)
    assert {(commit.namespace, commit.name) for commit in reader(tmp_path / name)} == {("file", str(tmp_path / name))}


def test_a_mounted_table_goes_by_the_name_that_others_know(tmp_path):
    create(tmp_path / "lake/sales/orders", 1)
    known_as = {str(tmp_path): "hdfs://nn:8020/", str(tmp_path / "lake"): "s3a://Lake/gold/", f"{tmp_path}/la": "/no"}
    (commit,) = reader(tmp_path / "lake/sales/orders", known_as=known_as)
    assert (commit.namespace, commit.name) == ("s3://lake", "gold/sales/orders")


def test_a_store_that_needs_a_mount_says_so():
    with pytest.raises(UsageError, match="mount it"):
        reader("hdfs://nn.invalid:8020/table")


def test_a_long_log_comes_in_batches_and_resumes_from_a_cursor(tmp_path):
    create(tmp_path, BATCH + 3)
    first = reader(tmp_path)
    assert len(first.read()) == BATCH
    assert identities(reader(tmp_path, cursor=first.cursor)) == [("one", BATCH + n) for n in range(3)]


@pytest.mark.parametrize("versions", [1, 3, 6])
def test_a_recreated_table_is_read_from_its_start_however_far_it_has_come(tmp_path, versions):
    create(tmp_path, 3)
    following = reader(tmp_path, reported := [])
    list(following)
    shutil.rmtree(tmp_path)
    create(tmp_path, versions, "two")
    assert identities(following.read() or following.read(relist=True)) == [("two", n) for n in range(versions)]
    assert reported == [f"{tmp_path} was re-created, and is read again from version 0"]


@pytest.mark.parametrize("reads_before", range(4))
def test_a_table_recreated_in_the_middle_of_a_read_is_not_mixed_with_the_old(tmp_path, monkeypatch, reads_before):
    create(tmp_path, 4)
    entry, reads = Log.entry, iter(range(100))

    def entry_after_a_swap(log, version):
        if next(reads) == reads_before:
            shutil.rmtree(tmp_path)
            create(tmp_path, 5, "two")
        return entry(log, version)

    monkeypatch.setattr(Log, "entry", entry_after_a_swap)
    assert identities(reader(tmp_path)) == [("two", n) for n in range(5)]


def test_the_remains_of_a_table_being_deleted_are_not_new_commits(tmp_path):
    create(tmp_path, 6)
    following = reader(tmp_path)
    list(following)
    for version in 1, 3, 5:
        commit_file(tmp_path, version).unlink()
    assert identities([*following.read(relist=True), *following]) == [("one", 0)]
    shutil.rmtree(tmp_path)
    assert (following.read(relist=True), following.is_gone) == ([], True)


def test_a_copy_of_the_same_table_is_not_read_again(tmp_path):
    create(tmp_path, 3)
    following = reader(tmp_path)
    list(following)
    create(tmp_path, 4)
    assert identities(following.read(relist=True)) == [("one", 3)]


def test_a_log_cleaned_past_the_cursor_resumes_from_its_checkpoint_and_tells_of_the_gap(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [0]}))
    following = reader(tmp_path, reported := [])
    list(following)
    for name in "abc":
        write_deltalake(tmp_path, pa.table({name: [1]}), mode="append", schema_mode="merge")
    write_deltalake(tmp_path, pa.table({"id": [1]}), mode="append", schema_mode="merge")
    DeltaTable(tmp_path).create_checkpoint()
    for version in range(4):
        commit_file(tmp_path, version).unlink()
    (commit,) = following.read(relist=True)
    assert (commit.version, [column.name for column in commit.state.columns]) == (4, ["id", "a", "b", "c"])
    assert reported == [f"{tmp_path}: the log skips from version 0 to 4"]


def test_a_damaged_commit_is_named_after_those_before_it_and_is_not_skipped(tmp_path):
    create(tmp_path, 4)
    commit_file(tmp_path, 2).write_text('{"add": {"pa')
    following = reader(tmp_path)
    assert len(following.read()) == 2
    with pytest.raises(UsageError, match=r"0002\.json is not a Delta commit"):
        following.read()
    write(tmp_path, 2, info())
    assert identities(following) == [("one", 2), ("one", 3)]


def test_a_huge_commit_is_never_held_whole(tmp_path):
    write(tmp_path, 0, info(), PROTOCOL, metadata())
    with commit_file(tmp_path, 0).open("a") as file:
        file.writelines(['{"add": {"path": "%s", "size": 3, "dataChange": true}}\n' % ("p" * 350)] * 100_000)
    tracemalloc.start()
    (commit,) = reader(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (commit.files_added, commit.bytes_added) == (100_000, 300_000)
    assert peak < commit_file(tmp_path, 0).stat().st_size / 4


def test_a_commit_too_large_for_kafka_goes_without_its_schema(tmp_path):
    write(tmp_path, 0, info(), metadata(columns=[f"column_{n}" for n in range(10_000)]))
    (commit,) = reader(tmp_path)
    sent = COMMIT.decode(commit_record(commit, 100_000)[1])
    assert (sent.table_id, sent.version, sent.state.columns) == ("one", 0, None)


@pytest.mark.parametrize(("start", "end"), [(0, 9), (2, 3), (5, 6), (7, 8), (8, 20), (10, 20)])
def test_a_span_holds_its_commits_with_their_schemas(tmp_path, start, end):
    hourly_log(tmp_path)
    expected = [commit for commit in reader(tmp_path) if start <= commit.version <= end]
    assert commits_between(str(tmp_path), start * HOUR * 1000, end * HOUR * 1000, DeltaSettings()) == expected


def test_a_span_reads_nothing_before_its_checkpoint(tmp_path):
    hourly_log(tmp_path)
    commit_file(tmp_path, 4).write_text("damaged")
    assert identities(commits_between(str(tmp_path), 8 * HOUR * 1000, 8 * HOUR * 1000, DeltaSettings())) == [
        ("checkpointed", 8)
    ]


def hourly_log(table):
    for version in range(10):
        write(
            table, version, info(timestamp=version * HOUR), *[PROTOCOL, metadata("checkpointed")][: 2 * (not version)]
        )
        os.utime(commit_file(table, version), (version * 3600, version * 3600))
    checkpoint = table / "_delta_log/00000000000000000005.checkpoint.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json"
    shutil.copy(commit_file(table, 0), checkpoint)
    (table / "_delta_log/_last_checkpoint").write_text('{"version": 5}')


@pytest.mark.parametrize("name", ["", "missing", "file.csv"])
def test_where_there_is_no_table_there_are_no_commits(tmp_path, name):
    (tmp_path / "file.csv").touch()
    assert commits_between(str(tmp_path / name), 0, 2**62, DeltaSettings()) == []
