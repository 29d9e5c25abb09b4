"""Canonical dataset names, so that every producer's spelling of a table is one node. Standard library only."""

from __future__ import annotations

import posixpath
import re
from urllib.parse import unquote

from wakeline.domain.lazy_pattern import lazy_pattern

_SCHEMES = {"postgresql": "postgres", "s3a": "s3", "s3n": "s3", "abfs": "abfss", "wasb": "wasbs", "gcs": "gs"}
_DEFAULT_PORTS = {"postgres": 5432, "mysql": 3306, "oracle": 1521}
_OBJECT_STORES = frozenset({"s3", "gs", "abfss", "wasbs", "az", "adl", "oss", "r2"})
_FILE_SYSTEMS = frozenset({"file", "hdfs", "dbfs", "sftp", "ftp"})
PATH_PLATFORMS = _OBJECT_STORES | _FILE_SYSTEMS
_CONTAINER_BEFORE_AT = frozenset({"abfs", "abfss", "wasb", "wasbs"})

_URI = lazy_pattern(r"([A-Za-z][A-Za-z0-9+.:-]{0,63})://([^/?#;]*)(.*)", re.DOTALL)
_USER = lazy_pattern(r"([A-Za-z][A-Za-z0-9+.-]{0,31})://([^/\s]*|[^/\s:@]*:(?!\d+/)[^\s@]*)@")
_SECRET_PARAMETER = lazy_pattern(
    r"[?&;][\w.-]{0,40}(?:password|passwd|pwd|secret|token|key|key_?id|sig|signature|credential|user|username|uid)=[^&;\s]*",
    re.IGNORECASE,
)

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_MM, _DD = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_ISO = rf"{_YEAR}-{_MM}-{_DD}(?:(?:[T _]|%20)\d\d(?:[\d:.+Z-]|%3A|%2B)*)?"
_DATE = (
    rf"(?:\w+=)?{_ISO}|\w+={_YEAR}-{_MM}|(?:\w*date|dt|ds|day)={_YEAR}{_MM}{_DD}"
    rf"|(?:year|yr|yyyy)={_YEAR}(?:/(?:month|mm)={_MONTH}(?:/(?:day|dd)={_DAY})?)?"
    rf"|{_YEAR}/{_MM}/{_DD}"
)
_DATED = lazy_pattern(rf"(?<![^/])(?:{_DATE})(?:/\w+=[^/]*)*(?![^/])", re.IGNORECASE)
_GENERATED = lazy_pattern(
    r"/(?:part-[^/]*|\d{6}_\d+[^/]*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*)$", re.IGNORECASE
)
_STAGING = lazy_pattern(r"(?<![^/])(?:\.spark-(?:bigquery|staging)-|\.hive-staging|_temporary(?![^/]))")


def platform_of(namespace: str) -> str:
    """`postgres`, `s3`, `bigquery` and so on, from a canonical namespace."""
    return namespace.partition(":")[0]


def is_path(namespace: str) -> bool:
    return platform_of(namespace) in PATH_PLATFORMS


def is_file(namespace: str, name: str) -> bool:
    """Not so for a table of a catalogue that is a folder, such as `db.t` in `file:/warehouse`."""
    return is_path(namespace) and ("/" in name or "/" not in namespace.replace("://", ":"))


def without_credentials(uri: str) -> str:
    """Drop `user:password@` and secret parameters. In an Azure URI, what precedes the `@` is the container."""

    def strip(found: re.Match[str]) -> str:
        is_container = found[1].lower() in _CONTAINER_BEFORE_AT and ":" not in found[2]
        return found[0] if is_container else f"{found[1]}://"

    if "://" not in uri:
        return uri
    stripped = _USER.sub(strip, uri) if "@" in uri else uri
    stripped = _SECRET_PARAMETER.sub("", stripped) if "=" in uri else stripped
    return stripped.replace("&", "?", 1) if "?" in uri and "?" not in stripped else stripped


def canonical_namespace(namespace: str) -> str:
    """Normalise a namespace, using only rules that can't give two different stores the same name."""
    if namespace.lower() in ("file", "file:", "file:/", "file://", "file:///"):
        return "file"
    found = _URI.fullmatch(without_credentials(namespace))
    if not found:
        return namespace.rstrip("/") or namespace
    scheme = _SCHEMES.get(found[1].lower(), found[1].lower())
    container, at, host = found[2].rpartition("@")
    host = host.lower()
    if scheme == "snowflake":
        host = host.removesuffix(".snowflakecomputing.com")
    if scheme in _DEFAULT_PORTS:
        host = with_port(host.removesuffix(":none"), _DEFAULT_PORTS[scheme])
    return f"{scheme}://{container}{at}{host}{found[3].rstrip('/')}"


def with_port(host: str, port: int) -> str:
    return host if not host or "," in host or re.search(r":\d+$", host) else f"{host}:{port}"


def canonical(namespace: str, name: str) -> tuple[str, str]:
    namespace, name = canonical_namespace(namespace), without_credentials(name)
    platform = platform_of(namespace)
    if platform in _OBJECT_STORES:
        name = name.removeprefix("/").removesuffix("/") or "/"
    elif platform in _FILE_SYSTEMS:
        name = name.rstrip("/") or "/"
    return namespace, name


def without_dates(path: str) -> tuple[str, str]:
    """A path without its date-valued segments and the partition keys below those, and what was removed."""
    dates = list(_DATED.finditer(path))
    if not dates:
        return path, ""
    generated = _GENERATED.search(path, dates[-1].end())
    kept = _DATED.sub("\0", path[: generated.start()] if generated else path)
    name = "/".join(segment for segment in kept.split("/") if segment != "\0")
    return (name, "/".join(date[0] for date in dates)) if name.strip("/") else (path, "")


def dataset_of_location(location: str) -> tuple[str, str]:
    """The canonical namespace and name of a URI or a bare path, as Spark would report it."""
    if location.lower().startswith("delta://"):
        inner = location[len("delta://") :]
        if inner.startswith("/") or ":/" in inner:
            return dataset_of_location(inner)
    if found := _URI.fullmatch(without_credentials(location)):
        scheme, host, path = found[1], found[2], unquote(found[3])
    elif found := re.fullmatch(r"(file|dbfs|hdfs):(/.*)", location, re.IGNORECASE | re.DOTALL):
        scheme, host, path = found[1], "", unquote(found[2])
    else:
        return "file", posixpath.normpath(location)
    if scheme.lower() == "file":
        path = posixpath.normpath(path or "/")
    return canonical(f"{scheme}://{host}" if host else scheme.lower(), path or "/")


def is_staging_folder(namespace: str, name: str) -> bool:
    """Whether Spark or Hive made the folder for one run's use."""
    return is_path(namespace) and _STAGING.search(name) is not None
