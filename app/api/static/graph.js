// Lays a scene out from left to right, and draws it.

import { cardOf, HEAD, ROW } from "./cards.js";
import { h } from "./dom.js";
import { keyOf } from "./scene.js";
import { Graph, layout } from "./vendor/dagre.js";
import { viewport } from "./viewport.js";

const ARROW = 8;

/** `lookOf(node)` gives a card's tone and columns. `links` are column edges. Gives the element, and `shown`. */
export function drawGraph(scene, { subject, lookOf, links = [], tone = "" }) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 18, ranksep: 60, edgesep: 12 });
  for (const node of scene.nodes) graph.setNode(node.key, cardOf(node, lookOf(node)));
  for (const { from, to } of scene.edges.toReversed()) graph.setEdge(from, to, {}); // dagre stacks them bottom up
  const drawn = links.filter(({ source, target }) => graph.hasNode(keyOf(source)) && graph.hasNode(keyOf(target)));
  layout(graph);

  const cards = new Map(graph.nodes().map((key) => [key, graph.node(key)]));
  for (const { element, x, y, width, height } of cards.values()) {
    const box = { left: x - width / 2, top: y - height / 2, width, height };
    for (const [property, pixels] of Object.entries(box)) element.style[property] = `${pixels}px`;
  }
  const line = (kind, from, to, fromColumn, toColumn) => {
    const [start, end] = [cards.get(from), cards.get(to)];
    const way = end.x < start.x ? -1 : 1; // the edge that closes a cycle runs from right to left
    const points = [port(start, way, fromColumn), ...bends(graph.edge(from, to), (way * start.width) / 2)];
    return h(`path.${kind}.${way < 0 ? "back" : ""}`, { d: curve([...points, port(end, -way, toColumn)], way) });
  };
  const lines = h(
    "svg",
    scene.edges.map(({ from, to, alias }) => line(alias ? "edge.alias" : "edge", from, to)),
    drawn.map(({ source, target }) => line("link", keyOf(source), keyOf(target), source.column, target.column)),
  );
  const world = h(`div.world.${tone}`, lines, [...cards.values()].map(({ element }) => element));
  return viewport(world, graph.graph(), cards, subject);
}

function port({ x, y, width, height, rows }, side, column) {
  const row = rows.indexOf(column);
  return { x: x + (side * width) / 2, y: y - height / 2 + (row < 0 ? Math.min(HEAD, height) / 2 : HEAD + ROW * (row + 0.5)) };
}

/** An edge that skips ranks runs level through the gap that the layout kept for it in each. */
function bends(edge, half) {
  const inRanks = (edge?.points ?? []).slice(1, -1).filter((_, at) => at % 2);
  return inRanks.flatMap(({ x, y }) => [{ x: x - half, y }, { x: x + half, y }]);
}

function curve([first, ...rest], way) {
  rest.at(-1).x -= way * ARROW;
  const steps = rest.map((point, at) => {
    const before = rest[at - 1] ?? first;
    const pull = way * Math.min(Math.abs(point.x - before.x) / 2, 90);
    return `C${before.x + pull},${before.y} ${point.x - pull},${point.y} ${point.x},${point.y}`;
  });
  return `M${first.x},${first.y}${steps.join("")}h${way * (ARROW - 1)}m${-5 * way},-3.5l${5 * way},3.5l${-5 * way},3.5`;
}
