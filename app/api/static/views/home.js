// The views that are lists: incidents beside an overview, alerts, and a search's matches.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { fetchPart, filterChoice, filterField, list } from "../list.js";
import { alertRow, badge, incidentRow, matchRow, number, platform, runRow, words } from "../parts.js";
import { changed, toDataset } from "../place.js";
import { NO_MATCH } from "../search.js";
import { notice } from "./notices.js";

const KINDS = ["schema_drift", "failure", "freshness", "volume", "quality", "integrity"];
/** While a year is being typed it is 2, 20 and 202. Those are out of range, so they filter nothing. */
const DATE = { type: "date", min: "1970-01-01", max: "9999-12-31" };
const STATUSES = ["unresolved", "open", "acknowledged", "resolved"];

/** @type {(place: Place) => Promise<View>} */
export async function homeView({ query }) {
  const wanted = { ...filtersOf(query), status: query.status };
  const [overview, incidents, failures, connected, owners] = await Promise.all([
    recall("page/overview"),
    fetchPart("incidents", "page/incidents", wanted),
    fetchPart("failures", "page/runs", { of: "failures", since: "7d" }, 3),
    fetchPart("datasets", "page/datasets", {}, 6),
    recall("page/owners"),
  ]);
  if (!overview.datasets && !overview.jobs) return welcome();
  const figures = ["datasets", "columns", "jobs", "runs"].map((noun) =>
    h("div", h("b", number(overview[noun])), h("span.dim", noun)),
  );
  const status = filterChoice("status", "Status", STATUSES, (one) => one.replace(/^un/, "not "));
  const empty = Object.values(wanted).some(Boolean) ? "No incident fits these filters." : "No incidents so far.";
  const content = h(
    "div.sheet.halves",
    h("div", h("h1", "Incidents"), filters(owners, status), list(incidents, incidentRow, { empty })),
    h(
      "div",
      h("div.figures", figures),
      list(failures, runRow, { title: "Failed runs of the last week", empty: "None." }),
      list(connected, connectedRow, { title: "Best-connected datasets" }),
    ),
  );
  return { content };
}

/** @param {Name & Record<Side, number>} dataset */
const connectedRow = (dataset) =>
  h(
    "a.entry",
    { href: toDataset(dataset) },
    badge(platform(dataset)),
    h("span.grow", dataset.name),
    h("span.dim", `${number(dataset.up)} in · ${number(dataset.down)} out`),
  );

function welcome() {
  const commands = `# point OpenLineage's HTTP transport here\nOPENLINEAGE_URL=${new URL(".", location.href)}\n
# or send captured events\nwakeline send events.jsonl`;
  return notice("No lineage yet", h("p", "It shows here once a job reports."), h("pre.commands", commands));
}

/** @type {(place: Place) => Promise<View>} */
export async function alertsView({ query }) {
  const wanted = { ...filtersOf(query), severity: query.severity, after: query.after };
  const [alerts, owners] = await Promise.all([fetchPart("alerts", "page/alerts", wanted, 50), recall("page/owners")]);
  const severity = filterChoice("severity", "Severity", ["warning", "breaking"], (least) => `at least ${least}`);
  const onlyNew =
    query.after && h("p.note", "These are the new ones. ", h("a", { href: changed({ after: null }) }, "Show all"));
  const empty = Object.values(wanted).some(Boolean) ? "No alert fits these filters." : "No alerts so far.";
  const content = h(
    "div.sheet",
    h("h1", "Alerts"),
    filters(owners, severity),
    onlyNew,
    list(alerts, alertRow, { empty }),
  );
  return { title: "Alerts", content };
}

/** @type {(place: Place) => Promise<View>} */
export async function searchView({ query: { q = "" } }) {
  const found = await fetchPart("matches", "page/search", { q: q || " " }, 50);
  return {
    title: q,
    content: h("div.sheet", h("h1", `Matches for “${q}”`), list(found, matchRow, { empty: NO_MATCH })),
  };
}

/** The last day is included. @param {Query} query */
const filtersOf = ({ owner, dataset, kind, since, until }) => ({
  owner,
  dataset,
  kind,
  since,
  until: until && `${until}T23:59:59.999999Z`,
});

/** @type {(owners: string[], first: Content) => HTMLElement} */
const filters = (owners, first) =>
  h(
    "div.filters",
    first,
    filterChoice("owner", "Owner", owners),
    filterChoice("kind", "Kind", KINDS, words),
    filterField("dataset", { placeholder: "Dataset", "aria-label": "Dataset" }),
    h("label", "From", filterField("since", DATE)),
    h("label", "To", filterField("until", DATE)),
  );
