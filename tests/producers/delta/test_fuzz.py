"""Whatever is in a log, the reader gives commits that Kafka can carry, or says which file is damaged."""

import json
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from hypothesis import given
from hypothesis import strategies as st

from tests.producers.delta.logs import commit_file, reader, write
from wakeline.producers.delta.actions import fold
from wakeline.producers.delta.log import DamagedLogError
from wakeline.schemas.commits import COMMIT

words = st.sampled_from(["struct", "array", "map", "true", "12", "9" * 30, "²", "\ud800", "openlineage.runId", ""])
scalars = st.none() | st.booleans() | st.integers() | st.integers(2**62, 2**65) | st.floats() | words
anything = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=3)


def shaped(*keys, **known):
    """Mostly an object with some of these keys."""
    optional = dict.fromkeys(keys, anything) | {key: value | anything for key, value in known.items()}
    return st.fixed_dictionaries({}, optional=optional)


types = st.recursive(
    words,
    lambda inner: shaped(
        "containsNull",
        type=words,
        fields=st.lists(shaped("name", "nullable", type=inner, metadata=shaped("delta.columnMapping.id")), max_size=2),
        **dict.fromkeys(["elementType", "keyType", "valueType"], inner),
    ),
    max_leaves=3,
)
infos = shaped(
    *["timestamp", "inCommitTimestamp", "operation", "readVersion", "userName", "userMetadata", "openlineage.runId"],
    operationMetrics=shaped("numOutputRows", "num_deleted_rows"),
    operationParameters=shaped("queryId", "predicate"),
    job=shaped("runId"),
)
definitions = shaped(
    "id",
    "partitionColumns",
    schemaString=types.map(json.dumps),
    configuration=shaped("delta.enableInCommitTimestamps", "delta.constraints.c"),
)
files = st.fixed_dictionaries({"size": st.integers() | st.none(), "dataChange": st.booleans()})
actions = st.one_of(
    st.fixed_dictionaries({key: value})
    for key, value in {
        "commitInfo": infos | anything,
        "metaData": definitions,
        "protocol": shaped("minReaderVersion", "readerFeatures", "writerFeatures"),
        "add": files,
        "remove": files,
        "unheardOf": anything,
    }.items()
)


@given(st.lists(st.lists(actions, max_size=4), min_size=1, max_size=2))
def test_odd_values_never_stop_a_log(log):
    with tempfile.TemporaryDirectory() as folder:
        for version, lines in enumerate(log):
            write(Path(folder), version, *lines)
        commits = list(reader(folder))
    assert [commit.version for commit in commits] == list(range(len(log)))
    assert [COMMIT.decode(COMMIT.encode(commit)) for commit in commits] == commits


@given(st.lists(st.fixed_dictionaries({"add": files}), max_size=6), st.sampled_from(["\n", "\r\n"]), st.integers(1, 60))
def test_where_a_file_is_cut_into_chunks_makes_no_difference(lines, newline, size):
    data = newline.join(map(json.dumps, lines)).encode()
    total = fold(data[start : start + size] for start in range(0, len(data), size))
    assert (total.files_added, total.bytes_added) == (len(lines), sum(line["add"]["size"] or 0 for line in lines))


@pytest.fixture(scope="module")
def cleaned_table(tmp_path_factory):
    table = tmp_path_factory.mktemp("table")
    for _ in range(2):
        write_deltalake(table, pa.table({"id": [1]}), mode="append")
    DeltaTable(table).create_checkpoint()
    commit_file(table, 0).unlink()
    return table


@given(st.sampled_from(["*1.json", "*.checkpoint.parquet"]), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_a_file_with_damaged_bytes_is_read_or_named(cleaned_table, pattern, where, noise, truncate):
    with tempfile.TemporaryDirectory() as folder:
        (file,) = shutil.copytree(cleaned_table / "_delta_log", Path(folder, "_delta_log")).glob(pattern)
        data = file.read_bytes()
        at = int(where * len(data))
        file.write_bytes(data[:at] + noise + (b"" if truncate else data[at + len(noise) :]))
        try:
            outcome = [COMMIT.decode(COMMIT.encode(commit)).version for commit in reader(folder)]
        except DamagedLogError as error:
            outcome = str(error)
    assert outcome == [1] or (file.name in outcome and "\n" not in outcome)
