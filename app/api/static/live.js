// The page's one source of news. It polls the server, keeps the header up to date, and says when the page may be stale.

import { ask, forget, hasToken, Refusal } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { badge, count, number } from "./parts.js";
import { address, toAlert } from "./place.js";
import { now, setServerTime, utc } from "./time.js";

const POLL_MS = 1500;
const TIMEOUT_MS = 4000;

/** What the graph is at. It is empty while that is not known. */
export let version = "";
/** How many alerts had been stored when the page opened, or the last toast was closed. @type {number | undefined} */
let seen;
/** @type {number | undefined} */
let answeredAt;
const troubles = { server: "", view: "" };

/** Put a line above the view, or with no text take it away. @param {keyof typeof troubles} source */
export function warn(source, text = "") {
  troubles[source] = text;
  const line = troubles.server || troubles.view;
  if (byId("trouble").textContent !== line) fill(byId("trouble"), line || null);
}

/** Poll for ever. `onPoll` follows each poll that the server answers. @param {() => void} onPoll */
export async function watch(onPoll) {
  if (!document.hidden && (await poll())) onPoll();
  setTimeout(() => watch(onPoll), POLL_MS);
}

/** Gives whether the server answered, if only to refuse the token. */
export async function poll() {
  /** @type {Pulse | Refusal} */
  const pulse = await ask("page/pulse", { after: seen }, undefined, { timeout: TIMEOUT_MS }).catch(
    (refusal) => refusal,
  );
  const latest = pulse instanceof Refusal ? "" : JSON.stringify(pulse.version);
  if (latest !== version) forget();
  version = latest;
  byId("sign-out").hidden = !hasToken();
  if (pulse instanceof Refusal) return showRefusal(pulse);
  setServerTime(pulse.now);
  answeredAt = now();
  seen = Math.min(seen ?? pulse.stored, pulse.stored);
  warn("server", pulse.warnings.length ? `This page may be out of date. ${pulse.warnings.join(" ")}` : "");
  showCounts(pulse);
  showToast(pulse);
  return true;
}

/** @param {Refusal} refusal */
function showRefusal({ needsSignIn, message }) {
  const since = answeredAt ? `Not updated since ${utc(answeredAt)} UTC. ` : "";
  warn("server", needsSignIn ? "" : since + message);
  showCounts({ open: 0, breaking: 0 });
  if (needsSignIn) hideToast();
  return needsSignIn;
}

/** @param {{open: number, breaking: number}} counts */
function showCounts({ open, breaking }) {
  Object.assign(byId("open"), { textContent: number(open), hidden: !open });
  Object.assign(byId("count"), { textContent: number(breaking), hidden: !breaking });
}

/** One toast stands for all the new alerts, until it is closed. @param {Pulse} pulse */
function showToast({ news: { total, breaking, one }, stored }) {
  const toast = byId("toast");
  toast.onclick = () => {
    seen = stored;
    hideToast();
  };
  if (!total) return hideToast();
  if (toast.dataset.total === String(total)) return;
  const [id, severity, dataset, summary] = one;
  const link =
    total === 1
      ? h("a.entry", { href: toAlert(id) }, badge(severity, severity), h("span.grow", h("b", dataset), summary))
      : h(
          "a.entry",
          { href: address("alerts", { after: seen }) },
          h("b.grow", count(total, "new alert")),
          breaking > 0 && badge(`${number(breaking)} breaking`, "breaking"),
        );
  fill(toast, link, h("button.plain", { "aria-label": "Close" }, "×"));
  toast.dataset.total = String(total);
}

addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && target !== byId("search")) byId("toast").click();
});

function hideToast() {
  fill(byId("toast"));
  byId("toast").dataset.total = "";
}
