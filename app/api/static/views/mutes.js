// Mutes: all that are in force, or those that apply to one thing. Each can be ended alone.

import { actionButton } from "../act.js";
import { recall } from "../api.js";
import { h } from "../dom.js";
import { listOf } from "../list.js";
import { badge, datasetLink, jobLink, row, today, words } from "../parts.js";
import { remark } from "../remarks.js";
import { when } from "../time.js";

/** @type {(of: "dataset" | "job" | "incident", name: Name) => Promise<Mute[]>} */
export const mutesOf = (of, name) => recall("page/mutes", { of, ...name });

/** @param {Mute[]} mutes */
export const muteList = (mutes) => listOf("mutes", mutes, muteItem, { title: ["Muted", today()], size: 5 });

/** For a view that has no other button. @param {Mute[]} mutes */
export const mutesInHeading = (mutes) => [muteList(mutes), remark("action")];

/** @returns {Promise<View>} */
export async function mutesView() {
  const mutes = listOf("mutes", await recall("wakeline/v1/mutes"), muteItem, {
    empty: "Nothing is muted.",
    textOf: ({ name, column, reason, by }) => `${name} ${column} ${reason} ${by}`,
  });
  return { title: "Mutes", content: h("div.sheet", h("h1", "Mutes"), remark("action"), mutes) };
}

/** @param {Mute} mute */
function muteItem({ subject, namespace, name, column, kind, until, reason, by, from_settings }) {
  const link = subject === "job" ? jobLink : datasetLink;
  const body = () => ({ namespace, name, column, kind });
  return h(
    "div.item",
    row(
      [badge(subject), " ", namespace ? link({ namespace, name }) : h("code", name)],
      from_settings ? badge("in the settings") : actionButton("Unmute", "unmute", body, { takesNote: false }),
    ),
    h(
      "div.dim",
      kind ? `Its ${words(kind)} alerts` : "All its alerts",
      column && [" on ", h("code", column)],
      by && `, by ${by}`,
      until ? [", until ", when(until)] : ", with no end",
    ),
    reason && h("div", reason),
  );
}
