"""Draws lineage as a tree, as Mermaid, and as DOT."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

import click
from msgspec.structs import replace

from wakeline.common.logs import printable
from wakeline.domain.names.dated import series_labels
from wakeline.queries.results import Edge, Lineage, Node

_DEEPEST_INDENT = 30


def tree(lineage: Lineage, downstream: bool) -> Iterator[str]:
    """Each node is expanded once, so diamonds and cycles stay small."""
    onward: dict[Node | None, list[tuple[Node | None, Edge]]] = defaultdict(list)
    for edge in _with_series_joined(lineage):
        near, far = (edge.source, edge.target) if downstream else (edge.target, edge.source)
        onward[near].append((far, edge))
    for children in onward.values():
        children.sort(key=lambda child: (child[0] is None, str(child[0] or child[1].job)))
    start = lineage.start
    yield click.style(printable(str(start)), bold=True) + _dim(f"  {start.namespace}")
    expanded: set[Node | None] = {start, None}
    stack = [("", start.namespace, list(reversed(onward[start])))]
    while stack:
        indent, namespace, rest = stack[-1]
        if not rest:
            stack.pop()
            continue
        node, edge = rest.pop()
        notes = [node.namespace] if node and node.namespace != namespace else []
        notes += ["the same table"] if edge.alias else [f"by {edge.job.name}"] if edge.job and node else []
        notes += [] if edge.current else ["no longer current"]
        notes += ["see above"] if node and node in expanded and (onward[node] or node == start) else []
        title = str(node) if node else f"({'read' if downstream else 'written'} by {edge.job and edge.job.name})"
        yield (
            _dim(indent + ("├── " if rest else "└── "))
            + printable(title)
            + _dim("  " + ", ".join(notes) if notes else "")
        )
        if node and node not in expanded:
            expanded.add(node)
            deeper = indent + ("│   " if rest else "    ") if len(stack) < _DEEPEST_INDENT else indent
            stack.append((deeper, node.namespace, list(reversed(onward[node]))))


def mermaid(lineage: Lineage) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + (re.sub(r"[^\w ./:-]", lambda found: f"#{ord(found[0])};", text) or " ") + '"'

    nodes, edges = _numbered(lineage)
    yield "flowchart LR"
    for (text, is_job), number in nodes:
        yield f"  n{number}([{quoted(text)}])" if is_job else f"  n{number}[{quoted(text)}]"
    for source, target, job, edge in edges:
        arrow = "===" if edge.alias else "-->" if edge.current else "-.->"
        yield f"  n{source} {arrow}{f'|{quoted(job)}|' if job else ''} n{target}"


def dot(lineage: Lineage) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    nodes, edges = _numbered(lineage)
    yield "digraph lineage {\n  rankdir=LR"
    for (text, is_job), number in nodes:
        yield f"  n{number} [label={quoted(text)}, shape={'ellipse' if is_job else 'box'}]"
    for source, target, job, edge in edges:
        style = ", dir=none, style=bold" if edge.alias else "" if edge.current else ", style=dashed"
        yield f"  n{source} -> n{target} [label={quoted(job)}{style}]"
    yield "}"


def _numbered(lineage: Lineage) -> tuple[list[tuple[tuple[str, bool], int]], list[tuple[int, int, str, Edge]]]:
    """Number the nodes and list the edges. Where an edge has no source or no target, its job is drawn there."""
    numbers: dict[tuple[Node, bool], int] = {(lineage.start, False): 0}
    edges = []
    for edge in _with_series_joined(lineage):
        job = Node.of(edge.job) if edge.job else lineage.start
        source, target = (
            numbers.setdefault((end or job, end is None), len(numbers)) for end in (edge.source, edge.target)
        )
        edges.append((source, target, edge.job.name if edge.job and edge.source and edge.target else "", edge))
    return [((str(node), is_job), number) for (node, is_job), number in numbers.items()], edges


def _with_series_joined(lineage: Lineage) -> list[Edge]:
    """The edges, with each dated series of files as one node."""
    start = lineage.start.namespace, lineage.start.name
    labels = series_labels({(n.namespace, n.name) for e in lineage.edges for n in (e.source, e.target) if n} - {start})

    def shown(node: Node | None) -> Node | None:
        return node and replace(node, name=labels.get((node.namespace, node.name), node.name))

    edges = (replace(edge, source=shown(edge.source), target=shown(edge.target)) for edge in lineage.edges)
    joined: dict[object, Edge] = {}
    for edge in edges:
        if edge.current or (edge.source, edge.target, edge.job) not in joined:
            joined[edge.source, edge.target, edge.job] = edge
    return list(joined.values())


def _dim(text: str) -> str:
    return click.style(printable(text), dim=True) if text else ""
