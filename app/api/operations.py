"""Every question and decision that other programs can reach. The routes, the client and the MCP tools come from here.

To add one, write a method of `Graph` and a row. The table needs only the bare install, which `Graph` doesn't run on.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from wakeline.queries import results
from wakeline.schemas.alerts import Alert, ColumnName, Impact, Verdict
from wakeline.schemas.decisions import MuteInForce
from wakeline.schemas.incidents import Incident
from wakeline.schemas.plans import GateAnswer, Plan
from wakeline.schemas.reviews import DbtImport, Review
from wakeline.schemas.unused import Unused
from wakeline.settings.http import Scope

PREFIX = "/wakeline/v1"
MOST_LISTED = 100_000


class Operation(NamedTuple):
    route: str  # the HTTP method, and the path after PREFIX
    result: Any
    scope: Scope = "read"
    positional: str = "name"  # the arguments that the method takes by position
    renamed: dict[str, str] = {}  # those that travel under another name
    seconds: float = 90  # that a client waits

    @property
    def method(self) -> str:
        return self.route.partition(" ")[0]

    @property
    def path(self) -> str:
        return PREFIX + self.route.partition(" ")[2]


def _decision(word: str) -> Operation:
    return Operation(f"POST /incidents/{{id}}/{word}", Incident, "act", positional="id")


OPERATIONS = {
    "show": Operation("GET /show", results.TableSummary | results.JobSummary),
    "search": Operation("GET /search", list[results.Match], positional="text", renamed={"text": "q"}),
    "jobs": Operation("GET /jobs", list[results.Job], positional=""),
    "runs": Operation("GET /runs", list[results.Run], positional="job"),
    "upstream": Operation("GET /upstream", results.Lineage),
    "downstream": Operation("GET /downstream", results.Lineage),
    "changes": Operation("GET /changes", results.LineageChanges, positional="since until"),
    "history": Operation("GET /history", results.History),
    "why": Operation("GET /why", list[results.Cause]),
    "unused": Operation("GET /unused", Unused, seconds=630),
    "impact": Operation("GET /impact", Impact, renamed={"columns": "column"}),
    "check": Operation("POST /check", Verdict),
    "check_sql": Operation("POST /check/sql", Review, seconds=630, positional="files"),
    "check_dbt": Operation("POST /check/dbt", Review, seconds=630, positional="manifest"),
    "import_dbt": Operation("POST /dbt/import", DbtImport, "send", positional="manifest"),
    "trace_tag": Operation("GET /tags/trace", results.TagTrace, positional="tag"),
    "add_tag": Operation("POST /tags/add", ColumnName, "act", positional="name column tag"),
    "stop_tag": Operation("POST /tags/stop", ColumnName, "act", positional="name column tag"),
    "remove_tag": Operation("POST /tags/remove", ColumnName, "act", positional="name column tag"),
    "alerts": Operation("GET /alerts", list[Alert], positional="dataset"),
    "incidents": Operation("GET /incidents", list[Incident], positional="status"),
    "incident": Operation("GET /incidents/{id}", Incident, positional="id"),
    "acknowledge": _decision("ack"),
    "add_note": _decision("note"),
    "resolve": _decision("resolve"),
    "reopen": _decision("reopen"),
    "mark_expected": _decision("expected"),
    "recover": Operation("GET /recover", Plan),
    "gate": Operation("GET /gate", GateAnswer, positional="job"),
    "backtest": Operation("GET /backtest", results.Backtest),
    "mutes": Operation("GET /mutes", list[MuteInForce], positional=""),
    "mute": Operation("POST /mute", MuteInForce, "act"),
    "unmute": Operation("POST /unmute", list[MuteInForce], "act"),
}
"""By the name of the method of `Graph`, whose docstring describes it."""
