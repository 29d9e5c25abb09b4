"""What came of one attempt to deliver to a route. Its settings are secret, so no message holds any of them."""

from __future__ import annotations

import re
import time
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from wakeline.common.logs import printable
from wakeline.domain.credentials import HIDDEN
from wakeline.sinks.alerts.settings import Route

DEADLINE_SECONDS = 10


class PostResult(NamedTuple):
    problem: str = ""
    permanent: bool = False  # the message is at fault; other problems may pass, or be mended in the settings
    retry_after: float = 0


def with_reason(route: Route, problem: str, reason: str) -> str:
    """Add the service's own words, which may quote the route's URL or keys."""
    url = urlsplit(route.url)
    parts = [part for part in re.split(r"[/?&=]", f"{url.path}?{url.query}") if len(part) > 5]
    secrets = [route.token, route.routing_key, route.secret, url.password or "", *parts]
    for secret in sorted(filter(None, {*secrets, *map(unquote, secrets)}), key=len, reverse=True):
        reason = reason.replace(secret, HIDDEN)
    reason = printable(" ".join(reason.split()))[:300]
    return f"{problem} ({reason})" if reason else problem


def seconds_to_wait(retry_after: str) -> float:
    try:
        is_number = retry_after[:1].isdigit()
        wait = float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (TypeError, ValueError):
        return 0
    return min(max(wait, 0), 3600)
