"""Rewrites syntax that sqlglot can't parse into syntax that it can, with the same lineage."""

from __future__ import annotations

import re

PART = r"""(?:"[^"]{1,300}"|`[^`]{1,999}`|\[[^\]]{1,300}\]|[\w$#@][\w$#-]{0,300})"""
NAME = rf"{PART}(?:\.{PART}){{0,3}}"
_LIST = r"\w+(?:\s*,\s*\w+){0,20}"
_FILE_FORMAT = (
    r"(?:using\s+[\w.]+(?:\s+options\s*\([^()]*\))?|(?:row\s+format|stored\s+as)\b.{0,999}?(?=\b(?:select|with)\b))"
)

_REWRITES = [
    (re.compile(pattern, re.IGNORECASE | re.DOTALL), replacement)
    for pattern, replacement in (
        (r"^begin\s+(?=(?:select|insert|update|delete|merge|create|drop|truncate|alter|with)\b)", ""),
        (r"^replace\s+(?:into\s+)?(?!table\b|view\b)", "INSERT INTO "),
        (r"^declare\s+(@\w+)\s+(?:as\s+)?table\b", r"CREATE TABLE \1"),
        (r"^explain\s+(?:analyze(?:\s+verbose)?|\([^()]*\))", ""),
        (r"^alter\s+(?:materialized\s+view|view|foreign\s+table)\b", "ALTER TABLE"),
        (rf"^(alter\s+table\s+(?:{PART}\.){{0,2}}({PART}))\s+set\s+schema\s+({PART})$", r"\1 RENAME TO \3.\2"),
        (r"^exec(?:ute)?\s+(?:sys\.)?sp_rename\s+'([^']+)'\s*,\s*'([^']+)'$", r"ALTER TABLE \1 RENAME TO \2"),
        (r"\bwith\s+(?:(?:no\s+)?data|(?:local\s+|cascaded\s+)?check\s+option|no\s+schema\s+binding)$", ""),
        (r"\bon\s+commit\s+(?:drop|(?:delete|preserve)\s+rows)\b", ""),
        (r"\boverriding\s+(?:system|user)\s+value\b", ""),
        (rf"(\boverwrite\s+(?:local\s+)?directory\s+\S+)\s+{_FILE_FORMAT}", r"\1 "),
        (r"\bwith\s+schema\s+(?:compensation|type\s+evolution)\b", ""),
        (r"%%", "%"),  # as drivers with `%s` placeholders have it written
        (r"::\s*(?:oid|reg[a-z]+)\s*\[\]", "::text[]"),
    )
]
_SEARCH_OR_CYCLE = re.compile(
    rf"(?i)\b(?:search\s+(?:depth|breadth)\s+first\s+by\s+{_LIST}\s+set\s+(\w+)"
    rf"|cycle\s+{_LIST}\s+set\s+(\w+)(?:\s+to\s+\S+\s+default\s+\S+)?\s+using\s+(\w+))"
)
_USING_ALIAS = re.compile(r"(?i)(\busing\s*\(\s*\w+(?:\s*,\s*\w+){0,20}\s*\))\s*as\s+(\w+)")
_ASSIGNMENT = re.compile(
    r"(?is)(declare|set)\s+(?:var(?:iable)?\s+)?(@?\w+|\([\w\s,]+\))(?:[^=]*?\bdefault\b|[^=]*?:?=)(.*\bselect\b.*)"
)
_CREATE_WITH = re.compile(r"(?i)\bwith\s+\w+\s+as\s*\(")
_RENAME_TABLE = re.compile(r"(?i)rename\s+table\s")
_RENAMED = re.compile(rf"(?i)\s*({NAME})\s+to\s+({NAME})\s*")


def rewrite(text: str) -> list[str]:
    """The statements that stand for one statement."""
    if start := _RENAME_TABLE.match(text):
        pairs = [_RENAMED.fullmatch(pair) for pair in text[start.end() :].split(",")]
        return [f"ALTER TABLE {pair[1]} RENAME TO {pair[2]}" if pair else text[: start.end()] for pair in pairs]
    if assignment := _ASSIGNMENT.fullmatch(text):  # the variable is no column, and its query has needs
        declares = (
            [f"DECLARE {assignment[2]}"] if assignment[1].lower() == "declare" and "@" not in assignment[2] else []
        )
        return [*declares, f"SELECT {assignment[3]}"]
    cte = _CREATE_WITH.search(text) if text[:6].lower() == "create" else None
    if cte and not re.search(r"(?i)\b(?:as|select)\b", text[: cte.start()]):  # Spark needs no AS before it
        text = f"{text[: cte.start()]} AS {text[cte.start() :]}"
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _SEARCH_OR_CYCLE.sub("", text)
    # The alias in `USING (id) AS x` qualifies only the join columns, which need no qualifier.
    if aliases := {match[2].lower() for match in _USING_ALIAS.finditer(text)}:
        text = _USING_ALIAS.sub(r"\1", text)
        text = re.sub(r"(?<![\w.])(\w+)\.(?=\w)", lambda match: "" if match[1].lower() in aliases else match[0], text)
    return [text.strip()]
