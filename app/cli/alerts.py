"""The commands `alerts` and `alerts test`, which list alerts and try their routes."""

from __future__ import annotations

import secrets
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

import click
import msgspec

from wakeline.cli.options import (
    chosen_graph,
    format_option,
    graph_options,
    home_option,
    installation,
    limit_option,
    namespace_option,
    time_option,
)
from wakeline.cli.output import print_rows
from wakeline.cli.verdicts import describe
from wakeline.schemas.alerts import KINDS, Alert, Impact, Name, SeenBy
from wakeline.schemas.changes import SEVERITIES
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.incidents import Incident, Message, News
from wakeline.sinks.alerts.settings import Route


@click.group(invoke_without_command=True)
@click.option("--dataset", metavar="NAME")
@namespace_option
@click.option("--kind", type=click.Choice(KINDS))
@click.option("--severity", type=click.Choice(SEVERITIES), default="info", help="At least this severe.")
@click.option("--owner", metavar="NAME", help="An owner of the dataset, or of a job that is affected.")
@click.option("--incident", metavar="ID")
@time_option("--since")
@limit_option(help="Only the latest N.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new ones. As JSON, each is one line.")
@format_option
@graph_options
@click.pass_context
def alerts(ctx: click.Context, /, limit: int | None, follow: bool, format_: str, **filters: Any) -> None:
    """List alerts, oldest first."""
    if ctx.invoked_subcommand:
        return
    incident = filters.pop("incident")
    if follow and (limit or incident or format_ == "csv"):
        raise UsageError("--follow can't be used with --limit, --incident or --format csv")
    if follow:
        with suppress(KeyboardInterrupt):
            for alert in chosen_graph().follow_alerts(**filters):
                click.echo(msgspec.json.encode(alert) if format_ == "json" else describe(alert) + "\n")
        return
    found = chosen_graph().alerts(limit=limit, incident=incident, **filters)
    if format_ == "table" and found:
        click.echo("\n\n".join(map(describe, found)))
    else:
        print_rows(format_, list(map(_row, found)), found, empty="No alerts.")


def _row(alert: Alert) -> dict[str, object]:
    fields = {name: getattr(alert, name) for name in ("id", "at", "kind", "severity")}
    fields |= {"namespace": alert.dataset.namespace, "dataset": alert.dataset.name, "summary": alert.summary}
    return fields | {"jobs": [job.name for job in alert.impact.jobs], "owners": alert.owners, "muted": alert.muted}


@alerts.command()
@click.argument("names", nargs=-1, metavar="[ROUTE]...")
@format_option
@home_option
def test(names: tuple[str, ...], format_: str) -> None:
    """Send a test message to each route, or to those named. Exits 3 if one doesn't take it."""
    from wakeline.sinks.alerts.delivery.endpoint import endpoint_of

    settings = installation().settings
    routes = {route.name: route for route in settings.alerts.all_routes}
    if not routes:
        raise UsageError("no route is set: set alerts.slack_url, alerts.teams_url, alerts.webhook_url or alerts.routes")
    if unknown := set(names) - routes.keys():
        raise UsageError(f"no route is called {', '.join(sorted(unknown))}; there are {', '.join(routes)}")
    alert = Alert(
        id=secrets.token_hex(12),
        kind="test",
        severity="info",
        at=datetime.now(timezone.utc),
        dataset=Name("wakeline", "a test of this route"),
        changes=(),
        seen_by=SeenBy("wakeline alerts test", None, None, None),
        impact=Impact(),
        summary="It works, and nothing is wrong.",
    )
    opened = Incident(alert.id, "open", "info", alert.at, None, alert.id, (alert.id,), alert.dataset.name, ())
    resolved = msgspec.structs.replace(opened, status="resolved", resolved_at=alert.at)

    def problem_of(route: Route) -> str:
        """A route that keeps track of incidents gets one that opens and resolves."""
        is_tracking = route.kind == "pagerduty" or (route.sends == "incidents" and not route.is_for_people)
        messages: list[Message] = [News("opened", opened, alert), News("resolved", resolved, alert)]
        results = (endpoint_of(route, "").post([message]) for message in (messages if is_tracking else [alert]))
        return next((result.problem for result in results if result.problem), "")

    problems = {name: problem_of(routes[name]) for name in names or routes}
    print_rows(
        format_, [{"route": n, "kind": routes[n].kind, "result": problem or "sent"} for n, problem in problems.items()]
    )
    if failed := [name for name, problem in problems.items() if problem]:
        raise UnreachableError(f"the test did not reach {', '.join(failed)}")
