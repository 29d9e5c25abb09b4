// A word beside a field or a button. It lasts through redraws, until the reader tries again or moves on.

import { fill, h } from "./dom.js";

/** @type {Map<string, string>} */
const remarks = new Map();
addEventListener("hashchange", () => remarks.clear());

/** The place for a remark, which is hidden while there is none. @param {string} name */
export const remark = (name) => h("p.note", { role: "alert", "data-remark": name }, remarks.get(name) || null);

/** With no text, it takes the remark away. @param {string} name */
export function say(name, text = "") {
  remarks.set(name, text);
  for (const place of document.querySelectorAll(`[data-remark="${name}"]`)) fill(place, text || null);
}

/** @param {string} name */
export const hasRemark = (name) => Boolean(remarks.get(name));
