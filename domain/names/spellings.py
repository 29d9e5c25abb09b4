"""Joins the spellings that a platform's own rules make one table, column or folder. Standard library only."""

from __future__ import annotations

import re

from wakeline.domain.names.datasets import canonical_namespace, is_path, platform_of

UPPER_CASE_PLATFORMS = frozenset({"snowflake", "oracle"})
"""These store an unquoted name in capitals, and keep a quoted one as it is written."""

_IDENTIFIER = re.compile(r'"(?:[^"]|"")*"|[^."]+')
_NEEDS_NO_QUOTES = re.compile(r'"([A-Z_][A-Z0-9_$]*)"')
_DECORATOR = re.compile(r"(.+)\$(\d+|__NULL__|__UNPARTITIONED__)")
_FILES_OF_FOLDER = re.compile(r"(?<=[^/])(?:/\*+(?:\.\w+)*)+$|(?<=[^/])/part-(?:[mr]-)?\d{5}[^/]*$")
_OPTION = re.compile(r"[?&;]([\w.-]+)=[^&;]*")
_LONG_FORMS = [
    (re.compile(r"^(hdfs://[^/]+):8020(?=/|$)"), r"\1"),
    (re.compile(r"^(redshift://[\w-]+)\.\w+(\.[\w-]+)\.redshift(?:-serverless)?\.amazonaws\.com(?:\.cn)?"), r"\1\2"),
    (re.compile(r"^unity-?catalog://"), "databricks://"),
]
_DAY = re.compile(r"(?<=[^\W\d])(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])|\d*\*)$")
_NAMES_A_DATABASE = re.compile(
    r"(?:current|default)?(?:database|db|instance|schema|catalog|service|sid|server|host|port|project)"
    r"_?(?:name|id|number)?",
    re.IGNORECASE,
)


def without_options(namespace: str) -> str:
    """Drop what producers give or leave out as they please: a host's long form, and a JDBC URL's connection options.

    The options that say which database it is stay.
    """
    namespace = _short_form(namespace)
    if "://" not in namespace or "=" not in namespace:
        return namespace
    kept = _OPTION.sub(lambda option: option[0] if _NAMES_A_DATABASE.fullmatch(option[1]) else "", namespace)
    return (kept if "?" in kept or "?" not in namespace else kept.replace("&", "?", 1)).rstrip(";/")


def namespace_spellings(given: str) -> list[str]:
    """How a namespace that someone typed may be stored. The present spelling is last."""
    canonical = canonical_namespace(given)
    return list(dict.fromkeys([given, canonical, without_options(canonical)]))


def dataset_spellings(namespace: str, name: str) -> list[tuple[str, str]]:
    """How a dataset that someone named may be stored. The present spelling is first."""
    spaces = namespace_spellings(namespace)
    return list(dict.fromkeys([(spaces[-1], table_spelling(spaces[-1], name)[0]), *((s, name) for s in spaces)]))


def table_spelling(namespace: str, name: str, cut_dates: bool = True) -> tuple[str, str]:
    """A dataset's name as its platform has it, and the partition that the given name picked out, if any."""
    platform = platform_of(namespace)
    if platform in UPPER_CASE_PLATFORMS:
        return _IDENTIFIER.sub(lambda part: _identifier(part[0]), name), ""
    if platform == "bigquery" and (decorated := _DECORATOR.fullmatch(name)):
        return decorated[1], decorated[2]
    if platform == "bigquery" and cut_dates and (day := _DAY.search(name)):
        return without_day(name), "" if day[0].endswith("*") else day[0]
    return _FILES_OF_FOLDER.sub("", name) if is_path(namespace) else name, ""


def without_day(table: str) -> str:
    """BigQuery takes tables whose names differ only in a last date for parts of one, which a wildcard reads."""
    return _DAY.sub("*", table)


def column_spelling(namespace: str, column: str) -> str:
    if platform_of(namespace) not in UPPER_CASE_PLATFORMS:
        return column
    # A catalogue lists names without quotes. One such as `Order Date` can only have been made with them.
    return _IDENTIFIER.sub(lambda part: _identifier(part[0]).strip('"'), column) or column


def pattern_spelling(namespace: str, pattern: str) -> str:
    """Apply the same rules to a pattern, unless that would leave it open-ended and so widen it."""
    pattern = _short_form(pattern)
    joined = _OPTION.sub(lambda option: option[0][option[0].find("/") :] if "/" in option[0] else "", pattern)
    if platform_of(namespace) in UPPER_CASE_PLATFORMS:
        return joined.replace('"', "")
    cut = re.sub(r"/(?:\*\.\w+|part-[^/]*)$" if is_path(namespace) else r"\$[\d*?]+$", "", joined)
    return joined if cut.endswith(("*", "]")) else cut


def _short_form(namespace: str) -> str:
    for long_form, short_form in _LONG_FORMS:
        namespace = long_form.sub(short_form, namespace)
    return namespace


def _identifier(written: str) -> str:
    if plain := _NEEDS_NO_QUOTES.fullmatch(written):
        return plain[1]
    return written.upper() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$#]*", written) else written
