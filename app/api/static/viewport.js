// Pans and zooms the graph. When a click redraws it, the card that was clicked stays where it was.

import { h } from "./dom.js";

const MARGIN = 40;
const BARS = 56; // kept clear above and below, for the caption and the time control
const READABLE = 0.62;
const camera = { x: 0, y: 0, scale: 1 };
let last = {}; // the previous drawing: its `subject`, its `cards`, and the `anchor` that was clicked

export function viewport(world, size, cards, subject) {
  const [first] = cards.values();

  function move(x, y, scale = camera.scale) {
    Object.assign(camera, { x, y, scale });
    world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  function zoom(factor, x = element.clientWidth / 2, y = element.clientHeight / 2) {
    const ratio = Math.min(2, Math.max(0.05, camera.scale * factor)) / camera.scale;
    move(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, camera.scale * ratio);
  }

  /** What is too large to read as a whole is centred on the first card instead. */
  function fit(least) {
    if (!first) return;
    const [width, height] = [element.clientWidth, element.clientHeight];
    const whole = Math.min(1.1, (width - 2 * MARGIN) / size.width, (height - 2 * BARS) / size.height);
    const scale = Math.max(whole, least);
    const offset = (room, margin, length, centre) =>
      length * scale <= room - 2 * margin + 1
        ? (room - length * scale) / 2
        : Math.min(margin, Math.max(room - margin - length * scale, room / 2 - centre * scale));
    move(offset(width, MARGIN, size.width, first.x), offset(height, BARS, size.height, first.y), scale);
  }

  function onpointerdown(down) {
    if (down.button || down.target.closest("a, button")) return;
    element.setPointerCapture(down.pointerId);
    const [x, y] = [camera.x - down.clientX, camera.y - down.clientY];
    element.onpointermove = (event) => move(x + event.clientX, y + event.clientY);
    element.onlostpointercapture = () => (element.onpointermove = null);
  }

  function onwheel(event) {
    event.preventDefault();
    const { left, top } = element.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) zoom(0.995 ** event.deltaY, event.clientX - left, event.clientY - top);
    else move(camera.x - event.deltaX, camera.y - event.deltaY);
  }

  function shown() {
    const anchor = last.anchor ?? cards.keys().next().value;
    const [before, after] = [last.cards?.get(anchor), cards.get(anchor)];
    if (last.subject !== subject || !before || !after) fit(READABLE);
    else move(camera.x + (before.x - after.x) * camera.scale, camera.y + (before.y - after.y) * camera.scale);
    last = { subject, cards };
  }

  const onclick = (event) => (last.anchor = event.target.closest("[data-anchor]")?.dataset.anchor);
  const button = (text, title, onclick) => h("button", { title, "aria-label": title, onclick }, text);
  const buttons = h(
    "div.zoom.float",
    button("+", "Zoom in", () => zoom(1.25)),
    button("−", "Zoom out", () => zoom(0.8)),
    button("Fit", "Fit the graph", () => fit(0.05)),
  );
  const element = h("div.viewport", { onpointerdown, onwheel, onclick }, world, buttons);
  return { element, shown };
}
