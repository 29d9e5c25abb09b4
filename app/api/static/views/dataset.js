// A dataset: its lineage, with one column's path if one is chosen.

import { recall } from "../api.js";
import { h } from "../dom.js";
import { clock } from "../graph/clock.js";
import { drawStage, legend } from "../graph/draw.js";
import { SIDES, sceneOf } from "../graph/scene.js";
import { trailOf } from "../graph/trail.js";
import { badge, count, heading, keyOf, notKnownYet, owners, split, tagLink, today } from "../parts.js";
import { changed } from "../place.js";
import { recallIfSoon } from "../slow.js";
import { mutesInHeading, mutesOf } from "./mutes.js";
import { withFound } from "./notices.js";
import { tabsOf } from "./tabs.js";

/** @param {Place} place */
export const datasetView = ({ query }) => withFound("Dataset", query, (name) => viewOf(name, query));

/** @type {(name: Name, query: Query) => Promise<View>} */
async function viewOf(name, query) {
  const { at, column: asked } = query;
  /** @type {[Dataset, Mute[], string[] | Error | undefined]} */
  const [dataset, mutes, possibleTags] = await Promise.all([
    recall("page/dataset", { ...name, at }),
    mutesOf("dataset", name),
    recallIfSoon("page/possible-tags", name),
  ]);
  const names = dataset.columns.map((one) => one.name);
  const column = names.find((one) => one === asked) ?? names.find((one) => one.toLowerCase() === asked?.toLowerCase());
  const trail = await trailOf(name, column ? [column] : [], at, SIDES);
  const scene = await sceneOf([name, ...trail.datasets, ...trail.possibly], { at });
  // They are today's, so a card of the past goes without.
  const columns = at ? [] : dataset.columns.filter(({ dropped }) => !dropped).map((one) => one.name);
  const possibly = new Set(trail.possibly.map(keyOf));
  /** @type {(key: string) => Look} */
  const lookOf = (key) => {
    const lit = trail.lit.get(key);
    if (key === keyOf(name)) return { tone: "root", columns, lit };
    return { tone: possibly.has(key) ? "maybe" : column && !lit ? "faded" : "", lit };
  };
  const clear = h("a", { href: changed({ column: null }) }, "Clear");
  const { stage, shown } = drawStage(scene, {
    subject: JSON.stringify([name, column, at]),
    lookOf,
    links: trail.links,
    tone: column && "following",
    caption: asked && [
      column ? captionOf(column, trail) : h("span", "It has no known column ", h("code", asked)),
      clear,
    ],
    clock: clock(dataset.ends),
  });
  const tabs = await tabsOf({ name, dataset, column, trail, node: scene.first, at });
  const top = headingOf(dataset, scene.first.names, mutes, Array.isArray(possibleTags) ? possibleTags : []);
  return { title: split(name.name)[1], content: [h("div.panel", top, tabs), stage], shown };
}

/** @type {(column: string, trail: Trail) => Content} */
function captionOf(column, { datasets, possibly, links, truncated }) {
  const through = h(
    "a",
    { href: changed({ tab: "links" }) },
    truncated && "at least ",
    count(datasets.length, "dataset"),
  );
  return [
    h("span", h("code", column), links.length ? [" passes through ", through] : " has no column lineage"),
    possibly.length > 0 && legend("maybe", `possibly ${count(possibly.length, "other")}`),
  ];
}

/** @type {(label: string, tags: string[], tone?: string) => Content} */
const tagLine = (label, tags, tone) =>
  tags.length > 0 &&
  h(
    "p.badges",
    h("span.dim", label),
    tags.map((tag) => tagLink(tag, tag, tone)),
    today(),
  );

/** @type {(dataset: Dataset, names: Name[], mutes: Mute[], possibleTags: string[]) => HTMLElement} */
function headingOf(dataset, names, mutes, possibleTags) {
  const { namespace, name, storage, dropped, tags, description } = dataset;
  const [prefix, last] = split(name);
  return heading(
    ["Dataset", storage && badge(storage), dropped && [badge("dropped", "breaking"), today()]],
    last,
    h("p.mono", namespace, prefix && [h("br"), name]),
    names.map((other) => keyOf(other) !== keyOf(dataset) && h("p.mono", `Also ${other.name} (${other.namespace})`)),
    notKnownYet(dataset),
    description && h("p", description),
    owners(dataset.owners?.length ? dataset.owners : dataset.writer_owners),
    tagLine("Tags", tags ?? []),
    tagLine("It may hold data tagged", possibleTags, "inherited"),
    mutesInHeading(mutes),
  );
}
