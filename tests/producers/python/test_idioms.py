"""Each function in idioms/ is a task. Every input column is really dropped, to judge what the observer says of it.

A task's docstring gives its column edges, model-labelled: `a` keeps its name, `a = b + c` is made from two columns, and
`-` is none. After `Unknown:` come the columns for which `unknown` is the right answer. For the rest it must be exact.
"""

import inspect
import shutil
from importlib import import_module
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from tests.producers.python.shop import TABLES, make_shop, observe
from wakeline.domain import sql

pytestmark = pytest.mark.filterwarnings("ignore")

COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]
IDIOMS = {
    f"{file.stem}.{name}": task
    for file in sorted(Path(__file__).with_name("idioms").glob("*.py"))
    for name, task in vars(import_module(f"tests.producers.python.idioms.{file.stem}")).items()
    if inspect.isfunction(task) and task.__module__.endswith(file.stem) and not name.startswith("_")
}


@pytest.fixture(scope="module")
def shops(tmp_path_factory, postgres_server, mariadb_server):
    return {
        without: make_shop(tmp_path_factory.mktemp("shop"), postgres_server, mariadb_server, without)
        for without in (None, *COLUMNS)
    }


def fails(task, shop):
    try:
        task(shop)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            raise
        return True
    return False


def rows_in(folder):
    readers = {
        ".parquet": pq.read_table,
        ".csv": pyarrow.csv.read_csv,
        "": lambda at: DeltaTable(at).to_pyarrow_table(),
    }
    tables = {path.name: readers[path.suffix](path) for path in folder.iterdir()}
    return {name: sorted(str(sorted(row.items())) for row in table.to_pylist()) for name, table in tables.items()}


def table_of(name):
    return Path(name[-1]).stem if name else ""


def resolved(steps):
    known = {**TABLES, "report": ["id", "total", "label"]}
    outline = sql.outline(steps, "")
    names = (*outline.reads, *outline.writes)
    return sql.resolve(steps, "", {name: list(known[table_of(name)]) for name in names if table_of(name) in known})


def labels(task):
    edges, _, unknown = task.__doc__.partition("Unknown:")
    items = [item.split("=") for item in edges.strip().rstrip(".").split(",") if item.strip() != "-"]
    return {(used.strip(), item[0].strip()) for item in items for used in item[-1].split("+")}, set(unknown.split())


@pytest.mark.parametrize("task", IDIOMS.values(), ids=IDIOMS)
def test_what_is_said_of_each_column_is_what_its_drop_does(task, shops, tmp_path):
    report, steps = observe(task, shops[None].writing_to(tmp_path / "results"))
    task(shops[None].writing_to(tmp_path / "unobserved"))
    assert rows_in(tmp_path / "results") == rows_in(tmp_path / "unobserved")
    found = resolved(steps)
    read = {table_of(name) for name in found.reads} & TABLES.keys()
    columns = [(table, column) for table, column in COLUMNS if table in read]
    failing = set()
    for number, dropped in enumerate(columns):
        results = shutil.copytree(tmp_path / "results", tmp_path / str(number))
        failing |= {dropped} if fails(task, shops[dropped].writing_to(results)) else set()

    needed = {(table_of(table), column) for table, column in found.needs} & {*columns}
    doubts = {(table_of(doubt.table), doubt.column) for doubt in found.doubts}
    unknown = {(t, c) for t, c in columns if doubts & {(t, c), (t, ""), ("", c), ("", "")}} - needed
    edges, excused = labels(task)
    said = "\n".join(map(repr, (*steps, *found.doubts)))
    assert read, said
    assert needed == failing - unknown, said
    assert {column for _, column in unknown} == ({c for _, c in {*columns} - needed} if "*" in excused else excused), (
        said
    )
    direct = [edge for edge in found.edges if edge.direct and table_of(edge.source_table) in TABLES]
    assert {(edge.source_column, edge.target_column) for edge in direct} == edges, said
    if found.writes:
        assert {table_of(source) for source, _ in found.table_edges} >= read, said
    assert not [value for values in TABLES["customers"].values() for value in values[:1] if f"'{value}'" in str(report)]
