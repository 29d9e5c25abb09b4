"""Formats an incident, an alert, a verdict or a plan for a terminal or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import click

from wakeline.common.logs import printable
from wakeline.domain.impact.text import (
    column_lines,
    dataset_lines,
    describe_exposure,
    describe_owners,
    first_lines,
    jobs_by_effect,
    unseen_lines,
    why_incomplete,
)
from wakeline.domain.incidents.problems import title_of
from wakeline.domain.plurals import plural
from wakeline.schemas.alerts import Alert, Verdict
from wakeline.schemas.incidents import Incident
from wakeline.schemas.plans import Plan, Rerun

_COLOURS = {"breaking": "red", "warning": "yellow", "info": "blue"}
_LISTED = 20
_SPAN_CHARACTERS = 300  # so that one verdict fits a comment, however long its names are


def describe(subject: Alert | Verdict) -> str:
    dataset = subject.dataset
    head = click.style(subject.severity.upper(), fg=_COLOURS[subject.severity], bold=True) + " (muted)" * subject.muted
    where = dataset.namespace + (f", {subject.at:%Y-%m-%d %H:%M:%S} UTC" if isinstance(subject, Alert) else "")
    lines = [f"{head}  {click.style(printable(dataset.name), bold=True)}  {click.style(printable(where), dim=True)}"]
    return "\n".join([*lines, *_under_headings(_sections(subject))])


def describe_plan(plan: Plan) -> str:
    sections = [("restore", [f"{r.name}: {r.reason}", f"  {r.statement};"]) for r in plan.restore]
    for step, reruns in groupby(plan.rerun, lambda rerun: rerun.step):
        sections.append(
            (f"step {step}", [line for _, own in groupby(reruns, lambda r: r.job) for line in _job_lines([*own])])
        )
    lists = {"tables": dataset_lines(plan.datasets), "exposures": list(map(describe_exposure, plan.exposures))}
    lists |= {"held": [job.name for job in plan.held], "unseen": unseen_lines(plan.unseen), "note": list(plan.notes)}
    sections += [(heading, first_lines(lines, _LISTED)) for heading, lines in lists.items()]
    todo = [f"restore {plural(len(plan.restore), 'table')}"] * bool(plan.restore)
    todo += [f"repeat {plural(len(plan.rerun), 'run')}"] * bool(plan.rerun)
    head = ", then ".join(todo).capitalize() or "Nothing is known to need restoring or running again"
    head += "." if plan.complete else ". This may not be all: see the notes."
    return "\n".join([click.style(head, bold=True), *_under_headings(sections)])


def _job_lines(reruns: Sequence[Rerun]) -> list[str]:
    first = reruns[0]
    runs = first_lines([*filter(None, (r.task.dag_run_id if r.task else r.run_id for r in reruns))], _LISTED)
    state = f", {first.state}" if first.state in ("running", "failed") else ""
    which = [f"  {'runs' if len(runs) > 1 else 'run'} {', '.join(runs)}"] * bool(runs)
    return [f"{first.job.name} ({describe_owners(first.owners)}){state}: {first.reason}", *which]


def _under_headings(sections: Iterable[tuple[str, list[str]]]) -> Iterator[str]:
    for heading, items in sections:
        for number, item in enumerate(items):
            yield f"  {click.style((heading if number == 0 else '').ljust(9), dim=True)} {printable(item)}"


def describe_incident(incident: Incident, alerts: Sequence[Alert]) -> str:
    """The incident with a line for each alert and decision, and then its cause in full."""
    head = click.style(incident.severity.upper(), fg=_COLOURS[incident.severity], bold=True)
    lines = [f"{head}  {click.style(printable(incident.title), bold=True)}  {incident.status}, {incident.id}"]
    steps = [(alert.at, title_of(alert)) for alert in alerts]
    for action in incident.actions:
        said = action.kind + (f" by {action.by}" if action.by else "")
        steps.append((action.at, f"{said}: {action.note}" if action.note else said))
    steps += [(incident.resolved_at, "resolved")] if incident.resolved_at else []
    steps.sort(key=lambda step: step[0])
    lines += [f"  {click.style(f'{at:%Y-%m-%d %H:%M:%S}', dim=True)}  {printable(text)}" for at, text in steps]
    return "\n\n".join(["\n".join(lines), *(describe(alert) for alert in alerts if alert.id == incident.cause)])


def markdown(verdict: Verdict) -> str:
    mark = {"breaking": "🔴", "warning": "🟠", "info": "🔵"}[verdict.severity]
    lines = [
        f"### {mark} {verdict.severity.capitalize()}{' (muted)' * verdict.muted}: {code_span(verdict.dataset.name)}"
    ]
    for heading, items in _sections(verdict):
        lines += ["", f"**{heading.capitalize()}**", "", *(f"- {code_span(item)}" for item in items)]
    return "\n".join(lines)


def _sections(subject: Alert | Verdict) -> Iterator[tuple[str, list[str]]]:
    impact = subject.impact
    changes = [str(change) + " (muted)" * change.muted for change in subject.changes]
    with_columns = {(column.namespace, column.name) for column in impact.columns}
    sections: dict[str, list[str]] = {
        "change": changes if changes or isinstance(subject, Alert) else ["none"],
        "problem": [subject.summary] if isinstance(subject, Alert) and not changes else [],
        **{str(effect or "jobs"): lines for effect, lines in jobs_by_effect(impact).items()},
        "exposures": list(map(describe_exposure, impact.exposures)),
        "columns": column_lines(impact),
        "tables": dataset_lines([d for d in impact.datasets if (d.namespace, d.name) not in with_columns]),
        "possibly": dataset_lines(impact.possibly),
        "unseen": unseen_lines(impact.unseen),
        "note": why_incomplete(impact) or ([impact.note] if impact.note else []),
    }
    for heading, items in sections.items():
        if items:
            yield heading, items if len(items) <= _LISTED else [*items[:_LISTED], f"and {len(items) - _LISTED:,} more"]


def code_span(text: str) -> str:
    """Wrap text in a Markdown code span, where it can't become a mention, a link or a tag."""
    text = printable(text)
    text = text if len(text) <= _SPAN_CHARACTERS else text[:_SPAN_CHARACTERS] + "…"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}"
