// Notices new alerts while the page is open.

import { ask } from "./api.js";
import { alertRow } from "./parts.js";

const POLL_MS = 2000;
const TOAST_MS = 12_000;
const DAY_MS = 86_400_000;

export function watchAlerts(onChange) {
  const [offline, count, toasts] = ["offline", "count", "toasts"].map((id) => document.getElementById(id));
  let pulse, known;

  async function look() {
    const now = String(await ask("page/pulse"));
    if (now === pulse) return;
    const alerts = (await ask("wakeline/v1/alerts", { limit: 200 })).filter((alert) => !alert.muted);
    const breaking = alerts.filter((alert) => alert.severity === "breaking" && Date.now() - new Date(alert.at) < DAY_MS);
    Object.assign(count, { textContent: breaking.length, hidden: !breaking.length });
    for (const alert of alerts.filter(({ id }) => known && !known.has(id)).slice(-3)) {
      const toast = toasts.appendChild(alertRow(alert));
      toast.onclick = () => toast.remove();
      setTimeout(toast.onclick, TOAST_MS);
    }
    if (known) onChange();
    [pulse, known] = [now, new Set(alerts.map(({ id }) => id))];
  }

  (async function poll() {
    if (!document.hidden) offline.hidden = await look().then(() => true, ({ status }) => status === 401);
    setTimeout(poll, POLL_MS);
  })();
}
