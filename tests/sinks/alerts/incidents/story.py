"""Plays a company's events through the alert sink, and gives what its routes hear."""

from tests.events import at, event, table
from wakeline.queries.incidents import joining
from wakeline.schemas.times import to_micros
from wakeline.sinks.alerts.monitors.searches import find_candidates
from wakeline.sinks.alerts.settings import AlertSettings, Route

DAY = 24 * 60
CHAT = Route("chat", "slack", "https://chat.example/1")


class Story:
    """Plays events through the monitors, the alerts and the incidents, with a clock of its own."""

    def __init__(self, lab, monkeypatch):
        self.lab, self.minutes, self.routes = lab, 0, (CHAT,)
        self.searches = False  # for dropped tables, torn writes and restores
        lab._send_decisions = lambda _: None
        for module in (joining.__name__, "wakeline.queries.incidents.listing"):
            monkeypatch.setattr(f"{module}.now", lambda: to_micros(at(self.minutes)))

    def play(self, minutes, *events):
        """Gives what the routes then hear, as "route event title"."""
        self.minutes, lab = minutes, self.lab
        pending = [*lab.feed(*events).stream.pending_alerts, *lab.monitor(minutes)]
        if self.searches:
            pending += [found.pending for found in lab.database.read(lambda tx: find_candidates(tx, AlertSettings()))]
        lab.stream.pending_alerts.clear()
        for one in sorted(pending, key=lambda one: one.at):
            lab.raise_alerts([one])
        news = self.news = lab.announce(minutes, AlertSettings(routes=self.routes))
        return sorted(f"{route} {what} {one.incident.title}" for one in news for route, what in one.events.items())

    def incidents(self):
        return [(incident.title, incident.status, len(incident.alerts)) for incident in self.lab.incidents()]


def sql(query, owner="data"):
    return {"sql": {"query": query}, "ownership": {"owners": [{"name": owner}]}}


def copy(job, minutes, source, target, columns, phase="COMPLETE", query="*", owner="data"):
    outputs = [table(target, columns)] if phase == "COMPLETE" else []
    facets = sql(f"CREATE TABLE {target} AS SELECT {query} FROM {source}", owner)
    return event(phase, f"{job}@{minutes}", job, minutes, [source], outputs, facets=facets)


def scheduled(dag, task, minutes, inputs=(), outputs=(), phase="COMPLETE", cron="0 0 * * *"):
    airflow = {"airflow": {"dag": {"timetable": {"expression": cron} if cron else {}}}}
    parent = dag, f"{dag}@{minutes // DAY}"
    return event(phase, f"{task}@{minutes}", f"{dag}.{task}", minutes, inputs, outputs, parent, run_facets=airflow)
