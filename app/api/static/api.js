// Asks the server. Paths are relative, so the page also works under a proxy's prefix.

const TOKEN = "wakeline.token";
const TIMEOUT_MS = 60_000;
const REMEMBERED = 200;
/** @type {Map<string, Promise<any>>} */
const answers = new Map();

/** `status` is HTTP's, or 0 if there was no answer. `lacks` is the scope that the caller would have needed. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [lacks] */
  constructor(status, message, lacks) {
    super(lacks === "act" ? "You are allowed to look, but not to change anything." : message);
    this.status = status;
    this.needsSignIn = status === 401 || lacks === "read";
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token);
  forget();
}

/**
 * With a `body` it is a POST. Rejects with a Refusal.
 * @type {(path: string, parameters?: Asked, body?: object, options?: {timeout?: number, token?: string}) => Promise<any>}
 */
export async function ask(path, parameters = {}, body = undefined, options = {}) {
  const { timeout = TIMEOUT_MS, token = localStorage.getItem(TOKEN) } = options;
  const response = await fetch(`${path}?${queryOf(parameters)}`, {
    method: body ? "POST" : "GET",
    headers: token === null ? {} : { Authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
    cache: "no-store", // or the browser holds a request back until an earlier one like it has ended
    signal: AbortSignal.timeout(timeout),
  }).catch(() => null);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer !== undefined) return answer;
  const lacks = response?.headers.get("WWW-Authenticate")?.match(/ scope="(\w+)"/)?.[1];
  throw new Refusal(response?.ok ? 0 : (response?.status ?? 0), answer?.message ?? "The server doesn't answer.", lacks);
}

/**
 * The same, remembered until `forget`, since each click redraws the whole view.
 * @type {(path: string, parameters?: Asked, body?: object) => Promise<any>}
 */
export function recall(...request) {
  const key = JSON.stringify(request);
  const answer = answers.get(key) ?? ask(...request);
  if (answers.size > REMEMBERED) answers.clear();
  answers.set(key, answer);
  answer.catch(() => answers.delete(key));
  return answer;
}

/** How often the answers have been forgotten. */
export let generation = 0;

export function forget() {
  answers.clear();
  generation++;
}

/** @param {Asked} parameters */
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const one of [value ?? []].flat()) if (one !== "") query.append(name, String(one));
  }
  return query;
}
