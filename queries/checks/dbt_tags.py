"""Finds where a change to a dbt project takes tagged data that it didn't reach before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from wakeline.domain.dbt.models import CompiledProject
from wakeline.domain.dbt.notes import notes_by_table
from wakeline.domain.impact.effects import overlaps
from wakeline.queries.results import ColumnTag
from wakeline.queries.store.states import States
from wakeline.queries.tags.columns import TagGraph
from wakeline.queries.tags.trace import column_tags
from wakeline.schemas.dbt_manifest import DbtManifest
from wakeline.schemas.reviews import TagFlow

Tags = dict[str, dict[str, set[str]]]
"""By dbt's unique id, and by column in lower case."""


def new_tag_flows(
    states: States,
    manifest: DbtManifest,
    new: CompiledProject,
    old: CompiledProject | None,
    datasets: Mapping[str, str],
) -> Iterator[TagFlow]:
    """`datasets` has the ids of the tables that the graph knows. Both sides get the new manifest's own tags."""
    declared = {key: notes.column_tags for key, notes in notes_by_table(manifest).items()}
    models = new.around(new.affected)
    # Tags are looked up only where they can reach a model that changes, or that comes after one.
    near = models.union(*(project.tables_read(models) for project in (new, old) if project))
    wanted = {datasets[key] for key in near & datasets.keys()}
    known = column_tags(states, wanted, {datasets[key]: declared.get(key, ()) for key in datasets})
    by_dataset: dict[str, list[tuple[str, ColumnTag]]] = defaultdict(list)
    for (dataset, column), tags in known.items():
        by_dataset[dataset] += [(column.lower(), tag) for tag in tags]

    def starting(keeps_inherited: Callable[[str], bool]) -> Tags:
        found: Tags = defaultdict(lambda: defaultdict(set))
        for key, pairs in declared.items():
            in_graph = by_dataset[datasets.get(key, "")]
            for column, tag in (
                *pairs,
                *((c, t.tag) for c, t in in_graph if keeps_inherited(key) or not t.inherited_from),
            ):
                found[key][column.lower()].add(tag)
        return found

    graph = TagGraph(states, downstream=True)
    stops = cache(lambda tag: {(dataset, column.lower()) for dataset, column in graph.stops(tag)})

    def follow(project: CompiledProject, tags: Tags) -> Iterator[tuple[str, str, str, str]]:
        """Adds to `tags`, and yields each model, column and tag with the column that it comes from."""
        for key, column, source, source_column in project.direct_edges(models, tags.get):
            carried = {
                tag for name, own in tags.get(source, {}).items() if overlaps(name, source_column) for tag in own
            }
            for tag in sorted(carried):
                if (datasets.get(key), column.lower()) not in stops(tag):
                    tags[key][column.lower()].add(tag)
                    yield key, column, tag, f"{project.tables[source].name}.{source_column}"

    if old:
        before = {flow[:3] for flow in follow(old, starting(lambda key: not old.is_compiled(key)))}
        before = {(key, column.lower(), tag) for key, column, tag in before}
    else:
        before = {(key, c, t.tag) for key, dataset in datasets.items() for c, t in by_dataset[dataset]}
    for key, column, tag, source in follow(new, starting(lambda key: not new.is_compiled(key))):
        if (key, column.lower(), tag) not in before:
            before.add((key, column.lower(), tag))
            yield TagFlow(new.tables[key].original_file_path, new.tables[key].name, column, tag, source)
