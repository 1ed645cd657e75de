"use strict";
const byId = (id) => document.getElementById(id);
const view = { queue: [], place: 0, sample: null, saved: "", warned: "" };

// Children are appended as nodes or as text, never as markup.
function html(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function say(text, fault = false) {
  Object.assign(byId("message"), { textContent: text, className: fault ? "fault" : "" });
}

async function call(route, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const reply = await fetch(route, options).catch(() => {
    throw new Error("The server cannot be reached, so nothing was saved. Copy your changes, and start `build review` again.");
  });
  const value = await reply.json();
  if (!reply.ok) throw new Error(value.error);
  return value;
}

// One thing at a time, so that a decision is always about the sample on the screen.
function act(action) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  action().catch((error) => say(error.message, true)).finally(() => (document.body.ariaBusy = "false"));
}

const address = (route, id) => `${route}?id=${encodeURIComponent(id)}`;
const targetBox = (value) => html("textarea", { value, spellcheck: false, ariaLabel: "Target" });
const edits = () => ({
  image: view.sample.image,
  schema: byId("schema").value,
  instruction: byId("instruction").value,
  targets: [...byId("targets").children].map((box) => box.value),
  labels: [...byId("labels").querySelectorAll("select")].map((select) => [select.name, select.value]),
});
const unsaved = () => view.sample !== null && JSON.stringify(edits()) !== view.saved;

function draw(sample) {
  view.sample = sample;
  const { persona, schema_origin: origin = {}, rounds = [] } = sample;
  const pages = Array.from({ length: sample.pages }, (_, page) => `${address("image", sample.id)}&page=${page}`);
  byId("pages").replaceChildren(...pages.map((src) => html("img", { src, alt: `The image of ${sample.id}` })));
  byId("name").textContent = sample.id;
  byId("state").textContent = [sample.state, (sample.dropped || sample.waiting)?.reason].filter(Boolean).join(": ");
  byId("caption").textContent = sample.caption || "None.";
  byId("ocr").textContent = sample.ocr_text || "";
  byId("ocr-box").hidden = !sample.ocr_text;
  byId("origin").textContent = origin.group ? `written for ${origin.group.join(", ")}` : origin.file ? `${origin.file} (${origin.how})` : "none yet";
  byId("schema").value = sample.schema;
  byId("persona").textContent = persona ? `${sample.style}; ${persona.occupation}, ${persona.age}, ${persona.locale}` : "";
  byId("instruction").value = sample.instruction || "";
  byId("targets").replaceChildren(...sample.targets.map(targetBox));
  byId("rounds").replaceChildren(...rounds.map(({ text, verdict, problems }, number) => {
    const title = `Version ${number + 1}: ${verdict}${problems ? `. ${problems}` : ""}`;
    return html("details", {}, html("summary", { className: problems ? "objection" : "" }, title), html("pre", {}, text));
  }));
  byId("labels").replaceChildren(...sample.labels.map(([name, label]) => {
    const options = ["exact", "fuzzy", "ignore"].map((value) => html("option", { selected: value === label }, value));
    return html("label", {}, `${name} `, html("select", { name }, ...options));
  }));
  view.saved = JSON.stringify(edits());
  byId("queue").replaceChildren(...view.queue.map(({ id, state }) => html("option", {}, `${id} · ${state}`)));
  byId("queue").selectedIndex = view.place;
  byId("progress").textContent = `${view.queue.filter((each) => each.reviewed).length} of ${view.queue.length} reviewed`;
  document.activeElement.blur();
}

async function go(place) {
  if (unsaved() && view.warned !== JSON.stringify(edits())) {
    view.warned = JSON.stringify(edits());
    byId("queue").selectedIndex = view.place;
    return say("Your changes are not saved. Press A to save them, or move again to drop them.", true);
  }
  const next = (place + view.queue.length) % view.queue.length;
  const sample = await call(address("sample", view.queue[next].id));
  view.place = next;
  view.warned = "";
  draw(sample);
  say("");
}

async function decide(reject) {
  const sample = await call(address("sample", view.sample.id), { ...edits(), reject });
  Object.assign(view.queue[view.place], { state: sample.state, reviewed: true });
  draw(sample);
  const left = view.queue.map((each, place) => (each.reviewed ? -1 : place)).filter((place) => place >= 0);
  if (left.length) await go(left.find((place) => place > view.place) ?? left[0]);
  say(`Saved: ${sample.id} is ${sample.state}.${left.length ? "" : " All are reviewed."}`);
}

const ACTIONS = {
  previous: () => go(view.place - 1),
  next: () => go(view.place + 1),
  accept: () => decide(false),
  reject: () => decide(true),
  edit: async () => byId("targets").firstChild.focus(),
  add: async () => byId("targets").appendChild(targetBox(byId("targets").firstChild.value)).focus(),
};
const KEYS = { arrowleft: "previous", arrowright: "next", a: "accept", r: "reject", e: "edit", t: "add" };
for (const [id, action] of Object.entries(ACTIONS)) byId(id).addEventListener("click", () => act(action));
byId("queue").addEventListener("change", () => act(() => go(byId("queue").selectedIndex)));
document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") return document.activeElement.blur();
  const typing = command || event.altKey || event.target.closest("textarea, select");
  const name = command && event.key === "Enter" ? "accept" : !typing && KEYS[event.key.toLowerCase()];
  if (!name) return;
  event.preventDefault();
  if (!event.repeat) act(ACTIONS[name]);
});
window.addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
act(async () => {
  view.queue = await call("queue");
  await go(0);
});
