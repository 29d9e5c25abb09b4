"""`delta scan` and `delta watch`, on real Kafka and, in the slow tests, a real S3-compatible server."""

import json
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.object_store import bucket, s3_server
from tests.producers.delta.logs import commit_file, create, identities, info, reader, write
from tests.support import CLI, cli_environ, kafka_environ, run_cli, wait_until
from wakeline.producers.delta import delta_rs_stamp
from wakeline.producers.delta.cursors import Cursors
from wakeline.producers.delta.discovery import find_tables
from wakeline.producers.delta.reader import commits_between
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.errors import UsageError

EAGER = {"WAKELINE_DELTA__POLL_SECONDS": 0.05, "WAKELINE_DELTA__LIST_SECONDS": 0.3}


@contextmanager
def watching(location, home, env):
    command = [*CLI, "delta", "watch", str(location), "--home", str(home)]
    home.mkdir(exist_ok=True)
    with (
        (home / "log").open("a") as log,
        subprocess.Popen(command, env=cli_environ(EAGER | env), stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
    assert "Traceback" not in (home / "log").read_text()


def test_scan_publishes_the_tables_under_a_folder_and_reports_the_one_it_cannot_read(tmp_path, kafka, published):
    create(tmp_path / "a/damaged", 2, "damaged")
    commit_file(tmp_path / "a/damaged", 1).write_text("<html>")
    create(tmp_path / "b/orders", 2, "orders")
    done = run_cli("delta", "scan", tmp_path, "--as", "s3a://lake/gold", "--format", "json", env=kafka_environ(kafka))
    assert done.returncode == 1
    assert done.stderr.startswith(f"wakeline: {commit_file(tmp_path / 'a/damaged', 1)} is not a Delta commit")
    assert [(row["name"], row["commits"]) for row in json.loads(done.stdout)] == [
        ("gold/a/damaged", 1),
        ("gold/b/orders", 2),
    ]
    wait_until(lambda: len(published()) == 3, "three commits")
    assert sorted(identities(published())) == [("damaged", 0), ("orders", 0), ("orders", 1)]
    assert {commit.namespace for commit in published()} == {"s3://lake"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["scan", "missing"], "there is no Delta table at"),
        (["scan", "a", "b", "--as", "/c"], "exactly one location"),
        (["scan", "hdfs://nn.invalid/t"], "mount it"),
        (["watch"], "nothing to watch"),
    ],
)
def test_wrong_use_is_one_line(tmp_path, kafka, arguments, problem):
    done = run_cli("delta", *arguments, env=kafka_environ(kafka), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, problem in line) == (2, True)


def test_the_watcher_finds_new_tables_passes_a_damaged_one_and_resumes_where_it_stopped(tmp_path, kafka, published):
    lake, home = tmp_path / "lake", tmp_path / "home"
    create(lake / "damaged", 1, "damaged")
    commit_file(lake / "damaged", 0).write_text("<html>")
    create(lake / "old", 2, "old")
    with watching(lake, home, kafka_environ(kafka)) as watcher:
        wait_until(lambda: len(published()) == 2, "the old table")
        create(lake / "later/new", 1, "new")
        wait_until(lambda: len(list(home.glob("delta/*.json"))) == 2, "the new table's cursor")
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait() == 0
    assert (home / "log").read_text().count("is not a Delta commit") == 1

    write(lake / "old", 2, info())
    with watching(lake, home, kafka_environ(kafka)):
        create(lake / "damaged", 1, "repaired")
        expected = [("new", 0), ("old", 0), ("old", 1), ("old", 2), ("repaired", 0)]
        wait_until(lambda: set(identities(published())) == set(expected), "every commit")
    assert sorted(identities(published())) == expected


def test_an_idle_table_costs_one_request_a_poll(tmp_path):
    create(tmp_path, 3)
    requests = Counter()
    table = Folder.at(str(tmp_path), DeltaSettings())

    class Counting:
        def __getattr__(self, method):
            requests[method] += 1
            return getattr(table.store, method)

    counted = Folder(Counting(), table.namespace, table.path, table.settings)
    (log,) = find_tables(counted, pytest.fail)
    following = reader(tmp_path)
    following.log = log
    list(following)
    requests.clear()
    assert (
        following.read() == following.read(relist=True) == list(find_tables(counted, pytest.fail, {str(table)})) == []
    )
    assert requests == {"get": 1, "list": 1}


