"""Reads the clauses of ALTER TABLE, and the definitions of columns."""

from __future__ import annotations

import re

from wakeline.domain.sql.ddl.steps import ColumnDefinition, DdlStep, unread
from wakeline.domain.sql.ddl.words import WordReader, match, pattern
from wakeline.domain.sql.results import TableName
from wakeline.domain.sql.rewrites import NAME, PART
from wakeline.domain.sql.source_file import split_at_commas
from wakeline.schemas.columns import Constraint

_HARMLESS_CLAUSE = pattern(
    r"(?:(?:add|drop) (?:(?:constraint \S+ )?exclude\s*(?:using|(?=\())|unique|fulltext|spatial|foreign key"
    r"|(?:if (?:not )?exists )?partition(?!$)|(?:all )?(?:row access|aggregation) polic(?:y|ies)"
    r"|search optimization|clustering key"
    r"|system versioning|period for|(?:feature|projection|index) \S+(?=\s*\(| truncate| \S+ type))"
    r"|(?:alter|rename|validate) constraint|owner|enable|disable|(?:no )?force|cluster|replica|set|unset|reset"
    r"|(?:at|de)tach|(?:truncate|reorganize|exchange|coalesce|remove) partition\w*|partition by|engine|algorithm|lock"
    r"|comment|auto_increment|row_format|convert to|(?:default )?(?:character set|charset|collate)|with (?:no)?check"
    r"|(?:no)?check constraint|rebuild|switch|suspend|resume|recluster|recover partitions|refresh|delete where"
    r"|modify (?:ttl|order by|setting|comment)|order by|[\w.]+(?=\s*=))\b"
)
_MYSQL_INDEX = pattern(r"(?:(?:add|drop|alter|rename) )?(?:index|key|fulltext|spatial)\b")
_ADD_CONSTRAINT = pattern(
    rf"(?:with (?:no)?check )?add (?:constraint (?:if not exists )?(?:({PART}) )?)?"
    r"(primary key|foreign key|unique|check|not null|default)\b(.*)"
)
_NO_NEW_TYPE = pattern(
    r" (?:set|unset|reset|drop|restart|comment|options|not null|null|default|first|after|visible|invisible|encode"
    r"|sync identity)\b"
)
_COLUMN = rf"(?:column )?(?P<optional>if (?:not )?exists )?(?P<column>{PART})"
_AFTER_TYPE = pattern(
    r" (?:not|null|default|primary|unique|references|check|constraint|generated|collate|character set|charset|comment"
    r"|auto_increment|autoincrement|identity|first|after|using|as|on update|encode|invisible|storage|options|visible"
    r"|compression|distkey|sortkey|sparse|mask|(?:with )?(?:(?:masking|projection) policy|tag))\b"
)
_NOT_OF_THE_COLUMN = pattern(r"\b(?:references|constraint) \S+|\bset default\b")
_FILLED = pattern(r"\b(?:default(?! null\b)|generated|identity|auto_?increment|(?:small|big)?serial\d?|as(?=\s*#))\b")


