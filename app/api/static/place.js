// The address bar holds all of a view's state.

import { queryOf } from "./api.js";

/** @returns {Place} */
export function here() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/) ?? [];
  const found = new URLSearchParams(search);
  const [view, id = ""] = path.split("/");
  return { view, id, query: Object.fromEntries(found), flip: found.getAll("flip"), more: found.getAll("more") };
}

/** @type {(path: string, query: Asked) => string} */
export const address = (path, query) => `#/${path}?${queryOf(query)}`.replace(/\?$/, "");

/** These choose what a panel lists, so its lists start afresh when one of them changes. */
const CHOICES = ["tab", "column", "drop", "check"];

/**
 * This view, with some of its state changed. `within` names a list that stays as it is, since the link is in it.
 * @type {(changes: Asked, within?: string) => string}
 */
export function changed(changes, within) {
  const { view, id, query, flip, more } = here();
  const isNewChoice = CHOICES.some((name) => name in changes);
  const kept = Object.entries(query).filter(
    ([name]) => !(isNewChoice && /^(from\.|find\.|owner$)/.test(name)) || name.endsWith(`.${within}`),
  );
  return address(id ? `${view}/${id}` : view, { ...Object.fromEntries(kept), flip, more, ...changes });
}

/** Change the view's state without a step in the history, and with its lists back at their start. @param {Asked} changes */
export function narrow(changes) {
  const offsets = Object.keys(here().query).filter((name) => name.startsWith("from."));
  history.replaceState(
    history.state,
    "",
    changed({ ...Object.fromEntries(offsets.map((name) => [name, null])), ...changes }),
  );
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** A view that follows the clock, or leads to one that does. @type {(path: string, query: Asked) => string} */
const atThisTime = (path, query) => address(path, { ...query, at: here().query.at });

/** @param {ColumnName} dataset */
export const toDataset = ({ namespace, name, column }) => atThisTime("dataset", { namespace, name, column });

/** @param {Name} job */
export const toJob = ({ namespace, name }) => atThisTime("job", { namespace, name });

/** @param {string} q */
export const toSearch = (q) => atThisTime("search", { q });

/** @param {{name: string}} tag */
export const toTag = ({ name }) => address("tag", { name });

/** @param {{name: string, url?: string}} exposure */
export const toExposure = ({ name, url }) => address("exposure", { name, url });

/** A view that can be narrowed to one owner. @type {(view: string, id: string) => string} */
const forThisOwner = (view, id) => address(`${view}/${encodeURIComponent(id)}`, { owner: here().query.owner });

/** @param {string} id */
export const toAlert = (id) => forThisOwner("alerts", id);

/** @param {string} id */
export const toIncident = (id) => forThisOwner("incidents", id);
