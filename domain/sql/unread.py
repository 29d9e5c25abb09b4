"""Puts in doubt the columns that a statement might need when it can't be followed, going by the words in it."""

from __future__ import annotations

import re

from wakeline.domain.sql.catalog import Catalog
from wakeline.domain.sql.relations import ScriptTable
from wakeline.domain.sql.rewrites import NAME
from wakeline.domain.sql.statements import Statement

MAX_DOUBTS = 2_000  # with more than this, one doubt about every column says as much
MAX_PROBLEMS = 100
MAX_WORDS = 2_000

_WORD = re.compile(r'"([^"]+)"|`([^`.]+)`|\[([^\[\]]+)\]|\b([^\W\d][\w$]*)')
# A star, a NATURAL join and a write with no column list all use columns without naming them.
_ANY_COLUMN = re.compile(
    r"(?i)(?:\bselect|\bdistinct|\bset|\binsert|[,.])\s*\*|\bnatural\b"
    r"|^(?:insert|copy|load)\b[^(]*?(?:\b(?:select|values|from|with)\b|$)"
)
_TABLE = re.compile(rf"(?i)\b(?:from|join|into|update|table|using)\s+({NAME})((?:\s+\w+){{0,2}}\s*,)?")


def doubt_statement(statement: Statement, reason: str, catalog: Catalog) -> None:
    findings, text = catalog.findings, statement.text
    findings.unread += 1
    if findings.unread > MAX_PROBLEMS:
        reason = f"More than {MAX_PROBLEMS} statements could not be read."
    findings.problems.add(reason)
    words = {"".join(groups).lower() for groups in _WORD.findall(text)}
    # The event may list no datasets, so the graph is asked whether it has a table by any of these names.
    tables = {re.findall(r"[\w$]+", name.lower())[-1] for name, _ in _TABLE.findall(text) if re.search(r"\w", name)}
    for word in sorted(words | tables if len(words) < MAX_WORDS else tables)[:MAX_WORDS]:
        if len(findings.unread_words) < MAX_WORDS:
            findings.unread_words.setdefault(word, reason)
    if statement.opaque or findings.unread > MAX_PROBLEMS or not words:
        findings.doubts.add((None, "", reason))
        return
    columns = {""} if _ANY_COLUMN.search(text) else words
    names = {name for name in (*catalog.schemas, *catalog.current) if name and name[-1].lower() in words}
    if len(findings.doubts) + len(columns) * (len(names) + 1) > MAX_DOUBTS:
        columns = {""}
    for name in names:
        # A table that the script made stands for those under its stars. Its named columns are needed already.
        for table in (catalog.current.get(name) or ScriptTable(name, catalog.schemas.get(name))).relation.tables:
            doubted = [word for word in columns if not word or not table.known or word in table.spellings]
            findings.doubts.update((table, table.spellings.get(word, word), reason) for word in doubted)
    told = {name[-1].lower() for name in names}
    named = [(re.findall(r"[\w$]+", name.lower())[-1:], comma) for name, comma in _TABLE.findall(text)]
    if not told or any(comma or not told.issuperset(last) for last, comma in named):
        findings.doubts.update((None, column, reason) for column in columns)
