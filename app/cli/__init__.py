"""The command line. Each command's module is imported only when it is used."""

from __future__ import annotations

import os
import pkgutil
import sys
from contextlib import nullcontext

import click

from wakeline.cli.options import home_option, without_data_frames
from wakeline.common.logs import printable, redact
from wakeline.schemas.errors import UsageError, WakelineError

SECTIONS = {
    "Run": {
        "demo": ("demo:demo", "Play a captured Airflow story through the whole pipeline."),
        "up": ("servers:up", "Start everything."),
        "down": ("servers:down", "Stop everything."),
        "run": ("pipeline:run", "Run one role in the foreground."),
        "status": ("pipeline:status", "Show addresses, processes, lag and dead letters."),
        "wait": ("pipeline:wait", "Wait until all input is in the graph and its alerts are out."),
        "topics": ("pipeline:topics", "List the Kafka topics and groups that wakeline needs."),
    },
    "Feed": {
        "send": ("send:send", "Publish OpenLineage events from files."),
        "python": ("python:python", "Run a Python script, and report the tables and columns that it uses."),
        "delta": ("delta:delta", "Publish Delta Lake commits."),
        "catalog": (
            "catalog:catalog",
            "Publish a database's tables and views, changes to them, and the clients in its query log.",
        ),
        "superset": ("superset:superset", "Publish Superset's charts and dashboards."),
        "dbt": ("dbt:dbt", "Import owners, tags and exposures from a dbt manifest."),
        "relay": ("relay:relay", "Deliver the transport's spool, or show its backlog."),
        "retire": ("send:retire", "Take a job's edges out of the current lineage."),
    },
    "Ask": {
        "show": ("show:show", "A table or a job at a glance."),
        "upstream": ("lineage:upstream", "Where does a table or column come from?"),
        "downstream": ("lineage:downstream", "Where does it go?"),
        "why": ("history:why", "What could explain a bad or late table?"),
        "history": ("history:history", "A table's schema changes and Delta versions."),
        "changes": ("lineage:changes", "What changed in the lineage between two times?"),
        "check": ("check:check", "What would a schema change, a migration or a dbt change break?"),
        "unused": ("unused:unused", "Which tables and columns has nothing needed?"),
        "alerts": ("alerts:alerts", "List or follow alerts, or try their routes."),
        "search": ("listings:search", "Find datasets, jobs and columns by name."),
        "jobs": ("listings:jobs", "List jobs, each with its last run."),
        "runs": ("listings:runs", "List runs, with their errors."),
        "integrity": ("integrity:integrity", "Check primary and foreign keys of Delta tables."),
        "tags": ("tags:tags", "Tag columns, and see where tagged data goes."),
        "mcp": ("agents:mcp", "Answer a coding agent's questions, over the Model Context Protocol."),
        "query": ("graph:query", "Run read-only Cypher."),
        "export": ("graph:export", "Print the graph as sorted JSON Lines."),
    },
    "Respond": {
        "incidents": ("incidents:incidents", "List incidents, or acknowledge or resolve one."),
        "recover": ("recover:recover", "Plan what to restore and run again, or have Airflow run it."),
        "gate": ("recover:gate", "Should a job wait, because an input is spoiled?"),
        "monitors": ("monitors:monitors", "Try the monitors on a table's history."),
        "mute": ("mutes:mute", "Keep a dataset's or a job's alerts from every route."),
        "unmute": ("mutes:unmute", "End a mute."),
        "mutes": ("mutes:mutes", "List the mutes in force."),
    },
    "Maintain": {
        "doctor": ("doctor:doctor", "Look for what is wrong, and for one table under two names."),
        "dlq": ("dlq:dlq", "List, show or replay dead letters."),
        "prune": ("retention:prune", "Delete old history."),
        "forget": ("retention:forget", "Remove a job, a dataset or a namespace."),
        "rebuild": ("retention:rebuild", "Make the graph again from the input topics."),
    },
}
_COMMANDS = {name: target for section in SECTIONS.values() for name, (target, _) in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with nullcontext() if cmd_name == "python" else without_data_frames():
            command: click.Command = pkgutil.resolve_name(f"{__name__}.{_COMMANDS[cmd_name]}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="wakeline")
@home_option
def cli() -> None:
    """Data lineage and schema-drift alerts.

    Exit status: 0 fine, 1 the answer is "no", 2 wrong use, 3 something could not be reached.
    """


def main() -> None:
    try:
        try:
            cli(prog_name="wakeline")
        except UnicodeError as error:
            raise UsageError(f"the input is not valid UTF-8: {error}") from None
        except OverflowError as error:
            raise UsageError(f"a number is too large: {error}") from None
        except ModuleNotFoundError as error:
            if (error.name or "").startswith("wakeline"):
                raise
            raise UsageError(f"this command needs {error.name}: install the extra wakeline[server]") from None
    except WakelineError as error:
        lines = redact(str(error)).split("\n")
        click.echo("wakeline: " + "\n".join(map(printable, lines)), err=True)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
