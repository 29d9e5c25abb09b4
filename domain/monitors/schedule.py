"""Reads declared schedules, and says when one owes the next update."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from msgspec import Struct

from wakeline.schemas.config import seconds_of
from wakeline.schemas.times import DAY, SECOND, to_datetime, to_micros

MINUTE = 60 * SECOND
OR = " | "
"""It stands between the cron expressions of a schedule that has several."""

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(Struct, frozen=True):
    text: str
    zone: tzinfo
    crons: tuple[str, ...] = ()
    every: int = 0

    def after(self, update: int) -> tuple[int, int]:
        """When the next update is expected, and the schedule's period around then."""
        if self.every:
            return update + self.every, self.every
        previous, tick, following = _ticks(self.crons, self.zone, update // MINUTE)
        period = min(tick - previous, following - tick)
        if tick - update <= min(10 * MINUTE, period // 10):
            return following, period  # near enough to stand for that tick
        # An update may trail its tick by hours. The limit keeps a manual run on Sunday from excusing Tuesday.
        return tick + min(update - previous, max(following - tick, DAY)), period


def zone_of(name: str) -> tzinfo:
    """Raises ValueError."""
    if offset := re.fullmatch(r"UTC([+-])([01]\d):(\d\d)", name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3])))
    try:
        return timezone.utc if name in ("", "UTC") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone, such as UTC or Europe/Paris") from None


def duration_of(text: str | float) -> int:
    """Raises ValueError."""
    if (seconds := seconds_of(text)) > 3660 * 86_400:
        raise ValueError(f"{text!r} is longer than ten years")
    return round(seconds * SECOND)


@lru_cache(maxsize=4096)
def schedule_of(text: str, zone: str) -> Schedule | None:
    """Reads cron expressions, a preset or a duration. None if it is none of them, or never comes round."""
    parts = [_PRESETS.get(part.strip().lower(), part).replace("?", "*").split() for part in text.split(OR)]
    try:
        if any(len(fields) not in (5, 6) for fields in parts):
            every = duration_of(text)
            return Schedule(text, timezone.utc, every=every) if every else None
        crons = tuple(" ".join(fields[:5]) for fields in parts)  # Airflow's sixth field is seconds
        _ticks(crons, timezone.utc, 0)
        return Schedule(text, zone_of(zone), crons)
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _ticks(crons: tuple[str, ...], zone: tzinfo, minute: int) -> tuple[int, int, int]:
    """The last tick up to this minute, and the two after it. As in Airflow, they go by the clock on the wall."""
    from croniter import croniter  # an Airflow worker loads the settings, and lacks the server extra

    now = minute * MINUTE
    start = to_datetime(now + SECOND).astimezone(zone).replace(tzinfo=None)
    ticks = set[int]()
    for cron in crons:  # when the clocks change, two ticks may be one, or on the other side of now
        times, own = croniter(cron, start), set[int]()
        while sum(tick > now for tick in own) < 2:
            own.add(to_micros(times.get_next(datetime).replace(tzinfo=zone)))
        times.set_current(start, force=True)
        while min(own) > now:
            own.add(to_micros(times.get_prev(datetime).replace(tzinfo=zone)))
        ticks |= own
    tick, following, *_ = sorted(tick for tick in ticks if tick > now)
    return max(tick for tick in ticks if tick <= now), tick, following
