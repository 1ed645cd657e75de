// The samples in their order, the filters and the progress.
import { button, byId, html } from "./dom.js";
import * as drafts from "./drafts.js";

let samples = [], places = new Map(), filter = "all", unsaved = new Set();
const counted = new Intl.NumberFormat("en").format;
const FILTERS = {
  all: () => true,
  unreviewed: (each) => each.state === "unreviewed",
  suspect: (each) => each.suspect,
  disputed: (each) => each.disputed,
  corrected: (each) => each.state === "corrected",
  rejected: (each) => each.state === "rejected",
  unsaved: (each) => unsaved.has(each.id),
};

export function fill(rows, wanted, onFilter) {
  samples = rows.map(([id, state, disputed, suspect]) => ({ id, state, disputed, suspect }));
  places = new Map(samples.map(({ id }, place) => [id, place]));
  filter = Object.hasOwn(FILTERS, wanted) ? wanted : "all";
  byId("filters").replaceChildren(...Object.keys(FILTERS).map((name) => {
    const choose = () => { filter = name; onFilter(); };
    return button(html("span", {}, name, " ", html("b")), choose, { name });
  }));
}

export const chosenFilter = () => filter;
export const has = (id) => places.has(id);
export const search = (text) => (has(text) ? text : samples.find(({ id }) => id.toLowerCase().includes(text.toLowerCase()))?.id);
export const note = ({ id, state }) => Object.assign(samples[places.get(id)], { state });

// The nearest sample of the filter in that direction, around the ends. With no `id`, from the start.
export function beside(id, step, { unreviewed = false } = {}) {
  const start = places.get(id) ?? -1, count = samples.length;
  for (let away = 1; away <= count; away += 1) {
    const each = samples[(start + step * away + count) % count];
    if (FILTERS[filter](each) && (!unreviewed || each.state === "unreviewed")) return each.id;
  }
  return null;
}

export function drawQueue(id) {
  unsaved = drafts.ids();
  for (const each of byId("filters").children) {
    const count = samples.filter(FILTERS[each.name]).length;
    each.querySelector("b").textContent = counted(count);
    each.ariaPressed = String(each.name === filter);
    each.hidden = each.name === "unsaved" && !count && filter !== "unsaved";
  }
  const done = samples.filter((each) => each.state !== "unreviewed").length;
  Object.assign(byId("bar"), { max: samples.length, value: done });
  byId("progress").textContent = `${counted(done)} of ${counted(samples.length)} reviewed`;
  const chosen = samples.filter(FILTERS[filter]), place = chosen.findIndex((each) => each.id === id);
  const left = filter === "all" ? "" : `, ${chosen.filter(FILTERS.unreviewed).length} to review`;
  byId("place").textContent = `${place < 0 ? "–" : place + 1} / ${chosen.length}${left}`;
}
