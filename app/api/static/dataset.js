// A dataset: its lineage, with one column's path if one is chosen.

import { recall } from "./api.js";
import { clock } from "./clock.js";
import { h } from "./dom.js";
import { drawGraph } from "./graph.js";
import { datasetPanel } from "./panel.js";
import { count, split } from "./parts.js";
import { changed } from "./place.js";
import { keyOf, sceneOf } from "./scene.js";
import { trailOf } from "./trail.js";

export async function datasetView({ query }) {
  const { column, at } = query;
  const dataset = await recall("page/dataset", { namespace: query.namespace, name: query.name ?? "" });
  const name = { namespace: dataset.namespace, name: dataset.name };
  const trail = await trailOf(name, column ? [column] : [], at, ["upstream", "downstream"]);
  const scene = await sceneOf([name, ...trail.datasets], query);
  const columns = [...new Set(dataset.columns.filter(({ dropped }) => !dropped).map((one) => one.name))];
  const lookOf = ({ key }) => {
    const lit = trail.lit.get(key);
    return key === keyOf(name) ? { tone: "root", columns, lit } : { tone: column && !lit ? "faded" : "", lit };
  };
  const subject = JSON.stringify([name, column, at]);
  const { element, shown } = drawGraph(scene, { subject, lookOf, links: trail.links, tone: column ? "following" : "" });
  const caption = column && h(
    "div.caption.float",
    h("code", column),
    trail.links.length ? `passes through ${count(trail.datasets.length, "dataset")}` : "has no column lineage reported",
    (trail.cut || scene.cut) && ", of which some are not drawn",
    h("a", { href: changed({ column: null }) }, "Clear"),
  );
  const panel = await datasetPanel(dataset, scene.nodes[0], query);
  const stage = h("div.stage", element, caption, clock(at, dataset.runs));
  return { title: split(dataset.name)[1], content: [stage, panel], shown };
}
