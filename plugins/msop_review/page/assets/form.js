// A form made from the schema. It changes a tree in place.
// A place is {node, shape, steps, required, answers, before}; `before` is the data's own node there, if that is known.
// `editor` has `typed()`, to call after a keystroke, and `change(action, options)`, for what needs a new drawing.
import { beneath, grouped, paired } from "./answers.js";
import { button, html, short } from "./dom.js";
import { blank } from "./shape.js";
import { absent, become, child, isEmpty, isNested, leaves, meaning, pathOf, write } from "./tree.js";
import { valueOf } from "./typed.js";

const inBox = (node) => node.typed ?? (isEmpty(node) ? "" : node.text);
const nameOf = (place) => pathOf(place.steps) || "target";
const wantsNesting = ({ types }) => types.size > 0 && [...types].every((type) => ["object", "array", "null"].includes(type));
const nests = ({ node, shape }) => isNested(node) || (isEmpty(node) && wantsNesting(shape) && !(shape.types.size === 1 && shape.types.has("null")));
const nothing = (place) => (place.shape.types.has("null") ? { type: "null", text: "null" } : absent());

function summary(node) {
  if (!node || isEmpty(node)) return "no value";
  return short([...leaves(node)].filter(([, leaf]) => !isEmpty(leaf)).map(([, leaf]) => leaf.text || write(leaf)).join(" · ") || write(node));
}

function offer(text, group, place, editor, action, focus = nameOf(place)) {
  const single = group.node && !isNested(group.node) && !isEmpty(group.node);
  const taken = { steps: place.steps, text: single ? write(group.node) : "", models: group.models };
  const chip = button(html("span", {}, text), () => editor.change(action, { taken, focus, said: "Taken." }), {
    className: `take${group.models.length > 1 ? " agreed" : ""}`, title: `Take this for ${nameOf(place)}`,
  });
  chip.append(html("small", {}, group.labels.join(", ")));
  return chip;
}

function offers(place, editor) {
  const groups = grouped(place.answers), own = meaning(place.node);
  const others = groups.filter((group) => group.meaning !== own);
  const same = others.length > 0 && groups.find((group) => group.meaning === own);
  const take = (group) => offer(summary(group.node), group, place, editor, () => become(place.node, group.node ?? nothing(place)));
  return [...others.map(take), same && html("small", { className: "same" }, `✓ ${same.labels.join(", ")}`)].filter(Boolean);
}

function choice(place) {
  const { node, shape } = place;
  const yesOrNo = shape.types.size ? [...shape.types].every((type) => type === "boolean" || type === "null") : node.type === "boolean";
  const values = shape.choices.length ? shape.choices : yesOrNo ? [true, false] : [];
  const nodes = values.map((value) => ({ type: typeof value, text: String(value) }));
  if (!nodes.length) return null;
  if (!isEmpty(node) && !nodes.some((each) => meaning(each) === meaning(node))) nodes.unshift({ type: node.type, text: node.text });
  if (isEmpty(node) || !place.required || shape.types.has("null")) nodes.unshift(isEmpty(node) ? structuredClone(node) : nothing(place));
  const options = nodes.map((each) => html("option", { selected: meaning(each) === meaning(node) }, inBox(each)));
  const box = html("select", {}, ...options);
  return [box, () => nodes[box.selectedIndex]];
}

function textBox(place) {
  const { node, shape, required } = place;
  const box = html("textarea", { value: inBox(node), rows: 1, spellcheck: false, placeholder: node.type === "null" ? "null" : "" });
  const first = structuredClone(node), start = box.value;
  const was = node.was ?? node.type;
  // A stray Enter would add a line break that nobody sees.
  box.onkeydown = (event) => { if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(); };
  const mistyped = first.misfit || (first.type === "string" && shape.types.size && !shape.types.has("string"));
  return [box, () => (box.value === start && !mistyped ? first : { ...valueOf(box.value, shape, required, was), typed: box.value, was })];
}

function single(place, editor) {
  const { node, before } = place;
  const [box, read] = choice(place) ?? textBox(place);
  const hint = html("small", { className: "hint", ariaLive: "polite" }), beside = html("div", { className: "offers" });
  const refresh = () => {
    const respelt = node.type === "number" && node.typed && node.typed.trim() !== node.text && `Read as ${node.text}.`;
    const changed = before && meaning(before) !== meaning(node);
    hint.textContent = node.fault || node.misfit || [respelt, changed && `Was: ${summary(before)}`].filter(Boolean).join(" ");
    box.ariaInvalid = String(Boolean(node.fault || node.misfit));
    box.classList.toggle("changed", Boolean(changed));
    beside.replaceChildren(...offers(place, editor));
  };
  Object.assign(box, { name: nameOf(place), ariaLabel: nameOf(place), title: place.shape.description });
  box.oninput = () => { become(node, read()); refresh(); editor.typed(); };
  refresh();
  return html("div", { className: "single" }, box, hint, beside);
}

