// A tag: the columns that its data reaches, and the tables that it may reach.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { drawStage, legend } from "../graph/draw.js";
import { sceneOf } from "../graph/scene.js";
import { listOf } from "../list.js";
import { count, datasetLink, datasetRow, heading, keyOf, row } from "../parts.js";
import { notice } from "./notices.js";

/** @param {ColumnName} one */
const textOf = ({ name, column = "" }) => `${name}.${column}`;

/** @type {(place: Place) => Promise<View>} */
export async function tagView({ query: { name = "" } }) {
  /** @type {{columns: TaggedColumn[], possibly: Name[], truncated: boolean}} */
  const { columns: found, possibly, truncated } = await recall("wakeline/v1/tags/trace", { tag: name });
  if (!found.length && !possibly.length) return notice(`Nothing has the tag “${name}”`);
  const columns = found.toSorted((a, b) => a.steps - b.steps);
  const byTable = Map.groupBy(columns, keyOf);
  const maybe = new Set(possibly.map(keyOf));
  /** @type {(key: string) => Look} */
  const lookOf = (key) => {
    const own = byTable.get(key);
    if (!own) return { tone: maybe.has(key) ? "maybe" : "faded" };
    return { tone: own[0].steps ? "hit" : "hit.origin", lit: new Set(own.map(({ column }) => column)) };
  };
  const { stage, shown } = drawStage(await sceneOf([...columns, ...possibly], {}, []), {
    subject: `tag ${name}`,
    lookOf,
    links: columns.flatMap(({ path, steps }) => (steps ? [[path[path.length - 2], path[path.length - 1]]] : [])),
    tone: "following",
    caption: [legend("origin", "tagged"), legend("hit", "reached"), legend("maybe", "possibly")],
  });
  const lists = [
    truncated && h("p.note", "This is not complete. The tag reaches more than can be listed."),
    listOf("columns", columns, columnItem, { title: "Columns that it reaches", textOf }),
    listOf("possibly", possibly, datasetRow, { title: "Possibly reached: no column lineage says", textOf }),
  ];
  return { title: name, content: [h("div.panel.first", heading("Tag", name), h("div.tab", lists)), stage], shown };
}

/** @param {TaggedColumn} column */
function columnItem(column) {
  const { sources, path, steps } = column;
  const way = path.slice(0, -1).map(({ name, column }) => `${name.match(/([^./]+[./])?[^./]*$/)?.[0]}.${column}`);
  const skipped = steps - way.length;
  if (skipped > 0) way.splice(1, 0, count(skipped, "more step"));
  const how = steps ? `From ${way.join(" → ")}` : `Tagged by ${sources.join(", ")}`;
  return h("div.item", row(datasetLink(column)), h("div.dim", how));
}
