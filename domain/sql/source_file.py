"""Splits a file of SQL into statements with their line numbers, as psql, the mysql client and sqlcmd would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from wakeline.domain.sql.dialects import Dialect
from wakeline.domain.sql.literals import comment_patterns, end_of_comment, quoted_names, string_patterns

UNCLOSED = "\0"  # ends a statement in which a string, a quoted name or a comment is never closed

_COPY_FROM_STDIN = re.compile(r"(?is)\s*copy\b.*\bfrom\s+stdin\b")
_END_OF_DATA = re.compile(r"(?m)^\\\.$|\Z")
_ROLLBACK_SECTION = re.compile(r"(?i)--\s*(?:migrate:down|\+goose\s+down|\+migrate\s+down|//@undo)\b")
_NOT_SQL = "-- THIS OPERATION CANNOT BE WRITTEN AS SQL"  # Django prints this for a step in Python


@cache
def quoted(rules: Dialect) -> str:
    """A pattern for a string or a quoted name."""
    return "|".join([quoted_names(rules), *string_patterns(rules, rules.backslashes)])


def statements_of(text: str, rules: Dialect, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """Each statement's first line, and its text with no comments. A backslash command is a statement of its own.

    It stops where a migration tool's section for rolling back starts.
    """
    text = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "") + "\n"
    if rules.name == "mysql":  # it runs what is in these comments
        text = re.sub(r"(?s)/\*!\d*(.*?)(?:\*/|\Z)", r" \1 ", text)
    line, counted, at, delimiter = first_line, 0, 0, ";"
    parts: list[str] = []

    def take() -> Iterator[tuple[int, str]]:
        if statement := "".join(parts).strip():
            yield line, statement
        parts.clear()

    def add(part: str, start: int) -> None:
        nonlocal line, counted
        if not parts and part.strip():
            start += len(part) - len(part.lstrip())
            line, counted = line + text.count("\n", counted, start), start
        if parts or part.strip():
            parts.append(part)

    while mark := _marks(rules, delimiter).search(text, at):
        add(text[at : mark.start()], at)
        kind, at = mark.lastgroup, mark.end()
        if mark[0] == "/*":
            at = end_of_comment(text, at, rules.nested_comments)
            add(UNCLOSED if at == len(text) else "\n" * text.count("\n", mark.start(), at) or " ", mark.start())
        elif _ROLLBACK_SECTION.match(mark[0]):
            at = len(text)
        elif kind == "quoted":
            add(mark[0] + UNCLOSED * (at == len(text)), mark.start())
        elif kind == "delimiter":
            delimiter = mark[0].split()[1]
        elif kind != "comment" or mark[0].startswith(_NOT_SQL):
            if parts and _COPY_FROM_STDIN.match("".join(parts)) and (end := _END_OF_DATA.search(text, at)):
                at = end.end()
            yield from take()
            if kind != "end":
                add(mark[0], mark.start())
                yield from take()
    add(text[at:], at)
    yield from take()


def split_at_commas(text: str, rules: Dialect) -> list[str]:
    """The items of a list, up to a bracket that closes it."""
    items, start, depth = [], 0, 0
    brackets = "()" if rules.name in ("postgres", "mysql") else "()<>"  # struct<a int, b int>
    for mark in re.finditer(rf"{quoted(rules)}|[,{brackets}]", text, re.IGNORECASE | re.DOTALL):
        if mark[0] == "(" or (mark[0] == "<" and re.search(r"(?i)(struct|array|map)\s*$", text[start : mark.start()])):
            depth += 1
        elif mark[0] == ")" or (mark[0] == ">" and depth and "<" in text[start : mark.start()].rpartition("(")[2]):
            depth -= 1
        if depth < 0 or (mark[0] == "," and not depth):
            items.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth < 0:
            return items
    return [*items, text[start:].strip()]


@cache
def _marks(rules: Dialect, delimiter: str) -> re.Pattern[str]:
    # A seed has millions of values, so a match takes in many of them, with the words and brackets between.
    values = (
        rf"(?:(?:{quoted(rules)}|,)(?:[\w ,.()]+|\n(?=[ \t]*\()|-(?=\d)){{0,200}}){{1,200}}"
        if delimiter == ";"
        else quoted(rules)
    )
    return re.compile(
        rf"(?P<delimiter>^[ \t]*delimiter[ \t]+\S+[ \t]*$)|(?P<end>{re.escape(delimiter)}|^[ \t]*(?:go|/)[ \t]*$)"
        rf"|(?P<quoted>{values})|(?P<comment>{'|'.join(comment_patterns(rules))}|/\*)|(?P<command>\\[^\n]*)",
        re.IGNORECASE | re.DOTALL | re.MULTILINE,
    )
