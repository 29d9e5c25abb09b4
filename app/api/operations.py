"""Every question and decision that other programs can reach. The routes, the client and the MCP tools come from here.

To add one, write a method of `Graph`, a request in `requests.py`, and a row.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from wakeline.api import requests as r
from wakeline.queries import results
from wakeline.schemas.alerts import Alert, ColumnName, Impact, Verdict
from wakeline.schemas.decisions import MuteInForce
from wakeline.schemas.incidents import Incident
from wakeline.schemas.plans import GateAnswer, Plan
from wakeline.schemas.reviews import DbtImport, Review
from wakeline.schemas.unused import Unused
from wakeline.settings.http import Scope

PREFIX = "/wakeline/v1"


class Operation(NamedTuple):
    route: str  # the HTTP method, and the path after PREFIX
    request: type[r.Request]
    result: Any
    scope: Scope = "read"
    is_signed: bool = False  # the method takes the caller's name, as `by`
    seconds: float = 90  # that a client waits

    @property
    def method(self) -> str:
        return self.route.partition(" ")[0]

    @property
    def path(self) -> str:
        return PREFIX + self.route.partition(" ")[2]


def _decision(word: str) -> Operation:
    return Operation(f"POST /incidents/{{id}}/{word}", r.DecisionRequest, Incident, "act", is_signed=True)


OPERATIONS = {
    "show": Operation("GET /show", r.ShowRequest, results.TableSummary | results.JobSummary),
    "search": Operation("GET /search", r.SearchRequest, list[results.Match]),
    "jobs": Operation("GET /jobs", r.JobsRequest, list[results.Job]),
    "runs": Operation("GET /runs", r.RunsRequest, list[results.Run]),
    "upstream": Operation("GET /upstream", r.WalkRequest, results.Lineage),
    "downstream": Operation("GET /downstream", r.WalkRequest, results.Lineage),
    "changes": Operation("GET /changes", r.ChangesRequest, results.LineageChanges),
    "history": Operation("GET /history", r.HistoryRequest, results.History),
    "why": Operation("GET /why", r.WhyRequest, list[results.Cause]),
    "unused": Operation("GET /unused", r.UnusedRequest, Unused, seconds=630),
    "impact": Operation("GET /impact", r.ImpactRequest, Impact),
    "check": Operation("POST /check", r.CheckRequest, Verdict),
    "check_sql": Operation("POST /check/sql", r.SqlCheckRequest, Review, seconds=630),
    "check_dbt": Operation("POST /check/dbt", r.DbtCheckRequest, Review, seconds=630),
    "import_dbt": Operation("POST /dbt/import", r.DbtImportRequest, DbtImport, "send"),
    "trace_tag": Operation("GET /tags/trace", r.TraceRequest, results.TagTrace),
    "add_tag": Operation("POST /tags/add", r.TagRequest, ColumnName, "act"),
    "stop_tag": Operation("POST /tags/stop", r.TagRequest, ColumnName, "act"),
    "remove_tag": Operation("POST /tags/remove", r.TagRequest, ColumnName, "act"),
    "alerts": Operation("GET /alerts", r.AlertsRequest, list[Alert]),
    "incidents": Operation("GET /incidents", r.IncidentsRequest, list[Incident]),
    "incident": Operation("GET /incidents/{id}", r.IncidentRequest, Incident),
    "acknowledge": _decision("ack"),
    "add_note": _decision("note"),
    "resolve": _decision("resolve"),
    "reopen": _decision("reopen"),
    "mark_expected": _decision("expected"),
    "recover": Operation("GET /recover", r.RecoverRequest, Plan),
    "gate": Operation("GET /gate", r.GateRequest, GateAnswer),
    "backtest": Operation("GET /backtest", r.ShowRequest, results.Backtest),
    "mutes": Operation("GET /mutes", r.Request, list[MuteInForce]),
    "mute": Operation("POST /mute", r.MuteRequest, MuteInForce, "act", is_signed=True),
    "unmute": Operation("POST /unmute", r.UnmuteRequest, list[MuteInForce], "act"),
}
"""By the name of the method of `Graph`, whose docstring describes it."""
