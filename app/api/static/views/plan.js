// An incident's recovery plan: what remains to be restored and run again, and what the gate holds meanwhile.

import { h } from "../dom.js";
import { listOf } from "../list.js";
import { badge, block, datasetLink, datasetRow, jobLink, jobRow, ownerBadges, row } from "../parts.js";
import { recallIfSoon } from "../slow.js";

/** @type {Record<string, string>} */
const TONES = { ready: "good", running: "info", failed: "breaking" };
const SIZE = 10;

/** @param {Incident} incident */
export async function planOf({ id, status }) {
  /** @type {Plan | Error | undefined} */
  const plan = await recallIfSoon("wakeline/v1/recover", { name: id });
  if (!plan) return h("p.dim", "Working out its recovery plan…");
  if (plan instanceof Error) return h("p.note", `Its recovery plan can't be shown. ${plan.message}`);
  const { restore, rerun, held, datasets, complete, notes } = plan;
  const isEmpty = !restore.length && !rerun.length;
  if (isEmpty && status === "resolved") return null;
  return h(
    "section.plan",
    h("h2", "Recovery plan"),
    isEmpty && h("p.dim", "Nothing is known to need restoring or running again."),
    !complete && h("p.note", "This may not be all."),
    listOf("notes", notes, (note) => h("p.note", note), { size: 3 }),
    listOf("restores", restore, restoreItem, { size: SIZE }),
    listOf("reruns", rerun, rerunItem, { size: SIZE, textOf: ({ job }) => job.name }),
    rerun.some(({ task }) => task) &&
      h("p.dim", "To have Airflow run it: ", h("code", `wakeline recover ${id} --apply`)),
    listOf("held", held, jobRow, { title: "Held at the gate", size: SIZE }),
    listOf("spoiled", datasets, datasetRow, { title: "Spoiled or stale until then", size: 5 }),
  );
}

/** @param {Restore} table */
const restoreItem = (table) =>
  h(
    "div.item",
    row([h("b", "Restore "), datasetLink(table)], badge(`to v${table.version}`)),
    h("div.dim", table.reason),
    block("sql", table.statement),
  );

/** @param {Rerun} rerun */
const rerunItem = ({ step, job, state, owners, reason, run_id, task }) =>
  h(
    "div.item",
    row([h("b", `Step ${step} `), jobLink(job)], badge(state, TONES[state])),
    h("div.badges", ownerBadges(owners), h("span.dim", run_id ? `Run ${task?.dag_run_id ?? run_id}` : "A new run")),
    h("div.dim", reason),
  );
