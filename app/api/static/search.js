// The search box.

import { ask } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { totalOf } from "./list.js";
import { matchRow } from "./parts.js";
import { toSearch } from "./place.js";

const PAUSE_MS = 120;
const SUGGESTED = 8;
export const NO_MATCH = "No name holds all of these words.";

const input = /** @type {HTMLInputElement} */ (byId("search"));
const list = byId("matches");
const options = () => [...list.querySelectorAll("a")];
const allMatches = () => toSearch(input.value);

/** @param {boolean} isOpen */
function open(isOpen) {
  list.hidden = !isOpen;
  input.ariaExpanded = String(isOpen);
  if (!isOpen) input.removeAttribute("aria-activedescendant");
}

/** @param {number} chosen */
function select(chosen) {
  for (const [at, option] of options().entries()) {
    Object.assign(option, { id: `match-${at}`, role: "option", ariaSelected: String(at === chosen) });
  }
  input.setAttribute("aria-activedescendant", `match-${chosen}`);
  options()[chosen]?.scrollIntoView({ block: "nearest" });
}

async function suggest() {
  const q = input.value;
  if (!q.trim()) return open(false);
  /** @type {Part<Match> & {message?: string}} */
  const found = await ask("page/search", { q, limit: SUGGESTED }).catch(({ message }) => ({ items: [], message }));
  if (q !== input.value || document.activeElement !== input) return;
  const rest = found.total > SUGGESTED && `${SUGGESTED} of ${totalOf(found)}. Show all`;
  const last = found.items.length ? rest : (found.message ?? NO_MATCH);
  fill(list, found.items.map(matchRow), last && h("a.entry.dim", { href: allMatches() }, last));
  list.dataset.for = q;
  open(true);
  select(0);
}

export function startSearch() {
  let timer = 0;
  input.oninput = input.onfocus = () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, PAUSE_MS);
  };
  input.onblur = () => open(false);
  input.onkeydown = ({ key }) => {
    const chosen = options().findIndex((option) => option.ariaSelected === "true");
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (step) select((chosen + step + options().length) % options().length);
    if (key === "Enter") location.href = (list.dataset.for === input.value && options()[chosen]?.href) || allMatches();
    if (["Enter", "Escape"].includes(key)) input.blur();
  };
  list.onmousedown = (event) => event.preventDefault(); // or the list would close before the click
  list.onclick = () => input.blur();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
}
