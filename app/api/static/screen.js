// Draws the view that the address names, and draws it again when the graph has changed.

import { forget } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { version, warn } from "./live.js";
import { tellApart } from "./parts.js";
import { here } from "./place.js";
import { positionIn, replaceAround, showWanted } from "./position.js";
import { showAges } from "./time.js";

const main = byId("view");
/** Where the reader was in each entry of the history. @type {Map<number, () => void>} */
const positions = new Map();
/** What is on the screen. A null `version` matches no graph, so the next poll draws again. */
let drawn = { entry: 0, subject: "", html: "", version: /** @type {string | null} */ (null) };
let turn = 0;
let restUntil = 0;
/** Whether a slow answer has come since the last drawing began. */
let hasNewAnswer = false;
addEventListener("answered", () => {
  hasNewAnswer = true;
});
/** Replacing what is under a finger or a pressed button would lose the click or the drag. */
let released = Promise.resolve();

addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
      addEventListener(end, () => setTimeout(resolve, 50), { once: true });
    }
  });
});

/** @param {(place: Place) => Promise<View>} build @param {(error: any) => View} explain */
export function screenOf(build, explain) {
  /** @param {boolean} byReader False for a redraw that the reader didn't ask for. */
  async function show(byReader) {
    const [mine, began, asked] = [++turn, performance.now(), version];
    restUntil = Infinity;
    hasNewAnswer = false;
    if (byReader) main.ariaBusy = "true";
    const { view, error } = await build(here()).then(
      (view) => ({ view, error: null }),
      (error) => ({ view: explain(error), error }),
    );
    const took = performance.now() - began;
    await released;
    if (mine !== turn) return;
    restUntil = performance.now() + 2 * Math.min(took, 2000); // so that a slow view doesn't keep the server busy
    const isPassing = error?.status === 0 || error?.status >= 500;
    const keeps = isPassing && !byReader && !main.querySelector(".notice");
    warn("view", keeps ? `This view is out of date. ${error.message}` : "");
    drawn.version = isPassing ? null : asked;
    if (!keeps) draw(view, byReader);
    main.ariaBusy = "false";
  }

  addEventListener("hashchange", () => show(true));
  addEventListener("acted", () => {
    forget();
    show(true);
  });
  return {
    show: () => show(true),
    refresh: () => (drawn.version !== version || hasNewAnswer) && performance.now() > restUntil && show(false),
  };
}

/** Say that the reader has changed something on the server. */
export const acted = () => dispatchEvent(new Event("acted"));

/** @param {View} view @param {boolean} byReader */
function draw({ title, content, shown }, byReader) {
  const fresh = h("div", content);
  tellApart(fresh);
  const html = fresh.innerHTML;
  if (!byReader && html === drawn.html) return;
  if (!history.state) history.replaceState(Math.random(), "");
  const subject = JSON.stringify([here().view, here().id, title]);
  const present = positionIn(main);
  positions.set(drawn.entry, present);
  const restore = positions.get(history.state) ?? (subject === drawn.subject && present);
  if (subject === drawn.subject) replaceAround(main, fresh);
  else fill(main, [...fresh.childNodes]);
  drawn = { ...drawn, entry: history.state, subject, html };
  document.title = title ? `${title} · wakeline` : "wakeline";
  showAges();
  shown?.();
  if (restore) restore();
  else {
    main.scrollTop = 0;
    if (document.activeElement === document.body) main.focus({ preventScroll: true });
  }
  if (byReader) showWanted(main);
}
