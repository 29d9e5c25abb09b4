"""Tells from a job's error that it could not connect, and to which system."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from wakeline.domain.names.datasets import platform_of

_CANNOT_CONNECT = re.compile(
    r"(?i)connect(?:ion)? ?(?:was |is |has been )?"
    r"(?:refused|reset|timed? ?out|failed|failure|closed (?:by|unexpectedly)|lost|aborted)"
    r"|(?:could ?n[o']t|can ?[n']o?t|can't|unable to|failed to|error while) (?:re)?"
    r"(?:connect|(?:open|establish|obtain|acquire)[\w ]{0,12} connection|(?:translate|resolve) host)"
    r"|(?:lost|closed the) connection|due to administrator command|communications? link failure|server has gone away"
    r"|connection (?:attempt|to [^\n]{1,300}?) (?:has )?(?:refused|failed|timed out)|actively refused"
    r"|ECONN(?:REFUSED|RESET)|(?:no route to|unknown|no such) ?(?:\w+ server )?host"
    r"|(?:host|network) is unreachable|name or service not known|failure in name resolution|getaddrinfo"
    r"|ConnectException|(?:Endpoint|New)ConnectionError|NoBrokersAvailable|ServerSelectionTimeout|service unavailable"
    r"|database system is (?:starting|shutting|in recovery|not)|SSL SYSCALL error|server is unavailable"
    r"|server (?:is|was) not found or|login timeout|ORA-(?:12170|125\d\d|0103[34]|0311[34]|01017|00018|00020|28000)"
    # It answers, and refuses.
    r"|too many (?:\w+ )?(?:connections|clients)|connection slots|authentication failed|no pg_hba\.conf entry"
    r"|(?:login failed|access denied) for user (?![^\n]{0,200} to database)|incorrect username or password"
)
_HOST = r"""["']?(?P<host>[a-z\d](?:[\w.-]*\w)?)["']?"""
_ADDRESSES = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:server at|host[ =]) ?{_HOST}(?: \([^()]*\))?(?:,| and accepting\D{{0,40}}) ?port[ =](?P<port>\d+)",
        rf"(?:server (?:on|at|host)|host name|UnknownHostException:) (?=[\"']|\S+$){_HOST}(?P<port>)",
        rf"\burl: ?\w+://{_HOST}(?P<port>)(?:/|\s|$)",
        rf"(?:\b(?:to|at|on|DB:|ECONNREFUSED)\s+|\w://)[\"'(]?{_HOST}(?:/[\d.]+)?:(?P<port>\d{{2,5}})\b",
    )
]
_DRIVERS = {
    "postgres": "postgres|psycopg|pg_|psql|database system|connection slots|too many clients",
    "redshift": "redshift|postgres|psycopg",
    "mysql": "mysql|mariadb|communications link",
    "mssql": "sql ?server|mssql|adaptive server",
    "oracle": "oracle|ORA-",
    "s3": r"endpoint URL|boto|\bs3\b",
    "kafka": "kafka|broker",
    "https": r"HTTPS?(?:Error|Connection| \d)|urllib|requests\.|\b50[23]\b",
    "other": r"smtp|redis\b|ftp|ssh|paramiko|mongo|ldap",
}


class _System(NamedTuple):
    host: str
    port: str
    platform: str = ""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    def is_named(self, other: _System) -> bool:
        """A name may lack its domain."""
        shorter, longer = sorted((self.host, other.host), key=len)
        has_port = self.port == other.port or not (self.port and other.port)
        return has_port and f"{longer}.".startswith(f"{shorter}.")


def says_unreachable(error: str) -> bool:
    """Whether it says that a system can't be reached, or refuses the connection."""
    return _CANNOT_CONNECT.search(error) is not None


def systems_at_fault(error: str, namespaces: Iterable[str]) -> list[str]:
    """The system that such an error is about or, if it doesn't say, those of the job's that it may be about."""
    used = [system for namespace in namespaces if (system := _system_of(namespace))]
    named = [_System(found["host"].lower(), found["port"]) for form in _ADDRESSES for found in form.finditer(error)][:1]
    known = [system for system in used if any(map(system.is_named, named))]
    if not known and (not named or re.fullmatch(r"[\d.]+", named[0].host)):  # a bare address may be any of them
        used = [system for system in used if all(other.port in ("", system.port) for other in named)]
        by_driver = [s for s in used if re.search(_DRIVERS.get(s.platform, re.escape(s.platform)), error, re.I)]
        is_another_driver = any(re.search(words, error, re.I) for words in _DRIVERS.values())
        known = [*named, *(by_driver or (() if is_another_driver else used))]
    return sorted(set(map(str, known or named)))[:20]


def _system_of(namespace: str) -> _System | None:
    platform, address = platform_of(namespace), re.split(r"[/;?,]", namespace.rpartition("://")[2].lower())[0]
    host, _, port = address.rpartition(":") if re.search(r":\d+$", address) else (address, "", "")
    return _System(host, port, platform) if host and platform not in ("file", "memory") else None
