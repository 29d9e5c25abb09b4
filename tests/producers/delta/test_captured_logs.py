"""Logs that real engines wrote, against what is known to be in them."""

import json

import pytest

from tests.producers.delta.logs import reader
from tests.support import DATA, SHARED, needs_shared
from wakeline.domain.drift.schema_diff import diff
from wakeline.producers.delta.discovery import find_tables
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.commits import COMMIT

COLLECTIONS = [
    pytest.param(DATA / "delta-generated", id="generated"),
    pytest.param(SHARED / "delta", id="shared", marks=needs_shared),
]


def as_expected(commit):
    state = commit.state
    return {
        "version": commit.version,
        "operation": commit.operation,
        "timestamp_source": commit.time_source,
        "timestamp_ms": None if commit.time_source == "file_mtime" else commit.committed_at // 1000,
        "read_version": commit.read_version,
        "isolation_level": commit.isolation_level,
        "num_add": commit.files_added,
        "num_remove": commit.files_removed,
        "data_changed": commit.data_changed,
        "has_metadata": commit.has_metadata,
        "table_id": state and state.table_id,
        "columns": [c.name for c in state.columns if len(c.path) == 1] if state and state.columns is not None else None,
        "partition_columns": state and list(state.partition_columns),
        "constraints": state and state.constraints,
    }


def changes(before, after):
    if not (before and before.state and before.state.columns is not None and after.state):
        return []
    found = diff(before.state.columns, after.state.columns)
    return sorted(
        ("dropped" if change.kind == "removed" else change.kind, change.to or change.column) for change in found
    )


@pytest.mark.parametrize("folder", COLLECTIONS)
def test_every_commit_agrees_with_expected_json(folder):
    for name, table in json.loads((folder / "expected.json").read_text())["tables"].items():
        reported = []
        commits = list(reader(folder / name, reported))
        for before, commit, expected in zip([None, *commits], commits, table["commits"], strict=False):
            found = as_expected(commit)
            assert found == {key: expected[key] for key in found}, name
            assert changes(before, commit) == sorted((c["kind"], c["path"]) for c in expected["schema_changes"]), name
            assert COMMIT.decode(COMMIT.encode(commit)) == commit
        assert len(commits) == len(table["commits"]), name
        assert any("the log skips" in line for line in reported) == bool(table["missing_versions"]), name


@pytest.mark.parametrize("folder", COLLECTIONS)
def test_every_table_is_found(folder):
    found = find_tables(Folder.at(str(folder), DeltaSettings()), pytest.fail)
    names = [log.table.path.rpartition("/")[2] for log in found]
    assert names == sorted(json.loads((folder / "expected.json").read_text())["tables"])


@pytest.mark.parametrize("folder", [*COLLECTIONS, DATA / "fleet/delta"])
def test_every_checkpoint_says_what_the_commits_before_it_say(folder):
    for log in find_tables(Folder.at(str(folder), DeltaSettings()), pytest.fail):
        states = {commit.version: commit.state for commit in reader(log.table)}
        for version, checkpoints in log.listing().checkpoints.items():
            definition = log.definition(checkpoints)
            assert definition.is_complete, log.table
            assert definition.state == states.get(version, definition.state), log.table


def test_sparks_stamps_and_row_counts_are_read():
    commits = list(reader(DATA / "fleet/delta/vehicles"))
    assert [commit.version for commit in commits if commit.stamp] == [1, 2, 3]
    assert commits[1].stamp == "019b5a10-7c2e-7d41-9a63-2f4e8b1c5d70"
    merge, update, delete = commits[1:4]
    assert merge.rows_inserted == int(merge.metrics["numTargetRowsInserted"])
    assert (update.rows_inserted, update.rows_updated) == (None, int(update.metrics["numUpdatedRows"]))
    assert delete.rows_deleted == int(delete.metrics["numDeletedRows"])
    assert list(commits[9].state.constraints) == ["odometer_not_negative"]
