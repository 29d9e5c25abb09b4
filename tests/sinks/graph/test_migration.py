"""A graph of an older format is migrated in place."""

import logging

import pytest

from scripts.capture_release import SECRET
from tests.compatibility.releases import each_release, load
from tests.compatibility.test_stored import restore_graph, values
from tests.events import done, table
from tests.graphs import names
from tests.stages import Stream
from wakeline import Graph
from wakeline.common import topics
from wakeline.domain import result_cache
from wakeline.domain.names import spellings
from wakeline.domain.privacy import PrivacySettings
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.errors import UsageError
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.formats import FORMAT
from wakeline.schemas.run_compression import decompress
from wakeline.sinks.graph.rendering.mutations import Mutations
from wakeline.sinks.graph.upgrade import migration
from wakeline.stream_app.settings import Rules


class Killed(BaseException):
    pass


def versions_stored(lab):
    rows = lab.database.read(lambda tx: tx.value("MATCH (n:Run|Job|Dataset|Commit) RETURN collect(n._state)"))
    return {state[0] == FORMAT for state in rows}


def runs_for_a_new_client(lab):
    with Graph(Database(lab.database.settings)) as graph:
        return [run.run_id for run in graph.runs()]


@each_release
def test_a_migration_that_is_killed_midway_goes_on_and_gives_the_same_graph(lab, release, monkeypatch, caplog):
    stored = load(release, "stored.json.gz")
    restore_graph(stored, lab.database.settings, stored["prefix"])
    history = lab.history("contacts")  # queries work before the migration
    runs = runs_for_a_new_client(lab)
    lab.restart()
    undisturbed = list(lab.export())
    assert versions_stored(lab) == {True}

    restore_graph(stored, lab.database.settings, stored["prefix"])
    monkeypatch.setattr(migration, "BATCH", 3)
    write, batches = Mutations.write, iter(range(8))

    def write_until_killed(mutations, tx):
        write(mutations, tx)
        if next(batches, None) is None:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(Mutations, "write", write_until_killed)
        lab.restart()
    halfway = read_bookkeeping(lab.database)
    assert (halfway.format, halfway.migrating, versions_stored(lab)) == (FORMAT, True, {True, False})
    assert lab.history("contacts") == history
    assert runs_for_a_new_client(lab) == runs != []

    with caplog.at_level(logging.INFO, "wakeline"):
        lab.restart()
    assert list(lab.export()) == undisturbed
    assert (versions_stored(lab), read_bookkeeping(lab.database).migrating) == ({True}, False)
    done, _, total = [message for message in caplog.messages if message.startswith("migrated")][-1].split()[1:4]
    assert done == total


def all_that_is_stored(database):
    def opened(label, value):
        if not isinstance(value, bytes):
            return str(value)
        return str(decompress(value[1:]) if label in ("Run", "Declaration") else value)

    nodes = database.read(lambda tx: tx.value("MATCH (n) RETURN collect([labels(n)[0], properties(n)])"))
    return [(label, opened(label, value)) for label, properties in nodes for value in properties.values()]


@pytest.mark.parametrize(
    ("keep_values", "kept_in"),
    [((), set()), (("shop.stage", "s3://lake/*"), {"Job", "Commit"}), (("*.mail",), {"Run", "Alert"})],
)
def test_an_upgrade_scrubs_the_graph_and_the_facts_on_their_way_to_it(lab, keep_values, kept_in):
    def holding_the_secret():
        return {label for label, value in all_that_is_stored(lab.database) if SECRET in value}

    stored = load("5ad73e8", "stored.json.gz")
    restore_graph(stored, lab.database.settings, stored["prefix"])
    assert holding_the_secret() == {"Job", "Run", "Commit", "Alert", "Incident"}
    lab.rules = Rules(privacy=PrivacySettings(keep_values))
    lab.restart()
    assert holding_the_secret() == kept_in

    lab.reset(lab.rules)
    lab.writer.write(list(map(FACTS.decode, values(stored, topics.FACTS))))
    assert holding_the_secret() == kept_in - {"Alert"}


def test_a_graph_of_a_newer_format_is_refused(lab):
    lab.database.write(lambda tx: tx.value("MATCH (w:Wakeline) SET w.format = $p.format", format=FORMAT + 1))
    with pytest.raises(UsageError, match="upgrade wakeline"):
        lab.restart()


def test_a_table_stored_under_an_outdated_spelling_goes_on_as_one_lineage(lab, monkeypatch):
    def orders(columns):
        return table("db.s.orders", columns, "snowflake://org-account")

    copied = {"fields": {"tax": {"inputFields": [orders(None) | {"field": "tax"}]}}}
    with monkeypatch.context() as format_1:
        format_1.setattr(spellings, "UPPER_CASE_PLATFORMS", ())
        format_1.setattr(result_cache, "store", result_cache.MemoryStore())
        lab.feed(
            done("load", 1, "source", [orders("id int, tax int")]),
            done("monthly", 2, [orders(None)], [table("report", columnLineage=copied)]),
        )
    lab.database.write(lambda tx: tx.value("MATCH (w:Wakeline) SET w.format = 1"))
    lab.restart()
    lab.stream.normaliser = Stream().normaliser  # without the names that it has cached
    lab.feed(done("load", 3, "source", [orders("id int, tax int")]))
    assert lab.raise_alerts() == []
    assert sorted(names(lab.downstream("source").datasets)) == ["DB.S.ORDERS", "db.s.orders", "report"]
    assert lab.upstream("s.orders").start.name == "DB.S.ORDERS"

    (alert,) = lab.feed(done("load", 4, "source", [orders("id int")])).raise_alerts()
    assert (alert.summary, [(job.name, job.effect) for job in alert.impact.jobs]) == (
        "TAX removed",
        [("monthly", "fails")],
    )