function members(place) {
  const { node, shape, steps, before } = place;
  const keys = new Set([...shape.properties.keys(), ...node.entries.map(([key]) => key)]);
  return new Map([...keys].map((key) => {
    if (!child(node, key)) node.entries.push([key, absent()]);
    return [key, {
      node: child(node, key), shape: shape.member(key), steps: [...steps, key], required: shape.required.has(key),
      answers: beneath(place.answers, key), before: before && (child(before, key) ?? absent()),
    }];
  }));
}

// A row's objects give their members columns of their own.
function cellsOf(place, prefix = []) {
  return [...members(place)].flatMap(([key, cell]) =>
    (cell.node.type === "object" && members(cell).size ? cellsOf(cell, [...prefix, key]) : [[pathOf([...prefix, key]), cell]]));
}

function labelled(key, place, editor) {
  const title = html("span", { className: "key", title: place.shape.description }, key);
  if (!nests(place)) return html("div", { className: "field" }, title, single(place, editor));
  const clear = () => editor.change(() => become(place.node, nothing(place)), { focus: `add ${nameOf(place)}`, said: `${key} is removed.` });
  const misfit = place.node.misfit && html("small", { className: "fault" }, ` ${place.node.misfit}`);
  const removable = (place.node.type === "object" || (misfit && isNested(place.node))) && (!place.required || place.shape.types.has("null"));
  const remove = removable && button("×", clear, { className: "remove", ariaLabel: `Remove ${nameOf(place)}` });
  return html("div", { className: isEmpty(place.node) ? "nested empty" : "nested" }, html("div", {}, title, remove, misfit), field(place, editor));
}

function list(place, editor) {
  const { node, shape, steps } = place, name = nameOf(place);
  const { partners, surplus } = paired(node.items, place.answers);
  const earlier = place.before && paired(node.items, [{ node: place.before }]).partners;
  const rows = node.items.map((item, i) => {
    const row = { node: item, shape: shape.item(i), steps: [...steps, i], required: true, before: earlier?.[i][0].node };
    row.answers = partners[i].filter((answer) => answer.node);
    return { row, cells: item.type === "object" ? new Map(cellsOf(row)) : null, lacking: partners[i].filter((answer) => !answer.node) };
  });
  const columns = [...new Set(rows.flatMap(({ cells }) => [...(cells ?? [])].filter(([, cell]) => !nests(cell)).map(([key]) => key)))];
  const wide = (...children) => html("td", { colSpan: columns.length || 1 }, ...children);
  const bodies = rows.map(({ row, cells, lacking }, i) => {
    const drop = () => node.items.splice(i, 1);
    const remove = () => editor.change(drop, { focus: `add ${name}`, said: `Row ${i + 1} is removed.` });
    const flat = (key) => cells.has(key) && !nests(cells.get(key));
    const inRow = cells && columns.length > 0;
    const main = inRow ? columns.map((key) => html("td", {}, flat(key) && single(cells.get(key), editor))) : [wide(field(row, editor))];
    const under = inRow ? [...cells].filter(([key]) => !flat(key)).map(([key, cell]) => labelled(key, cell, editor)) : [];
    under.push(...grouped(lacking).map((group) => offer("no such row", group, row, editor, drop, `add ${name}`)));
    const end = html("td", { className: "end" }, button("×", remove, { className: "remove", ariaLabel: `Remove ${nameOf(row)}` }));
    const number = html("th", { scope: "row" }, i + 1);
    return html("tbody", {}, html("tr", {}, number, ...main, end), under.length > 0 && html("tr", {}, html("td"), wide(...under), html("td")));
  });
  const titles = columns.map((key) => html("th", { scope: "col" }, key.replaceAll(".", ".\u200b")));
  const head = columns.length > 0 && html("thead", {}, html("tr", {}, html("td"), ...titles, html("td")));
  const next = { ...place, steps: [...steps, node.items.length] };
  const add = () => editor.change(() => node.items.push(blank(shape.item(node.items.length), node.items[0])), { focus: nameOf(next) });
  const more = grouped(surplus).map((group) => offer(`+ ${summary(group.node)}`, group, next, editor, () => node.items.push(structuredClone(group.node))));
  return html("div", {},
    rows.length > 0 && html("div", { className: "rows" }, html("table", { ariaLabel: name }, head, ...bodies)),
    html("div", { className: "offers" }, button("Add a row", add, { name: `add ${name}`, ariaLabel: `Add a row to ${name}`, onclick: add }), ...more));
}

export function field(place, editor) {
  const { node } = place, name = nameOf(place);
  if (node.type === "array") return list(place, editor);
  if (node.type === "object") return html("div", { className: "object" }, ...[...members(place)].map(([key, each]) => labelled(key, each, editor)));
  if (!nests(place)) return single(place, editor);
  const start = () => editor.change(() => {
    become(node, blank(place.shape));
    node.items?.push(blank(place.shape.item(0)));
  }, { focus: name });
  return html("div", { className: "offers" }, button("Add", start, { name: `add ${name}`, ariaLabel: `Add ${name}` }), ...offers(place, editor));
}
