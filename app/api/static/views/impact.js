// Lists what an alert, an incident or a proposed change reaches.

import { h } from "../dom.js";
import { filterChoice, listOf } from "../list.js";
import {
  badge,
  datasetRow,
  dot,
  errorOf,
  exposureLink,
  jobLink,
  keyOf,
  nothing,
  number,
  outsideLink,
  ownerBadges,
  row,
} from "../parts.js";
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
    unseenNote(impact.unseen),
    afterJobs,
    listOf("exposures", impact.exposures, exposureItem, { title: "Exposures", size: SIZE }),
    listOf("columns affected", impact.columns, datasetRow, { title: "Columns affected", size: SIZE, textOf }),
    listOf("datasets", impact.datasets, datasetRow, { title: "Datasets affected", size: SIZE, textOf }),
    listOf("possibly", impact.possibly, datasetRow, { title: "Possibly affected", size: SIZE, textOf }),
  ];
}

/** @param {Unseen} [unseen] */
export function unseenNote(unseen) {
  if (!unseen?.total) return null;
  const { total, jobs } = unseen;
  const which = total === 1 ? "1 job runs code and reports" : `${number(total)} jobs run code and report`;
  return h(
    "details.note.unseen",
    h("summary", `${which} no tables, so could not be checked.`),
    listOf("unseen", jobs, (job) => row(jobLink(job), ownerBadges(job.owners)), { size: SIZE }),
    jobs.length < total && h("p.dim", `Only the first ${jobs.length} are listed.`),
  );
}

/** @param {Exposure} exposure */
export const exposureItem = (exposure) =>
  h(
    "div.item",
    row([exposureLink(exposure), " ", outsideLink(exposure.url, "open")], badge(exposure.type)),
    h("div.badges", ownerBadges(exposure.owners ?? [])),
    exposure.charts?.length ? h("div.dim", `Through ${exposure.charts.join(", ")}`) : null,
  );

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
