"""Decides how severe a set of changes is, given what they do to jobs. Alerts and `check` share it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec import UNSET
from msgspec.structs import asdict, replace

from wakeline.domain.impact.effects import How
from wakeline.domain.impact.writer_effects import concerns_writers
from wakeline.schemas.alerts import EFFECTS, AffectedJob, Exposure, Impact, Name, SchemaChange, Unseen, Verdict
from wakeline.schemas.changes import SEVERITIES, Change, Severity
from wakeline.schemas.reviews import FileVerdict, Review, TagFlow, Unchecked

ImpactOf = Callable[[How, Collection[str] | None, Sequence[Change]], Impact]
"""The impact on some columns or, given None, on the whole table, of some changes that are alike in `How`."""
Muted = Callable[[str | None], bool]
"""Whether a mute covers a column or, given None, the whole dataset."""

_HOW: dict[str, How] = {"removed": "removed", "renamed": "removed", "dropped": "removed", "added": "added"}


def judge(dataset: Name, changes: Sequence[Change], impact_of: ImpactOf, muted: Muted) -> Verdict:
    """Muted changes are listed, but count only where there are no others."""
    groups: dict[tuple[How, Severity], list[Change]] = {}
    counted = [change for change in changes if not muted(change.column)] or changes
    if demands := list(filter(concerns_writers, counted)):
        groups["constrained", "info"] = demands
    for change in counted:
        groups.setdefault((_HOW.get(change.kind, "altered"), change.worst), []).append(change)
    impacts: list[Impact] = []
    severities: list[Severity] = []
    for (how, worst), group in sorted(groups.items(), key=lambda item: item[0]):
        columns = {change.column for change in group if change.column}
        if any(change.kind == "dropped" for change in group):
            impact = impact_of(how, None, group)
        elif how in ("added", "constrained") or (columns and worst != "info"):
            impact = impact_of(how, columns, group)
        else:
            impact = Impact()
        impacts.append(impact)
        severities.append(weigh(how, worst, impact))
    listed = tuple(SchemaChange.of(change, muted(change.column)) for change in changes)
    severity = max(severities, key=SEVERITIES.index, default=SEVERITIES[0])
    return Verdict(dataset, severity, listed, united(impacts), bool(listed) and all(change.muted for change in listed))


def weigh(how: How, worst: Severity, impact: Impact) -> Severity:
    """The severity of a change that is at most `worst`, or that is an addition. Unknown is not safe."""
    effects = {job.effect for job in impact.jobs if not job.test}
    if how in ("added", "constrained"):
        return "breaking" if "fails" in effects else "warning" if "unknown" in effects else worst
    if how == "removed":
        breaks = bool(effects & {"fails", "unknown"})
    else:
        breaks = bool(effects or impact.datasets or impact.possibly)
    return "warning" if worst == "breaking" and impact.complete and not (breaks or impact.exposures) else worst


def located(verdict: Verdict, places: Mapping[Change, tuple[str, int]]) -> FileVerdict:
    """Add the file and line of the worst change."""
    file, line = places[max(places, key=lambda change: SEVERITIES.index(change.worst))]
    return FileVerdict(**asdict(verdict), file=file, line=line)


def reviewed(
    verdicts: Collection[FileVerdict], unchecked: Collection[Unchecked], tags: Collection[TagFlow] = ()
) -> Review:
    """Put the worst verdicts first."""
    ranked = sorted(verdicts, key=lambda v: (v.muted, -SEVERITIES.index(v.severity), v.dataset))
    severities = [verdict.severity for verdict in ranked if not verdict.muted]
    severities += [SEVERITIES[-1] for each in unchecked if each.tables]
    severity = max([*severities, SEVERITIES[bool(unchecked or tags)]], key=SEVERITIES.index)
    return Review(severity, tuple(ranked), tuple(sorted(set(unchecked))), tuple(sorted(tags)))


def worst_first(jobs: Collection[AffectedJob]) -> list[AffectedJob]:
    return sorted(jobs, key=lambda job: (job.test, EFFECTS.index(job.effect or "unknown")))


def united(impacts: Sequence[Impact]) -> Impact:
    """The impact of several changes together. Each job has its worst effect."""
    jobs = {(job.namespace, job.name): job for job in reversed(worst_first([j for i in impacts for j in i.jobs]))}
    datasets = {dataset for impact in impacts for dataset in impact.datasets}
    return Impact(
        complete=all(impact.complete for impact in impacts),
        columns=tuple(sorted({column for impact in impacts for column in impact.columns})),
        datasets=tuple(sorted(datasets)),
        possibly=tuple(sorted({dataset for impact in impacts for dataset in impact.possibly} - datasets)),
        jobs=tuple(jobs[name] for name in sorted(jobs)),
        exposures=_united_exposures(exposure for impact in impacts for exposure in impact.exposures),
        note=next((impact.note for impact in impacts if impact.note), UNSET),
        unseen=max((impact.unseen for impact in impacts), key=lambda unseen: unseen.total, default=Unseen()),
    )


def _united_exposures(exposures: Iterable[Exposure]) -> tuple[Exposure, ...]:
    charts: dict[Exposure, set[str]] = {}
    for exposure in exposures:
        charts.setdefault(replace(exposure, charts=()), set()).update(exposure.charts)
    return tuple(replace(each, charts=tuple(sorted(charts[each]))) for each in sorted(charts, key=lambda e: e.name))
