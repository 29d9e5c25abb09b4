// Plots a table's updates and their row counts, against what the monitors expected.

import { h } from "../dom.js";
import { list } from "../list.js";
import { badge, count, jobLink, nothing, number, row } from "../parts.js";
import { here } from "../place.js";
import { millis, now, utc, when } from "../time.js";

const WIDTH = 360;
const [LEFT, RIGHT, TOP, BOTTOM] = [44, 352, 10, 120]; // of the row counts
const STRIP = 16; // the height of the times' strip, which is below them
const QUIET = 0.25; // the most of the width that the time since the last update takes
const MINUTE = 60_000;
const compact = new Intl.NumberFormat("en", { notation: "compact" });

/** @param {Part<Update> & {due?: Due}} updates The latest first. */
export function updatesPlot(updates) {
  const { items, offset, due } = updates;
  if (!updates.total) return nothing("No successful run or Delta commit has written it.");
  const clock = millis(here().query.at ?? MINUTE * Math.ceil(now() / MINUTE));
  const isLate = due && clock > millis(due[1]);
  const next = due && [`The next update ${isLate ? "was" : "is"} expected at `, when(due[0]), " "];
  return [
    items.length > 0 && plot(items, offset ? undefined : due, offset ? 0 : clock),
    h("p.dim", "Green is what was expected, and red is outside it. ", whyNoBand(items)),
    h("p", next ?? "It isn't known when the next update is due.", isLate && badge("late", "breaking")),
    list(updates, updateRow, { title: "Updates" }),
  ];
}

/** @param {Update[]} updates */
function whyNoBand(updates) {
  if (updates.every(({ rows }) => rows === null)) return "These updates came with no row counts.";
  return !updates.some(({ band }) => band) && "No usual size had been learned.";
}

/** @type {(updates: Update[], due: Due | undefined, until: number) => HTMLElement} */
function plot(updates, due, until) {
  const times = updates.map(({ at }) => millis(at));
  const [first, latest, last] = [Math.min(...times), Math.max(...times), Math.max(...times, until)];
  const quiet = (last - latest) / (last - first || 1);
  const share = 1 - Math.min(quiet, QUIET);
  const most = roundUp(Math.max(...updates.flatMap(({ rows, band }) => [rows ?? 0, band?.[1] ?? 0])));
  const counted = updates.flatMap(({ rows, ...update }) => (rows === null ? [] : [{ ...update, rows }]));
  const strip = counted.length ? BOTTOM + 14 : TOP;
  /** @type {(time: Time, from: number, to: number) => number} */
  const along = (time, from, to) => Math.min(1, Math.max(0, (millis(time) - from) / (to - from || 1)));
  /** @param {Time} time */
  const x = (time) =>
    LEFT + 6 + (RIGHT - LEFT - 12) * (share * along(time, first, latest) + (1 - share) * along(time, latest, last));
  const isSqueezed = quiet > QUIET && latest > first;
  /** @param {number} rows */
  const y = (rows) => BOTTOM - ((BOTTOM - TOP) * rows) / most;
  /** @type {(text: string, x: number, y: number, anchor?: string) => HTMLElement} */
  const label = (text, x, y, anchor = "end") => h("text", { x, y, "text-anchor": anchor }, text);
  /** @type {(faults: string[], monitor: string) => string} */
  const tone = (faults, monitor) => (faults.includes(monitor) ? "fault" : "");
  const windows = [due, ...updates.map((update) => update.due)].flatMap((one) =>
    one && millis(one[0]) < last ? [one] : [],
  );
  return h(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${strip + STRIP + 18}`, role: "img", "aria-label": "The updates that are listed below" },
    counted.length > 0 &&
      [0, most / 2, most].map((rows) => [
        h("path.grid", { d: `M${LEFT},${y(rows)}H${RIGHT}` }),
        label(compact.format(rows), LEFT - 5, y(rows) + 3),
      ]),
    counted.map(
      ({ at, band }) =>
        band && h("rect.band", { x: x(at) - 4, y: y(band[1]), width: 8, height: y(band[0]) - y(band[1]) }),
    ),
    h("path.line", { d: counted.map(({ at, rows }, index) => `${index ? "L" : "M"}${x(at)},${y(rows)}`).join("") }),
    counted.map(({ at, rows, faults }) =>
      h(
        `circle.${tone(faults, "volume")}`,
        { cx: x(at), cy: y(rows), r: 3 },
        h("title", `${utc(at)}: ${count(rows, "row")}`),
      ),
    ),
    label("times", LEFT - 5, strip + 11),
    h("path.grid", { d: `M${LEFT},${strip + STRIP}H${RIGHT}` }),
    windows.map(([from, to]) =>
      h("rect.band", { x: x(from), y: strip, width: Math.max(2, x(to) - x(from)), height: STRIP }),
    ),
    due &&
      millis(due[1]) < last &&
      h("rect.overdue", { x: x(due[1]), y: strip, width: x(last) - x(due[1]), height: STRIP }),
    updates.map(({ at, faults }) => h(`path.tick.${tone(faults, "freshness")}`, { d: `M${x(at)},${strip}v${STRIP}` })),
    label(utc(first).slice(0, 16), LEFT, strip + STRIP + 14, "start"),
    isSqueezed
      ? [
          h("path.break", { d: `M${x(latest) + 8},${TOP}V${strip + STRIP}` }),
          label(utc(latest).slice(0, 16), x(latest), strip + STRIP + 14),
          label("since then", RIGHT, strip + STRIP + 14),
        ]
      : label(utc(last).slice(0, 16), RIGHT, strip + STRIP + 14),
  );
}

/** The top of the axis: a round number of rows, whose half is one too. @param {number} rows */
function roundUp(rows) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(1, rows) / 2)));
  return step * Math.max(1, Math.ceil(rows / step));
}

/** @param {Update} update */
function updateRow({ at, rows, band, faults, version, job }) {
  const marks = faults.map((monitor) => badge(monitor === "volume" ? "odd size" : "late", "breaking"));
  return h(
    "div.item",
    row([rows === null ? h("span.dim", "No count") : count(rows, "row"), " ", marks], when(at)),
    h("div", version !== null && [badge(`v${version}`), " "], job ? jobLink(job) : h("span.dim", "No known job")),
    band && rows !== null && h("div.dim", `Expected ${number(band[0])} to ${number(band[1])}`),
  );
}
