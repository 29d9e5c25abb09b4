// The panel beside a dataset's graph.

import { recall } from "./api.js";
import { fill, h } from "./dom.js";
import * as parts from "./parts.js";
import { changed } from "./place.js";
import { neighboursOf } from "./scene.js";

const { badge, change, count, datasetLink, dot, jobLink, nothing, row, section, when } = parts;
const TABS = { columns, links, runs, history, quality, why };

export async function datasetPanel(dataset, node, query) {
  const chosen = Object.hasOwn(TABS, query.tab) ? query.tab : "columns";
  const isFailing = dataset.checks.some(({ statuses }) => statuses[0] === "fail");
  const tabs = Object.keys(TABS).map((tab) => {
    const attributes = { href: changed({ tab }), "aria-current": tab === chosen, "data-focus": tab };
    return h("a", attributes, tab[0].toUpperCase() + tab.slice(1), tab === "quality" && isFailing && dot("fail"));
  });
  const kind = ["Dataset", dataset.storage && badge(dataset.storage), dataset.dropped && badge("dropped", "breaking")];
  const heading = parts.heading(
    [kind, dataset.tags?.map((tag) => badge(tag))],
    dataset,
    dataset.description && h("p", dataset.description),
    parts.owners(dataset.owners?.length ? dataset.owners : dataset.writer_owners),
  );
  return h("aside", heading, h("nav.tabs", tabs), h("div.tab", await TABS[chosen]({ dataset, node, query })));
}

/** A list that may be long: past a screenful it gets a filter. Each item is `[its text, a function that draws it]`. */
function filtered(items, empty) {
  const list = h("div");
  const show = (text) => {
    const found = items.filter(([name]) => name.toLowerCase().includes(text.toLowerCase()));
    const rest = found.length > 200 && nothing(`and ${found.length - 200} more`);
    return fill(list, found.length ? found.slice(0, 200).map(([, draw]) => draw()) : nothing(empty), rest);
  };
  const oninput = (event) => show(event.target.value);
  const filter = h("input.filter", { type: "search", placeholder: `Filter ${items.length}`, "aria-label": "Filter", oninput });
  return [items.length > 15 && filter, show("")];
}

function columns({ dataset, query }) {
  const failing = new Set(dataset.checks.filter(({ statuses }) => statuses[0] === "fail").map(({ column }) => column));
  const draw = ({ name, type, dropped, tags }) => {
    const isChosen = name === query.column;
    return h(
      `a.row.${dropped ? "gone" : ""}`,
      { href: changed({ column: isChosen ? null : name, flip: null }), "aria-current": isChosen, "data-focus": `.${name}` },
      h("code.grow", name),
      tags?.map((tag) => badge(tag)),
      failing.has(name) && badge("failing", "breaking"),
      h("span.dim", dropped ? "removed" : type),
    );
  };
  const distinct = new Map(dataset.columns.map((column) => [column.name, column]));
  return filtered([...distinct].map(([name, column]) => [name, () => draw(column)]), "No columns to show.");
}

function links({ node }) {
  const item = (side, { dataset, job, alias }) => [
    (dataset ?? job).name,
    () => row(dataset ? datasetLink(dataset) : jobLink(job), badge(alias ? "same as" : job ? "reader" : `${side}stream`)),
  ];
  const on = (side) => neighboursOf(node, side).filter(({ alias }) => !alias || side === "up").map((far) => item(side, far));
  return filtered([...on("up"), ...on("down")], "No neighbours to show.");
}

function runs({ dataset }) {
  const draw = (run) => parts.run(run, run.did.toLowerCase(), run.rows != null && count(run.rows, "row"));
  return dataset.runs.length ? dataset.runs.map(draw) : nothing("No run has read or written it.");
}

async function history({ dataset: { namespace, name } }) {
  const { steps, commits, uncommitted } = await recall("wakeline/v1/history", { namespace, name, limit: 100 });
  const step = ({ at, changes, seen_by: { job, source } }) =>
    h("div.item", row(job ? jobLink(job) : source, when(at)), changes.map(change));
  const commit = (made) => {
    const amounts = ["inserted", "updated", "deleted"].filter((how) => made[`rows_${how}`]);
    return h(
      "div.item",
      row([badge(`v${made.version}`), " ", made.operation], when(made.committed_at)),
      made.run && h("div", jobLink(made.run.job)),
      h("div.dim", [...amounts.map((how) => `${count(made[`rows_${how}`], "row")} ${how}`), ...made.notes].join(" · ")),
    );
  };
  const sections = [
    section("Schema changes", steps.map(step).reverse()),
    section("Delta commits", commits.map(commit).reverse()),
    section("Claimed, not committed", uncommitted.map((run) => parts.run(run)).reverse()),
  ];
  return sections.some(Boolean) ? sections : nothing("No schema change or Delta commit is known.");
}

function quality({ dataset }) {
  const draw = ({ name, column, statuses, at, job }) =>
    h(
      "div.item",
      row([h("code", name), column && [" on ", h("code", column)]], h("span.streak", statuses.map(dot).reverse())),
      row(jobLink(job), when(at)),
    );
  return dataset.checks.length ? dataset.checks.map(draw) : nothing("No dbt test or Great Expectations check has reported.");
}

async function why({ dataset: { namespace, name }, query: { at } }) {
  const causes = await recall("wakeline/v1/why", { namespace, name, at });
  const draw = (cause) =>
    h(
      "div.item",
      row([badge(cause.kind.replace("_", " "), "warning"), " ", datasetLink(cause.dataset)], when(cause.at)),
      h("div", cause.summary),
      h("div.dim", cause.evidence),
    );
  return section("What could make it bad or late", causes.map(draw)) || nothing("Nothing upstream looks wrong.");
}
