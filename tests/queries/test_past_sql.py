"""Column lineage that takes schemas from other events has a history, like that which events give."""

import random

import pytest

from tests.events import JOBS, at, dataset_event, done, table
from tests.graphs import names
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.names import UnknownNameError
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.times import to_micros


def model(name, minute, query, *inputs):
    facets = {"sql": {"query": query, "dialect": "postgres"}, "jobType": {"integration": "DBT", "jobType": "MODEL"}}
    return done(name, minute, [f"db.s.{source}" for source in inputs], [f"db.s.{name}"], facets=facets)


def day(start, staged, joined):
    """Only the first model names its columns, and no model's event has a schema."""
    return [
        model("staged", start, f"select {staged} from db.s.orders", "orders"),
        model("wide", start + 1, "select * from db.s.staged", "staged"),
        model("mart", start + 2, f"select {joined} from db.s.wide, db.s.rates", "wide", "rates"),
    ]


TABLES = [
    dataset_event(table("db.s.orders", "id int, fax text, mail text"), 0),
    dataset_event(table("db.s.rates", "rate int"), 0),
]
DAYS = [*day(10, "id, fax", "fax, rate"), *day(20, "id, fax", "fax, rate"), *day(30, "id, mail", "mail, rate")]


def listed(edges):
    return sorted(f"{e.source.name[5:]}.{e.source.column}>{e.target.name[5:]}.{e.target.column}" for e in edges)


@pytest.mark.parametrize("seed", range(2))
def test_changes_and_walks_show_the_edges_of_their_time(lab, seed):
    lab.feed_each(random.Random(seed).sample(events := [*TABLES, *DAYS], len(events)))
    changes = lab.changes(at(25), columns=True)
    assert listed(changes.removed) == ["orders.fax>staged.fax", "staged.fax>wide.fax", "wide.fax>mart.fax"]
    assert listed(changes.added) == ["orders.mail>staged.mail", "staged.mail>wide.mail", "wide.mail>mart.mail"]
    unchanged = lab.changes(at(15), at(25), columns=True)
    assert unchanged.added == unchanged.removed == []

    def reached(column, **when):
        return names(lab.downstream("orders", column=column, **when).columns)

    fax, mail = ([f"db.s.{name}.{column}" for name in ("mart", "staged", "wide")] for column in ("fax", "mail"))
    assert (reached("fax", at=at(25)), reached("mail", at=at(25))) == (fax, [])
    assert (reached("fax", since=at(25)), reached("mail", since=at(25))) == (fax, mail)
    assert (reached("fax"), reached("mail")) == ([], mail)
    assert names(lab.upstream("mart", column="rate", at=at(25)).columns) == ["db.s.rates.rate"]
    assert names(lab.upstream("wide", column="fax", at=at(25)).columns) == ["db.s.orders.fax", "db.s.staged.fax"]
    with pytest.raises(UnknownNameError):
        lab.upstream("wide", column="phone", at=at(25))


def test_sql_and_columns_that_are_as_they_were_are_not_resolved_again(lab, monkeypatch):
    lab.feed_each([*TABLES, *DAYS[:6]])
    monkeypatch.delattr(RunSqlResolver, "resolve")
    changes = lab.changes(at(15), columns=True)
    assert changes.added == changes.removed == []


def test_a_cycle_of_stars_ends(lab):
    for minute in (10, 20):
        lab.feed(model("a", minute, "select * from db.s.b", "b"), model("b", minute + 1, "select * from db.s.a", "a"))
    changes = lab.changes(at(15), columns=True)
    assert changes.added == changes.removed == []


def test_a_model_that_has_not_run_since_had_the_columns_of_its_source_then(lab):
    lab.feed_each([*TABLES, *DAYS[:7]])
    assert names(lab.downstream("staged", column="mail", at=at(25)).columns) == []
    assert "staged.mail>wide.mail" in listed(lab.changes(at(25), columns=True).added)


def test_a_table_had_the_columns_that_its_job_no_longer_creates(lab):
    lab.feed(*TABLES, model("staged", 10, "create table db.s.staged as select fax from db.s.orders", "orders"), DAYS[1])
    lab.feed(model("staged", 20, "insert into db.s.staged (fax) select fax from db.s.orders", "orders"), DAYS[4])
    assert "staged.fax>wide.fax" in listed(lab.changes(at(5), at(15), columns=True).added)


def test_an_insert_by_position_filled_the_columns_of_its_time(lab):
    for minute, column in ((10, "old"), (20, "new")):
        lab.feed(*TABLES, dataset_event(table("db.s.t", f"id int, {column} text"), minute - 1))
        lab.feed(model("t", minute, "insert into db.s.t select id, fax from db.s.orders", "orders"))
    assert "orders.fax>t.old" in listed(lab.changes(at(5), at(15), columns=True).added)


def test_a_long_chain_of_stars_had_the_edges_that_the_graph_showed_whichever_job_is_asked_first(lab):
    def run_all(start, columns):
        lab.feed(*TABLES, model("m0", start, f"select {columns} from db.s.orders", "orders"))
        lab.feed(*(model(f"m{n + 1}", start + n + 1, f"select * from db.s.m{n}", f"m{n}") for n in range(15)))

    def edges_then(tx, order):
        period = Period(States(tx), to_micros(at(50)), resolves=True)
        return sum(len(period.column_edges(ids.job_id(JOBS, f"m{n}"))) for n in order)

    run_all(10, "fax")
    shown = len(lab.column_feeds())
    run_all(60, "mail")
    assert lab.database.read(lambda tx: [edges_then(tx, range(16)), edges_then(tx, range(15, -1, -1))]) == [shown] * 2
