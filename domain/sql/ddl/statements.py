"""Reads a file's statements, and those within its blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wakeline.domain.sql.ddl.clauses import ClauseReader
from wakeline.domain.sql.ddl.steps import ColumnDefinition, DdlStep, unread
from wakeline.domain.sql.ddl.words import match, pattern
from wakeline.domain.sql.dialects import rules_of
from wakeline.domain.sql.results import TableName
from wakeline.domain.sql.rewrites import NAME, PART
from wakeline.domain.sql.source_file import UNCLOSED, split_at_commas, statements_of
from wakeline.schemas.columns import Constraint

_OTHER_OBJECTS = (
    "index|sequence|role|user|group|extension|type|domain|statistics|session|system|policy|default|function|procedure"
    "|routine|aggregate|trigger|event|rule|publication|subscription|collation|cast|operator|text|server|tablespace"
    "|task|pipe|tag|warehouse|file format|volume|table function"
)
_HARMLESS = pattern(
    r"(?:(?:begin|start|commit|end|savepoint|release|set|reset|insert|replace|update|delete|merge|truncate|copy|load"
    r"|grant|revoke|comment|analy[sz]e|vacuum|optimize|reindex|cluster|refresh|lock|unlock|flush|notify|show|explain"
    r"|pragma|print|declare|discard|deallocate|checkpoint|select|with|assert|msck|reorg"
    r"|use (?:role|warehouse|secondary roles)|create (?:schema|database|catalog|(?:or replace )?(?:stage|stream))"
    r"|alter (?:schema|database)(?!.*\b(?:rename|transfer|swap)\b)|exec(?:ute)? (?:sys\.)?sp_\w+extendedproperty"
    r"|(?:create|alter(?! type \S+ (?:drop|rename|alter) attribute)|drop(?!.*\bcascade$)|drop(?= (?:index|trigger)))"
    r" (?:or (?:replace|alter) )?(?:definer\s*=\s*\S+ )?"
    r"(?:(?:unique|(?:non)?clustered|fulltext|spatial|constraint|search|vector|temp\w*|secure|masking|row access) )*"
    rf"(?:{_OTHER_OBJECTS}))\b|\\(?!(?:ir?|include|include_relative|gexec|\.)(?:\s|$)))"
)
_CONSTRAINT = pattern(r"(?:constraint |primary key|foreign key|(?:unique|check|exclude)\s*\(|unique |exclude using)")
_RELATION = r"(?:(?:materialized )?view|(?:(?:foreign|external|dynamic|iceberg) )?table(?! function ))"
_CREATE = pattern(
    r"create (?P<replace>or (?:replace|alter) )?(?P<how>(?:\w+\s*=\s*\S+ |(?!on )\w+ ){0,7}?)(?P<what>table|view)"
    rf" (?P<optional>if not exists )?(?P<name>{NAME})\s*(?P<rest>.*)"
)
_CREATE_KEY = pattern(
    rf"create unique (?:\w+ )?index (?:concurrently )?(?:if not exists )?(?:({NAME}) )?on (?:only )?({NAME})(.*)"
)
_DROP = pattern(rf"drop (?:temporary )?{_RELATION} (if exists )?(.*?)(?: cascade(?: constraints)?| restrict| purge)?")
_ALTER = pattern(rf"alter (?:online |ignore )?{_RELATION} (if exists )?(?:only )?({NAME})\s*\*?\s*(.+)")
_USE = pattern(
    r"(?:use (?:schema |database |catalog )?|set (?:local |session )?(?:search_path\s*(?:to\b|=)\s*|schema ))"
    rf"'?(({NAME})'?(\s*,.*)?)"
)
_RUNS_A_STRING = pattern(r"(?:do|execute immediate)\b\s*(?:language \w+ )?(.*?)(?: language \w+)?")
_MAY_CHANGE_A_TABLE = pattern(r"(?:alter|drop|create|rename|replace table|exec|execute|call)\b")
# What comes before a statement in a block, and the statements that only a block has.
_CONTROL = pattern(
    r"(?:(?:<<\w+>>|begin\b(?: try\b| catch\b)?|else\b|exception\b|loop\b|(?:if|elsif|case|when)\b.*?\bthen\b"
    r"|(?:for|foreach|while)\b.*?\bloop\b)\s*)*"
)
_PROCEDURAL = pattern(r"$|(?:raise|null|return|exit|continue|assert|get|open|fetch|close|perform)\b|[\w.]+\s*:?=")
_STRING = pattern(r"\$(\w*)\$(?P<dollar>.*)\$\1\$|'(?P<plain>(?:[^']|'')*)'")
_PLACEHOLDER_QUALIFIER = re.compile(r'(?:"?\$\{[\w:.-]+\}"?|(?<![:\w]):"?\w+"?)\.')
# SQL Server needs no semicolons. What IF guards is taken to run.
_T_SQL_STATEMENT = pattern(r"\n(?=\s*(?:(?:alter|drop|create) (?:table|view)|exec(?:ute)?)\b)")
_ADDS_ROWS = pattern(r"insert ")
_NEXT_STATEMENT = pattern(r"\n[^\S\n]*(?:alter|drop|create|exec)")
_ROUTINE = r"(?:create|alter) (?:or alter )?(?:proc|function|trigger).*"
_SP_RENAME = pattern(r"(?:exec(?:ute)? )?(?:\w*\.)*\[?sp_rename\]?\b(.*)")
_MAX_DEPTH = 5
_MAX_MENTIONS = 5_000


def read_steps(text: str, dialect: str) -> Iterator[tuple[int, DdlStep]]:
    """Each step of a file, with its line. Statements that can't change a table's definition give none."""
    reader = _DdlReader(rules_of(dialect))
    for line, statement in statements_of(text, reader.rules):
        yield from reader.steps(line, statement, 0)


class _DdlReader(ClauseReader):
    def steps(self, line: int, text: str, depth: int) -> Iterator[tuple[int, DdlStep]]:
        if _ADDS_ROWS.match(text) and not text.endswith(UNCLOSED) and not _NEXT_STATEMENT.search(text):
            return  # it may be megabytes long
        if (control := _CONTROL.match(text)) and _MAY_CHANGE_A_TABLE.match(text, control.end()):
            line, text = line + control[0].count("\n"), text[control.end() :]
        block = _RUNS_A_STRING.fullmatch(text)
        if block and (body := _STRING.fullmatch(block[1])) and depth < _MAX_DEPTH:
            yield from self._block(line + text.count("\n", 0, block.start(1)), _content(body), depth + 1)
        else:
            needs_no_semicolons = self.rules.name == "tsql" and not match(_ROUTINE, text)
            for part in _T_SQL_STATEMENT.split(text) if needs_no_semicolons else [text]:
                own = _PLACEHOLDER_QUALIFIER.sub("", part.strip())
                cascades = bool(re.search(r"(?i)\bcascade\b", own))
                for step in self._statement(own):
                    yield line, self._with_mentions(step, own)._replace(cascades=cascades)
                line += part.count("\n") + 1

    def _with_mentions(self, step: DdlStep, text: str) -> DdlStep:
        """Strings are searched too, since they may hold the statement that is run."""
        if step.kind != "unread":
            return step
        names = dict.fromkeys(re.findall(rf"(?<![\w$]){NAME}", text.replace("'", " ")))
        return step._replace(mentions=tuple(self.name(name) for name in list(names)[:_MAX_MENTIONS]))

    def _block(self, first_line: int, body: str, depth: int) -> Iterator[tuple[int, DdlStep]]:
        """Every branch is taken to run."""
        declaring = False
        for line, text in statements_of(body, self.rules, first_line):
            declaring = bool(match(r"declare\b.*", text)) or (declaring and not match(r"begin\b.*", text))
            start = control.end() if (control := _CONTROL.match(text)) else 0
            line, text = line + text.count("\n", 0, start), text[start:]
            if (executed := match("execute (.*)", text)) and (string := _STRING.fullmatch(executed[1])):
                steps = (
                    self._block(line, _content(string), depth + 1)
                    if depth < _MAX_DEPTH
                    else [(line, self._with_mentions(unread(text), text))]
                )
            else:
                steps = (
                    []
                    if declaring or _PROCEDURAL.match(text) or match("select .*", text)
                    else self.steps(line, text, depth)
                )
            yield from ((at, step._replace(optional=step.optional or step.kind != "create")) for at, step in steps)

    def _statement(self, text: str) -> list[DdlStep]:
        if text.endswith(UNCLOSED):
            return [DdlStep("unread", text="A quote or comment is never closed, so the rest of the file is not read.")]
        text = re.sub(r"(?i)^(?=replace\s+(?:table|view)\s)", "CREATE OR ", text)
        if found := _USE.fullmatch(text):
            if found[3]:
                return [DdlStep("use", other=tuple(self.name(part)[-1] for part in re.findall(PART, found[1])))]
            word = "(?:database )?" if self.rules.default_schema else "catalog "
            return [DdlStep("use", (*self.name(found[2]), *[""] * bool(match(f"use {word}{PART}", text))))]
        if found := match(rf"\\c(?:onnect)? ({PART})(?: .*)?", text):
            return [DdlStep("use", (*self.name(found[1]), ""))]
        if found := _SP_RENAME.fullmatch(text):
            return self._sp_rename(text, *re.findall(r"'([^']*)'", found[1])[:3])
        if found := match(rf"alter schema ({PART}) transfer (?:object::)?({NAME})", text):
            return [DdlStep("rename", table := self.name(found[2]), other=(*self.name(found[1]), table[-1]))]
        if found := _CREATE_KEY.fullmatch(text):
            rule = self.rule("unique", found[1], found[3])
            return [DdlStep("add_rule", self.name(found[2]), rule=rule, optional=True)]
        if found := match("drop index (?:concurrently )?(?:if exists )?(.*)", text):
            indexes = (match(rf"({NAME})(?: on ({NAME}))?.*", item) for item in split_at_commas(found[1], self.rules))
            return [
                DdlStep("drop_rule", self.name(on or ""), rule=Constraint("", self.name(name)[-1]), optional=True)
                for name, on in (index.groups() for index in indexes if index)
            ]
        if found := _ALTER.fullmatch(text):
            table = self.name(found[2])
            steps = self.clauses(table, split_at_commas(found[3], self.rules))
            return [step._replace(optional=True) for step in steps] if found[1] else steps
        if (found := _DROP.fullmatch(text)) and (names := self.names(found[2])):
            return [DdlStep("drop", name, optional=bool(found[1])) for name in names]
        if found := match(rf"drop (?:schema|database) (?:if exists )?({NAME})(?: cascade| restrict)?", text):
            return [DdlStep("drop_schema", self.name(found[1]))]
        if found := match("rename (?:tables? )?(.*)", text):
            pairs = [match(rf"({NAME}) to ({NAME})", pair) for pair in split_at_commas(found[1], self.rules)]
            return [DdlStep("rename", self.name(p[1]), other=self.name(p[2])) if p else unread(text) for p in pairs]
        if found := match(
            rf"(?:select|with)\b.*?(?<!insert)(?<!merge) into (?:(?:temp\w*|table) )*({NAME}).*", self.bare(text)
        ):
            return [] if found[1].startswith("@") else [DdlStep("create", self.name(found[1]), text=text)]
        # With no semicolon before it, a statement would hide in the one before.
        hidden = match(r"(?!create\b|grant\b|revoke\b).*\n\s*(?:alter|drop) (?:table|view)\b.*", self.bare(text))
        guard = self.rules.name == "tsql" and match(r"(?:if|else)\b(?!.*\b(?:alter|drop|exec)\b).*", self.bare(text))
        if (_HARMLESS.match(text) or guard) and not hidden:
            return []
        return [self._create(found, text) if (found := _CREATE.fullmatch(text)) else unread(text)]

    def _sp_rename(self, text: str, old: str = "", new: str = "", kind: str = "") -> list[DdlStep]:
        if not (re.fullmatch(NAME, old) and new):
            return [unread(text)]
        name = self.name(old)
        if kind.lower() == "column" and len(name) > 1:
            column = self.column(re.findall(PART, old)[-1])
            return [DdlStep("alter", name[:-1], column, (ColumnDefinition(new),))]
        if kind.lower() in ("", "object"):  # a constraint is an object too
            return [DdlStep("rename", name, other=(new.lower(),), optional=bool(kind))]
        return []

    def _create(self, found: re.Match[str], text: str) -> DdlStep:
        step, rest = DdlStep("create", self.name(found["name"]), optional=bool(found["optional"])), found["rest"]
        if re.search(r"(?i)\btemp", found["how"]):
            step = step._replace(table=("pg_temp", step.table[-1]))
        if found["replace"]:
            step = step._replace(other=step.table)
        if model := match(rf"(?:like|(?:deep |shallow )?clone|copy(?! grants)|partition of) ({NAME}).*", rest):
            return step._replace(definitions=(self.name(model[1]),))
        if model := match(rf"as table ({NAME})(?: with .*)?", rest):
            return step._replace(definitions=(self.name(model[1]),))
        if found["what"].lower() == "view" or not rest.startswith("(") or match(r".*\bselect\b.*", self.bare(rest)):
            return step._replace(text=text)
        definitions: list[ColumnDefinition | TableName] = []
        if parents := match(r".*\) inherits\s*\(([^()]*)\).*", rest):
            definitions += self.names(parents[1])
        items = split_at_commas(rest[1:], self.rules)
        if parts := match(r".*\bpartitioned by\s*\((.*)", rest):  # one that has a type is a further column
            items += [item for item in split_at_commas(parts[1], self.rules) if match(rf"{PART} \w.*", item)]
        for item in filter(None, items):
            if model := match(rf"like ({NAME}).*", item):
                definitions.append(self.name(model[1]))
            elif not (_CONSTRAINT.match(item) or self.is_index(item)):
                if not (column := match(rf"({PART})(.*)", item)):
                    return unread(text)
                definitions.append(self.definition(column[1], column[2]))
        return step._replace(definitions=tuple(definitions))


def _content(string: re.Match[str]) -> str:
    return string["dollar"] or (string["plain"] or "").replace("''", "'")
