"""An engine says which statements fail without each column, and `check --drop` must say the same.

What Spark and Trino said is kept in `tests/data/judged`, so that it is checked without them too.
"""

import json

import pytest

from tests.events import AIRFLOW_TASK, dataset_event, done, table
from tests.judges import engines
from tests.judges.statements import statements_of, tables_of
from tests.support import DATA


def needs_by(engine):
    """Each statement, with the columns without which the engine refuses it."""
    tables, needs = tables_of(engine), {statement: [] for statement in statements_of(engine)}
    with getattr(engines, engine)() as run:

        def make(name, columns):
            assert run(f"DROP TABLE IF EXISTS {name}", False)
            assert run(f"CREATE TABLE {name} ({', '.join(columns)})", False)

        for name, columns in tables.items():
            make(name, columns)
        assert [statement for statement in needs if not run(statement, True)] == []
        for name, columns in tables.items():
            for dropped in columns:
                make(name, [column for column in columns if column != dropped])
                for statement in (statement for statement in needs if name in statement.lower()):
                    needs[statement] += [] if run(statement, True) else [f"{name}.{dropped.split()[0]}"]
            make(name, columns)
    return needs


def needs_by_wakeline(lab, engine):
    tables, statements, namespace = tables_of(engine), statements_of(engine), f"{engine}://db:1"
    for name, columns in tables.items():
        fields = [dict(zip(("name", "type"), column.split(" ", 1), strict=True)) for column in columns]
        lab.feed(dataset_event(table(f"shop.{name}", namespace=namespace, schema={"fields": fields}), 0))
    queries = ({"query": text.replace(" made ", f" made_{n} "), "dialect": engine} for n, text in enumerate(statements))
    lab.feed(*(done(str(n), 1, facets=AIRFLOW_TASK | {"sql": query}) for n, query in enumerate(queries)))
    needs = {statement: [] for statement in statements}
    for name, columns in tables.items():
        for column in (column.split()[0] for column in columns):
            for job in lab.check(f"shop.{name}", drop=[column]).impact.jobs:
                mark = {"fails": "", "unknown": "?"}.get(job.effect)
                needs[statements[int(job.name)]] += [] if mark is None else [f"{name}.{column}{mark}"]
    return needs


def differences(said, true):
    assert len(true) >= 50
    return {
        statement: sorted(set(said[statement]) ^ set(true[statement]))
        for statement in said
        if said[statement] != true[statement]
    }


@pytest.mark.slow
def test_mariadb_agrees(lab):
    assert differences(needs_by_wakeline(lab, "mysql"), needs_by("mysql")) == {}


@pytest.mark.parametrize("engine", ["spark", "trino"])
def test_what_an_engine_has_said_agrees(lab, engine):
    true = json.loads((DATA / f"judged/{engine}.json").read_text())
    assert differences(needs_by_wakeline(lab, engine), true) == {}


@pytest.mark.judge
@pytest.mark.parametrize("engine", ["spark", "trino"])
def test_an_engine_still_says_so(engine):
    """After a change to the statements this fails once, and keeps the new answers."""
    file, said = DATA / f"judged/{engine}.json", needs_by(engine)
    kept = json.loads(file.read_text())
    file.write_text("{\n" + ",\n".join(f"{json.dumps(s)}: {json.dumps(n)}" for s, n in said.items()) + "\n}\n")
    assert said == kept