class ClauseReader(WordReader):
    def clauses(self, table: TableName, clauses: list[str]) -> list[DdlStep]:
        steps: list[DdlStep] = []
        verb = ""
        for clause in clauses:
            if listed := match(r"((?:add|drop|modify|alter)(?: columns?)?(?: if exists)?)\s*\((.*)", clause):
                inner = [f"{listed[1]} {item}" for item in split_at_commas(listed[2], self.rules)]
                steps += self.clauses(table, inner)
                continue
            if match(r".*\n\s*(?:alter|drop|create) (?:table|view)\b.*", self.bare(clause)):
                return [DdlStep("unread", text="A semicolon seems to be missing after this statement.")]
            found = None
            if own_verb := match(r"(add|drop|alter|modify|change|rename)\b.*", clause):
                verb = own_verb[1]
            elif verb and self.rules.name not in ("postgres", "mysql"):
                found = self._clause(table, f"{verb} {clause}")  # as in DROP COLUMN a, comment
            if found is None:
                found = self._clause(table, clause)
            steps += [unread(f"ALTER TABLE {'.'.join(table)} {clause}")] if found is None else found
        return steps

    def _clause(self, table: TableName, text: str) -> list[DdlStep] | None:
        """None if it is not understood."""
        if found := match(rf"set schema ({PART})", text):
            return [DdlStep("rename", table, other=(*self.name(found[1]), table[-1]))]
        if found := match(rf"(rename(?: to| as)?|swap with) ({NAME})", text):
            return [DdlStep("swap" if found[1][0] in "sS" else "rename", table, other=self.name(found[2]))]
        if match(r"as\b.*", text):
            return [DdlStep("create", table, other=table, text=f"CREATE VIEW v {text}")]
        if (steps := self._constraint_clause(table, text)) is not None:
            return steps
        if found := match(rf"set unused (?:column ({PART})|\((.*)\))", text):  # Oracle's quick way to drop
            return [DdlStep("remove", table, self.column(c)) for c in split_at_commas(found[1] or found[2], self.rules)]
        if _HARMLESS_CLAUSE.match(text) or self.is_index(text):
            return []
        if self.rules.name in ("spark", "databricks", "hive"):
            text = re.sub(r"(?i)^(\w+\s+column)s\b", r"\1", text)
        if not (found := match(rf"(?P<verb>add|drop|rename|change|modify|alter) {_COLUMN}(?P<rest>.*)", text)):
            return None
        verb, name, rest = found["verb"].lower(), found["column"], found["rest"]
        step = DdlStep("alter", table, self.column(name), optional=bool(found["optional"]))
        definition = None
        if verb == "drop":
            return [step._replace(kind="remove")] if match(r"(?: cascade(?: constraints)?| restrict)?", rest) else None
        if verb == "rename" and (to := match(rf" to ({PART})", rest)):
            definition = ColumnDefinition(self.column(to[1]))
        elif verb in ("change", "modify") and self._is_alteration(rest):
            definition = self._alteration(name, rest)
        elif verb == "change" and (to := match(rf" ({PART})( .*)", rest)):
            definition = self.definition(to[1], to[2])
        elif verb in ("add", "modify") and rest[:1].isspace():
            step, definition = step._replace(kind="add" if verb == "add" else "alter"), self.definition(name, rest)
            # Only MySQL forgets what it is not told again.
            if verb == "modify" and self.rules.name not in ("mysql", ""):
                definition = definition._replace(
                    not_null=definition.not_null or None, has_default=definition.has_default or None
                )
        elif verb == "alter":
            definition = self._alteration(name, rest)
        return [step._replace(definitions=(definition,))] if definition else None

    def _is_alteration(self, text: str) -> bool:
        """In MySQL a whole definition follows, in which `type` or `comment` is the new name, and `set` a type."""
        return self.rules.name != "mysql" and bool(_NO_NEW_TYPE.match(text) or match(" type .*", text))

    def _alteration(self, name: str, text: str) -> ColumnDefinition | None:
        unchanged = ColumnDefinition(self.column(name))
        if found := match(r" (?:set data )?type( .*)", text):
            return unchanged._replace(type=self.definition(name, found[1]).type)
        if found := match(r" (set|drop) not null", text):
            return unchanged._replace(not_null=found[1].lower() == "set")
        if found := match(r" (?:(set|add)|drop) (?:default( null)?|generated|identity|expression)\b.*", text):
            return unchanged._replace(has_default=bool(found[1] and not found[2]))
        if found := match(r" (not )?null\b.*", text):
            return unchanged._replace(not_null=bool(found[1]))
        if found := match(r" default (null\b)?.*", text):
            return unchanged._replace(has_default=not found[1])
        if _NO_NEW_TYPE.match(text):
            return unchanged
        if self.rules.name == "snowflake" and match(r" \w.*", text):
            return unchanged._replace(type=self.definition(name, text).type)
        return self.definition(name, text)._replace(has_default=None) if self.rules.name == "tsql" else None

    def _constraint_clause(self, table: TableName, text: str) -> list[DdlStep] | None:
        """None unless it adds or drops a constraint."""
        if found := _ADD_CONSTRAINT.fullmatch(text):
            kind, rest = " ".join(found[2].lower().split()), found[3]
            if kind not in ("not null", "default"):
                return [
                    DdlStep("add_rule", table, rule=self.rule(kind.replace("primary key", "unique"), found[1], rest))
                ]
            if not (column := match(rf"(?:.* for)? ({PART})(?: not valid| with values)?", rest)):
                return None
            given = ColumnDefinition(self.column(column[1]))
            given = given._replace(has_default=True) if kind == "default" else given._replace(not_null=True)
            return [DdlStep("alter", table, given.name, (given,))]
        if match("drop primary key(?: .*)?", text):
            return [DdlStep("drop_rule", table, rule=Constraint("unique", "PRIMARY"))]
        words = "constraint|check|foreign key" + "|index|key" * (self.rules.name in ("mysql", ""))
        if found := match(rf"drop (?:{words}) (?:if exists )?({PART})(?: cascade| restrict)?", text):
            return [DdlStep("drop_rule", table, rule=Constraint("", self.column(found[1])))]
        return None

    def rule(self, kind: str, name: str | None, rest: str) -> Constraint:
        listed = split_at_commas(rest.partition("(")[2], self.rules) if kind != "check" else []
        columns = [match(rf"({PART})(?: asc| desc)?", item) for item in listed]
        known = tuple(self.column(column[1]) for column in columns if column) if all(columns) else ()
        return Constraint(kind, self.name(name)[-1] if name else "", known)

    def definition(self, name: str, text: str) -> ColumnDefinition:
        words = self.top_level(text)
        kind = " ".join(text[: len(_AFTER_TYPE.split(words, 1)[0])].split())
        words = _NOT_OF_THE_COLUMN.sub("", words)
        not_null = bool(re.search(r"(?i)\b(?:not\s+null|primary\s+key)\b", words))
        return ColumnDefinition(self.column(name), kind, not_null, bool(_FILLED.search(words)))

    def is_index(self, text: str) -> bool:
        """Elsewhere `key` and `index` may be columns."""
        return self.rules.name in ("mysql", "") and bool(_MYSQL_INDEX.match(text))
