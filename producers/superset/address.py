"""Parses Superset's URL. No message here quotes the URL, since it may hold a password."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from wakeline.common.logs import keep_secret


@dataclass(frozen=True)
class SupersetAddress:
    url: str  # with no user
    user: str
    password: str = field(repr=False)
    provider: str

    @property
    def namespace(self) -> str:
        return "superset://" + self.url.partition("://")[2]


def parse_superset_url(url: str) -> SupersetAddress:
    """Raises ValueError. From now on the password is blanked in logs and errors."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.port != 0 and parts.hostname and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        is_valid = False
    if not is_valid or parts.scheme not in ("http", "https"):
        raise ValueError("Superset's URL must be like https://user@host, with any password percent-encoded")
    keep_secret([password := unquote(parts.password or "")])
    plain = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    provider = dict(parse_qsl(parts.query)).get("provider", "db")
    return SupersetAddress(plain, unquote(parts.username or ""), password, provider)
