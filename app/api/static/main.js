// Shows the view that the address names.

import { alertView } from "./alert.js";
import { setToken } from "./api.js";
import { datasetView } from "./dataset.js";
import { fill, h } from "./dom.js";
import { alertsView, homeView } from "./home.js";
import { jobView } from "./job.js";
import { watchAlerts } from "./live.js";
import { here } from "./place.js";
import { searchView, startSearch } from "./search.js";

const main = document.getElementById("view");
let latest = 0;

/** A view fetches what it needs, and gives `{title, content}`, with `shown` if it must measure itself. */
function viewOf({ view, id }) {
  if (view === "alerts") return id ? alertView : alertsView;
  const views = new Map([["", homeView], ["dataset", datasetView], ["job", jobView], ["search", searchView]]);
  return views.get(view) ?? (async () => failure({ status: 404, message: "There is no such view." }));
}

async function show() {
  const turn = ++latest;
  main.ariaBusy = "true";
  const { title, content, shown } = await viewOf(here())(here()).catch(failure);
  if (turn !== latest) return;
  const focused = document.activeElement?.dataset.focus;
  const scrolled = main.dataset.title === title ? main.querySelector("aside")?.scrollTop : 0;
  main.dataset.title = title;
  document.title = title ? `${title} · wakeline` : "wakeline";
  fill(main, content).ariaBusy = "false";
  shown?.();
  main.querySelector("aside")?.scrollTo(0, scrolled);
  if (focused) main.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function failure({ status, message }) {
  if (status === 401) return signIn(message.includes("wrong"));
  const title = { 404: "Not found", 503: "The graph can't be reached", 0: "No connection" }[status] ?? "That can't be shown";
  const action = status === 404 || status === 400
    ? h("a.button", { href: "#/" }, "Go to the overview")
    : h("button.button", { onclick: show }, "Try again");
  return { title, content: h("div.notice", { role: "alert" }, h("h1", title), h("pre", message), action) };
}

function signIn(wasWrong) {
  const input = h("input", { type: "password", required: "", pattern: "[ -~]+", "aria-label": "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    show();
  };
  const hint = wasWrong ? "That token is wrong." : "Enter the server's http.token. This browser will remember it.";
  const form = h("form.notice", { onsubmit }, h("h1", "Sign in"), h("p", hint), input, h("button.button", "Sign in"));
  return { title: "Sign in", content: form, shown: () => input.focus() };
}

addEventListener("hashchange", show);
startSearch();
watchAlerts(() => ["", "alerts"].includes(here().path) && !main.querySelector("form") && show());
show();
