// Small pieces that several views show.

import { h } from "./dom.js";
import { here, toAlert, toDataset, toExposure, toIncident, toJob, toTag } from "./place.js";
import { millis, when } from "./time.js";

/** @param {number} amount */
export const number = (amount) => amount.toLocaleString("en");

/** @type {(amount: number, noun: string) => string} */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {Name} name */
export const keyOf = ({ namespace, name }) => JSON.stringify([namespace, name]);

/** @type {(name: Name) => Name} */
export const nameOf = ({ namespace, name }) => ({ namespace, name });

/** @param {Name} dataset */
export const platform = ({ namespace }) => namespace.split(":")[0];

/** `shop.public.orders` is `["shop.public", "orders"]`. A path is cut at its last slash. @param {string} name */
export function split(name) {
  const at = name.lastIndexOf(name.includes("/") ? "/" : ".");
  return at < 0 || at === name.length - 1 ? ["", name] : [name.slice(0, at), name.slice(at + 1)];
}

/** `schema_drift` is "schema drift". @param {string} kind */
export const words = (kind) => kind.replaceAll("_", " ");

/** @param {string} text */
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

/** Marks, while the clock is in the past, what doesn't follow it. */
export const today = () => Boolean(here().query.at) && badge("as of today", "today");

/** @param {string} state */
export const dot = (state) => h("span.dot", { "data-state": state, title: state, role: "img", "aria-label": state });

/** Where `tellApart` may put a dataset's namespace, in place of `text`. @type {(dataset: Name, text?: string) => HTMLElement} */
export const where = ({ namespace, name }, text = "") => h("i.where", { "data-of": name, "data-in": namespace }, text);

