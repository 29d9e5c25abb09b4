// The views that stand in for another: an error, a name that leads nowhere, and signing in.

import { ask, hasToken, recall, setToken } from "../api.js";
import { h } from "../dom.js";
import { listOf } from "../list.js";
import { poll } from "../live.js";
import { matchRow } from "../parts.js";
import { changed } from "../place.js";
import { hasRemark, remark, say } from "../remarks.js";
import { acted } from "../screen.js";

/** @type {Record<number, string | undefined>} */
const TITLES = { 0: "No connection", 403: "Not allowed", 404: "Not found", 503: "The graph can't be reached" };
const CANNOT_READ = "That token isn't allowed to look at lineage. Enter one that is.";

/** @type {(title: string, ...content: Content[]) => View} */
export const notice = (title, ...content) => ({
  title,
  content: h("div.notice", { role: "alert" }, h("h1", title), content),
});

/** @param {{status?: number, needsSignIn?: boolean, message: string}} error */
export function failure({ status = -1, needsSignIn, message }) {
  if (needsSignIn) return signIn(status);
  const next =
    status === 0 || status >= 500
      ? h("p", "The page keeps trying.")
      : h("a.button", { href: "#/" }, "Go to the incidents");
  return notice(TITLES[status] ?? "That can't be shown", h("pre", message), next);
}

/**
 * The view of the dataset or job that the address names, or else of those that it may mean.
 * @type {(label: "Dataset" | "Job", query: Query, viewOf: (found: Name) => Promise<View>) => Promise<View>}
 */
export async function withFound(label, { namespace, name = "" }, viewOf) {
  /** @type {{found?: Name, candidates: Name[], ambiguous: boolean}} */
  const { found, candidates, ambiguous } = await recall("page/find", { label, namespace, name });
  if (found) return viewOf(found);
  const kind = label.toLowerCase();
  /** @param {Name} candidate */
  const draw = (candidate) => Object.assign(matchRow({ ...candidate, kind }), { href: changed(candidate) });
  const choices = listOf(`${kind}s`, candidates, draw, { title: ambiguous ? "Choose one" : "The nearest" });
  return notice(ambiguous ? `Several ${kind}s are called “${name}”` : `No ${kind} is called “${name}”`, choices);
}

/** @param {string | null} token */
async function changeToken(token) {
  setToken(token);
  say("token");
  await poll();
  acted();
}

export const signOut = () => changeToken(null);

/** The browser keeps a token only once the server has taken it. @param {string} token */
async function tryToken(token) {
  say("token");
  try {
    await ask("page/time", { at: "1d" }, undefined, { token });
  } catch (error) {
    const { status, needsSignIn, message } = /** @type {import("../api.js").Refusal} */ (error);
    return say("token", status === 401 ? "That token is wrong." : needsSignIn ? CANNOT_READ : message);
  }
  await changeToken(token);
}

/** @param {number} status @returns {View} */
function signIn(status) {
  const input = h("input", { type: "password", required: "", pattern: "[ -~]+", "aria-label": "Token" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    tryToken(input.value.trim());
    input.value = "";
  };
  if (hasToken() && !hasRemark("token"))
    say("token", status === 401 ? "The server no longer takes the token that this browser had." : CANNOT_READ);
  const form = h(
    "form.notice",
    { onsubmit },
    h("h1", "Sign in"),
    remark("token"),
    h("p", "Enter one of the server's tokens. This browser will remember it."),
    input,
    h("button.button", "Sign in"),
  );
  return { title: "Sign in", content: form, shown: () => input.focus() };
}
