"""Words an impact for people. The terminal, pull requests and chat messages share it."""

from __future__ import annotations

from collections.abc import Sequence

from wakeline.domain.names.dated import series_labels
from wakeline.domain.plurals import plural
from wakeline.schemas.alerts import AffectedJob, Effect, Exposure, Impact, Name, Unseen

HEADINGS: dict[Effect | None, str] = {
    "fails": "Fails",
    "unknown": "May fail",
    "stale": "Stale after that",
    "changes": "Runs on, with changed output",
    None: "Jobs affected",
}


def jobs_by_effect(impact: Impact) -> dict[Effect | None, list[str]]:
    """A line for each job, under its effect. The worst effect comes first, and tests come last under each."""
    jobs = sorted(impact.jobs, key=lambda job: job.test)
    return {effect: [describe_job(job) for job in jobs if job.effect == effect] for effect in HEADINGS}


def describe_job(job: AffectedJob) -> str:
    about = "; ".join(filter(None, [describe_owners(job.owners), job.activity]))
    line = f"{job.name} ({about})" + (f": {job.reason}" if job.reason else "")
    return f"{line} {job.source_url}" if job.source_url else line


def job_label(job: str, task: str, source: str) -> str:
    """What people call a job that an Airflow task may have started. They know dbt's models, and not Spark's jobs."""
    return job if source == "dbt" or not task else task


def describe_exposure(exposure: Exposure) -> str:
    count = len(exposure.charts)
    what = f"{plural(count, 'chart')} of this {exposure.type}" if count else exposure.type
    return " ".join(filter(None, [exposure.name, f"({what}; {describe_owners(exposure.owners)})", exposure.url]))


def dataset_lines(datasets: Sequence[Name]) -> list[str]:
    labels = series_labels((dataset.namespace, dataset.name) for dataset in datasets)
    return list(dict.fromkeys(labels.get((d.namespace, d.name), d.name) for d in datasets))


def column_lines(impact: Impact) -> list[str]:
    labels = series_labels((column.namespace, column.name) for column in impact.columns)
    return list(dict.fromkeys(f"{labels.get((c.namespace, c.name), c.name)}.{c.column}" for c in impact.columns))


def why_incomplete(impact: Impact) -> list[str]:
    """Nothing for a complete impact."""
    if impact.complete:
        return []
    totals = ", ".join(f"{count:,} {name}" for name, count in (impact.totals or {}).items() if count)
    return [
        impact.note or "The graph could not tell all that this affects.",
        *([f"In all: {totals}."] if totals else []),
    ]


def unseen_lines(unseen: Unseen) -> list[str]:
    """One line, unless there are no such jobs."""
    jobs = "1 job runs code and reports" if unseen.total == 1 else f"{unseen.total:,} jobs run code and report"
    return [f"{jobs} no tables, so could not be checked. `wakeline doctor` has the list."] if unseen.total else []


def first_lines(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1:,} more"]


def describe_owners(owners: tuple[str, ...]) -> str:
    return ", ".join(owners) or "no owner"


def versions_text(first: int, last: int) -> str:
    return f"version {first}" if first == last else f"versions {first} to {last}"
