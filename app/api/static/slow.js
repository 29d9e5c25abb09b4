// Questions that may take long on a large graph. A view doesn't wait for them, and is drawn again with the answer.

import { ask, generation } from "./api.js";

const PATIENCE_MS = 700;
const REMEMBERED = 50;
/** @type {Map<string, {answer?: any, of?: number, took: number, pending?: Promise<void>}>} */
const known = new Map();

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * The answer or the Refusal, if it comes soon. Otherwise the one before, or `undefined`.
 * @type {(path: string, parameters: Asked) => Promise<any>}
 */
export async function recallIfSoon(path, parameters) {
  const key = JSON.stringify([path, parameters]);
  const entry = known.get(key) ?? { took: 0 };
  if (known.size > REMEMBERED) known.clear();
  known.set(key, entry);
  const isSlow = entry.took > PATIENCE_MS;

  async function renew() {
    if (isSlow) await pause(2 * entry.took); // so that an open page doesn't keep the server busy
    const [of, began] = [generation, performance.now()];
    const answer = await ask(path, parameters).catch((refusal) => refusal);
    Object.assign(entry, { answer, of, took: performance.now() - began, pending: undefined });
    dispatchEvent(new Event("answered"));
  }

  if (entry.of !== generation) entry.pending ??= renew();
  if (!isSlow) await Promise.race([entry.pending, pause(PATIENCE_MS)]);
  return entry.answer;
}
