// Lays a scene out from left to right, and draws it.

import { h } from "../dom.js";
import { keyOf, number } from "../parts.js";
import { changed, here } from "../place.js";
import { Graph, layout } from "../vendor/dagre.js";
import { cardOf, HEAD, ROW } from "./cards.js";
import { MORE_PINNED } from "./scene.js";
import { viewport } from "./viewport.js";
import { wrap } from "./wrap.js";

const ARROW = 8;
const TONES = ["root", "hit.origin", "hit", "maybe", "", "faded"];

/** A table has a key for each of its names. @param {SceneNode} node */
const keysOf = (node) => ("names" in node ? node.names.map(keyOf) : [node.key]);

/** @type {(looks: Look[]) => Look} */
const strongest = (looks) => ({
  ...looks.toSorted((a, b) => TONES.indexOf(a.tone ?? "") - TONES.indexOf(b.tone ?? ""))[0],
  lit: new Set(looks.flatMap(({ lit = [] }) => [...lit])),
});

/**
 * The camera stays where it is for as long as the `subject` is the same.
 * @param {Scene} scene
 * @param {{subject: string, lookOf: (key: string) => Look, links?: Trail["links"], tone?: string, caption?: Content, clock?: Content}} options
 */
export function drawStage(scene, { subject, lookOf, links = [], tone = "", caption, clock }) {
  /** @type {Graph<Card>} */
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: 60, edgesep: 12 });
  for (const node of scene.nodes) graph.setNode(node.key, cardOf(node, strongest(keysOf(node).map(lookOf))));
  for (const { from, to } of scene.edges.toReversed()) graph.setEdge(from, to, {}); // dagre stacks them bottom up
  layout(graph);

  const { size, placed, between } = wrap(graph.graph());
  const cards = new Map(scene.nodes.map(({ key }) => [key, placed(graph.node(key))]));
  const drawnAs = new Map(scene.nodes.flatMap((node) => keysOf(node).map((key) => [key, node.key])));
  for (const { element, x, y, width, height } of cards.values()) {
    const box = { left: x - width / 2, top: y - height / 2, width, height };
    for (const [property, pixels] of Object.entries(box)) element.style.setProperty(property, `${pixels}px`);
  }
  /** @type {(kind: string, from: string, to: string, fromColumn?: string, toColumn?: string) => Content} */
  const line = (kind, from, to, fromColumn, toColumn) => {
    const [start, end] = [cards.get(from), cards.get(to)];
    if (!start || !end || start === end) return null;
    const way = graph.node(to).x < graph.node(from).x ? -1 : 1; // the edge that closes a cycle runs from right to left
    const [first, last] = [port(start, way, fromColumn), port(end, -way, toColumn)];
    const d =
      start.row === end.row
        ? curve([first, ...bends(graph.edge(from, to)?.points.map(placed), (way * start.width) / 2), last], way)
        : `M${first.x},${first.y}h${20 * way}V${between(start.row, way)}H${last.x - 30 * way}V${last.y}h${22 * way}`;
    return h(`path.${kind}.${way < 0 ? "back" : ""}`, { d: d + arrowhead(way) });
  };
  /** @param {Name} dataset */
  const cardKey = (dataset) => drawnAs.get(keyOf(dataset)) ?? "";
  const lines = h(
    "svg",
    { "aria-hidden": true },
    scene.edges.map(({ from, to }) => line("edge", from, to)),
    links.map(([source, target]) => line("link", cardKey(source), cardKey(target), source.column, target.column)),
  );
  const world = h(
    `div.world.${tone}`,
    lines,
    [...cards.values()].map(({ element }) => element),
  );
  const { element, buttons, shown } = viewport(world, size, cards, subject);
  const cut = cutOf(scene);
  const bar = (caption || cut) && h(`div.caption.float.${tone}`, caption, cut);
  return { stage: h("div.stage", bar, h("div.controls", clock, buttons), element), shown };
}

/** @param {Scene} scene */
function cutOf({ pinned: { drawn, total } }) {
  const more = h("a", { href: changed({ more: [...here().more, MORE_PINNED] }), "data-focus": "more" }, "Draw more");
  return drawn < total && h("span.cut", `${number(drawn)} of ${number(total)} datasets drawn. `, more);
}

/** What a card's border means. @type {(tone: string, text: string) => HTMLElement} */
export const legend = (tone, text) => h("span", h(`i.key.${tone}`), text);

/** @type {(card: Card & Point, side: number, column?: string) => Point} */
function port({ x, y, width, height, rows }, side, column = "") {
  const row = rows.indexOf(column);
  const below = row < 0 ? Math.min(HEAD, height) / 2 : HEAD + ROW * (row + 0.5);
  return { x: x + (side * width) / 2, y: y - height / 2 + below };
}

/**
 * An edge that skips ranks runs level through the gap that the layout kept for it in each.
 * @type {(points: Point[] | undefined, half: number) => Point[]}
 */
function bends(points, half) {
  const inRanks = (points ?? []).slice(1, -1).filter((_, at) => at % 2);
  return inRanks.flatMap(({ x, y }) => [x - half, x + half].map((x) => ({ x, y })));
}

/** @type {(points: Point[], way: number) => string} */
function curve([first, ...rest], way) {
  rest[rest.length - 1].x -= way * ARROW;
  const steps = rest.map((point, at) => {
    const before = rest[at - 1] ?? first;
    const pull = way * Math.min(Math.abs(point.x - before.x) / 2, 90);
    return `C${before.x + pull},${before.y} ${point.x - pull},${point.y} ${point.x},${point.y}`;
  });
  return `M${first.x},${first.y}${steps.join("")}`;
}

/** @param {number} way */
const arrowhead = (way) => `h${way * (ARROW - 1)}m${-5 * way},-3.5l${5 * way},3.5l${-5 * way},3.5`;
