"""Reads one Superset, and publishes how its charts differ from the last reading."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from wakeline.producers.publish import Publisher, publish_each
from wakeline.producers.state_files import StateFile
from wakeline.producers.superset.address import parse_superset_url
from wakeline.producers.superset.api import SupersetApi
from wakeline.producers.superset.charts import ChartQueries, ChartQuery
from wakeline.producers.superset.settings import SupersetSettings
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.events import CHART, EXPOSURES_FACET, Json, job_event, job_type, retirement, watcher_event
from wakeline.schemas.times import now

log = logging.getLogger(__name__)

PRODUCER = "urn:wakeline-superset"
FORMAT = 1


class Dashboard(Struct, frozen=True):
    name: str
    url: str
    owners: tuple[str, ...]
    type: str = "dashboard"


class Chart(Struct, frozen=True):
    name: str
    owners: tuple[str, ...]
    dashboards: tuple[Dashboard, ...]
    query: ChartQuery
    version: str = ""  # changes when its query may have
    at: int = 0  # when it was first published as it is


class Charts(Struct, frozen=True):
    by_id: dict[int, Chart] = {}


class SupersetScanner:
    """Its methods block."""

    def __init__(self, settings: SupersetSettings, state_folder: Path) -> None:
        """Raises ValueError for a wrong URL."""
        self._settings, self.address = settings, parse_superset_url(settings.url)
        path = state_folder / f"{hashlib.sha256(self.address.namespace.encode()).hexdigest()[:32]}.charts"
        self._file = StateFile(path, Charts, FORMAT, "a chart that was deleted since will stay in the graph")
        self.charts = self._file.load().by_id

    def scan(self, publisher: Publisher, unchanged_too: bool = False) -> None:
        """The reading is stored only once Kafka has the events. Raises UnreachableError or UsageError."""
        self._publish(self._read(unchanged_too), publisher, unchanged_too)

    def follow(self, publisher: Publisher) -> None:
        """Never returns. From its second failure in a row, it says that Superset can't be read."""
        failures = 0
        while True:
            try:
                charts, error = self._read(afresh=False), ""
            except UnreachableError as failure:
                charts, error = self.charts, str(failure)
                log.error("%s", error)
            self._publish(charts, publisher, unchanged_too=False)
            if failures == 1 if error else failures > 1:
                publish_each(
                    publisher, [watcher_event(PRODUCER, now(), self.address.namespace, "superset watch", error)]
                )
            failures = failures + 1 if error else 0
            time.sleep(self._settings.poll_seconds)

    def _read(self, afresh: bool) -> dict[int, Chart]:
        with closing(SupersetApi(self.address, self._settings.password)) as api:
            queries = ChartQueries(api, self._settings.databases)
            rows = api.listing("chart")
            changed_on = {row["id"]: row.get("changed_on_utc") for row in api.listing("dataset")}
            dashboards = {row["id"]: row for row in api.listing("dashboard")}
            charts = {}
            for row in rows:
                was = self.charts.get(row["id"])
                times = row.get("changed_on_utc"), changed_on.get(row.get("datasource_id"))
                version = hashlib.sha256(repr((times, self._settings.databases)).encode()).hexdigest()[:16]
                query = was.query if was and was.version == version and not afresh else queries.of(row)
                if (
                    was and was.query.text and not query.text
                ):  # losing sight of a dataset doesn't show that it is unused
                    query, version = was.query, ""
                shown_in = tuple(self._dashboard(dashboards.get(d["id"], d)) for d in row.get("dashboards") or ())
                owners = _owners(row) or tuple(sorted({owner for dashboard in shown_in for owner in dashboard.owners}))
                name = f"{row.get('slice_name') or 'Untitled'} (chart {row['id']})"
                charts[row["id"]] = Chart(name, owners, tuple(sorted(shown_in, key=repr)), query, version)
            return charts

    def _publish(self, charts: dict[int, Chart], publisher: Publisher, unchanged_too: bool) -> None:
        at = max([now(), *(chart.at + 1 for chart in self.charts.values())])
        dated = {}
        for number, chart in charts.items():
            was = self.charts.get(number)
            is_same = was and replace(was, version=chart.version, at=chart.at) == chart
            dated[number] = replace(chart, at=was.at if was and is_same else at)
        if unchanged_too or dated != self.charts:
            publish_each(publisher, self._events(dated, at, unchanged_too))
            self._file.save(Charts(dated))
        self.charts = dated

    def _events(self, charts: dict[int, Chart], at: int, unchanged_too: bool) -> Iterator[Json]:
        namespace = self.address.namespace
        for name in {chart.name for chart in self.charts.values()} - {chart.name for chart in charts.values()}:
            yield retirement(namespace, name, at)
        for number, chart in charts.items():
            if unchanged_too or chart.at == at:
                facets = {
                    "jobType": job_type(PRODUCER, CHART),
                    "ownership": {"owners": [{"name": owner} for owner in chart.owners]},
                    "sourceCodeLocation": {"type": "superset", "url": f"{self.address.url}/explore/?slice_id={number}"},
                    "sql": {"query": chart.query.text, "dialect": chart.query.dialect},
                    EXPOSURES_FACET: {"version": 1, "exposures": to_builtins(chart.dashboards)},
                }
                inputs = to_builtins(chart.query.tables)
                yield job_event(PRODUCER, chart.at, namespace, chart.name, facets) | {"inputs": inputs}

    def _dashboard(self, row: Json) -> Dashboard:
        """Of one that the user may not see, a chart gives only the id and title."""
        url = f"{self.address.url}/superset/dashboard/{row['id']}/"
        return Dashboard(row.get("dashboard_title") or "Untitled", url, _owners(row))


def _owners(row: Json) -> tuple[str, ...]:
    names = (
        f"{owner.get('first_name') or ''} {owner.get('last_name') or ''}".strip() for owner in row.get("owners") or ()
    )
    return tuple(sorted(set(filter(None, names))))
