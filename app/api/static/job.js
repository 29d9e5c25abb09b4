// A job: what it and its children read and write, and its runs.

import { recall } from "./api.js";
import { clock } from "./clock.js";
import { h } from "./dom.js";
import { drawGraph } from "./graph.js";
import { badge, datasetLink, heading, jobLink, outsideLink, owners, row, run, section } from "./parts.js";
import { keyOf, sceneOf } from "./scene.js";

export async function jobView({ query }) {
  const job = await recall("page/job", { namespace: query.namespace, name: query.name ?? "" });
  const runs = await recall("wakeline/v1/runs", { namespace: job.namespace, job: job.name, limit: 50 });
  const scene = await sceneOf(job.datasets, query);
  const own = new Set([`job${keyOf(job)}`, ...job.datasets.filter(({ use }) => use === "WRITES").map(keyOf)]);
  const lookOf = ({ key }) => ({ tone: own.has(key) ? "root" : "" });
  const { element, shown } = drawGraph(scene, { subject: `job${keyOf(job)}${query.at}`, lookOf });
  const caption = job.datasets.length ? scene.cut && "Not all of its datasets are drawn." : "It has no current lineage.";
  const panel = h(
    "aside",
    heading(
      ["Job", job.integration && badge(job.integration.toLowerCase()), job.retired && badge("retired", "warning")],
      job,
      h("p", job.description, " ", outsideLink(job.source_url, "Source")),
      owners(job.owners ?? []),
    ),
    h(
      "div.tab",
      section("Part of", job.parents.map((parent) => row(jobLink(parent)))),
      section("Datasets", job.datasets.map((dataset) => row(datasetLink(dataset), badge(dataset.use.toLowerCase())))),
      section("Children", job.children.map((child) => row(jobLink(child)))),
      job.sql && h("section", h("h3", "SQL"), h("pre.sql", job.sql)),
      section("Latest runs", runs.map((one) => run(one))),
    ),
  );
  const stage = h("div.stage", element, caption && h("div.caption.float", caption), clock(query.at, runs));
  return { title: job.name, content: [stage, panel], shown };
}
