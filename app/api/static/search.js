// The search box, and the view of all its matches.

import { ask, queryOf } from "./api.js";
import { fill, h } from "./dom.js";
import { badge, nothing } from "./parts.js";
import { toDataset, toJob } from "./place.js";

const PAUSE_MS = 120;

function match(found) {
  const href = (found.kind === "job" ? toJob : toDataset)(found);
  const where = found.column ? found.name : found.namespace;
  return h("a.match", { href }, badge(found.kind), h("b", found.column ?? found.name), h("span.dim", where));
}

export async function searchView({ query: { q = "" } }) {
  const found = await ask("wakeline/v1/search", { q, limit: 500 });
  const list = h("div.box", found.length ? found.map(match) : nothing("No name holds all of these words."));
  return { title: q, content: h("div.sheet", h("h1", `Matches for “${q}”`), list) };
}

export function startSearch() {
  const [input, list] = ["search", "matches"].map((id) => document.getElementById(id));
  const open = (isOpen) => ([list.hidden, input.ariaExpanded] = [!isOpen, isOpen]);
  const all = () => `#/search?${queryOf({ q: input.value })}`;
  const options = () => [...list.querySelectorAll("a")];
  const select = (chosen) =>
    options().forEach((option, at) => Object.assign(option, { role: "option", ariaSelected: at === chosen }));
  let timer;

  async function suggest() {
    const q = input.value;
    const found = await ask("wakeline/v1/search", { q, limit: 10 }).catch((error) => error);
    if (q !== input.value || document.activeElement !== input) return;
    if (!found.length) fill(list, nothing(found.message ?? "No name holds all of these words."));
    else fill(list, found.map(match), found.length === 10 && h("a.match.dim", { href: all() }, "All matches…"));
    list.dataset.for = q;
    select(0);
    open(q.trim() !== "");
  }

  input.oninput = input.onfocus = () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, PAUSE_MS);
  };
  input.onblur = () => open(false);
  input.onkeydown = (event) => {
    const chosen = options().findIndex((option) => option.ariaSelected === "true");
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) select((chosen + step + options().length) % options().length);
    if (event.key === "Enter") location.href = (list.dataset.for === input.value && options()[chosen]?.href) || all();
    if (["Enter", "Escape"].includes(event.key)) input.blur();
  };
  list.onmousedown = (event) => event.preventDefault(); // or the list would close before the click
  list.onclick = () => input.blur();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
}
