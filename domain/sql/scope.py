"""Finds the column that a name means, among the tables of a query and of the queries around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from wakeline.domain.sql.catalog import Catalog
from wakeline.domain.sql.literals import TEMPLATE
from wakeline.domain.sql.relations import Findings, Relation, RelationColumn, Source, Sources, Unlisted, computed
from wakeline.domain.sql.structs import as_struct

# Names that parse as columns, and that the database supplies unless a table has such a column.
_BUILT_IN = frozenset(
    {"current_user", "session_user", "system_user", "current_role", "current_schema", "current_catalog"}
    | {"default", "sysdate", "systimestamp", "localtime", "localtimestamp", "rownum", "rowid", "_metadata"}
    | {"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid", "_partitiontime", "_partitiondate", "_table_suffix"}
    | {"$path", "$action", "metadata$filename", "metadata$action", "metadata$isupdate", "metadata$row_id"}
)


@dataclass
class Scope:
    """The names that one query can see."""

    catalog: Catalog
    query: Callable[[exp.Expr, Scope], Relation]  # resolves a subquery
    outer: Scope | None = None
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    qualifiers: list[tuple[tuple[str, ...], Relation]] = field(default_factory=list)  # names are in lower case
    relations: list[Relation] = field(default_factory=list)  # what a star gives: one for each item of FROM
    aliases: dict[str, RelationColumn] = field(default_factory=dict)
    elements: dict[str, RelationColumn] = field(default_factory=dict)  # of BigQuery's UNNEST; they outrank columns
    unlisted_elements: list[Sources] = field(default_factory=list)  # those whose fields are in scope, but not known
    earlier_outputs: dict[str, RelationColumn] = field(default_factory=dict)  # for a name that is nothing else
    filters: set[Source] = field(default_factory=set)
    selecting: bool = False  # the select list is being read

    @property
    def findings(self) -> Findings:
        return self.catalog.findings

    def inner(self) -> Scope:
        return Scope(self.catalog, self.query, self, self.ctes)

    def add(self, relation: Relation, alias: exp.Expr | None, qualifier: Sequence[str]) -> None:
        """Brings a relation into scope under its alias or, with none, under its own name."""
        if alias and alias.name:
            qualifier = (alias.name,)
            self.findings.local_names.add(alias.name.lower())
        if qualifier:
            self.qualifiers.append((tuple(part.lower() for part in qualifier), relation))
        self.relations.append(relation)

    def name(self, node: exp.Expr) -> str:
        """The name of a column, as the database folds it."""
        while isinstance(node.this, exp.Expr):
            node = node.this
        return self.findings.rules.column(node.name, not isinstance(node, exp.Identifier) or node.quoted)

    def qualified(self, qualifier: Sequence[str]) -> Relation | None:
        wanted = tuple(part.lower() for part in qualifier)
        for scope in self._outwards():
            self.findings.spend(len(scope.qualifiers))
            for name, relation in scope.qualifiers:
                if name[-len(wanted) :] == wanted[-len(name) :]:
                    return relation
        return None

    def resolve(self, parts: Sequence[str]) -> Sources:
        """The sources of a dotted name: perhaps a qualifier, then a column, then perhaps nested fields."""
        for length in range(min(len(parts) - 1, 3), 0, -1):
            relation = self.qualified(parts[:length])
            # A table may have a struct column of its own name.
            is_possible = relation and relation.unlisted and (relation.unknown or not self.has(parts[0]))
            if relation and (is_possible or parts[length].lower() in relation.by_name):
                sources, fields = self.findings.use(self.column_of([relation], parts[length])), parts[length + 1 :]
                break
        else:
            if len(parts) > 1 and parts[-1].lower() in ("nextval", "currval"):
                return frozenset()
            sources, fields = self.findings.use(self._unqualified(parts[0])), parts[1:]
        for name in fields:
            sources = self.findings.nested_field(sources, name)
        return sources

    def column_of(self, relations: Sequence[Relation], name: str) -> RelationColumn:
        """The column of this name in one of the relations."""
        return self._listed(relations, name) or self._unlisted(_candidates(relations, name), name)

    def whole_row(self, relation: Relation) -> Sources:
        self.findings.doubt_unknown(relation.tables, "Its whole row is used as a value")
        rest = (source for each in relation.unlisted for source in each.sources)
        return as_struct(relation.columns, self.findings).union(rest)

    def has(self, name: str) -> bool:
        return any(name.lower() in relation.by_name for scope in self._outwards() for relation in scope.relations)

    def _outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def _unqualified(self, name: str) -> RelationColumn:
        if parameter := self.catalog.connection.parameters.get(name.lower()):
            return parameter
        unknown: list[Unlisted] = []
        known: list[Unlisted] = []
        for scope in self._outwards():
            if column := scope.elements.get(name.lower()):
                return column
            candidates = _candidates(scope.relations, name)
            self.findings.spend(len(scope.relations) + len(candidates))
            if column := self._listed(scope.relations, name, scope.aliases.get(name.lower())):
                if any(each.tables for each in unknown):
                    return self._ambiguous(name, unknown, [column])
                self.findings.clash((table for each in candidates for table in each.tables), name)
                return column
            if column := scope.aliases.get(name.lower()):
                return column
            unknown += [each for each in candidates if each.unknown]
            known = known or candidates
            if unknown and self.selecting:  # a subquery has no reason to select a column of the outer query
                break
        if relation := self.qualified([name]):
            # A table may have a column of its own name, and only a schema can rule that out.
            if not unknown:
                return RelationColumn(name, self.whole_row(relation))
            self.whole_row(relation)
            return self._ambiguous(name, unknown, [])
        return self._unlisted(unknown or known, name)

    def _listed(
        self, relations: Sequence[Relation], name: str, alias: RelationColumn | None = None
    ) -> RelationColumn | None:
        found = [column for relation in relations for column in relation.by_name.get(name.lower(), ())]
        if len(found) > 1 and self.findings.rules.case in ("lower", "upper"):
            found = [column for column in found if column.name == name] or found
        if len(set(found)) > 1:
            self.findings.errors.update([] if alias else [f"its SQL names {name}, which several of its tables have"])
            return alias or self._ambiguous(name, [], found)
        return found[0] if found else None

    def _unlisted(self, candidates: Sequence[Unlisted], name: str) -> RelationColumn:
        is_built_in = name.lower() in _BUILT_IN or (name == "user" and self.findings.rules.name == "postgres")
        if is_built_in or name.lower() in self.findings.variables:
            return RelationColumn(name)
        if TEMPLATE in name.lower():
            tables = [table for each in candidates for table in each.tables]
            self.findings.doubts.update((table, "", "A column's name is filled in by a template.") for table in tables)
            return RelationColumn(name)
        if not any(each.unknown for each in candidates):
            if elements := [sources for scope in self._outwards() for sources in scope.unlisted_elements]:
                return RelationColumn(name, computed(frozenset().union(*elements)))
            if column := self.earlier_outputs.get(name.lower()):
                return column
        candidates = [each for each in candidates if each.unknown] or candidates
        if len(set(candidates)) == 1:
            return self.findings.unlisted_column(candidates[0], name)
        if not candidates:
            self.findings.doubts.add((None, name, f"No table in scope has a column {name}."))
        if not candidates or (len(candidates) > 1 and not any(each.unknown for each in candidates)):
            self.findings.errors.add(f"its SQL names {name}, which nothing that it reads has")
        if candidates and not any(each.tables for each in candidates):
            return RelationColumn(name, computed(source for each in candidates for source in each.sources))
        return self._ambiguous(name, candidates, [])

    def _ambiguous(
        self, name: str, candidates: Sequence[Unlisted], columns: Sequence[RelationColumn]
    ) -> RelationColumn:
        reason = f"The name {name} is not qualified, and could belong to more than one table."
        for table in (table for each in candidates for table in each.tables):
            self.findings.doubts.add((table, name, reason))
        for source in (source for column in columns for source in column.sources):
            self.findings.doubts.add((source.table, source.column, reason))
        return RelationColumn(name)


def _candidates(relations: Sequence[Relation], name: str) -> list[Unlisted]:
    return [each for relation in relations for each in relation.unlisted if name.lower() not in each.excluded]
