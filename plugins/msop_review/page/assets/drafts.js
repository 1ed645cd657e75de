// Work that is not saved. Each keystroke goes into the browser's storage, and soon after to the server, so that either
// can be lost. A draft is {id, version, work, time}. Each tab has its own, and takes up those that others have left.
import { call } from "./server.js";

const PAUSE_MS = 250, RETRY_MS = 3000;
const own = new Map(), unsent = new Map();
let prefix, tab, atServer = {}, timer, sending = false;

// Storage may be full or forbidden.
function attempt(action) {
  try { return action(); } catch { return null; }
}

export async function open(key) {
  prefix = `draft ${key} `;
  tab = attempt(() => (sessionStorage.tab ??= crypto.randomUUID())) ?? crypto.randomUUID();
  atServer = await call("drafts");
}

const keyOf = (id) => `${prefix}${tab} ${id}`;

// The newest first.
function all() {
  const found = new Map(Object.entries(atServer));
  for (const key of attempt(() => Object.keys(localStorage)) ?? []) {
    const draft = key.startsWith(prefix) && attempt(() => JSON.parse(localStorage[key]));
    if (draft?.work && !(found.get(key)?.time > draft.time)) found.set(key, draft);
  }
  return [...new Map([...found, ...own])].sort(([, a], [, b]) => b.time - a.time);
}

export const ids = () => new Set(all().map(([, draft]) => draft.id));

// This tab's draft of a sample, or else the newest. `isSaved` tells those that are no longer needed.
export function take(id, isSaved) {
  const found = all().filter(([key, draft]) => draft.id === id && !(isSaved(draft) && put(key, null)));
  const [key, draft] = found.find(([each]) => each === keyOf(id)) ?? found[0] ?? [];
  if (!draft) return null;
  keep(draft);
  if (key !== keyOf(id)) put(key, null); // A tab that is still open has it in memory, and writes it again as it closes.
  return structuredClone(draft);
}

export const keep = (draft) => put(keyOf(draft.id), { ...structuredClone(draft), time: Date.now() });
export const drop = (id) => own.has(keyOf(id)) && put(keyOf(id), null);

function put(key, draft) {
  if (draft) own.set(key, draft); else own.delete(key);
  delete atServer[key];
  attempt(() => (draft ? localStorage.setItem(key, JSON.stringify(draft)) : localStorage.removeItem(key)));
  unsent.set(key, draft);
  clearTimeout(timer);
  timer = setTimeout(send, draft ? PAUSE_MS : 0);
  return true;
}

async function send() {
  if (sending || !unsent.size) return;
  const sent = [...unsent];
  sending = true;
  const arrived = await call("drafts", Object.fromEntries(sent)).catch(() => null);
  sending = false;
  for (const [key, draft] of arrived ? sent : []) if (unsent.get(key) === draft) unsent.delete(key);
  timer = setTimeout(send, arrived ? 0 : RETRY_MS);
}

window.addEventListener("pagehide", () => {
  for (const [key, draft] of own) attempt(() => localStorage.setItem(key, JSON.stringify(draft)));
  if (unsent.size) call("drafts", Object.fromEntries(unsent), { keepalive: true }).catch(() => {});
});

window.addEventListener("beforeunload", (event) => {
  const stored = (key, draft) => attempt(() => localStorage.getItem(key)) === JSON.stringify(draft);
  if ([...unsent].some(([key, draft]) => draft && !stored(key, draft))) event.preventDefault();
});
