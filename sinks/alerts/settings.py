"""Settings of the alert sink."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from wakeline.domain.mutes import Mute
from wakeline.schemas.changes import Severity
from wakeline.schemas.config import Secret, Section, seconds_of
from wakeline.schemas.times import SECOND

_PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"
_SLACK = "https://slack.com/api/"


class Route(Section, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]+$")]
    kind: Literal["slack", "teams", "webhook", "pagerduty", "email"]
    url: Secret = ""
    secret: Secret = ""
    severity: Severity | None = None  # the least that is sent: `info` to a webhook and else `warning`, unless set
    datasets: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    fallback: bool = False
    send: Literal["alerts", "incidents"] | None = None  # alerts to a webhook and else incidents, unless set
    learned: bool | None = None  # whether it gets learned judgements as well as facts; only a webhook does, unless set
    routing_key: Secret = ""
    token: Secret = ""  # of a Slack bot
    channel: str = ""
    sender: str = ""
    to: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return self.url or (_PAGERDUTY if self.kind == "pagerduty" else _SLACK if self.token else "")

    @property
    def sends(self) -> str:
        return self.send or ("alerts" if self.kind == "webhook" else "incidents")

    @property
    def is_for_people(self) -> bool:
        return self.kind in ("slack", "teams", "email")

    def __post_init__(self) -> None:
        if (self.kind == "pagerduty") != bool(self.routing_key):
            raise ValueError(f"the route {self.name} must have a routing_key if its kind is pagerduty, and only then")
        if bool(self.token) != bool(self.channel) or (self.token and self.kind != "slack"):
            raise ValueError(f"the route {self.name} must have both a token and a channel, for Slack, or neither")
        if any((self.kind == "email") != bool(given) for given in (self.sender, self.to)):
            raise ValueError(f"the route {self.name} must have `sender` and `to` if its kind is email, and only then")
        if wrong := [one for one in filter(None, (self.sender, *self.to)) if "@" not in one or not one.isprintable()]:
            raise ValueError(f"{wrong[0]!r} in the route {self.name} is not an e-mail address")
        parts, scheme = urlsplit(self.address), "smtp" if self.kind == "email" else "http"
        is_valid = parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0
        if not (is_valid and self.url.isprintable()):
            raise ValueError(
                f"the URL of the route {self.name} must start with {scheme}s:// or {scheme}://, and name a host"
            )


class AlertSettings(Section, frozen=True):
    webhook_url: Secret = ""
    webhook_secret: Secret = ""
    slack_url: Secret = ""
    teams_url: Secret = ""
    routes: tuple[Route, ...] = ()
    mutes: tuple[Mute, ...] = ()
    max_age: float | str = "7d"
    graph_wait: float | str = "30s"
    drop_grace: float | str = "15m"
    commit_grace: float | str = "2m"

    def __post_init__(self) -> None:
        for duration in (self.max_age, self.graph_wait, self.drop_grace, self.commit_grace):
            seconds_of(duration)
        names = [route.name for route in self.all_routes]
        if len(set(names)) < len(names):
            raise ValueError("two alert routes have the same name")

    def is_history(self, at: int, now: int) -> bool:
        """Whether an alert of this time is too old for any route."""
        return 0 < seconds_of(self.max_age) * SECOND < now - at

    @property
    def all_routes(self) -> tuple[Route, ...]:
        """The routes, with those that the one-line settings stand for."""
        return (
            *([Route("webhook", "webhook", self.webhook_url, self.webhook_secret)] if self.webhook_url else []),
            *([Route("slack", "slack", self.slack_url)] if self.slack_url else []),
            *([Route("teams", "teams", self.teams_url)] if self.teams_url else []),
            *self.routes,
        )
