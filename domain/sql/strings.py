"""Tells from its place in a statement whether a string names a table, a file or a column, or holds a query."""

from __future__ import annotations

import re
from dataclasses import dataclass

from wakeline.domain.credentials import names_a_secret, without_secrets
from wakeline.domain.lazy_pattern import lazy_pattern

_WORD_CHARACTERS = "abcdefghijklmnopqrstuvwxyz_0123456789"
_QUOTED = lazy_pattern(r"""(?s)(\w{0,2}(\$\w*\$|'''(?!')(?=.*[^']'''$)|\"\"\"|'|"))(.*?)(\2|)""")
_NAME = lazy_pattern(r"""[\w$#.\[\]"` -]{1,200}""")
_TAKES_NAMES = lazy_pattern(
    r"(?:\b(?:identifier|table|nextval|currval|setval|object_id|to_regclass|table_changes|query_table|ref)\s*\("
    r"|\b(?:sp_rename|source\s*\()(?:\s*n?'[^']*'\s*,)?|\btable\s*=>)$"
)
_READS_FILES = lazy_pattern(r"read_\w+|(?:parquet|delta|iceberg)_(?:scan|metadata|schema)|st_read|glob|cloud_files")
_BEFORE_FILE = frozenset({"location", "infile", "outfile", "dumpfile", "inpath", "directory", "bulk"})
_FILE_OPTION = lazy_pattern(r"\b(?:url|uris?|path|files|(?:external_)?location)\s*=?\s*[(\[]?(?:\s*'[^']*'\s*,)*$")
_MOVES_FILES = frozenset({"copy", "unload", "export", "load", "create", "alter"})
_FROM_A_VALUE = frozenset({"trim", "substring", "substr", "extract", "overlay"})
_QUERY_STRING = lazy_pattern(r"\?[^?=]*=.*", re.DOTALL)  # of a URL, which may be signed
_RUNS_QUERY = lazy_pattern(
    r"do|as|execute|exec|immediate|sp_executesql|unload|dblink\w*|open(?:query|rowset)|(?:\w+_)?(?:query|execute)"
    r"|crosstab|format"
)
_STATEMENT = lazy_pattern(
    r"(?i)[\s(]*(?:select|with|insert|update|delete|merge|create|alter|drop|truncate|copy|call|begin|declare)\s"
)


@dataclass(slots=True)
class Place:
    """What is known of a point in a statement. Each pair of brackets has its own."""

    statement: str = ""  # its first word
    call: str = ""  # the word before the bracket
    keeps: str = ""  # which literals stay: "ordinals", "numbers", "all" or none
    selecting: bool = False
    in_query: bool = False  # a SELECT encloses the bracket
    has_rows: bool = False  # strings here are the values of rows, and not options
    before: str = ""  # the last few characters, stripped and in lower case, with no space at the end
    after: str = ""  # the next few, as written

    @property
    def is_in_query(self) -> bool:
        return self.selecting or self.in_query


def last_word(before: str) -> str:
    return before[len(before.rstrip(_WORD_CHARACTERS)) :]


def unquoted(token: str) -> str:
    _, quote, content, _ = _parts(token)
    if quote[0] == "$":
        return content
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(rf"{quote[0]}({quote[0]})|\\(.)", lambda m: m[1] or escapes.get(m[2], m[2]), content)


def requoted(token: str, content: str) -> str:
    """The token with another content."""
    opening, quote, _, _ = _parts(token)
    return opening + (content.replace(quote, quote * 2) if len(quote) == 1 else content) + quote


def as_name(token: str, place: Place) -> str:
    """The string without its credentials, if it names a table, a file or a column. Otherwise an empty string."""
    before, word, content = place.before, last_word(place.before), token[1:-1]
    if not 2 < len(token) < 2000 or token[0] != token[-1] or token[0] in content or token[0] == "$":
        return ""
    if word == "as":
        is_alias = place.selecting and len(token) < 130 and not names_a_secret(last_word(before[:-2].rstrip()))
        return token if is_alias or (place.selecting and place.statement == "select") else ""
    if place.after.lower().startswith("::regclass") or (before[-1:] in "(,>e" and _TAKES_NAMES.search(before[-80:])):
        return token if _NAME.fullmatch(content) else ""
    if place.call == "columns" and before.endswith("("):
        return token
    if _is_file(content, place, word):
        return token[0] + without_secrets(_QUERY_STRING.sub("", content)) + token[0]
    return ""


def is_query(token: str, place: Place) -> bool:
    """A value may start with `select` too, so the string must also stand where a query can be run or defined."""
    word = last_word(place.before) or place.call
    return bool(word and _RUNS_QUERY.fullmatch(word) and _STATEMENT.match(unquoted(token[:200])))


def _is_file(content: str, place: Place, word: str) -> bool:
    if word in ("from", "join"):
        is_value = last_word(place.before[:-4].rstrip()) in ("distinct", "system_time") or place.call in _FROM_A_VALUE
        return not is_value
    if word in _BEFORE_FILE or (word in ("to", "into") and place.statement in ("copy", "unload") and not place.call):
        return True
    if place.call and _READS_FILES.fullmatch(place.call):
        # Only the first argument, which may be a list. The others are options, and have names.
        return re.search(r"(?:\(\s*\[?|[^']'\s*,)$", place.before) is not None and "=" not in _arguments(place)
    is_option = place.statement in _MOVES_FILES and not place.is_in_query and place.call != "check"
    return is_option and "/" in content and _FILE_OPTION.search(place.before) is not None


def _arguments(place: Place) -> str:
    """What precedes in the brackets, outside strings. They are taken from the end, as the first may be cut."""
    return "".join(place.before.split("'")[::-2][::-1]).rpartition("(")[2]


def _parts(token: str) -> tuple[str, ...]:
    found = _QUOTED.fullmatch(token)
    assert found, "every string has a quote"
    return found.groups()
