"""Takes from a dbt manifest what people have written about each table: owners, tags, descriptions and exposures."""

from __future__ import annotations

from collections import defaultdict

import msgspec

from wakeline.schemas.alerts import Exposure
from wakeline.schemas.dbt_manifest import DbtColumn, DbtManifest, DbtNode, DbtOwner
from wakeline.schemas.facts import DatasetFacts, DbtNotes
from wakeline.schemas.limits import TEXT


def notes_by_table(manifest: DbtManifest) -> dict[str, DbtNotes]:
    """By dbt's unique id. The notes have no time yet."""
    groups = {group.name: group.owner.names for group in manifest.groups.values() if group.owner}
    exposures = exposures_by_table(manifest)
    return {
        key: DbtNotes(
            owners=_owners(node) or groups.get(node.group or "", ()),
            group=node.group or "",
            tags=_tags(node),
            description=(node.description or "")[:TEXT],
            column_tags=tuple((name, tag) for name, column in node.columns.items() for tag in _tags(column)),
            column_descriptions=tuple((n, c.description[:TEXT]) for n, c in node.columns.items() if c.description),
            exposures=tuple((e.name, e.type, e.url or "", e.owners) for e in exposures.get(key, ())),
        )
        for key, node in manifest.tables.items()
    }


def exposures_by_table(manifest: DbtManifest) -> dict[str, list[Exposure]]:
    found = defaultdict(list)
    for node in manifest.exposures.values():
        for key in manifest.tables_under(node):
            found[key].append(
                Exposure(node.name, node.type or "", node.url or None, node.owner.names if node.owner else ())
            )
    return dict(found)


def owners_of(facts: DatasetFacts) -> tuple[str, ...]:
    """The owners by the user's patterns, or else those that an event or an import gave last."""
    if facts.assigned:
        return facts.assigned.values
    given = [(notes.at, notes.owners) for notes in facts.dbt.values() if notes.owners]
    return max([*given, *([(facts.owners.at, facts.owners.values)] if facts.owners else [])], default=(0, ()))[1]


def _owners(node: DbtNode) -> tuple[str, ...]:
    """`meta.owner` is free-form: a name, a list of names, or a name with an e-mail address."""
    owner: object = next(
        (meta.owner for meta in (node.meta, node.config.meta, node.source_meta) if meta and meta.owner), []
    )
    names: set[str] = set()
    for each in owner if isinstance(owner, list) else [owner]:
        try:
            names.update(msgspec.convert(each, DbtOwner).names)
        except msgspec.ValidationError:
            names.add(str(each))
    return tuple(sorted(names))


def _tags(described: DbtNode | DbtColumn) -> tuple[str, ...]:
    configured = (described.config and described.config.tags) or ()
    return tuple(sorted({*described.tags, *([configured] if isinstance(configured, str) else configured)}))
