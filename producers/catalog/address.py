"""Parses a database's URL. No message here quotes the URL, since it may hold a password."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from wakeline.common.logs import keep_secret

WAREHOUSES = ("bigquery", "databricks", "snowflake", "trino")
_PLATFORMS = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_PLATFORMS |= {name: name for name in WAREHOUSES}
_PORTS = {"postgres": 5432, "mysql": 3306, "trino": 8080}
_FORMS = {
    "postgres": "postgresql://user@host/database",
    "mysql": "mysql://user@host",
    "bigquery": "bigquery://project",
    "databricks": "databricks://host/catalog",
    "snowflake": "snowflake://user@account/database",
    "trino": "trino://user@host:port/catalog",
}
_SECRET_OPTION = re.compile("password|pwd|passcode|token|secret")


@dataclass(frozen=True)
class DatabaseAddress:
    platform: str
    host: str
    port: int  # 0 where the platform's namespace has none
    database: str  # or the catalogue or project; empty for every database of a MySQL server
    user: str
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)
    schema: str = ""

    @property
    def namespace(self) -> str:
        """The namespace that Airflow and dbt give to tables at this address."""
        if self.platform == "bigquery":
            return self.platform
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.platform}://{host}" + (f":{self.port}" if self.port else "")

    def __str__(self) -> str:
        if self.platform == "bigquery":
            return f"bigquery://{self.database}"
        return f"{self.namespace}/{self.database}".removesuffix("/")


def parse_address(url: str) -> DatabaseAddress:
    """Raises ValueError. From now on the password is blanked in logs and errors."""
    try:
        parts = urlsplit(url.strip().removeprefix("jdbc:"))
        port = parts.port
    except ValueError:
        parts = None
    if parts is None or "@" in parts.path + parts.query + parts.fragment:
        raise ValueError(
            "a database URL has a wrong host or port, or one of / ? # @ [ ] in a password that is not percent-encoded"
        )
    if (platform := _PLATFORMS.get(parts.scheme.partition("+")[0])) is None:
        others = ", ".join(f"{name}://" for name in WAREHOUSES)
        raise ValueError(f"a database URL must start with postgresql://, mysql:// or mariadb://, or one of {others}")
    options, database, schema = dict(parse_qsl(parts.query)), unquote(parts.path.strip("/")), ""
    user, password = options.pop("user", unquote(parts.username or "")), unquote(parts.password or "")
    keep_secret([password, *(value for name, value in options.items() if _SECRET_OPTION.search(name))])
    host = parts.hostname or ""
    if platform == "bigquery":
        database, schema = host, database
    elif platform == "snowflake":
        host, (database, _, schema) = host.removesuffix(".snowflakecomputing.com"), database.partition("/")
        database = database.strip('"') if database.startswith('"') else database.upper()
    elif platform in WAREHOUSES:
        database, _, schema = options.pop("catalog", database).lower().partition("/")
    if not host or not (database or platform == "mysql"):
        raise ValueError(f"a database URL must name a host and, but for MySQL, a database, as in {_FORMS[platform]}")
    password = options.pop("password", password)
    port = _PORTS.get(platform, 0) if not port or (port == 443 and platform not in _PORTS) else port
    return DatabaseAddress(platform, host, port, database, user, password, options, schema)
