// The time control: a slider that stops at each finished run, and a field for any other time.

import { h } from "./dom.js";
import { utc } from "./parts.js";
import { changed } from "./place.js";

export function clock(at, runs) {
  // Rounded up, since a Date drops the microseconds.
  const ends = runs.filter((run) => run.ended_at).map((run) => new Date(run.ended_at).getTime() + 1);
  const stops = [...new Set(ends)].sort((a, b) => a - b);
  const chosen = Date.parse(at);
  const go = (time) => (location.hash = changed({ at: time ? new Date(time).toISOString() : null }));
  const written = (time) => (time ? utc(time).replace(" ", "T") : "");
  const field = h("input", {
    type: "datetime-local",
    step: 1,
    value: written(chosen || Date.now()),
    "aria-label": "Time, in UTC",
    onblur: () => field.value !== field.defaultValue && go(Date.parse(`${field.value}Z`)),
    onkeydown: (event) => event.key === "Enter" && field.blur(),
  });
  const slider = h("input", {
    type: "range",
    max: stops.length,
    value: at ? Math.max(0, stops.findLastIndex((stop) => stop <= chosen)) : stops.length,
    "aria-label": "Step through the runs",
    "data-focus": "slider",
    oninput: () => (field.value = written(stops[slider.value] ?? Date.now())),
    onchange: () => go(stops[slider.value]),
  });
  const now = h("a.now", { href: changed({ at: null }), "aria-current": !at }, at ? "Back to now" : "Now");
  return h(`div.clock.float.${at ? "past" : ""}`, stops.length > 0 && slider, field, h("span.dim", "UTC"), now);
}
