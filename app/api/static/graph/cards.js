// The boxes of the graph. Their sizes are worked out here, so that layout needs no measuring.

import { h } from "../dom.js";
import { badge, dot, keyOf, number, platform, split, where } from "../parts.js";
import { changed, here, toDataset, toExposure, toJob } from "../place.js";

export const HEAD = 50;
export const ROW = 24;
const WIDTH = 196;
const WIDEST = 360;
const LETTER = 9;
const ENDING = 12; // letters of a name that are never cut
const FOOT = 26;
const ROWS = 10;

/** @type {(node: SceneNode, look: Look) => Card} */
export function cardOf(node, look) {
  if ("hops" in node) return datasetCard(node, look);
  const small = { width: WIDTH, height: 32, rows: [] };
  if ("of" in node) {
    const attributes = {
      href: changed({ more: [...here().more, node.key] }),
      "data-anchor": node.of,
      "data-focus": `more ${node.key}`,
    };
    return {
      ...small,
      element: h("a.card.folded", attributes, `${number(node.drawn)} of ${number(node.total)}. Show more`),
    };
  }
  const { exposure, state } = node;
  const job = /** @type {Name} */ (node.job);
  const type = exposure ? exposure.type || "exposure" : node.type;
  const attributes = { href: exposure ? toExposure(exposure) : toJob(job), title: (exposure ?? job).name };
  const content = type ? [h("i", type), h("span.start", attributes.title)] : [dot(state ?? "UNKNOWN"), jobName(job)];
  const width = type ? Math.min(WIDEST, Math.max(WIDTH, 100 + 7 * attributes.title.length)) : WIDTH;
  return { ...small, width, element: h(`a.card.reader.${look.tone ?? ""}`, attributes, content) };
}

/** @type {(node: DatasetNode, look: Look) => Card} */
function datasetCard(node, { tone = "", columns = [], lit = new Set() }) {
  const { dataset } = node;
  const all = [...new Set([...columns, ...lit])];
  const kept = new Set([...new Set([...lit, ...columns])].slice(0, all.length > ROWS + 1 ? ROWS : undefined));
  const rows = all.filter((column) => kept.has(column));
  const isCut = rows.length < all.length;
  const writers = [
    ...new Map(node.hops.up.flatMap(({ job, state }) => (job ? [[keyOf(job), { job, state }]] : []))).values(),
  ];
  const [prefix, last] = split(node.series ?? dataset.name);
  const element = h(
    `div.card.${tone}`,
    { "data-name": dataset.name },
    h(
      "a.head",
      { href: toDataset(dataset), title: node.names.map(({ namespace, name }) => `${name} (${namespace})`).join("\n") },
      h("b", h("span", last.slice(0, -ENDING)), last.slice(-ENDING)),
      h("span", where(dataset, platform(dataset)), tail(prefix), node.muted && badge("muted")),
    ),
    rows.map((column) => columnRow(node, column, lit.has(column))),
    isCut && h("a.column.dim", { href: toDataset(dataset) }, `${rows.length} of ${number(all.length)} columns`),
    writers.length > 0 && footer(dataset, writers),
    Object.entries(node.sides).map(([side, state]) => handle(node, side, state)),
  );
  const width = Math.min(WIDEST, Math.max(WIDTH, 28 + LETTER * last.length));
  return { element, rows, width, height: HEAD + ROW * (rows.length + Number(isCut)) + (writers.length && FOOT) };
}

/** Long names lose their beginning, which says least. @param {string} text */
const tail = (text) => h("span.tail", h("bdi", text));

/** The last words of a dbt job's name are the same for every model, so they give way first. @param {Name} job */
const jobName = ({ name }) => tail(name.replace(/(\.build)?\.run$/, ""));

/** @type {(node: DatasetNode, column: string, isLit: boolean) => HTMLElement} */
function columnRow({ dataset, names }, column, isLit) {
  const { view, query } = here();
  const isChosen = view === "dataset" && query.column === column && names.some(({ name }) => name === query.name);
  const href = isChosen ? changed({ column: null }) : toDataset({ ...dataset, column });
  return h(
    `a.column.${isLit ? "lit" : ""}`,
    { href, title: column, "data-focus": `${keyOf(dataset)}.${column}` },
    column,
  );
}

/** @type {(dataset: Name, writers: {job: Name, state?: string}[]) => HTMLElement} */
function footer(dataset, writers) {
  const { job, state } = writers.find((writer) => writer.state === "FAIL") ?? writers[0];
  const all =
    writers.length > 1 && h("a", { href: `${toDataset(dataset)}&tab=links` }, `1 of ${number(writers.length)}`);
  return h("div.foot", h("a", { href: toJob(job), title: job.name }, dot(state ?? "UNKNOWN"), jobName(job)), all);
}

/** @type {(node: DatasetNode, side: string, state: SideState) => Content} */
function handle(node, side, { handle, open, all, hidden }) {
  if (!all.length || !(open || hidden)) return null;
  const { flip } = here();
  const href = changed({ flip: flip.includes(handle) ? flip.filter((one) => one !== handle) : [...flip, handle] });
  const label = `${open ? "Hide" : "Show"} ${side}stream of ${node.dataset.name}`;
  const attributes = { href, title: label, "aria-label": label, "data-anchor": node.key, "data-focus": handle };
  return h(`a.handle.${side}.${open ? "open" : ""}`, attributes, open ? "−" : `+${hidden}`);
}
