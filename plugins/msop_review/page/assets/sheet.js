// The sample on the screen, and the work on it. Every change becomes a draft at once.
import { button, byId, say } from "./dom.js";
import * as drafts from "./drafts.js";
import { drawConflict, drawFacts, drawSetup, drawTargets } from "./panels.js";
import { drawPictures } from "./pictures.js";
import { drawQueue, note } from "./queue.js";
import { fingerprint, workOn } from "./work.js";

// `version` is the sample's when the work began. If the sample has another now, the two are in conflict.
export const sheet = { sample: null, work: null, version: "", saved: "", edits: 0 };
export const unsaved = () => sheet.sample !== null && fingerprint(sheet.work) !== sheet.saved;
export const inConflict = () => sheet.version !== sheet.sample.version;

export function focusOn(name) {
  const boxes = [...byId("targets").querySelectorAll("[name]")];
  const within = (box) => box.matches("textarea, select") && (name === "target" || box.name.startsWith(name));
  (boxes.find((box) => box.name === name) ?? boxes.find(within) ?? byId("sheet")).focus();
}

function store() {
  const changed = unsaved();
  if (changed) drafts.keep({ id: sheet.sample.id, version: sheet.version, work: sheet.work });
  else drafts.drop(sheet.sample.id);
  if (byId("unsaved").hidden === changed) drawQueue(sheet.sample.id);
  byId("unsaved").hidden = !changed;
  byId("accept").firstChild.textContent = changed ? "Save " : "Accept ";
  byId("accept").lastChild.textContent = changed ? "Ctrl+Enter" : "A";
  byId("conflict").hidden = !inConflict();
  if (inConflict()) drawConflict(sheet.sample, sheet.work, { keepMine, useSaved: () => discard("The saved version is shown.") });
}

function draw() {
  for (const part of [drawFacts, drawSetup, drawTargets]) part(sheet.sample, sheet.work, editor);
  store();
}

// A button that puts the work back as it is now. It holds until anything else is typed.
export function wayBack() {
  const { sample: { id }, work } = sheet, earlier = structuredClone(work);
  return button("Bring it back", () => {
    if (sheet.sample.id === id) editor.change(() => (sheet.work = earlier), { said: "It is back." });
  });
}

export const editor = {
  typed() {
    sheet.edits += 1;
    say("");
    store();
  },
  // `said` announces a change that takes something away.
  change(action, { taken, focus, said } = {}) {
    const offer = said && wayBack();
    action();
    if (taken) sheet.work.taken.push(taken);
    sheet.edits += 1;
    draw();
    if (focus) focusOn(focus);
    say(said ?? "", { offer });
  },
  refuse: (text) => say(text, { fault: true }),
};

function keepMine() {
  sheet.version = sheet.sample.version;
  store();
  say("Saving will now replace the other version.");
}

export function discard(said) {
  editor.change(() => Object.assign(sheet, { work: workOn(sheet.sample), version: sheet.sample.version }), { said });
}

// With its draft, if it has one.
export function show(sample) {
  const work = workOn(sample), saved = fingerprint(work), same = sheet.sample?.id === sample.id;
  const draft = drafts.take(sample.id, (each) => fingerprint(each.work) === saved);
  Object.assign(sheet, { sample, saved, work: draft?.work ?? work, version: draft?.version ?? sample.version });
  note(sample);
  drawPictures(sample);
  draw();
  drawQueue(sample.id);
  if (!same || inConflict()) byId("sheet").scrollTo(0, 0);
  if (!same && !inConflict() && sample.suspects.length) byId("targets").querySelector(".agreed")?.scrollIntoView({ block: "nearest" });
  if (!same && !inConflict()) byId("targets").querySelector("[aria-invalid=true]")?.scrollIntoView({ block: "center" });
}

// This tab has decided on the sample. The work stays on the screen, and the box that is being typed into stays too.
export function rebase(sample) {
  const changed = unsaved();
  Object.assign(sheet, { sample, version: sample.version, saved: fingerprint(workOn(sample)) });
  if (!changed) sheet.work = workOn(sample);
  note(sample);
  if (changed) drawFacts(sample, sheet.work, editor); else draw();
  store();
  drawQueue(sample.id);
}
