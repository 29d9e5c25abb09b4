"""Parses times as people type them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UsageError
from wakeline.schemas.times import parse_time, to_datetime


def parse_user_time(text: str) -> datetime:
    """A date, a date and time, `now`, `today`, `yesterday`, or an age such as `3d`. Without a zone it is UTC."""
    now, word = datetime.now(timezone.utc), text.strip().lower()
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if named := {"now": now, "today": midnight, "yesterday": midnight - timedelta(days=1)}.get(word):
        return named
    try:
        if re.fullmatch(r"[\d.]+ ?[a-z]+( ago)?", word):
            return now - timedelta(seconds=seconds_of(word.removesuffix(" ago")))
        return to_datetime(parse_time(word.upper() + "T00:00" * bool(re.fullmatch(r"\d{4}-\d\d-\d\d", word))))
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time: try 2026-12-01, 2026-12-01T06:00Z, or 3d for three days ago"
        ) from None


def parse_user_end(text: str) -> datetime:
    """When something is to end: after a duration such as `3d`, at a time, or with a whole day. Raises UsageError."""
    word = text.strip().lower()
    try:
        if re.fullmatch(r"[\d.]+ ?[a-z]+", word):
            return datetime.now(timezone.utc) + timedelta(seconds=seconds_of(word))
        is_day = word == "today" or re.fullmatch(r"\d{4}-\d\d-\d\d", word)
        return parse_user_time(word) + (timedelta(days=1, microseconds=-1) if is_day else timedelta())
    except (ValueError, OverflowError, UsageError):
        raise UsageError(f"{text!r} is not a time: try 2026-12-01, 2026-12-01T06:00Z, or 3d for three days") from None
