// An alert or an incident: what it reaches, on the lineage that was in force just before it.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { drawStage, legend } from "../graph/draw.js";
import { exposureKey, jobKey, sceneOf } from "../graph/scene.js";
import { trailOf } from "../graph/trail.js";
import { fetchPart, list, listOf } from "../list.js";
import {
  alertRow,
  badge,
  change,
  datasetLink,
  heading,
  jobLink,
  keyOf,
  ownerBadges,
  statusBadge,
  words,
} from "../parts.js";
import { toIncident } from "../place.js";
import { millis, utc, when } from "../time.js";
import { actions } from "./actions.js";
import { impactLists } from "./impact.js";
import { planOf } from "./plan.js";

/** @type {(place: Place) => Promise<View>} */
export async function alertView({ id }) {
  /** @type {{alert: Alert, runs: Run[]}} */
  const { alert, runs } = await recall("page/alert", { id });
  const { severity, kind, muted, dataset, impact } = alert;
  const top = heading(
    [badge(severity, severity), words(kind), muted && badge("muted")],
    dataset.name,
    ownersOf(alert),
    h("p", h("a", { href: toIncident(alert.incident) }, "Open its incident")),
  );
  return withGraph(alert, alert.summary, top, [causeOf(alert), impactLists(impact, runs)]);
}

/** @type {(place: Place) => Promise<View>} */
export async function incidentView({ id }) {
  /** @type {{incident: Incident, alert: Alert, runs: Run[]}} */
  const { incident, alert, runs } = await recall("page/incident", { id });
  const { severity, status, muted, title, opened_at, resolved_at } = incident;
  const [alerts, plan] = await Promise.all([
    fetchPart("alerts", "page/alerts", { incident: incident.id }, 10),
    planOf(incident),
  ]);
  const top = heading(
    ["Incident", badge(severity, severity), statusBadge(status), muted && badge("muted")],
    title,
    h("p.dim", "Opened ", when(opened_at), resolved_at && [h("br"), "Resolved ", when(resolved_at)]),
    ownersOf(incident),
    await actions(incident, alert),
  );
  const timeline = list(alerts, alertRow, { title: "Alerts, oldest first" });
  return withGraph(alert, title, top, [causeOf(alert), impactLists(alert.impact, runs, [plan, timeline])]);
}

/** @param {{owners: string[]}} found */
const ownersOf = ({ owners }) =>
  h(
    "div.owners",
    h("span.dim", "Owners"),
    listOf("owners", owners, (owner) => ownerBadges([owner]), { size: 12 }) ?? badge("none known"),
  );

/** The changes that a job is said to break on come first, so that a cut keeps them. @param {Alert} alert */
function worstFirst({ changes, impact }) {
  const named = new Set(impact.jobs.flatMap(({ reason = "" }) => reason.toLowerCase().split(/[^\p{L}\p{N}_$]+/u)));
  /** @param {Change} change */
  const rank = ({ kind, column = "" }) => (named.has(column.toLowerCase()) ? 0 : kind === "added" ? 2 : 1);
  return changes.toSorted((a, b) => rank(a) - rank(b));
}

/** @param {Alert} alert */
function causeOf(alert) {
  const { dataset, summary, changes, at, seen_by: seen } = alert;
  return h(
    "section",
    h("h2", "Cause"),
    h("p", datasetLink(dataset)),
    changes.length ? listOf("changes", worstFirst(alert), change, { size: 5 }) : h("p", summary),
    h("p.dim", "Seen by ", seen.job ? jobLink(seen.job) : seen.source, h("br"), when(at)),
  );
}

/** @type {(alert: Alert, title: string, top: Content, lists: Content) => Promise<View>} */
async function withGraph(alert, title, top, lists) {
  const { dataset, impact } = alert;
  const at = new Date(millis(alert.at) - 1).toISOString();
  const columns = worstFirst(alert).flatMap(({ kind, column }) => (column && kind !== "added" ? [column] : []));
  const [trail, affected] = await Promise.all([trailOf(dataset, columns, at, ["down"]), mostAffected(alert, at)]);
  const scene = await sceneOf([dataset, ...affected], { at, states_now: true }, ["down"]);
  const tones = new Map();
  for (const one of impact.possibly) tones.set(keyOf(one), "maybe");
  const hit = [...impact.datasets.map(keyOf), ...impact.jobs.map(jobKey), ...impact.exposures.map(exposureKey)];
  for (const key of hit) tones.set(key, "hit");
  tones.set(keyOf(dataset), "hit.origin");
  const { stage, shown } = drawStage(scene, {
    subject: alert.id,
    lookOf: (key) => ({ tone: tones.get(key) ?? "faded", lit: trail.lit.get(key) }),
    links: trail.links,
    tone: alert.severity,
    caption: [
      legend("origin", "the cause"),
      legend("hit", "affected"),
      legend("maybe", "possibly"),
      h("span.dim", `Lineage just before ${utc(alert.at)} UTC; jobs' states are today's`),
    ],
  });
  return { title, content: [h("div.panel.first", top, h("div.tab", lists)), stage], shown };
}

/** The outputs of jobs that fail, and then the nearest. @param {Alert} alert @param {string} at */
async function mostAffected({ dataset, impact }, at) {
  /** @type {{edges: {target?: Name, job?: Name}[]}} */
  const { edges } = await recall("wakeline/v1/downstream", { ...dataset, at }).catch((refusal) => {
    if (refusal.status !== 404) throw refusal;
    return { edges: [] }; // the table has been forgotten
  });
  const failing = new Set(impact.jobs.filter(({ effect }) => effect === "fails").map(keyOf));
  const ordered = [...edges.filter(({ job }) => job && failing.has(keyOf(job))), ...edges];
  const affected = [...impact.datasets, ...impact.possibly];
  const keys = new Set(affected.map(keyOf));
  return [...ordered.flatMap(({ target }) => (target && keys.has(keyOf(target)) ? [target] : [])), ...affected];
}
