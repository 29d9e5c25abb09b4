"""The commands `recover`, which plans a repair and can have Airflow run it, and `gate`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import click

from wakeline.cli.options import (
    chosen_graph,
    graph_options,
    installation,
    namespace_option,
    open_chosen_graph,
    table_or_json_option,
    time_option,
)
from wakeline.cli.output import note, print_json
from wakeline.cli.verdicts import describe_plan
from wakeline.common.logs import printable
from wakeline.domain.plurals import plural
from wakeline.installation import Installation
from wakeline.ops.reruns import Reruns
from wakeline.schemas.plans import HOLDS, Plan


@click.command()
@click.argument("name", metavar="ID_OR_NAME")
@namespace_option
@click.option("--version", type=click.IntRange(0, 2**62), metavar="V", help="This Delta version of the table is bad.")
@time_option("--since", help="The table has been bad since this time.")
@time_option("--until", help="When that table itself was mended, if no restore or rerun shows it.")
@click.option("--apply", is_flag=True, help="Have Airflow run the plan's tasks again, step by step.")
@click.option("--yes", is_flag=True, help="With --apply, don't ask first.")
@table_or_json_option
@graph_options
def recover(apply: bool, yes: bool, format_: str, **asked: Any) -> None:
    """Plan the repair of an incident, a bad Delta version, or a table that has been bad since a time.

    The plan is what remains to be done now. wakeline never restores a table itself.
    """

    def ask() -> Plan:
        with open_chosen_graph(click.get_current_context()) as graph:
            return graph.recover(**asked)

    plan = ask()
    if format_ == "table":
        click.echo(describe_plan(plan))
    elif not apply:
        print_json(plan)
    if not apply:
        return
    if asked["since"] and not asked["until"]:  # or the reruns would count as bad too
        asked["until"] = datetime.now(timezone.utc).replace(microsecond=0)
    left = _apply(installation(), plan, ask, yes, asked["until"])
    if format_ == "json":
        print_json(left)
    elif left.rerun:
        click.echo(f"\nThese are for people to run, starting with step 1. Then try again.\n{describe_plan(left)}")
    else:
        note("Nothing is left to run.")
    sys.exit(1 if left.rerun else 0)


def _apply(here: Installation, plan: Plan, ask: Callable[[], Plan], yes: bool, until: datetime | None) -> Plan:
    if not (plan.rerun or plan.restore):
        return plan
    reruns = Reruns(here.settings.airflow, ask, note)
    if not (tasks := reruns.check(plan)):
        return plan
    if until:
        note(f"The table itself is taken as mended. To go on after a stop, add --until {until.isoformat()}")
    if not yes:
        question = f"Clear {plural(len(set(tasks)), 'task')} in the Airflow at {here.settings.airflow.url}?"
        click.confirm(question, abort=True, err=True)
    return reruns.apply()


@click.command()
@click.argument("job")
@namespace_option
@click.option("--hold", multiple=True, type=click.Choice(HOLDS), help="Also for learned findings, or stale inputs.")
@table_or_json_option
@graph_options
def gate(format_: str, **asked: Any) -> None:
    """Exit with 1 if a job should wait, because an input is spoiled or a change would make it fail."""
    answer = chosen_graph().gate(**asked)
    if format_ == "json":
        print_json(answer)
    else:
        lines = [f"{answer.job.name} {'should wait.' if answer.wait else 'may run.'}"]
        lines += [f"  {one.reason} (incident {one.incident})" for one in answer.reasons]
        click.echo("\n".join(map(printable, lines)))
    sys.exit(int(answer.wait))
