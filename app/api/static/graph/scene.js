// Decides what the graph shows: which datasets and readers, and the edges between them.

import { recall } from "../api.js";
import { keyOf, nameOf } from "../parts.js";
import { here } from "../place.js";

/** @type {Side[]} */
export const SIDES = ["up", "down"];
const FAN = 7; // neighbours shown on one side of a dataset, before the rest are folded
const PAGE = 20; // and how many each click on the fold adds
const UNASKED = 13; // sides open by themselves while the picture holds no more than this
const PINNED = 40; // datasets of a path or an impact, and how many each "Draw more" adds
export const MORE_PINNED = "all";

/** @param {Name} job */
export const jobKey = (job) => `job${keyOf(job)}`;

/** @param {Exposure} exposure */
export const exposureKey = ({ name, url }) => `exposure${JSON.stringify([name, url || ""])}`;

/** A short name for one side of a dataset, for the address bar. @param {string} key @param {Side} side */
function handleOf(key, side) {
  let hash = 0x811c9dc5;
  for (const character of key) hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 0x01000193);
  return side[0] + (hash >>> 0).toString(36);
}

/** @param {string} handle */
const clicksOn = (handle) => here().more.filter((one) => one === handle).length;

/**
 * A dataset's distinct neighbours on one side. Downstream, a job that writes nothing is one too, and so is a
 * dashboard, which stands for its charts.
 * @type {(node: DatasetNode, side: Side) => Neighbour[]}
 */
export function neighboursOf(node, side) {
  const found = new Map();
  for (const { dataset, job, series, state, type, exposure } of node.hops[side]) {
    if (dataset) found.set(keyOf(dataset), { dataset, series });
    else if (exposure) found.set(exposureKey(exposure), { exposure });
    else if (job && side === "down") found.set(jobKey(job), { job, state, type });
  }
  return [...found]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([key, far]) => ({ key, ...far }));
}

/**
 * `pinned` datasets are shown first, the most important at the front. While there is room, their `unasked` sides open
 * by themselves. The address's `flip` opens or closes a side against that default, and each `more` lengthens one.
 * A `reader` that the view is about is drawn however many others there are.
 * @type {(pinned: Name[], time: {at?: string, states_now?: boolean}, unasked?: Side[], reader?: Neighbour) => Promise<Scene & {first: DatasetNode}>}
 */
export async function sceneOf(pinned, time, unasked = SIDES, reader = undefined) {
  /** @type {Map<string, SceneNode>} */
  const nodes = new Map(reader && [[reader.key, reader]]);
  /** @type {DatasetNode[]} */
  const tables = [];

  /** @param {(Neighbour & {unasked: Side[]})[]} found */
  async function add(found) {
    const fresh = [...new Map(found.map((node) => [node.key, node])).values()].filter(({ key }) => !nodes.has(key));
    const named = fresh.flatMap(({ dataset, ...node }) => (dataset ? [{ ...node, dataset: nameOf(dataset) }] : []));
    const hops = named.length
      ? await recall("page/neighbours", time, { datasets: named.map((node) => node.dataset) })
      : [];
    const added = named.map((node, index) => {
      const { names, muted, ...sides } = hops[index];
      return { ...node, names, muted, hops: sides, sides: {} };
    });
    for (const node of [...fresh, ...added]) nodes.set(node.key, node);
    tables.push(...added);
    return /** @type {DatasetNode[]} */ (added);
  }

  const most = PINNED * (1 + clicksOn(MORE_PINNED));
  const { roots, asked } = await rootsOf(pinned, most, time);
  let frontier = await add(roots.slice(0, asked).map((root) => ({ ...root, unasked })));
  let room = UNASKED - roots.length;
  for (let level = 0; frontier.length; level++) {
    const next = [];
    for (const { node, side } of frontier.flatMap((node) => SIDES.map((side) => ({ node, side })))) {
      const handle = handleOf(node.key, side);
      const all = neighboursOf(node, side);
      const cost = Math.min(all.filter(({ key }) => !nodes.has(key)).length, FAN);
      const fits = roots.length === 1 ? level === 0 || (level < 3 && cost <= room) : level === 0 && cost <= room;
      const byDefault = fits && node.unasked.includes(side);
      room -= byDefault ? cost : 0;
      const open = byDefault !== here().flip.includes(handle);
      node.sides[side] = { handle, open, all, hidden: 0 };
      const length = FAN + PAGE * clicksOn(handle);
      const shown = all.length > length + 1 ? all.slice(0, length) : all;
      if (open) next.push(...shown.map((far) => ({ ...far, unasked: byDefault ? [side] : [] })));
    }
    frontier = await add(next);
  }
  const drawn = roots.filter(({ key }) => nodes.has(key)).length;
  const edges = join(tables, nodes);
  return { nodes: [...nodes.values()], edges, first: tables[0], pinned: { drawn, total: roots.length } };
}

/**
 * The distinct tables, of which the first `most` datasets make `asked`. Dated files that neighbour one of those become
 * one, unless it is the very first.
 * @type {(pinned: Name[], most: number, time: Asked) => Promise<{roots: Neighbour[], asked: number}>}
 */
async function rootsOf(pinned, most, time) {
  const distinct = [...new Map(pinned.map((dataset) => [keyOf(dataset), nameOf(dataset)])).values()];
  /** @type {(Record<Side, Hop[]> & {names: Name[]})[]} */
  const sides = await recall("page/neighbours", time, { datasets: distinct.slice(0, most) });
  const hops = sides.flatMap(({ up, down }) => [...up, ...down]);
  const files = new Map(hops.flatMap((hop) => (hop.file ? [[keyOf(hop.file), hop]] : [])));
  const shown = new Map(sides.flatMap(({ names }) => names.map((name) => [keyOf(name), names[0]])));
  const roots = distinct.map((name, at) => {
    const own = shown.get(keyOf(name)) ?? name;
    const { dataset = own, series } = (at > 0 && files.get(keyOf(own))) || {};
    return { key: keyOf(dataset), dataset, series };
  });
  const asked = new Set(roots.slice(0, most).map(({ key }) => key)).size;
  return { roots: [...new Map(roots.map((root) => [root.key, root])).values()], asked };
}

/**
 * The edges between the nodes. An open side whose neighbours are not all there gets a node that stands for the rest.
 * @param {DatasetNode[]} tables
 * @param {Map<string, SceneNode>} nodes
 */
function join(tables, nodes) {
  /** @type {Map<string, SceneEdge>} */
  const edges = new Map();
  for (const node of tables) {
    for (const [side, state] of Object.entries(node.sides)) {
      /** @type {{key: string}[]} */
      const drawn = state.all.filter(({ key }) => nodes.has(key));
      state.hidden = state.all.length - drawn.length;
      if (state.open && state.hidden) {
        nodes.set(state.handle, { key: state.handle, of: node.key, drawn: drawn.length, total: state.all.length });
        drawn.push({ key: state.handle });
      }
      for (const { key } of drawn) {
        const [from, to] = side === "up" ? [key, node.key] : [node.key, key];
        edges.set(from + to, { from, to });
      }
    }
  }
  return [...edges.values()];
}
