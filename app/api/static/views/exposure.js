// A dashboard or another exposure: its charts, and the tables that it shows.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { drawStage } from "../graph/draw.js";
import { exposureKey, sceneOf } from "../graph/scene.js";
import { listOf, textOf } from "../list.js";
import { datasetRow, heading, jobRow, outsideLink, owners } from "../parts.js";

/** @type {(place: Place) => Promise<View>} */
export async function exposureView({ query: { name = "", url } }) {
  /** @type {Omit<Exposure, "charts"> & {charts: Name[], reads: Name[]}} */
  const { charts, reads, ...exposure } = await recall("page/exposure", { name, url });
  const key = exposureKey(exposure);
  const scene = await sceneOf(reads, {}, ["up"], { key, exposure });
  const { stage, shown } = drawStage(scene, { subject: key, lookOf: (one) => ({ tone: one === key ? "root" : "" }) });
  const top = heading(
    exposure.type || "Exposure",
    name,
    h("p", outsideLink(url, "Open it")),
    owners(exposure.owners ?? []),
  );
  const lists = [
    listOf("charts", charts, jobRow, { title: "Charts", textOf }),
    listOf("inputs", reads, datasetRow, { title: "Reads", empty: "No known table.", textOf }),
  ];
  return { title: name, content: [h("div.panel.first", top, h("div.tab", lists)), stage], shown };
}
