"""A real Neo4j, written through the real stages and writer, without Kafka."""

import pytest

from tests.events import at
from tests.pipeline import wipe
from tests.stages import Stream
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.graph import Graph
from wakeline.queries.incidents.store import set_announced
from wakeline.queries.store.database import Database
from wakeline.schemas.times import to_micros
from wakeline.sinks.alerts import build
from wakeline.sinks.alerts.backdate import backdate
from wakeline.sinks.alerts.incidents.announcing import review
from wakeline.sinks.alerts.monitors.runner import MonitorRunner
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.graph.retention import prune
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.stream_app.settings import Rules


class Lab(Graph):
    def __init__(self, neo4j):
        self.database = Database(neo4j)
        super().__init__(self.database)
        self.reset()

    def reset(self, rules=None, aliases=()):
        wipe(self.database.settings)
        self.rules = rules or Rules()
        self.stream = Stream(rules)
        self.restart(aliases)

    def restart(self, aliases=()):
        self.writer = GraphWriter(self.database, GraphSettings(aliases), self.rules)
        self.writer.prepare()

    def feed(self, *items):
        """Write events and commits as one batch."""
        self.writer.write_all(self.stream.feed(*items))
        assert not self.stream.dead, self.stream.dead[0].reason
        return self

    def feed_each(self, items):
        for item in items:
            self.feed(item)
        return self

    def raise_alerts(self, pending_alerts=None, mutes=()):
        """Do the alert sink's work for the pending alerts so far, or for those given."""
        fresh = self.database.read(
            lambda tx: build.unreported(tx, self.stream.pending_alerts if pending_alerts is None else pending_alerts)
        )
        raised = self.database.read(
            lambda tx: [build.build_alert(tx, backdate(tx, pending), mutes) for pending in fresh]
        )
        raised = self.database.write(lambda tx: [build.with_incident(tx, built) for built in raised])
        self.database.write(lambda tx: build.store(tx, raised))
        return [alert for _, alert in raised]

    def monitor(self, minutes, settings=None, more_may_come=False):
        """Run the failure, freshness and volume monitors with the clock at this time. Gives their pending alerts."""
        found = []
        runner = MonitorRunner(self.database, settings or MonitorSettings(), found.extend, lambda: True)
        runner.run(at_once=True, more_may_come=more_may_come, clock=lambda: to_micros(at(minutes)))
        return found

    def announce(self, minutes, settings=None):
        """Review every incident with the clock at this time. Gives the announcements."""
        settings, now = settings or AlertSettings(), to_micros(at(minutes))
        found = []
        for incident in self.rows("MATCH (i:Incident) RETURN i.id"):
            if news := self.database.write(lambda tx: review(tx, incident, settings, now, is_loading=False)):  # noqa: B023
                self.database.write(lambda tx: set_announced(tx, {news.incident.id: news.announced}))
                found.append(news)
        return found

    def prune(self, minutes, meanwhile=()):
        """Gives the plan. The names whose drift state would be deleted are left in `without_drift_state`."""
        plan, self.without_drift_state = prune.plan(self.database, to_micros(at(minutes))), []
        self.feed_each(meanwhile)
        sum(prune.carry_out(self.database, self.writer, plan, self.without_drift_state.extend))
        return plan

    def rows(self, cypher, **parameters):
        """Each row as a tuple, or as its one value; sorted."""
        rows = [tuple(row.values()) for row in self.query(cypher, parameters).rows]
        return sorted((row[0] if len(row) == 1 else row for row in rows), key=str)

    def feeds(self, current=True):
        return self.rows("MATCH (a:Dataset)-[:FEEDS {current: $c}]->(b) RETURN a.name + '>' + b.name", c=current)

    def column_feeds(self, current=True):
        return self.rows(
            "MATCH (x)<-[:COLUMN_OF]-(a)-[:FEEDS {current: $c}]->(b)-[:COLUMN_OF]->(y)"
            " RETURN x.name + '.' + a.name + '>' + y.name + '.' + b.name",
            c=current,
        )

    def states(self):
        return dict(self.rows("MATCH (r:Run) RETURN r.run_id, r.state"))


@pytest.fixture
def lab(neo4j_server, caplog):
    with Lab(neo4j_server) as opened:
        yield opened
    assert not [record.message for record in caplog.get_records("call") if record.name.endswith(".mutations")]


def names(found):
    return [item.name + (f".{item.column}" if hasattr(item, "column") else "") for item in found]