def test_a_damaged_cursor_is_dropped_and_a_newer_format_is_refused(tmp_path):
    create(tmp_path, 1)
    following, cursors = reader(tmp_path), Cursors(tmp_path / "cursors")
    following.read()
    cursors.save(following.log.table, following.cursor)
    assert cursors.load(following.log.table) == following.cursor
    (file,) = (tmp_path / "cursors").iterdir()
    file.write_bytes(b"\0" * 100)
    assert cursors.load(following.log.table) is None
    file.write_text('{"version": 2, "cursor": "of another shape"}')
    with pytest.raises(UsageError, match="upgrade"):
        cursors.load(following.log.table)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as options:
        yield options


def s3_environ(kafka, options):
    return kafka_environ(kafka) | {"WAKELINE_DELTA__STORAGE_OPTIONS": json.dumps(options)}


def append(uri, s3, generation, versions):
    """Each commit's stamp says which version it truly is."""
    options = s3 | {"AWS_ALLOW_HTTP": "true"}
    for version in versions:
        stamp = delta_rs_stamp(f"{generation}/{version}")
        write_deltalake(uri, pa.table({"id": [1]}), mode="append", storage_options=options, commit_properties=stamp)
    return DeltaTable(uri, storage_options=options).metadata().id


@pytest.mark.slow
def test_on_s3_no_commit_is_missed_or_misnumbered_through_writes_kills_and_recreation(tmp_path, s3, kafka, published):
    uri, env, store = "s3://lake/watched/orders", s3_environ(kafka, s3), bucket(s3)

    def seen():
        return {(commit.table_id, commit.version, commit.stamp) for commit in published()}

    def expected(table_id, generation, count):
        return {(table_id, version, f"{generation}/{version}") for version in range(count)}

    def drop():
        store.delete([meta["path"] for meta in store.list("watched/orders").collect()])

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(append, uri, s3, "first", range(40))
        for count in 5, 20:
            with watching("s3://lake/watched", tmp_path, env):  # leaving it is kill -9
                wait_until(lambda: len(seen()) >= count, f"{count} commits")  # noqa: B023
        truth = expected(writing.result(), "first", 40)

    with watching("s3://lake/watched", tmp_path, env):
        wait_until(lambda: seen() >= truth, "the first table")
        drop()
        truth |= expected(append(uri, s3, "second", range(3)), "second", 3)
        wait_until(lambda: seen() >= truth, "the table re-created under the watcher")

    drop()
    truth |= expected(append(uri, s3, "third", range(6)), "third", 6)
    with watching("s3://lake/watched", tmp_path, env):
        wait_until(lambda: seen() >= truth, "the table that passed the cursor while the watcher was down")
    assert seen() == truth
    assert {(commit.namespace, commit.name) for commit in published()} == {("s3://lake", "watched/orders")}


@pytest.mark.slow
def test_on_s3_a_span_is_read_from_a_checkpoint(s3):
    table_id = append("s3://lake/span", s3, "span", range(3))
    DeltaTable("s3://lake/span", storage_options=s3 | {"AWS_ALLOW_HTTP": "true"}).create_checkpoint()
    bucket(s3).delete([f"span/_delta_log/{version:020}.json" for version in range(2)])
    settings = DeltaSettings(storage_options=s3)
    assert identities(commits_between("s3a://lake/span/", 0, 2**62, settings)) == [(table_id, 2)]
    assert commits_between("s3://lake/nothing", 0, 2**62, settings) == []


@pytest.mark.slow
def test_on_s3_a_wrong_key_is_one_line_without_the_key(s3, kafka):
    done = run_cli("delta", "scan", "s3://lake/t", env=s3_environ(kafka, s3 | {"AWS_SECRET_ACCESS_KEY": "not-the-key"}))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "403" in line, "not-the-key" in line) == (3, True, False)