/** Show the namespaces of the tables that share a name. @param {HTMLElement} view */
export function tellApart(view) {
  const places = [.../** @type {NodeListOf<HTMLElement>} */ (view.querySelectorAll(".where"))];
  for (const same of Map.groupBy(places, ({ dataset }) => dataset.of).values()) {
    if (same.every(({ dataset }) => dataset.in === same[0].dataset.in)) continue;
    for (const place of same) place.textContent = place.dataset.in?.replace(/^\w+:\/\//, "") ?? "";
  }
}

/** @param {ColumnName} dataset */
export const datasetLink = (dataset) => [
  h("a", { href: toDataset(dataset), title: dataset.namespace }, dataset.name, dataset.column && `.${dataset.column}`),
  where(dataset),
];

/** @type {(name: string, text?: string, tone?: string) => HTMLElement} */
export const tagLink = (name, text = name, tone = "") => h(`a.badge.tag.${tone}`, { href: toTag({ name }) }, text);

/** @param {Name} job */
export const jobLink = (job) => h("a", { href: toJob(job), title: job.namespace }, job.name);

/** @param {Exposure} exposure */
export const exposureLink = (exposure) => h("a", { href: toExposure(exposure) }, exposure.name);

/** Events choose these addresses, so only the web's own schemes become links. @type {(url: string | undefined, text: string) => Content} */
export const outsideLink = (url, text) =>
  /^https?:\/\//i.test(url ?? "") && h("a.outside", { href: url, target: "_blank", rel: "noreferrer" }, text);

/** @param {Content} text */
export const nothing = (text) => h("p.nothing", text);

/** @type {(left: Content, ...right: Content[]) => HTMLElement} */
export const row = (left, ...right) => h("div.row", h("span.grow", left), right);

/** @param {ColumnName} dataset */
export const datasetRow = (dataset) => row(datasetLink(dataset));

/** @param {Name} job */
export const jobRow = (job) => row(jobLink(job));

/** It may scroll, so the keyboard must reach it. @type {(kind: string, text: string) => HTMLElement} */
export const block = (kind, text) => h(`pre.${kind}`, { tabindex: 0 }, withHiddenMarked(text));

/** @param {string} text */
const withHiddenMarked = (text) =>
  text.split(/(\*\*\*)/).map((part, at) => (at % 2 ? h("mark", { title: "A hidden value" }, part) : part));

/** A run's reason for failing, which unfolds to all of its error. @param {Run} run */
export function errorOf({ error = "", reason }) {
  const lines = (error ?? "").trim().split("\n");
  const first = h("code.error", withHiddenMarked(reason || lines[0]));
  if (lines.join("\n") === first.textContent) return lines[0] && h("p.reason", first);
  const summary = h(
    "summary",
    first,
    " ",
    h("span.dim", `All ${lines.length > 1 ? `${lines.length} lines` : "of it"}`),
  );
  return h("details.reason", summary, block("error", error));
}

/** @type {(kind: Content, title: string, ...more: Content[]) => HTMLElement} */
export const heading = (kind, title, ...more) => h("div.heading", h("div.kind", kind), h("h1", title), more);

/** @param {string[]} names */
export const ownerBadges = (names) => names.map((name) => badge(name, "owner"));

/** For a row whose own view lists them all. @type {(names: string[], most: number) => Content} */
const someOwners = (names, most) => [
  ownerBadges(names.slice(0, most)),
  names.length > most && h("span.dim", `${most} of ${count(names.length, "owner")}`),
];

/** @param {string[]} names */
export const owners = (names) =>
  h("p.badges", h("span.dim", "Owners"), names.length ? ownerBadges(names) : badge("none known"), today());

/** Says so if the clock is before anything was heard of a dataset or job. @param {Subject} subject */
export function notKnownYet({ first_seen }) {
  const { at } = here().query;
  if (!at || !first_seen || first_seen <= millis(at)) return null;
  return h("p.note", "It wasn't known yet at this time. It was first seen ", when(first_seen));
}

/** @param {Change} change */
export function change({ kind, column, before, after, to, muted }) {
  const details = { renamed: `to ${to}`, dropped: to && `renamed to ${to}`, added: after, removed: before };
  const detail = new Map(Object.entries(details)).get(kind) ?? [before, after].filter(Boolean).join(" → ");
  const tone = kind === "added" ? "good" : kind in details ? "breaking" : "warning";
  return h("div.badges", badge(kind, tone), h("code", column), h("span.dim", detail), muted && badge("muted"));
}

/** @param {Run} run */
export function runRow(run) {
  const { job, run_id, state, started_at, ended_at, log_url, wrote, rows } = run;
  const seconds = started_at && ended_at && (millis(ended_at) - millis(started_at)) / 1000;
  const took = seconds && (seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`);
  const written = wrote && state === "COMPLETE" && `wrote ${rows == null ? "it" : count(rows, "row")}`;
  const facts = [state.toLowerCase(), written, took].filter(Boolean).join(" · ");
  return h(
    "div.item",
    { title: `Run ${run_id}` },
    row([dot(state), jobLink(job)]),
    row([h("span.dim", facts), " ", outsideLink(log_url, "log")], when(ended_at ?? started_at)),
    errorOf(run),
  );
}

/** @param {AlertInBrief} alert */
export function alertRow({ id, kind, severity, muted, dataset, summary, at, jobs }) {
  const facts = [words(kind), jobs && `${count(jobs, "job")} affected`, muted && "muted"].filter(Boolean).join(" · ");
  return h(
    "a.entry",
    { href: toAlert(id) },
    badge(severity, muted ? "" : severity),
    h("span.grow", h("b", dataset.name), summary, h("span.badges", h("span.dim", facts), when(at))),
  );
}

/** @param {string} status */
export const statusBadge = (status) => badge(status, { acknowledged: "info", resolved: "good" }[status] ?? "open");

/** @param {IncidentHead & {alerts: number}} incident */
export function incidentRow({ id, status, severity, muted, title, owners, opened_at, alerts }) {
  const facts = [
    statusBadge(status),
    muted && badge("muted"),
    someOwners(owners, 3),
    h("span.dim", count(alerts, "alert")),
  ];
  return h(
    "a.entry",
    { href: toIncident(id) },
    badge(severity, muted || status === "resolved" ? "" : severity),
    h("span.grow", h("b", title), h("span.badges", facts, when(opened_at))),
  );
}

/** @param {Match} found */
export function matchRow(found) {
  const href = ({ job: toJob, tag: toTag, exposure: toExposure }[found.kind] ?? toDataset)(found);
  const within = [found.column && found.name, found.namespace ?? found.url].filter(Boolean).join(" · ");
  const gone = found.gone && badge({ job: "retired", column: "removed" }[found.kind] ?? "dropped", "warning");
  return h(
    "a.entry",
    { href },
    badge(found.type || found.kind),
    h("span.grow", h("b", found.column ?? found.name), h("span.dim", within)),
    gone,
  );
}
