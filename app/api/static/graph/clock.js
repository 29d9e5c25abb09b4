// The page's one clock is `at` in the address. Its control is a slider that stops at each run, and a field.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { changed, here } from "../place.js";
import { hasRemark, remark, say } from "../remarks.js";
import { millis, utc } from "../time.js";

/** The time that the links on the screen carry. @type {string | undefined} */
let drawnAt;
let mistyped = "";

/**
 * Have the server read a time such as `3d`, and put what it means in the address, so that all parts get the same.
 * What is no time leaves the clock as it was.
 */
export async function settleTime() {
  const { at } = here().query;
  if (!at || (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(at) && millis(at))) return;
  const settled = await ask("page/time", { at }).catch((refusal) => {
    if (refusal.status !== 400) throw refusal;
    mistyped = at;
    say("at", "That is not a time. Try 2026-12-20 18:00, or 3d for three days ago.");
    return drawnAt;
  });
  if (here().query.at === at) history.replaceState(history.state, "", changed({ at: settled }));
}

/** A click that ends the typing of a time lands on a link that was drawn for the time before. */
export function keepTypedTime() {
  addEventListener("click", ({ target }) => {
    const link = target instanceof Element && target.closest("main:has(.clock) a[href^='#/']");
    const { at } = here().query;
    if (!(link instanceof HTMLAnchorElement) || at === drawnAt) return;
    const [path, search] = link.hash.split("?");
    const query = new URLSearchParams(search);
    if (at) query.set("at", at);
    else query.delete("at");
    if (["#/dataset", "#/job"].includes(path)) link.hash = `${path}?${query}`;
  });
}

/** While it has the focus it outlives the drawing that made it. */
const fieldOnScreen = () => /** @type {HTMLInputElement} */ (document.querySelector(".clock [name=at]"));

/** @param {string | undefined} time */
function go(time) {
  const field = fieldOnScreen();
  field.defaultValue = field.value; // it is no longer something typed that a redraw must keep
  location.hash = changed({ at: time });
}

/** @param {number[]} ends */
export function clock(ends) {
  const { at } = here().query;
  drawnAt = at;
  // Rounded up, since the ends have lost their microseconds.
  const stops = [...new Set(ends)].sort((a, b) => a - b).map((end) => new Date(end + 1).toISOString());
  const field = h("input", {
    name: "at",
    value: hasRemark("at") ? mistyped : at && utc(at),
    placeholder: "Now, or type 3d or a date",
    "aria-label": "Time, in UTC",
  });
  // A redraw also blurs the field, and must not send off half a time.
  field.onblur = () =>
    queueMicrotask(() => field.isConnected && field.value !== field.defaultValue && go(field.value.trim()));
  field.onkeydown = ({ key }) => {
    if (key === "Enter") go(field.value.trim());
  };
  const value = at
    ? Math.max(
        0,
        stops.findLastIndex((stop) => millis(stop) <= millis(at)),
      )
    : stops.length;
  const slider = h("input", { type: "range", max: stops.length, value, "aria-label": "Step through the runs" });
  slider.oninput = () => {
    fieldOnScreen().value = stops[slider.valueAsNumber] ? utc(stops[slider.valueAsNumber]) : "";
  };
  slider.onchange = () => go(stops[slider.valueAsNumber]);
  const back = at && h("button.plain.now", { onclick: () => go(undefined) }, "Back to now");
  const control = h(
    `div.clock.float.${at ? "past" : ""}`,
    stops.length > 0 && slider,
    field,
    h("span.dim", "UTC"),
    back,
  );
  return h("div.timing", remark("at"), control);
}
