"""Renders what `dbt import` has said of a dataset: its properties and its columns'."""

from __future__ import annotations

from wakeline.domain.dbt.notes import owners_of
from wakeline.domain.lineage.tags import event_tags, sources_of_tags
from wakeline.schemas.facts import DatasetFacts, DbtNotes, Text
from wakeline.sinks.graph.rendering.mutations import Properties


def noted_properties(facts: DatasetFacts) -> Properties:
    """Tags add to those of events. Of owners and descriptions, the latest count."""
    if not (imports := {project: notes for project, notes in facts.dbt.items() if notes != DbtNotes(notes.at)}):
        return {}
    notes = sorted(imports.values())
    descriptions = [Text(each.at, each.description) for each in notes if each.description]
    description = max([*descriptions, facts.description or Text(0, "")])
    return {
        "owners": list(owners_of(facts)),
        "tags": sorted(tag for column, tag in sources_of_tags(facts) if not column),
        "description": description.value or None,
        "group": next((each.group for each in reversed(notes) if each.group), None),
        "_dbt_projects": sorted(imports),
    }


def with_column_notes(columns: dict[str, Properties], facts: DatasetFacts) -> dict[str, Properties]:
    """A column that is only documented may not exist, so notes go only to those that are known."""
    if not facts.dbt:
        return columns
    notes = sorted(facts.dbt.values())
    descriptions = {name.lower(): text for each in notes for name, text in each.column_descriptions}
    imported = [(name.lower(), tag) for each in notes for name, tag in each.column_tags]
    reported = event_tags(facts)
    for name, properties in columns.items():
        tags = {tag for column, tag in imported if column == name.lower()}
        tags.update(tag for column, tag in reported if column == name)
        properties |= {"tags": sorted(tags) or None, "description": descriptions.get(name.lower())}
    return columns
