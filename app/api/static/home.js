// The overview, and the list of alerts.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { alertRow, badge, nothing, platform, run } from "./parts.js";
import { changed, toDataset } from "./place.js";

const ALERTS = 200;

const box = (title, items, empty) => h("section", h("h2", title), h("div.box", items.length ? items : nothing(empty)));

export async function homeView() {
  const [overview, alerts, failures] = await Promise.all([
    ask("page/overview"),
    ask("wakeline/v1/alerts", { limit: 6 }),
    ask("wakeline/v1/runs", { state: "FAIL", since: "7d", limit: 3 }),
  ]);
  if (!overview.datasets && !overview.jobs) return { content: welcome() };
  const figure = (noun) => h("div.box", h("b", overview[noun].toLocaleString("en")), h("span.dim", noun));
  const busy = (dataset) => {
    const reach = h("span.dim", `${dataset.up} in · ${dataset.down} out`);
    return h("a.match", { href: toDataset(dataset) }, badge(platform(dataset)), h("b.grow", dataset.name), reach);
  };
  const troubles = h(
    "div",
    box("Latest alerts", alerts.reverse().map(alertRow), "No alerts so far."),
    box("Failed runs", failures.map((failed) => run(failed)), "None in the last week."),
  );
  const figures = h("div.figures", ["datasets", "columns", "jobs", "runs"].map(figure));
  const busiest = box("Best-connected datasets", overview.busiest.map(busy), "No job has named a dataset.");
  return { content: h("div.sheet", figures, h("div.halves", troubles, busiest)) };
}

function welcome() {
  const commands = `# point OpenLineage's HTTP transport here\nOPENLINEAGE_URL=${new URL(".", location)}\n
# or send captured events\nwakeline send events.jsonl`;
  return h("div.notice", h("h1", "No lineage yet"), h("p", "It shows here once a job reports."), h("pre.box", commands));
}

export async function alertsView({ query: { severity = "info" } }) {
  const alerts = (await ask("wakeline/v1/alerts", { severity, limit: ALERTS })).reverse();
  const filters = Object.entries({ info: "All", warning: "Warning and worse", breaking: "Breaking" }).map(
    ([level, text]) => h("a", { href: changed({ severity: level }), "aria-current": level === severity }, text),
  );
  const list = h("div.box", alerts.length ? alerts.map(alertRow) : nothing("No alerts. New ones appear as they are raised."));
  const cut = alerts.length === ALERTS && nothing(`These are the latest ${ALERTS}. “wakeline alerts” lists them all.`);
  return { title: "Alerts", content: h("div.sheet", h("h1", "Alerts"), h("nav.tabs", filters), list, cut) };
}
