// What a person can say of an incident, and what has been said.

import { actionButton } from "../act.js";
import { h } from "../dom.js";
import { listOf } from "../list.js";
import { row, words } from "../parts.js";
import { remark } from "../remarks.js";
import { millis, when } from "../time.js";
import { muteList, mutesOf } from "./mutes.js";

/** @type {Record<string, string>} */
const DONE = {
  ack: "Acknowledged",
  note: "Note",
  resolve: "Resolved",
  reopen: "Reopened",
  expected: "Marked as expected",
};

/** @param {Incident} incident @param {Alert} cause */
export async function actions({ id, status, actions, resolved_at }, { dataset, kind }) {
  const [mutes, ofTable] = await Promise.all([
    mutesOf("incident", { namespace: "", name: id }),
    mutesOf("dataset", dataset),
  ]);
  /** @type {(text: string, decision: string, type?: string) => HTMLElement} */
  const decide = (text, decision, type) =>
    actionButton(text, `incidents/${id}/${decision}`, (note) => ({ note }), { type });
  /** @type {(text: string, until: string) => HTMLElement} */
  const muteFor = (text, until) => actionButton(text, "mute", (reason) => ({ ...dataset, kind, until, reason }));
  const isResolvedByHand = actions.some(
    ({ kind, at }) => kind === "resolve" && millis(at) === millis(resolved_at ?? 0),
  );
  const isMuted = ofTable.some((mute) => !mute.column && ["", kind].includes(mute.kind));
  return h(
    "div.actions",
    listOf(
      "actions",
      actions.toReversed(),
      ({ kind, at, note, by }) => h("div.item", row([h("b", DONE[kind]), by && ` by ${by}`], when(at)), note),
      { size: 5 },
    ),
    h(
      "form.beside",
      { onsubmit: (event) => event.preventDefault() },
      h("input", { name: "note", placeholder: "Note", "aria-label": "Note", maxlength: 2000 }),
      decide("Add note", "note", "submit"),
    ),
    h(
      "div.badges",
      status === "open" && decide("Acknowledge", "ack"),
      status !== "resolved" && [decide("Resolve", "resolve"), decide("Mark as expected", "expected")],
      isResolvedByHand && decide("Reopen", "reopen"),
    ),
    !isMuted &&
      h(
        "div.badges",
        muteFor("Mute for a day", "1d"),
        muteFor("Mute for a week", "7d"),
        h("span.dim", `Mutes new ${words(kind)} alerts of this table.`),
      ),
    remark("action"),
    muteList(mutes),
  );
}
