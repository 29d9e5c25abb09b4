"""Says how fast the local graph grows, and when it will outgrow its page cache and its disk. No I/O."""

from __future__ import annotations

from typing import NamedTuple

from wakeline.domain.plurals import plural

BYTES_PER_RUN = 1400  # from `benchmarks.store`
DAYS_MEASURED, DAYS_OF_WARNING, DAYS_FORECAST = 7, 90, 3650


class Forecast(NamedTuple):
    text: str
    is_soon: bool


def forecast(stored: int, recent_runs: int, cache: int, free: int, retention_days: float) -> Forecast:
    """Sizes are in bytes. `recent_runs` counts the runs and commits of the last DAYS_MEASURED days."""
    daily = recent_runs * BYTES_PER_RUN / DAYS_MEASURED
    text = f"the graph takes {stored >> 20:,} MiB, and grows by {daily / 2**20:,.1f} MiB a day"
    most = max(stored, daily * retention_days) if retention_days else stored + daily * DAYS_FORECAST
    if retention_days:
        text += f", up to about {int(most) >> 20:,} MiB under graph.retention"
    limits = {f"its page cache of {cache >> 20:,} MiB": cache, "the disk": stored + free}
    days = {what: (limit - stored) / daily if limit > stored else 0 for what, limit in limits.items() if limit < most}
    for what, left in days.items():
        text += f". It outgrows {what} in {plural(round(left), 'day')}" if left >= 1 else f". It has outgrown {what}"
    if is_soon := min(days.values(), default=DAYS_OF_WARNING) < DAYS_OF_WARNING:
        text += ". Set a shorter graph.retention, or raise local.neo4j_page_cache_mb"
    return Forecast(text, is_soon)
