// A job: what it and its children read and write, what its SQL or Python needs, and its runs.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { clock } from "../graph/clock.js";
import { drawStage } from "../graph/draw.js";
import { exposureKey, jobKey, sceneOf } from "../graph/scene.js";
import { fetchPart, list, listOf, textOf } from "../list.js";
import {
  badge,
  block,
  datasetLink,
  datasetRow,
  heading,
  jobRow,
  keyOf,
  notKnownYet,
  outsideLink,
  owners,
  row,
  runRow,
  today,
} from "../parts.js";
import { toDataset } from "../place.js";
import { when } from "../time.js";
import { exposureItem } from "./impact.js";
import { mutesInHeading, mutesOf } from "./mutes.js";
import { withFound } from "./notices.js";

/** @param {Place} place */
export const jobView = ({ query }) => withFound("Job", query, (name) => viewOf(name, query));

/** @type {(name: Name, query: Query) => Promise<View>} */
async function viewOf(name, { at }) {
  /** @type {[Job, Part<Run>, Mute[]]} */
  const [job, runs, mutes] = await Promise.all([
    recall("page/job", { ...name, at }),
    fetchPart("runs", "page/runs", { of: "job", ...name, at }, 10),
    mutesOf("job", name),
  ]);
  const scene = await sceneOf([...job.writes, ...job.reads], { at });
  const own = new Set([jobKey(job), ...job.writes.map(keyOf), ...job.exposures.map(exposureKey)]);
  const { stage, shown } = drawStage(scene, {
    subject: jobKey(job) + at,
    lookOf: (key) => ({ tone: own.has(key) ? "root" : "" }),
    caption: !scene.nodes.length && (at ? "It had no lineage at this time." : "It has no current lineage."),
    clock: clock(job.ends),
  });
  const top = heading(
    [
      job.type ?? "Job",
      job.integration && badge(job.integration.toLowerCase()),
      job.retired && [badge("retired", "warning"), today()],
    ],
    job.name,
    h("p.mono", job.namespace),
    notKnownYet(job),
    h("p", job.description, " ", outsideLink(job.source_url, "Source")),
    owners(job.owners ?? []),
    mutesInHeading(mutes),
  );
  const lists = [
    listOf("parents", job.parents, jobRow, { title: ["Part of", today()] }),
    listOf("exposures", job.exposures, exposureItem, { title: ["Shown in", today()], size: 10 }),
    listOf("outputs", job.writes, datasetRow, { title: "Writes", size: 10, textOf }),
    listOf("inputs", job.reads, datasetRow, { title: "Reads", size: 10, textOf }),
    listOf("children", job.children, jobRow, { title: ["Children", today()], size: 10, textOf }),
    codeOf(job, at),
    list(runs, runRow, { title: "Runs" }),
  ];
  return { title: job.name, content: [h("div.panel", top, h("div.tab", lists)), stage], shown };
}

/** @param {string} sql */
const sqlText = (sql) => [
  block("sql", sql),
  sql.includes("***") && h("p.dim", h("mark", "***"), " is a hidden value."),
];

/** @type {(job: Job, at?: string) => Content} */
function codeOf({ sql, understood }, at) {
  if (!understood) return sql && h("section", h("h2", "SQL", today()), sqlText(sql));
  const { python, text, tables, problems } = understood;
  /** @param {SqlTable} table */
  const draw = ({ dataset, needs, star }) => {
    const columns = needs.map(([column, place]) =>
      h(
        "span.need",
        h("a", { href: toDataset({ ...dataset, column }) }, h("code", column)),
        place && h("span.dim", place),
      ),
    );
    const none = !needs.length && !star && h("span.dim", "no column by name");
    return h(
      "div.item",
      row(datasetLink(dataset)),
      h(
        "div.badges",
        columns,
        none,
        star && h("span.dim", python ? "and passes columns on" : "and copies what * gives"),
      ),
    );
  };
  return [
    listOf("tables", tables, draw, {
      title: python ? "It was seen to read and need" : "Its SQL reads and needs",
      empty: "No known table.",
      size: 10,
    }),
    listOf("problems", problems, (problem) => h("p.note", problem), {
      title: python ? "Not seen" : "Not understood",
      size: 5,
    }),
    h("p.dim", "From its run of ", when(understood.at)),
    text && h("section", h("h2", "SQL"), sqlText((!at && sql) || text)),
  ];
}
