"""The `[monitors]` settings, and what they come to for one table."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from wakeline.domain.monitors.schedule import Schedule, duration_of, schedule_of, zone_of
from wakeline.domain.mutes import fits
from wakeline.schemas.alerts import Name
from wakeline.schemas.config import Section
from wakeline.schemas.times import DAY, to_datetime

Sensitivity: TypeAlias = Literal["off", "low", "normal", "high"]

_TOLERANCES = {"low": 1.5, "high": 0.7}


class Tuning(Struct, frozen=True):
    """The settings in force for one table."""

    sensitivity: Sensitivity = "normal"
    zone: tzinfo = zone_of("UTC")
    schedule: Schedule | None = None
    grace: int | None = None
    holidays: frozenset[int] = frozenset()  # days since the epoch

    @property
    def tolerance(self) -> float:
        """What the learned margins are multiplied by."""
        return _TOLERANCES.get(self.sensitivity, 1.0)

    def local(self, at: int) -> int:
        """The time on the local clock, by which days and weeks repeat."""
        offset = to_datetime(at).astimezone(self.zone).utcoffset()
        return at + offset // timedelta(microseconds=1) if offset else at

    def has_holiday(self, start: int, end: int) -> bool:
        """Whether a holiday touches this span of local time."""
        return bool(self.holidays) and not self.holidays.isdisjoint(range(start // DAY, end // DAY + 1))


class MonitorRule(Section, frozen=True):
    """One `[[monitors.tables]]` entry."""

    dataset: str
    sensitivity: Sensitivity | None = None
    schedule: str = ""
    timezone: str = ""
    grace: str | float | None = None
    holidays: tuple[Any, ...] = ()  # dates, or their text

    def __post_init__(self) -> None:
        if not self.dataset:
            raise ValueError("dataset must be a name or a pattern")
        zone_of(self.timezone)
        _days(self.holidays)
        if self.grace is not None:
            duration_of(self.grace)
        with suppress(ImportError):  # without the server extra, no monitor runs
            if self.schedule and not schedule_of(self.schedule, self.timezone):
                raise ValueError(f"{self.schedule!r} is not a schedule, such as '0 2 * * 1-5', @daily or 6h")


class MonitorSettings(Section, frozen=True):
    sensitivity: Sensitivity = "normal"
    holidays: tuple[Any, ...] = ()
    timezone: str = "UTC"
    tables: tuple[MonitorRule, ...] = ()

    def __post_init__(self) -> None:
        zone_of(self.timezone)
        _days(self.holidays)

    def tuning_for(self, *names: Name, dag_zone: str = "") -> Tuning:
        """Each setting comes from the first entry that has it and matches a name of the table. Holidays add up."""
        rules = tuple(rule for rule in self.tables if any(fits([rule.dataset], name) for name in names))
        return _tuning(self, rules, dag_zone)


@lru_cache(maxsize=1024)
def _tuning(settings: MonitorSettings, rules: tuple[MonitorRule, ...], dag_zone: str) -> Tuning:
    own = next((rule.timezone for rule in rules if rule.timezone), "")
    zone = own or settings.timezone
    return Tuning(
        sensitivity=next((rule.sensitivity for rule in rules if rule.sensitivity), settings.sensitivity),
        zone=zone_of(own or dag_zone or zone),
        schedule=next((schedule_of(rule.schedule, zone) for rule in rules if rule.schedule), None),
        grace=next((duration_of(rule.grace) for rule in rules if rule.grace is not None), None),
        holidays=_days(settings.holidays).union(*(_days(rule.holidays) for rule in rules)),
    )


def _days(holidays: tuple[Any, ...]) -> frozenset[int]:
    days = set()
    for holiday in holidays:
        try:
            days.add((date.fromisoformat(str(holiday)) - date(1970, 1, 1)).days)
        except ValueError:
            raise ValueError(f"the holiday {str(holiday)!r} is not a date, such as 2026-12-25") from None
    return frozenset(days)
