// Moving and deciding. One action runs at a time, so that a decision is always about the sample on the screen.
import { byId, once, say } from "./dom.js";
import * as drafts from "./drafts.js";
import { listen } from "./keys.js";
import { pictureAddress } from "./pictures.js";
import * as queue from "./queue.js";
import { address, call } from "./server.js";
import { discard, editor, focusOn, inConflict, rebase, sheet, show, unsaved, wayBack } from "./sheet.js";
import { firstFault, fingerprint, textOf, workOn } from "./work.js";

const SEEN_MS = 350; // Sooner than this after a sample appears, a decision was meant for the one before.
const DECISIONS = ["accept", "reject", "reset", "undo"];
let busy = false, fresh = null, undoable = [], undoKey;

function setButtons() {
  const pointless = { undo: !undoable.length, reset: sheet.sample?.state === "unreviewed" };
  for (const name of DECISIONS) byId(name).ariaDisabled = String(Boolean(busy || fresh || pointless[name]));
  document.body.ariaBusy = String(Boolean(busy || fresh));
}

async function run(action) {
  if (busy) return;
  const before = sheet.sample;
  busy = true;
  setButtons();
  try { await action(); } catch (error) { say(error.message, { fault: true }); }
  busy = false;
  if (sheet.sample !== before) {
    clearTimeout(fresh);
    fresh = setTimeout(() => { fresh = null; setButtons(); }, SEEN_MS);
  }
  setButtons();
}

function act(name) {
  if (sheet.sample && byId(name)?.ariaDisabled !== "true") run(ACTIONS[name]);
}

function arrive(sample) {
  show(sample);
  history.replaceState(null, "", `#${new URLSearchParams({ id: sample.id, filter: queue.chosenFilter() })}`);
  const next = queue.beside(sample.id, 1);
  if (next && sample.pages.length && !sample.inputs) new Image().src = pictureAddress({ id: next, inputs: "" }, 0);
}

// Whoever has gone on typing meanwhile stays.
async function go(id) {
  if (id === null) return say("This filter has no samples.");
  const edits = sheet.edits, left = unsaved() && sheet.sample.id !== id && sheet.sample.id;
  const sample = await call(address("sample", id));
  if (sheet.edits !== edits) return;
  arrive(sample);
  say(unsaved() ? "These changes are not saved yet." : left ? `Your changes to ${left} are kept, but not saved.` : "");
}

function remember(change) {
  change();
  try { sessionStorage[undoKey] = JSON.stringify(undoable.slice(-200)); } catch { /* Undo then ends with this page. */ }
}

async function send(decision) {
  const { id, version, decisions } = sheet.sample;
  if (inConflict()) throw new Error("This sample has changed elsewhere. Choose one of its two versions first.");
  say("Saving…");
  try {
    const sample = await call(address("sample", id), { ...decision, version });
    remember(() => undoable.push({ id, decisions, before: version, after: sample.version }));
    return sample;
  } catch (error) {
    if (error.sample) {
      drafts.keep({ id, version, work: sheet.work });
      show(error.sample);
    }
    const seen = !error.sample ? "" : inConflict() ? " Both versions are shown." : ` It is ${error.sample.state}, as shown.`;
    throw new Error(`Not saved. ${error.message}${seen}`);
  }
}

async function decide(decision) {
  const edits = sheet.edits, sample = await send(decision), said = `Saved: ${sample.id} is ${sample.state}.`;
  if (sheet.edits !== edits) {
    sheet.saved = ""; // Whatever stands in the form now is newer than what was sent.
    rebase(sample);
    return say(`${said} What you typed meanwhile is not saved yet.`);
  }
  const kept = decision.action !== "accept" && unsaved();
  if (!kept) sheet.saved = fingerprint(sheet.work);
  rebase(sample);
  const stays = decision.action === "restore", next = !stays && queue.beside(sample.id, 1, { unreviewed: true });
  if (next) await go(next).catch((error) => { throw new Error(`${said} ${error.message}`); });
  const end = stays || next ? "" : ` All ${queue.chosenFilter() === "all" ? "" : "of this filter "}are reviewed.`;
  say(`${said}${kept ? " Your changes to it are kept, but not saved." : ""}${end}`);
}

function accept() {
  const { work } = sheet, fault = firstFault(work);
  if (!fault) return decide({ action: "accept", targets: work.targets.map(textOf), setup: work.setup, taken: work.taken });
  focusOn(fault.name);
  throw new Error(`Not saved. ${fault.name}: ${fault.text}`);
}

async function undo() {
  const { id, decisions, before, after } = undoable.at(-1);
  if (sheet.sample.id !== id) await go(id);
  if (sheet.sample.id !== id) return;
  const undone = sheet.sample, offer = undone.state === "corrected" && !unsaved() ? wayBack() : null;
  const sample = await call(address("sample", id), { action: "restore", decisions, version: after }).catch((error) => {
    if (error.sample) { remember(() => undoable.pop()); show(error.sample); }
    throw new Error(`Not undone. ${error.message}`);
  });
  remember(() => {
    undoable.pop();
    for (const each of undoable) if (each.id === id && each.after === before) each.after = sample.version;
  });
  rebase(sample);
  say(`Undone: ${id} is ${sample.state} again.`, { offer: fingerprint(workOn(undone)) === sheet.saved ? null : offer });
}

const ACTIONS = {
  previous: () => go(queue.beside(sheet.sample.id, -1)),
  next: () => go(queue.beside(sheet.sample.id, 1)),
  accept,
  reject: () => decide({ action: "reject" }),
  reset: () => decide({ action: "restore", decisions: 0 }),
  undo,
  discard: () => discard("Your changes are discarded."),
  edit: () => focusOn("target"),
  add() {
    editor.change(() => sheet.work.targets.push(structuredClone(sheet.work.targets[0])));
    byId("targets").lastChild.querySelector("textarea, select")?.focus();
  },
};

for (const name of ["previous", "next"]) byId(name).onclick = () => act(name);
for (const name of [...DECISIONS, "discard", "add"]) byId(name).onclick = once((event) => {
  if (event.detail) byId("sheet").focus(); // Else a stray space would press it again.
  act(name);
});
byId("find").onkeydown = ({ key, ctrlKey, metaKey, target }) => {
  if (key !== "Enter" || ctrlKey || metaKey) return;
  const id = queue.search(target.value.trim());
  run(() => (id === undefined ? say(`No id holds “${target.value}”.`, { fault: true }) : go(id)));
};
listen(act, { unsaved, shown: () => (busy || fresh ? null : sheet.sample) });

const first = () => queue.beside(null, 1, { unreviewed: true }) ?? queue.beside(null, 1);
run(async () => {
  const { task, key, samples } = await call("queue"), wanted = new URLSearchParams(location.hash.slice(1));
  document.title = `${task} · review`;
  await drafts.open(key);
  try { undoable = JSON.parse(sessionStorage[(undoKey = `undo ${key}`)]); } catch { /* There is nothing to undo. */ }
  queue.fill(samples, wanted.get("filter"), () => { queue.drawQueue(sheet.sample?.id); run(() => go(first())); });
  queue.drawQueue(null);
  await go([wanted.get("id"), ...drafts.ids()].find(queue.has) ?? first() ?? samples[0][0]);
});
