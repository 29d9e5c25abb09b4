// Asks the server. Paths are relative, so the page also works under a proxy's prefix.

const TOKEN = "wakeline.token";
const FRESH_MS = 10_000;
const recent = new Map();

export function setToken(token) {
  localStorage.setItem(TOKEN, token);
}

/** Rejects with an Error that has the HTTP `status`, or 0 if there was no answer. */
export async function ask(path, parameters = {}, body = undefined) {
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = body ? { headers, method: "POST", body: JSON.stringify(body) } : { headers };
  const response = await fetch(`${path}?${queryOf(parameters)}`, options).catch(() => null);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer !== undefined) return answer;
  const message = answer?.message ?? "The server doesn't answer. Is wakeline running?";
  throw Object.assign(new Error(message), { status: response?.status ?? 0 });
}

/** The same, remembered briefly: each click redraws the whole view. */
export function recall(...request) {
  const key = JSON.stringify(request);
  if (!recent.has(key)) {
    const forget = () => recent.delete(key);
    recent.set(key, ask(...request));
    recent.get(key).then(() => setTimeout(forget, FRESH_MS), forget);
  }
  return recent.get(key);
}

export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs);
}
