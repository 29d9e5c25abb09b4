// Lists what an alert, an incident or a proposed change reaches.

import { h } from "../dom.js";
import { filterChoice, listOf } from "../list.js";
import { badge, datasetRow, dot, errorOf, jobLink, keyOf, nothing, outsideLink, ownerBadges, row } from "../parts.js";
import { here } from "../place.js";
import { when } from "../time.js";

/** The worst first. An alert of the first release has no effects. @type {Map<string | undefined, [string, string]>} */
const EFFECTS = new Map([
  ["fails", ["fails", "breaking"]],
  ["unknown", ["may fail", "warning"]],
  ["stale", ["stale", "warning"]],
  ["changes", ["output changes", "info"]],
  [undefined, ["affected", ""]],
]);
const SIZE = 10;

/** `runs` are the jobs' latest. @type {(impact: Impact, runs?: Run[], afterJobs?: Content) => Content} */
export function impactLists(impact, runs = [], afterJobs = null) {
  const { owner } = here().query;
  const latest = new Map(runs.map((run) => [keyOf(run.job), run]));
  const owners = [...new Set(impact.jobs.flatMap((job) => job.owners))].sort();
  const jobs = [...EFFECTS.keys()]
    .flatMap((effect) => impact.jobs.filter((job) => job.effect === effect))
    .filter((job) => !owner || job.owners.includes(owner))
    .toSorted((a, b) => Number(Boolean(latest.get(keyOf(a))?.mended)) - Number(Boolean(latest.get(keyOf(b))?.mended)));
  /** @param {ColumnName} one */
  const textOf = ({ name, column = "" }) => `${name}.${column}`;
  /** @param {Impact["exposures"][number]} exposure */
  const exposure = ({ name, url, type, owners }) =>
    h("div.item", row([name, " ", outsideLink(url, type)]), h("div.badges", ownerBadges(owners)));
  return [
    !impact.complete && h("p.note", "This is not complete. ", impact.note ?? "More may be affected than is listed."),
    impact.complete && impact.note && h("p.note", impact.note),
    impact.jobs.length
      ? listOf("jobs", jobs, (job) => jobItem(job, latest.get(keyOf(job))), {
          title: "Jobs affected",
          empty: "None of this owner's.",
          size: SIZE,
          textOf,
          choice: (owner || owners.length > 1) && filterChoice("owner", "Owner", owners),
        })
      : nothing("No job is known to be affected."),
    impact.unseen?.total ? h("p.note", unseenNote(impact.unseen.total)) : null,
    afterJobs,
    listOf("exposures", impact.exposures, exposure, { title: "Exposures", size: SIZE }),
    listOf("columns affected", impact.columns, datasetRow, { title: "Columns affected", size: SIZE, textOf }),
    listOf("datasets", impact.datasets, datasetRow, { title: "Datasets affected", size: SIZE, textOf }),
    listOf("possibly", impact.possibly, datasetRow, { title: "Possibly affected", size: SIZE, textOf }),
  ];
}

/** @param {number} total */
function unseenNote(total) {
  const jobs = total === 1 ? "1 job runs code and reports" : `${total.toLocaleString()} jobs run code and report`;
  return `${jobs} no tables, so could not be checked.`;
}

/** @type {(job: AffectedJob, run?: Run) => HTMLElement} */
function jobItem(job, run) {
  const [effect, tone] = EFFECTS.get(job.effect) ?? [String(job.effect), ""];
  return h(
    "div.item",
    row([jobLink(job), " ", outsideLink(job.source_url, "source")]),
    h(
      "div.badges",
      run?.mended ? badge("has succeeded since", "good") : badge(effect, tone),
      job.owners.length ? ownerBadges(job.owners) : badge("no known owner"),
    ),
    job.reason && h("div.dim", run?.mended && "At the time, ", job.reason),
    run &&
      row(
        [dot(run.state), h("span.dim", `Last run: ${run.state.toLowerCase()}`), " ", outsideLink(run.log_url, "log")],
        when(run.ended_at ?? run.started_at),
      ),
    run && errorOf(run),
  );
}
