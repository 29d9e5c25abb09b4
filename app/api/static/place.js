// The address bar holds all of a view's state.

import { queryOf } from "./api.js";

export function here() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  const found = new URLSearchParams(search);
  const query = { ...Object.fromEntries(found), flip: found.getAll("flip"), more: found.getAll("more") };
  const [view, id] = path.split("/");
  return { path, view, id, query };
}

const address = (path, query) => `#/${path}?${queryOf(query)}`.replace(/\?$/, "");

/** This view, with some of its state changed. */
export const changed = (changes) => address(here().path, { ...here().query, ...changes });

export const toDataset = ({ namespace, name, column }) =>
  address("dataset", { namespace, name, column, at: here().query.at });

export const toJob = ({ namespace, name }) => address("job", { namespace, name, at: here().query.at });

export const toAlert = ({ id }) => `#/alerts/${encodeURIComponent(id)}`;
