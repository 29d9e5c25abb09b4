// The path of some columns through the graph.

import { recall } from "./api.js";
import { keyOf } from "./scene.js";

/** The column edges on the given sides. A column that the graph no longer knows has none. */
export async function trailOf({ namespace, name }, columns, at, sides) {
  const walk = (column, side) =>
    recall(`wakeline/v1/${side}`, { namespace, name, column, at, limit: 300 }).catch((error) => {
      if (error.status !== 404) throw error;
      return { edges: [] };
    });
  const walks = await Promise.all(columns.flatMap((column) => sides.map((side) => walk(column, side))));
  const links = walks.flatMap(({ edges }) => edges).filter(({ source, target }) => source && target);
  const ends = [...columns.map((column) => ({ namespace, name, column })), ...links.flatMap((l) => [l.source, l.target])];
  const lit = new Map(ends.map((end) => [keyOf(end), new Set()]));
  for (const end of ends.filter(({ column }) => column)) lit.get(keyOf(end)).add(end.column);
  const datasets = [...new Map(ends.map((end) => [keyOf(end), { namespace: end.namespace, name: end.name }])).values()];
  return { links, lit, datasets, cut: walks.some(({ truncated }) => truncated) };
}
