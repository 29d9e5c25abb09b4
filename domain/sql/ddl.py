"""Reads the statements of a migration as steps that change tables.

sqlglot takes many forms of ALTER TABLE for an opaque command, and respells types, so their clauses are matched here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from wakeline.domain.sql.dialects import Dialect, rules_of
from wakeline.domain.sql.results import TableName
from wakeline.domain.sql.rewrites import NAME, PART
from wakeline.domain.sql.source_file import UNCLOSED, quoted, split_at_commas, statements_of


class ColumnDefinition(NamedTuple):
    """What a clause says of a column. An empty type, or None, says nothing."""

    name: str
    type: str = ""
    not_null: bool | None = None
    has_default: bool | None = None


class DdlStep(NamedTuple):
    kind: Literal["create", "drop", "rename", "swap", "add", "remove", "alter", "use", "drop_schema", "unread"]
    table: TableName = ()
    column: str = ""  # the one that is removed or altered
    definitions: tuple[ColumnDefinition | TableName, ...] = ()  # a table's name stands for its columns
    other: TableName = ()
    text: str = ""  # the statement that creates a table from a query, or why a statement is not read
    mentions: tuple[TableName, ...] = ()  # whatever may be a table's name in a statement that is not read
    optional: bool = False  # it does nothing if the table or column is not as it expects


def _pattern(text: str) -> re.Pattern[str]:
    """A space stands for any white space."""
    return re.compile(text.replace(" ", r"\s+"), re.IGNORECASE | re.DOTALL)


_OTHER_OBJECTS = (
    "index|sequence|role|user|group|extension|type|domain|statistics|session|system|policy|default|function|procedure"
    "|routine|aggregate|trigger|event|rule|publication|subscription|collation|cast|operator|text|server|tablespace"
)
_HARMLESS = _pattern(
    r"(?:(?:begin|start|commit|end|savepoint|release|set|reset|insert|replace|update|delete|merge|truncate|copy|load"
    r"|grant|revoke|comment|analy[sz]e|vacuum|optimize|reindex|cluster|refresh|lock|unlock|flush|notify|show|explain"
    r"|pragma|print|declare|discard|deallocate|checkpoint|select|with|create (?:schema|database)"
    rf"|alter (?:schema|database)(?!.*\brename\b)|(?:create|alter|drop(?!.*\bcascade$)|drop(?= (?:index|trigger)))"
    r" (?:or (?:replace|alter) )?(?:definer\s*=\s*\S+ )?(?:(?:unique|(?:non)?clustered|fulltext|spatial|constraint) )*"
    rf"(?:{_OTHER_OBJECTS}))\b|\\(?!(?:ir?|include|include_relative|gexec|\.)(?:\s|$)))"
)
_HARMLESS_CLAUSE = _pattern(
    r"(?:(?:add|drop) (?:constraint|primary key|foreign key|unique|check|exclude|(?:fulltext|spatial)|partition)"
    r"|(?:alter|rename|validate) (?:constraint|index|key)|owner|enable|disable|(?:no )?force|cluster|replica|set|reset"
    r"|(?:at|de)tach|(?:truncate|reorganize|exchange|coalesce) partition|partition by|engine|algorithm|lock|comment"
    r"|auto_increment|row_format|convert to|(?:default )?(?:character set|charset|collate)|with (?:no)?check|nocheck)\b"
)
_MYSQL_INDEX = _pattern(r"(?:(?:add|drop) )?(?:index|key|fulltext|spatial)\b")
_CONSTRAINT = _pattern(r"(?:constraint |primary key|foreign key|(?:unique|check|exclude)\s*\(|unique |exclude using)")
_RELATION = r"(?:table|(?:materialized )?view|foreign table)"
_CREATE = _pattern(
    r"create (?P<replace>or (?:replace|alter) )?(?P<how>(?:\w+\s*=\s*\S+ |\w+ ){0,7}?)(?P<what>table|view)"
    rf" (?P<optional>if not exists )?(?P<name>{NAME})\s*(?P<rest>.*)"
)
_DROP = _pattern(rf"drop (?:temporary )?{_RELATION} (if exists )?(.*?)(?: cascade(?: constraints)?| restrict| purge)?")
_ALTER = _pattern(rf"alter (?:online |ignore )?{_RELATION} (if exists )?(?:only )?({NAME})\s*\*?\s*(.+)")
_USE = _pattern(rf"(?:use (?:schema )?|set (?:local |session )?search_path\s*(?:to\b|=)\s*)'?({NAME})'?(\s*,.*)?")
_COLUMN = rf"(?:column )?(?P<optional>if (?:not )?exists )?(?P<column>{PART})"
_AFTER_TYPE = _pattern(
    r" (?:not|null|default|primary|unique|references|check|constraint|generated|collate|character set|charset|comment"
    r"|auto_increment|autoincrement|identity|first|after|using|as|on update|encode|invisible|storage|options)\b"
)
_FILLED = _pattern(r"\b(?:default(?! null\b)|generated|identity|auto_?increment|(?:small|big)?serial\d?|as(?=\s*\())\b")
# What comes before a statement in a PL/pgSQL block, and the statements that only such a block has.
_CONTROL = _pattern(
    r"(?:(?:<<\w+>>|begin\b|else\b|exception\b|loop\b|(?:els)?if\b.*?\bthen\b|(?:case|when)\b.*?\bthen\b"
    r"|(?:for|foreach|while)\b.*?\bloop\b)\s*)*"
)
_PROCEDURAL = _pattern(r"$|(?:raise|null|return|exit|continue|assert|get|open|fetch|close|perform)\b|[\w.]+\s*:?=")
_STRING = _pattern(r"\$(\w*)\$(?P<dollar>.*)\$\1\$|'(?P<plain>(?:[^']|'')*)'")
_PLACEHOLDER_QUALIFIER = re.compile(r'(?:"?\$\{[\w:.-]+\}"?|(?<![:\w]):"?\w+"?)\.')
_MAX_DEPTH = 5
_MAX_MENTIONS = 5_000


def read_steps(text: str, dialect: str) -> Iterator[tuple[int, DdlStep]]:
    """Each step of a file, with its line. Statements that can't change a table's columns give none."""
    reader = _DdlReader(rules_of(dialect))
    for line, statement in statements_of(text, reader.rules):
        yield from reader.steps(line, statement, 0)


class _DdlReader(NamedTuple):
    rules: Dialect

    def steps(self, line: int, text: str, depth: int) -> Iterator[tuple[int, DdlStep]]:
        block = _match(r"do\b\s*(?:language \w+ )?(.*?)(?: language \w+)?", text)
        if block and (body := _STRING.fullmatch(block[1])) and depth < _MAX_DEPTH:
            yield from self._block(line + text.count("\n", 0, block.start(1)), _content(body), depth + 1)
        else:
            text = _PLACEHOLDER_QUALIFIER.sub("", text)
            yield from ((line, self._with_mentions(step, text)) for step in self._statement(text))

    def _with_mentions(self, step: DdlStep, text: str) -> DdlStep:
        """Strings are searched too, since they may hold the statement that is run."""
        if step.kind != "unread":
            return step
        names = dict.fromkeys(re.findall(rf"(?<![\w$]){NAME}", text.replace("'", " ")))
        return step._replace(mentions=tuple(self._name(name) for name in list(names)[:_MAX_MENTIONS]))

    def _block(self, first_line: int, body: str, depth: int) -> Iterator[tuple[int, DdlStep]]:
        """Every branch is taken to run."""
        declaring = False
        for line, text in statements_of(body, self.rules, first_line):
            declaring = bool(_match(r"declare\b.*", text)) or (declaring and not _match(r"begin\b.*", text))
            start = control.end() if (control := _CONTROL.match(text)) else 0
            line, text = line + text.count("\n", 0, start), text[start:]
            if (executed := _match("execute (.*)", text)) and (string := _STRING.fullmatch(executed[1])):
                steps = (
                    self._block(line, _content(string), depth + 1)
                    if depth < _MAX_DEPTH
                    else [(line, self._with_mentions(_unread(text), text))]
                )
            else:
                steps = (
                    []
                    if declaring or _PROCEDURAL.match(text) or _match("select .*", text)
                    else self.steps(line, text, depth)
                )
            yield from ((at, step._replace(optional=step.optional or step.kind != "create")) for at, step in steps)

    def _statement(self, text: str) -> list[DdlStep]:
        if text.endswith(UNCLOSED):
            return [DdlStep("unread", text="A quote or comment is never closed, so the rest of the file is not read.")]
        if found := _USE.fullmatch(text):
            return [DdlStep("use", () if found[2] else self._name(found[1]))]
        if found := _match(rf"\\c(?:onnect)? ({PART})(?: .*)?", text):
            return [DdlStep("use", (*self._name(found[1]), ""))]
        if found := _ALTER.fullmatch(text):
            table = self._name(found[2])
            steps = self._clauses(table, split_at_commas(found[3], self.rules), text)
            return [step._replace(optional=True) for step in steps] if found[1] else steps
        if (found := _DROP.fullmatch(text)) and (names := self._names(found[2])):
            return [DdlStep("drop", name, optional=bool(found[1])) for name in names]
        if found := _match(rf"drop (?:schema|database) (?:if exists )?({NAME})(?: cascade| restrict)?", text):
            return [DdlStep("drop_schema", self._name(found[1]))]
        if found := _match("rename tables? (.*)", text):
            pairs = [_match(rf"({NAME}) to ({NAME})", pair) for pair in split_at_commas(found[1], self.rules)]
            return [DdlStep("rename", self._name(p[1]), other=self._name(p[2])) if p else _unread(text) for p in pairs]
        if found := _match(
            rf"(?:select|with)\b.*?(?<!insert)(?<!merge) into (?:(?:temp\w*|table) )*({NAME}).*", self._bare(text)
        ):
            return [] if found[1].startswith("@") else [DdlStep("create", self._name(found[1]), text=text)]
        # With no semicolon before it, a statement would hide in the one before.
        hidden = _match(r"(?!create\b|grant\b|revoke\b).*\n\s*(?:alter|drop) (?:table|view)\b.*", self._bare(text))
        if _HARMLESS.match(text) and not hidden:
            return []
        return [self._create(found, text) if (found := _CREATE.fullmatch(text)) else _unread(text)]

    def _create(self, found: re.Match[str], text: str) -> DdlStep:
        step, rest = DdlStep("create", self._name(found["name"]), optional=bool(found["optional"])), found["rest"]
        if re.search(r"(?i)\btemp", found["how"]):
            step = step._replace(table=("pg_temp", step.table[-1]))
        if found["replace"]:
            step = step._replace(other=step.table)
        if model := _match(rf"(?:like|clone|partition of) ({NAME}).*", rest):
            return step._replace(definitions=(self._name(model[1]),))
        if model := _match(rf"as table ({NAME})(?: with .*)?", rest):
            return step._replace(definitions=(self._name(model[1]),))
        if found["what"].lower() == "view" or not rest.startswith("(") or _match(r".*\bselect\b.*", self._bare(rest)):
            return step._replace(text=text)
        definitions: list[ColumnDefinition | TableName] = []
        if parents := _match(r".*\) inherits\s*\(([^()]*)\).*", rest):
            definitions += self._names(parents[1])
        for item in filter(None, split_at_commas(rest[1:], self.rules)):
            if model := _match(rf"like ({NAME}).*", item):
                definitions.append(self._name(model[1]))
            elif not (_CONSTRAINT.match(item) or self._is_index(item)):
                if not (column := _match(rf"({PART})(.*)", item)):
                    return _unread(text)
                definitions.append(self._definition(column[1], column[2]))
        return step._replace(definitions=tuple(definitions))

    def _clauses(self, table: TableName, clauses: list[str], text: str) -> list[DdlStep]:
        steps: list[DdlStep] = []
        verb = ""
        for clause in clauses:
            if listed := _match(r"(add|drop|modify)(?: columns?)?\s*\((.*)", clause):
                inner = [f"{listed[1]} {item}" for item in split_at_commas(listed[2], self.rules)]
                steps += self._clauses(table, inner, text)
                continue
            if _match(r".*\n\s*(?:alter|drop|create) (?:table|view)\b.*", self._bare(clause)):
                return [DdlStep("unread", text="A semicolon seems to be missing after this statement.")]
            found = self._clause(table, clause)
            if found is None and verb in ("add", "drop") and self.rules.name not in ("postgres", "mysql"):
                found = self._clause(table, f"{verb} {clause}")  # as in DROP COLUMN a, b
            else:
                verb = clause.partition(" ")[0].lower()
            steps += [_unread(f"ALTER TABLE {'.'.join(table)} {clause}")] if found is None else found
        return steps

    def _clause(self, table: TableName, text: str) -> list[DdlStep] | None:
        """None if it is not understood."""
        if found := _match(rf"set schema ({PART})", text):
            return [DdlStep("rename", table, other=(*self._name(found[1]), table[-1]))]
        if found := _match(rf"(rename(?: to| as)?|swap with) ({NAME})", text):
            return [DdlStep("swap" if found[1][0] in "sS" else "rename", table, other=self._name(found[2]))]
        if _match(r"as\b.*", text):
            return [DdlStep("create", table, other=table, text=f"CREATE VIEW v {text}")]
        if _HARMLESS_CLAUSE.match(text) or self._is_index(text):
            return []
        if not (found := _match(rf"(?P<verb>add|drop|rename|change|modify|alter) {_COLUMN}(?P<rest>.*)", text)):
            return None
        verb, name, rest = found["verb"].lower(), found["column"], found["rest"]
        step = DdlStep("alter", table, self._column(name), optional=bool(found["optional"]))
        definition = None
        if verb == "drop":
            return [step._replace(kind="remove")] if _match(r"(?: cascade| restrict)?", rest) else None
        if verb == "rename" and (to := _match(rf" to ({PART})", rest)):
            definition = ColumnDefinition(self._column(to[1]))
        elif verb == "change" and (to := _match(rf" ({PART})( .*)", rest)):
            definition = self._definition(to[1], to[2])
        elif verb in ("add", "modify") and rest[:1].isspace():
            step, definition = step._replace(kind="add" if verb == "add" else "alter"), self._definition(name, rest)
        elif verb == "alter":
            definition = self._alteration(name, rest)
        return [step._replace(definitions=(definition,))] if definition else None

    def _alteration(self, name: str, text: str) -> ColumnDefinition | None:
        unchanged = ColumnDefinition(self._column(name))
        if found := _match(r" (?:set data )?type( .*)", text):
            return unchanged._replace(type=self._definition(name, found[1]).type)
        if found := _match(r" (set|drop) not null", text):
            return unchanged._replace(not_null=found[1].lower() == "set")
        if found := _match(r" (?:(set|add)|drop) (?:default|generated|identity|expression)\b.*", text):
            return unchanged._replace(has_default=bool(found[1]))
        if _match(r" (?:set|reset|restart|comment|options)\b.*", text):
            return unchanged
        return self._definition(name, text)._replace(has_default=None) if self.rules.name == "tsql" else None

    def _definition(self, name: str, text: str) -> ColumnDefinition:
        kind = " ".join(_AFTER_TYPE.split(text, 1)[0].split())
        bare = re.sub(r"(?is)\bcheck\s*\(.*?\)", "", self._bare(text))
        not_null = bool(re.search(r"(?i)\b(?:not\s+null|primary\s+key)\b", bare))
        return ColumnDefinition(self._column(name), kind, not_null, bool(_FILLED.search(bare)))

    def _is_index(self, text: str) -> bool:
        """Elsewhere `key` and `index` may be columns."""
        return self.rules.name in ("mysql", "") and bool(_MYSQL_INDEX.match(text))

    def _bare(self, text: str) -> str:
        """The text with its strings emptied."""
        marks = re.compile(quoted(self.rules), re.IGNORECASE | re.DOTALL)
        return marks.sub(lambda found: "''" if found[0][0] in "'$" else found[0], text)

    def _names(self, text: str) -> list[TableName]:
        listed = split_at_commas(text, self.rules)
        return list(map(self._name, listed)) if all(re.fullmatch(NAME, name) for name in listed) else []

    def _name(self, text: str) -> TableName:
        parts = [_unquoted(part) for part in re.findall(PART, text)]
        if self.rules.name in ("bigquery", "") and len(parts) == 1:  # BigQuery quotes a whole name at once
            parts = [(part, parts[0][1]) for part in parts[0][0].split(".")]
        return tuple(self.rules.table(*part) for part in parts)

    def _column(self, text: str) -> str:
        return self.rules.column(*_unquoted(text))


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return _pattern(pattern).fullmatch(text)


def _unquoted(part: str) -> tuple[str, bool]:
    return (part[1:-1], True) if part[0] in '"`[' else (part, False)


def _content(string: re.Match[str]) -> str:
    return string["dollar"] or (string["plain"] or "").replace("''", "'")


def _unread(text: str) -> DdlStep:
    """Only the statement's first words are quoted, since a string in it may be a secret."""
    if text.startswith("--"):
        return DdlStep("unread", text="This step of the migration is not SQL.")
    start = " ".join(re.split(r"['$]", text[:200])[0].split())
    return DdlStep("unread", text=f"This statement is not understood: {start[:80]}{'…' * (start[:80] != text)}")
