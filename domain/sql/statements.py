"""Splits a script into statements and parses each, within limits that count work and so are the same everywhere."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import TokenType, exp

from wakeline.domain.sql.dialects import Dialect
from wakeline.domain.sql.literals import TEMPLATE, quoted_names, strip_literals
from wakeline.domain.sql.rewrites import NAME, rewrite

MAX_CHARACTERS = 500_000  # in a script, once its literals are out
MAX_TOKENS = 100_000  # in a script, counting every attempt to parse
MAX_NESTING = 30  # sqlglot takes some 25 of Python's 1,000 stack frames for each level
_NODES_PER_TOKEN = 8  # more than this means that the parser is backtracking without end
_GUESSES = ("postgres", "snowflake", "tsql", "databricks", "bigquery", "mysql")  # for SQL of no known dialect

_NO_LINEAGE = re.compile(
    r"""(?:grant|revoke|deny|analyze|comment|vacuum|optimize|explain(?!\s+\(?\s*analyze)|show|describe|desc|lock
        |unlock|commit|rollback|abort|savepoint|release|start|end|checkpoint|reindex|cluster|discard|reset|pragma
        |add\s+(?:jars?|files?|archives?)|set\s+[\w-]+[.:][\w.:-]+|clear\s+cache|reload
        |listen|notify|msck|uncache|install|refresh\s+table|update\s+statistics|deallocate
        |(?:use|print|set|unset|declare|begin|if(?!.*\bthen\b)|else)\b(?!.*\b(?:select|insert|update|delete|merge|call|exec)\b)
        |(?:create|alter|drop)\s+(?:or\s+(?:replace|alter)\s+)?(?:(?:unique|(?:non)?clustered|temp|temporary)\s+)*
          (?:index|sequence|role|user|extension|type|statistics|session|warehouse|stage|file|policy|default
            |(?:function|procedure|trigger|macro)\b(?!.*\b(?:begin\b|(?:from|join)\s+`?[\w-]+`?\.`?\w+`?\.)))
        |create\s+(?:schema|database)
        |alter\s+(?:table|view)\s+(?:if\s+exists\s+)?(?:only\s+)?\S+\s+
          (?:owner|enable|disable|cluster|set\s*(?:tblproperties|options|logged|unlogged)|(?:add|drop)\s+constraint)
    )\b""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_CALL = re.compile(r"(?i)(?:call|exec|execute|do|perform|unload)\b")
_QUERY_IN_A_STRING = re.compile(r"""(?i)[(,]\s*r?['"]+\s*(?:select|with)\s""")
_ROUTINE = re.compile(r"(?i)\s*(?:create|alter)\s+(?:or\s+\w+\s+)?(?:definer\S*\s+)?(?:proc|function|trigger)")
_CREATES = re.compile(rf"(?i)create\s+(?:\w+\s+){{0,4}}?(?:table|view)\s+(?:if\s+not\s+exists\s+)?{NAME}")
_DECLARE = re.compile(r"(?i)declare\s+(?:(?:or\s+replace\s+)?variable\s+)?(\w+(?:\s*,\s*\w+)*)")
_USE = re.compile(
    r"(?is)(?:use(?!\s+(?:warehouse|role|secondary)\b)(?:\s+(database|schema|catalog))?"
    r"|(?:alter\s+session\s+)?set(?:\s+(?:session|local))?\s+(search_path|current_schema|schema|catalog)(?:\s+to|\s*=)?)"
    rf"\s*((?:{NAME}|'[^']*')(?:\s*,\s*(?:{NAME}|'[^']*'))*)"
)
_REFRESH = re.compile(rf"(?i)refresh\s+materialized\s+view\s+(?:concurrently\s+)?({NAME})")
_WRITES = re.compile(
    r"(?i)(?:(?:insert|merge|copy)\s+(?:into|overwrite)(?:\s+table)?|update|delete\s+from"
    rf"|load\s+data\b.{{0,99}}?\binto\s+table)\s+({NAME})"
)
# The words that start a statement in SQL Server, which needs no semicolons.
_STARTS = (
    r"(?<![\w@#.])(?:select|insert|update|delete|merge|create|truncate|declare|exec|execute|set|begin|commit|print"
    r"|grant|values|case|else|end|(?:drop|alter)(?!\s+(?:column|constraint)\b)|if(?!\s+exists\s+[^\s(])"
    r"|with(?=\s+\S{1,130}\s*(?:\([^()]{0,2000}\)\s*)?as\s*\())\b"
)
_CLAUSES = {("insert", "select"), ("insert", "exec"), ("insert", "execute"), ("update", "set"), ("alter", "set")}
_CONTINUES = re.compile(r"(?i)\b(?:union|all|except|intersect|as|for|or|on)\s*$")

_parsing = ContextVar("parsing", default=False)
# sqlglot's warnings quote the SQL.
logging.getLogger("sqlglot").addFilter(lambda record: not _parsing.get())


class Statement(NamedTuple):
    """A statement and its tree. With a problem, the tree is None or says only which table is written.

    DECLARE and USE have none. Trees are shared through the cache, so they must not be changed.
    """

    text: str
    tree: exp.Expr | None
    problem: str = ""
    opaque: bool = False  # what it does is not in its text


def parse(text: str, rules: Dialect) -> tuple[Statement, ...]:
    """The statements that bear on lineage, with their literals stripped. It never raises."""
    text = strip_literals(text, rules.name)
    if len(text) > MAX_CHARACTERS:
        return (Statement(text, None, f"The SQL is longer than {MAX_CHARACTERS:,} characters.", True),)
    return (_parse_short if len(text) < 30_000 else _parse_long)(text, rules)


def split(text: str, rules: Dialect) -> Iterator[str]:
    """The statements of a script whose literals have been stripped."""
    marks = rf"{quoted_names(rules)}|'[^']*'|(?P<end>;|^[ \t]*go[ \t\r]*$)|[()]"
    marks += f"|(?P<word>{_STARTS})" if rules.name == "tsql" else r"|(?P<word>\bbegin\b)"
    start, depth, cases, head = 0, 0, 0, ""
    for mark in re.finditer(marks, text, re.IGNORECASE | re.MULTILINE):
        word = (mark["word"] or "").lower()
        if mark["end"] and not (head == "routine" and mark[0] == ";"):
            yield text[start : mark.start()].strip()
            start, depth, cases, head = mark.end(), 0, 0, ""
        elif not word or depth or head == "routine":
            depth += (mark[0] == "(") - (mark[0] == ")")
        elif cases or word == "case":
            cases += (word == "case") - (word == "end")
        elif _ROUTINE.match(text[start : start + 200]):
            head = "routine"  # its body has statements, which don't run now
        elif rules.name == "tsql" and head not in ("merge", "grant"):
            expected = head in ("", "with") or word == "values" or (head, word) in _CLAUSES
            if not expected and not _CONTINUES.search(text[max(start, mark.start() - 80) : mark.start()]):
                yield text[start : mark.start()].strip()
                start = mark.start()
            head = "values" if (head, word) == ("update", "set") else word
    yield text[start:].strip()


class _Parser:
    def __init__(self, rules: Dialect) -> None:
        self.dialects = (rules.name,) if rules.name else _GUESSES
        self.tokens_left = MAX_TOKENS

    def statement(self, text: str) -> Statement:
        if used(text) or (declared(text) and _NO_LINEAGE.match(text)):
            return Statement(text, None)
        if _CALL.match(text):
            return Statement(text, None, "A statement runs SQL that is in a procedure or a string.", True)
        if match := _REFRESH.match(text):
            tree, _ = self.tree(f"DELETE FROM {match[1]}")
            return Statement(text, tree, "A statement refreshes a view, whose query is not in the text.", True)
        tree, problem = self.tree(text)
        if problem and (match := _CREATES.match(text)):
            tree, _ = self.tree(f"{match[0]} AS SELECT * FROM {TEMPLATE}")
        elif problem and (match := _WRITES.match(text)):
            tree, _ = self.tree(f"DELETE FROM {match[1]}")
        elif tree and _QUERY_IN_A_STRING.search(text):
            return Statement(text, tree, "A statement runs a query that is in a string.")
        elif tree and _only_calls(tree):
            return Statement(text, tree, "A statement reads no table, and calls a function that may.", True)
        return Statement(text, tree, problem)

    def tree(self, text: str) -> tuple[exp.Expr | None, str]:
        for name in self.dialects:
            dialect = sqlglot.Dialect.get_or_raise(name)
            try:
                tokens = dialect.tokenize(text) if self.tokens_left > 0 else []
                self.tokens_left -= len(tokens) + 10  # each attempt has a cost of its own
                if self.tokens_left < 0:
                    return None, f"The SQL has more than {MAX_TOKENS:,} tokens."
                if _nesting(token.token_type for token in tokens) > MAX_NESTING:
                    return None, f"A statement is nested more than {MAX_NESTING} deep."
                [tree] = dialect.parser(max_nodes=_NODES_PER_TOKEN * len(tokens) + 100).parse(tokens, text)
            except Exception:  # on odd input sqlglot raises more than its own errors
                continue
            if tree and not isinstance(tree, exp.Command):
                for call in tree.find_all(exp.Func):  # sqlglot gives a function one name for all dialects
                    if (start := call.meta_get("start")) is not None:
                        call.meta["spelling"] = text[start : call.meta["end"] + 1]
                return tree, ""
        return None, f"A statement that starts with {first_word(text)} could not be parsed."


def declared(text: str) -> list[str]:
    """The variables that a statement declares, in lower case, if they could be mistaken for columns."""
    match = _DECLARE.match(text)
    return re.findall(r"\w+", match[1].lower()) if match else []


def used(text: str) -> tuple[str, str] | None:
    """For a statement that says where names are looked for: its word for the place, if any, and the place."""
    match = _USE.fullmatch(text)
    return match and ((match[1] or match[2] or "").lower(), match[3])


def first_word(text: str) -> str:
    match = re.search(r"\w{1,20}", text)
    return match[0].upper() if match else "a symbol"


def _only_calls(tree: exp.Expr) -> bool:
    """Tells a statement such as `SELECT load_orders()`."""
    calls = isinstance(tree, exp.Select) and tree.find(exp.Anonymous)
    return bool(calls) and not any(isinstance(table.this, exp.Identifier) for table in tree.find_all(exp.Table))


def _nesting(kinds: Iterator[TokenType]) -> int:
    depth = deepest = 0
    for kind in kinds:
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE):
            depth += 1
            deepest = max(deepest, depth)
        elif kind in (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END):
            depth = max(0, depth - 1)
    return deepest


def _parse(text: str, rules: Dialect) -> tuple[Statement, ...]:
    parser, outside = _Parser(rules), _parsing.set(True)
    try:
        parts = (part for statement in split(text, rules) if statement for part in rewrite(statement))
        kept = (part for part in parts if not _NO_LINEAGE.match(part) or declared(part) or used(part))
        return tuple(map(parser.statement, kept))
    finally:
        _parsing.reset(outside)


# A tree takes some hundred times the memory of its text, so only one long script is kept.
_parse_short = lru_cache(maxsize=16)(_parse)
_parse_long = lru_cache(maxsize=1)(_parse)
