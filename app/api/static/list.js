// The page's one list. It shows a part of its items, says which part of how many, and leads to the rest.

import { recall } from "./api.js";
import { h } from "./dom.js";
import { nothing, number } from "./parts.js";
import { changed, here, narrow } from "./place.js";

const SIZE = 25;

/** @param {string} name */
const offsetOf = (name) => Math.max(0, Number.parseInt(here().query[`from.${name}`] ?? "", 10) || 0);

/**
 * The part of a server's list that the address asks for. `name` tells a view's lists apart.
 * @type {(name: string, path: string, parameters?: Asked, size?: number) => Promise<any>}
 */
export async function fetchPart(name, path, parameters = {}, size = SIZE) {
  const offset = offsetOf(name);
  return { ...(await recall(path, { ...parameters, offset, limit: size })), name, offset, size };
}

/**
 * A `Part`, under its title if it has one. With no items and no `empty` text it is left out.
 * @template T
 * @param {Part<T>} part
 * @param {(item: T) => Content} draw
 * @param {{title?: Content, empty?: string, filter?: Content}} options
 */
export function list(part, draw, { title, empty, filter } = {}) {
  if (!part.total && !empty) return null;
  return h(
    "section",
    { "data-list": part.name },
    title && h("h2", title, part.total > 0 && h("small", totalOf(part))),
    filter,
    h("div.items", part.total ? part.items.map(draw) : nothing(empty)),
    pager(part),
  );
}

/**
 * A list whose items are all at hand. With `textOf`, a long one can be filtered.
 * @template T
 * @param {string} name
 * @param {T[]} all
 * @param {(item: T) => Content} draw
 * @param {{title?: Content, empty?: string, size?: number, textOf?: (item: T) => string, choice?: Content}} options
 */
export function listOf(name, all, draw, { title, empty, size = SIZE, textOf, choice } = {}) {
  const [key, offset] = [`find.${name}`, offsetOf(name)];
  const value = here().query[key] ?? "";
  const found = all.filter((item) => !textOf || textOf(item).toLowerCase().includes(value.toLowerCase()));
  const part = { name, offset, size, total: found.length, items: found.slice(offset, offset + size) };
  const label = `Filter ${number(all.length)} ${name}`;
  const filter =
    textOf && (value || all.length > size) && filterField(key, { placeholder: label, "aria-label": label });
  return list(part, draw, {
    title,
    filter: [choice, filter],
    empty: value ? `None of ${number(all.length)} fits.` : empty,
  });
}

/** What the filter of a list of names looks in. @param {{name: string}} item */
export const textOf = ({ name }) => name;

/** A field whose text is kept in the address. @param {string} name @param {Attributes} attributes */
export function filterField(name, attributes) {
  const oninput = () => narrow({ [name]: field.validity.valid ? field.value : null });
  /** @type {HTMLInputElement} */
  const field = h("input.filter", { type: "search", name, value: here().query[name], oninput, ...attributes });
  return field;
}

/**
 * A choice that is kept in the address.
 * @type {(name: string, label: string, values: string[], textOf?: (value: string) => string) => HTMLElement}
 */
export function filterChoice(name, label, values, textOf = String) {
  const chosen = here().query[name] ?? "";
  const options = [...new Set(["", ...values, chosen])].map((value) =>
    h("option", { value, selected: value === chosen }, value ? textOf(value) : `Any ${label.toLowerCase()}`),
  );
  const select = h("select", { name, "aria-label": label }, options);
  select.onchange = () => narrow({ [name]: select.value });
  return select;
}

/** @param {Part<unknown>} part */
export const totalOf = ({ total, at_least }) => `${at_least ? "at least " : ""}${number(total)}`;

/** @param {Part<unknown>} part */
export function pager(part) {
  const { name, offset, size, total, items } = part;
  if (items.length === total) return null;
  const last = size * Math.floor((total - 1) / size);
  /** @type {(text: string, from: number) => Content} */
  const link = (text, from) =>
    h(
      "a",
      {
        href: changed({ [`from.${name}`]: from > 0 ? from : null }),
        "data-focus": `${text} ${name}`,
        "data-shows": `[data-list="${name}"]`,
      },
      text,
    );
  return h(
    "div.pager",
    h("span.grow", items.length ? `${number(offset + 1)}–${number(offset + items.length)}` : 0, ` of ${totalOf(part)}`),
    offset > 0 && link("Previous", Math.min(offset - size, last)),
    offset < last && link("Next", offset + size),
  );
}
