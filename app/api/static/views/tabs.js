// The tabs beside a dataset's graph.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { fetchPart, list, listOf, textOf } from "../list.js";
import {
  alertRow,
  badge,
  change,
  count,
  datasetLink,
  datasetRow,
  dot,
  exposureLink,
  incidentRow,
  jobLink,
  nothing,
  row,
  runRow,
  split,
  tagLink,
  today,
  words,
} from "../parts.js";
import { changed, here } from "../place.js";
import { recallIfSoon } from "../slow.js";
import { when } from "../time.js";
import { impactLists, unseenNote } from "./impact.js";
import { updatesPlot } from "./plot.js";

/** @typedef {{name: Name, dataset: Dataset, column?: string, trail: Trail, node: DatasetNode, at?: string}} Shown */

/** @type {Map<string, (shown: Shown) => Content | Promise<Content>>} */
const TABS = new Map(Object.entries({ columns, incidents, updates, links, runs, history, quality, why }));

/** @param {Check} check */
const isFailing = ({ statuses }) => statuses[0] === "fail";

/** @param {Shown} shown */
export async function tabsOf(shown) {
  const { tab = "" } = here().query;
  const chosen = TABS.has(tab) ? tab : "columns";
  const open = await recall("page/incidents", { ...shown.name, status: "unresolved", limit: 1 });
  const troubled = [open.total && !shown.at && "incidents", shown.dataset.checks.some(isFailing) && "quality"];
  const links = [...TABS.keys()].map((tab) => {
    const attributes = {
      href: changed({ tab, check: null, on: null }),
      "aria-current": tab === chosen,
      "data-focus": tab,
    };
    return h("a", attributes, tab[0].toUpperCase() + tab.slice(1), troubled.includes(tab) && dot("fail"));
  });
  return [h("nav.tabs", { "aria-label": "Tabs" }, links), h("div.tab", await TABS.get(chosen)?.(shown))];
}

/** @param {Shown} shown */
async function columns({ name, dataset, column: chosen, at }) {
  /** @type {Unused | Error | undefined} */
  const unused = at ? undefined : await recallIfSoon("wakeline/v1/unused", name);
  const idle = new Set(unused instanceof Error ? [] : unused?.columns.map(({ column }) => column));
  const failing = new Set(dataset.checks.filter(isFailing).map(({ column }) => column));
  /** @param {Column} column */
  const draw = ({ name, type, dropped, tags }) =>
    h(
      `div.row.pick.${dropped ? "gone" : ""}`,
      h(
        "a.grow",
        {
          href: changed({ column: name === chosen ? null : name, flip: null, more: null, drop: null }, "columns"),
          "aria-current": name === chosen,
          "data-focus": `.${name}`,
        },
        h("code", name),
      ),
      tags.map(tagBadge),
      idle.has(name) && badge("unused"),
      failing.has(name) && badge("failing", "breaking"),
      h("span.dim", dropped ? "removed" : type),
    );
  return [
    chosen && (await whatIf(name, chosen)),
    listOf("columns", dataset.columns, draw, {
      title: ["Columns", today()],
      empty: "None is known.",
      size: 40,
      textOf,
    }),
    unused instanceof Error
      ? h("p.note", `What is unused isn't known. ${unused.message}`)
      : unused && unusedNote(unused),
  ];
}

/** @param {Unused} unused */
function unusedNote({ since, datasets, columns, limits, unseen }) {
  if (!datasets.length && !columns.length) return null;
  const claim = datasets.length
    ? "Nothing is known to have read this table"
    : "Nothing is known to have needed the marked columns";
  return h(
    "section",
    h("h2", "Unused"),
    h("p", `${claim} since `, when(since)),
    limits.map((limit) => h("p.dim", limit)),
    unseenNote(unseen),
  );
}

/** @param {Tag} tag */
function tagBadge({ tag, inherited_from: source }) {
  return source ? tagLink(tag, `${tag}, from ${split(source.name)[1]}.${source.column}`, "inherited") : tagLink(tag);
}

/** @param {Name} name @param {string} column */
async function whatIf(name, column) {
  const isAsked = Boolean(here().query.drop);
  const attributes = {
    href: changed({ drop: isAsked ? null : 1 }, "columns"),
    "data-focus": "drop",
    "data-shows": ".what-if",
  };
  const button = row(h("code", column), h("a.button.quiet", attributes, isAsked ? "Close" : "What if I drop this?"));
  if (!isAsked) return h("div.what-if.unasked", button);
  /** @type {Verdict} */
  const { severity, muted, impact } = await recall("wakeline/v1/check", {}, { ...name, drop: [column] });
  const verdict = h("p.badges", "Dropping it would be", badge(severity, severity), muted && badge("muted"), today());
  return h("div.what-if", button, verdict, impactLists(impact));
}

/** @param {Shown} shown */
async function incidents({ name, at }) {
  const [incidents, alerts] = await Promise.all(
    ["incidents", "alerts"].map((kind) => fetchPart(kind, `page/${kind}`, { ...name, until: at }, 10)),
  );
  return [
    list(incidents, incidentRow, { title: "Incidents", empty: "It has had none." }),
    at && incidents.total > 0 && h("p.badges", h("span.dim", "Their statuses are"), today()),
    list(alerts, alertRow, { title: "Alerts" }),
  ];
}

/** @param {Shown} shown */
async function updates({ name, at }) {
  return updatesPlot(await fetchPart("updates", "page/updates", { ...name, at }, 60));
}

