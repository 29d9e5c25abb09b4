// Starts the page, and says which view each address has.

import { Refusal } from "./api.js";
import { byId } from "./dom.js";
import { keepTypedTime, settleTime } from "./graph/clock.js";
import { poll, watch } from "./live.js";
import { here } from "./place.js";
import { screenOf } from "./screen.js";
import { startSearch } from "./search.js";
import { showAges } from "./time.js";
import { alertView, incidentView } from "./views/alert.js";
import { datasetView } from "./views/dataset.js";
import { exposureView } from "./views/exposure.js";
import { alertsView, homeView, searchView } from "./views/home.js";
import { jobView } from "./views/job.js";
import { mutesView } from "./views/mutes.js";
import { failure, signOut } from "./views/notices.js";
import { tagView } from "./views/tag.js";

/** @type {Map<string, (place: Place) => Promise<View>>} */
const VIEWS = new Map([
  ["", homeView],
  ["incidents", homeView],
  ["incidents/ID", incidentView],
  ["alerts", alertsView],
  ["alerts/ID", alertView],
  ["dataset", datasetView],
  ["job", jobView],
  ["exposure", exposureView],
  ["tag", tagView],
  ["mutes", mutesView],
  ["search", searchView],
]);

/** @param {Place} place */
async function build({ view, id }) {
  const viewOf = VIEWS.get(id ? `${view}/ID` : view);
  if (!viewOf) throw new Refusal(404, "There is no such view.");
  await settleTime();
  return viewOf(here());
}

const screen = screenOf(build, failure);
byId("sign-out").onclick = signOut;
startSearch();
keepTypedTime();
setInterval(showAges, 1000);
await poll();
screen.show();
watch(screen.refresh);
