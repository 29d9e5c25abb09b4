"""What people decide outlives a rebuild, a restored backup and an upgrade."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.compatibility.releases import load
from tests.compatibility.test_stored import restore_graph
from tests.events import JOBS, NS, at, done, table
from tests.graphs import names
from tests.pipeline import wipe
from tests.sinks.graph.test_migration import Killed
from tests.support import wait_until
from tests.workers import running_workers
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.decisions import send_decisions
from wakeline.common.producer import ConfirmedProducer
from wakeline.installation import Installation
from wakeline.ops.rebuild import rebuild, topics_lack_history
from wakeline.producers.publish import publish_all
from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.decisions import Decision
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph import replay

STORY = [done("old", 1, "a", "b"), done("scratch", 2, "a", "c"), done("kept", 3, "a", "tmp d")]
THEN = to_micros(at(10))
DECIDED = [
    Decision("retire", THEN, subject="job", namespace=JOBS, name="old"),
    Decision("forget", THEN, subject="job", namespace=JOBS, name="scratch"),
    Decision("forget", THEN, subject="dataset", namespace=NS, name="tmp"),
    Decision("mute", THEN, subject="dataset", namespace=NS, name="d"),
]


def catch_up(lab, kafka):
    admin = Admin(kafka)
    admin.ensure_topics()
    replay.DecisionReplayer(admin, lab.database, lab.writer).catch_up()


def test_the_latest_decision_of_a_key_wins_in_any_order(lab):
    mute, ack = DECIDED[-1], Decision("ack", 1, "first")
    others = [Decision("resolve", 2, "first"), Decision("ack", 3, "second"), replace(mute, kind="unmute", at=THEN + 1)]
    for decision in (*others, ack, mute):
        lab.database.write(lambda tx, decision=decision: decisions.store(tx, [decision]))
    assert lab.database.read(decisions.read) == [ack, *others]
    assert lab.database.read(lambda tx: decisions.read(tx, kinds=["ack"], incidents=["first"])) == [ack]
    assert list(lab.export()) == []


def test_a_restored_or_emptied_graph_gets_its_decisions_again_and_what_came_later_stays(lab, kafka):
    send_decisions(kafka, DECIDED)
    producer = ConfirmedProducer(kafka)
    producer.send(topics.DECISIONS, b"damaged", b"key")
    producer.flush()
    catch_up(lab.feed(*STORY), kafka)
    assert (lab.feeds(), names(lab.jobs()), len(lab.mutes())) == (["a>d"], ["kept", "old"], 1)
    assert sum(Admin(kafka).ends([topics.DEAD_LETTERS]).values()) == 1
    assert Admin(kafka).config(topics.DECISIONS)["cleanup.policy"] == "compact"

    lab.reset()
    catch_up(lab, kafka)
    assert (lab.feed(*STORY).feeds(), names(lab.jobs()), len(lab.mutes())) == (["a>d"], ["kept", "old"], 1)

    lab.reset()
    lab.feed(done("old", 11, "a", "b"), done("scratch", 12, "a", "c"), done("kept", 13, "a", "tmp"))
    catch_up(lab, kafka)
    assert lab.feeds() == ["a>b", "a>c", "a>tmp"]


@pytest.mark.slow
def test_rebuild_needs_no_retire_event_and_follows_new_naming_rules(lab, kafka, tmp_path):
    second_name, first_name = (table("twin", namespace=f"postgres://{host}:5432") for host in ("db", "shop"))
    story = [*STORY, done("twins", 4, (), [second_name, first_name])]
    publish_all(kafka, story, None)
    send_decisions(kafka, [*DECIDED, Decision("forget", THEN, subject="dataset", namespace=NS, name="twin")])
    catch_up(lab.feed(*story), kafka)

    (tmp_path / "wakeline.toml").write_text(f'[naming.namespaces]\n"{NS}" = "postgres://shop:5432"')
    here = Installation(tmp_path, replace(Installation.open(tmp_path).settings, kafka=kafka))
    rebuild(here, Admin(kafka), lab.database, lambda _: None, keep_history=False)
    assert (lab.feeds(), names(lab.jobs())) == (["a>d"], ["kept", "old", "twins"])
    assert lab.rows("MATCH (d:Dataset) RETURN d.name") == ["a", "b", "c", "d", "twin"]
    assert lab.check("d", drop_table=True).muted


def test_an_upgrade_puts_earlier_decisions_on_the_topic_though_it_is_killed(lab, kafka, monkeypatch):
    def upgrade():
        restore_graph(stored, lab.database.settings, stored["prefix"])
        lab.restart()
        catch_up(lab, kafka)

    def send_one_and_die(kafka, earlier):
        send_decisions(kafka, earlier[:1])
        raise Killed

    stored = load("8d63c34", "stored.json.gz")
    with monkeypatch.context() as patch:
        patch.setattr(replay, "send_decisions", send_one_and_die)
        with pytest.raises(Killed):
            upgrade()
    catch_up(lab, kafka)
    forgotten = read_bookkeeping(lab.database).forgotten
    assert sum(Admin(kafka).ends([topics.DECISIONS]).values()) == 2

    lab.reset()
    catch_up(lab, kafka)
    assert [(job.name, job.retired) for job in lab.jobs()] == [("legacy", True)]
    assert read_bookkeeping(lab.database).forgotten == forgotten != {}


def test_an_earlier_dbt_import_outlives_its_events_in_a_rebuild_and_in_an_emptied_graph(lab, kafka, tmp_path):
    def exposures():
        return lab.rows("MATCH (e:Exposure)-[:DEPENDS_ON]->(d) RETURN e.name, d.name")

    stored = load("5ad73e8", "stored.json.gz")
    restore_graph(stored, lab.database.settings, stored["prefix"])
    Admin(kafka).ensure_topics()
    here = Installation(tmp_path, replace(Installation.open(tmp_path).settings, kafka=kafka))
    assert topics_lack_history(Admin(kafka), lab.database)
    rebuild(here, Admin(kafka), lab.database, lambda _: None, keep_history=False)
    assert exposures() == [("board", "shop.kpi")]

    lab.reset()
    catch_up(lab, kafka)
    assert exposures() == [("board", "shop.kpi")]


@pytest.mark.slow
def test_the_graph_sink_replays_decisions_when_it_starts_and_while_it_runs(tmp_path, kafka, neo4j_server):
    def read():
        return [decision.kind for decision in database.read(decisions.read)]

    with running_workers(tmp_path, kafka, neo4j_server) as workers, closing(Database(neo4j_server)) as database:
        workers.send(*STORY)
        workers.run("retire", "old")
        workers.run("forget", "--job", "scratch", "--yes")
        workers.run("mute", "d")
        before = workers.run("export").stdout
        workers.remove(*workers.of("graph-sink"))
        wipe(neo4j_server)
        workers.add("graph-sink")
        workers.until_ready()
        assert read() == ["retire", "forget", "mute"]
        workers.run("wait")
        assert workers.run("export").stdout == before

        send_decisions(kafka, [Decision("ack", 1, "of a command that died")])
        wait_until(lambda: "ack" in read(), "the sink to store the decision")