/** @param {Shown} shown */
function links({ node, column, trail }) {
  /** Each of a series of dated files is listed. @type {(role: string, side: Side, kind: "job" | "dataset" | "exposure") => (Hop & {name: string, role: string})[]} */
  const linked = (role, side, kind) => {
    const found = node.hops[side].flatMap((hop) => {
      const far = (kind === "dataset" && hop.file) || hop[kind];
      const type = { job: hop.type, exposure: hop.exposure?.type, dataset: "" }[kind];
      return far ? [{ [kind]: far, name: far.name, key: JSON.stringify(far), role: type || role }] : [];
    });
    const distinct = [...new Map(found.map((link) => [link.key, link])).values()];
    return distinct.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  };
  const all = [
    ...linked("writer", "up", "job"),
    ...linked("upstream", "up", "dataset"),
    ...linked("downstream", "down", "dataset"),
    ...linked("reader", "down", "job"),
    ...linked("exposure", "down", "exposure"),
  ];
  /** @param {Hop & {name: string, role: string}} link */
  const draw = ({ dataset, job, exposure, role }) =>
    row([dataset && datasetLink(dataset), job && jobLink(job), exposure && exposureLink(exposure)], badge(role));
  return [
    column && listOf("datasets", trail.datasets, datasetRow, { title: "On the column's path", textOf }),
    listOf("possibly", trail.possibly, datasetRow, { title: "Possibly on it", textOf }),
    listOf("links", all, draw, {
      title: "Neighbours",
      empty: "It has none.",
      textOf,
    }),
  ];
}

/** @param {Shown} shown */
async function runs({ name, at }) {
  const found = await fetchPart("runs", "page/runs", { of: "dataset", ...name, at });
  return list(found, runRow, { title: "Runs", empty: "No run has read or written it." });
}

/** @param {Shown} shown */
async function history({ name, at }) {
  /** @type {Part<Commit> & {steps: SchemaStep[], uncommitted: Run[]}} */
  const commits = await fetchPart("commits", "page/history", { ...name, at });
  const changes = commits.steps.flatMap((step) => step.changes.map((one) => ({ ...step, one })));
  /** @param {SchemaStep & {one: Change}} step */
  const step = ({ at, one, seen_by: { job, source } }) =>
    h("div.item", change(one), h("div.dim", "Seen by ", job ? jobLink(job) : source), when(at));
  const lists = [
    listOf("changes", changes, step, {
      title: "Schema changes",
      size: 10,
      textOf: ({ one }) => one.column ?? one.kind,
    }),
    list(commits, commitItem, { title: "Delta commits" }),
    listOf("claims", commits.uncommitted, runRow, { title: "Claimed, not committed" }),
  ];
  return lists.some(Boolean) ? lists : nothing("No schema change or Delta commit is known.");
}

/** @param {Commit} commit */
function commitItem(commit) {
  const amounts = ["inserted", "updated", "deleted"].filter((how) => commit[`rows_${how}`]);
  return h(
    "div.item",
    row([badge(`v${commit.version}`), " ", commit.operation], when(commit.committed_at)),
    commit.run ? h("div", jobLink(commit.run.job)) : h("div.dim", "No run is known to have made it"),
    h(
      "div.dim",
      [...amounts.map((how) => `${count(commit[`rows_${how}`], "row")} ${how}`), ...commit.notes].join(" · "),
    ),
  );
}

/** @param {Shown} shown */
async function quality({ name, dataset, at }) {
  const { check, on } = here().query;
  if (check)
    return resultList(await fetchPart("results", "page/results", { ...name, at, check, column: on }), check, on);
  /** @param {Check} check */
  const draw = ({ name, column, statuses, results, at, job }) =>
    h(
      "div.item",
      row([h("code", name), column && [" on ", h("code", column)]], h("span.streak", statuses.map(dot).reverse())),
      row(
        h("span.dim", jobLink(job)),
        h(
          "a.more",
          { href: changed({ check: name, on: column }), "data-shows": ".tabs" },
          results > statuses.length && `${statuses.length} of `,
          count(results, "result"),
        ),
      ),
      when(at),
    );
  const empty = "No dbt test or Great Expectations check has reported.";
  return listOf("checks", dataset.checks, draw, {
    title: "Checks",
    empty,
    textOf: ({ name, column }) => `${name} ${column}`,
  });
}

/** @type {(results: Part<Result>, check: string, column?: string) => Content} */
const resultList = (results, check, column) => [
  h("p", h("a", { href: changed({ check: null, on: null }) }, "All checks")),
  list(
    results,
    ({ status, at, job }) => h("div.item", row([dot(status), status], when(at)), h("div.dim", jobLink(job))),
    {
      title: [check, column && ` on ${column}`],
      empty: "It has none.",
    },
  ),
];

/** @param {Shown} shown */
async function why({ name, at }) {
  /** @param {Cause} cause */
  const draw = ({ kind, dataset, at, summary, evidence }) =>
    h(
      "div.item",
      row([badge(words(kind), "warning"), " ", datasetLink(dataset)]),
      h("div", summary),
      h("div.dim", evidence),
      when(at),
    );
  const causes = await recall("wakeline/v1/why", { ...name, at });
  return listOf("causes", causes, draw, {
    title: "What could make it bad or late",
    empty: "Nothing upstream looks wrong.",
  });
}
