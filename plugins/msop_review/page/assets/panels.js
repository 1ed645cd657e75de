// What stands beside the pictures: the targets, the setup, the facts, the models' answers and a conflict.
import { button, byId, html, short } from "./dom.js";
import { field } from "./form.js";
import { parse, write } from "./tree.js";
import { rawFault } from "./typed.js";
import { rootShape, textOf, values, workOn } from "./work.js";

const folded = (title, open, ...children) => html("details", { open }, html("summary", {}, title), ...children);
const usable = (sample) => sample.answers.map((each) => ({ ...each, node: each.value && parse(each.value) })).filter((each) => each.node);

function rawBox(target, name, editor) {
  const box = html("textarea", { className: "raw", value: target.raw, spellcheck: false, name, ariaLabel: name });
  const hint = html("small", { className: "hint", ariaLive: "polite" });
  const check = () => {
    hint.textContent = !box.value.trim() || parse(box.value) ? "" : rawFault(box.value);
    box.ariaInvalid = String(Boolean(hint.textContent));
  };
  box.oninput = () => { target.raw = box.value; check(); editor.typed(); };
  check();
  return html("div", { className: "single" }, box, hint);
}

export function drawTargets(sample, work, editor) {
  const shape = rootShape(sample, work), answers = usable(sample);
  byId("targets").replaceChildren(...work.targets.map((target, number) => {
    const name = `JSON${number ? ` ${number + 1}` : ""}`;
    const toggle = () => {
      const tree = !target.tree && parse(target.raw);
      if (!target.tree && !tree) return editor.refuse(rawFault(target.raw));
      editor.change(() => (work.targets[number] = tree ? { tree } : { raw: write(target.tree) }), { focus: tree ? `view ${name}` : name });
    };
    const remove = () => editor.change(() => work.targets.splice(number, 1), { said: "The target is removed." });
    const before = sample.originals[number] && parse(sample.originals[number]);
    return html("section", {},
      html("h2", {}, work.targets[1] ? `Target ${number + 1}` : "Target",
        button(target.tree ? "Raw JSON" : "Form", toggle, { name: `view ${name}` }), work.targets[1] && button("Remove this target", remove)),
      target.tree ? field({ node: target.tree, shape, steps: [], required: true, answers, before }, editor) : rawBox(target, name, editor));
  }));
}

export function drawSetup(sample, work, editor) {
  const { setup } = work;
  if (!setup) return byId("setup").replaceChildren();
  const box = (name, more) => html("textarea", {
    value: setup[name], name: `setup ${name}`, ariaLabel: `The ${name}`, ...more,
    oninput: (event) => { setup[name] = event.target.value; editor.typed(); },
  });
  const labels = setup.labels.map((pair) => {
    const options = ["exact", "fuzzy", "ignore"].map((value) => html("option", { selected: value === pair[1] }, value));
    const oninput = (event) => { pair[1] = event.target.value; editor.typed(); };
    return html("label", {}, `${pair[0]} `, html("select", { name: `label ${pair[0]}`, oninput }, ...options));
  });
  byId("setup").replaceChildren(
    html("h2", {}, "Instruction"), box("instruction"),
    folded("Schema", !setup.schema, box("schema", { className: "raw", spellcheck: false, onchange: () => drawTargets(sample, work, editor) })),
    folded("How each field is matched", false, html("div", { className: "offers" }, ...labels)));
}

export function drawFacts(sample, work, editor) {
  byId("name").textContent = sample.id;
  Object.assign(byId("state"), { textContent: sample.state, className: sample.state });
  const suspects = sample.suspects.length > 0 && `several models agree against ${short([...new Set(sample.suspects)].join(", "))}`;
  byId("why").textContent = [sample.why, suspects].filter(Boolean).join("; ");
  const answers = sample.answers.map(({ label, model, text, value }) => {
    const taken = { steps: [], text: "", models: [model] }, tree = value && parse(value);
    const take = () => editor.change(() => (work.targets[0] = { tree: structuredClone(tree) }), { taken, said: "Taken." });
    return folded(`The answer of ${label}${tree ? "" : ", which holds no JSON"}`, false,
      html("pre", {}, tree ? write(tree) : text), tree && button("Take the whole answer", take));
  });
  const original = sample.state === "corrected" && sample.originals.length > 0
    && folded("Before the correction", false, html("pre", {}, sample.originals.join("\n")));
  const facts = sample.facts.map(([title, text, closed]) => folded(title, !closed, html(closed || text[0] === "{" ? "pre" : "p", {}, text)));
  byId("facts").replaceChildren(...[...answers, original, ...facts].filter(Boolean));
}

export function drawConflict(sample, work, { keepMine, useSaved }) {
  const saved = values(workOn(sample)), mine = values(work);
  const paths = [...new Set([...saved.keys(), ...mine.keys()])].filter((path) => saved.get(path) !== mine.get(path));
  const row = (tag, ...cells) => html("tr", {}, ...cells.map((text) => html(tag, {}, text ?? "no value")));
  byId("conflict").replaceChildren(
    html("h2", {}, `This sample has changed elsewhere, and is now ${sample.state}`),
    html("table", {}, row("th", "Field", "Saved", "Yours"), ...paths.map((path) => row("td", path, saved.get(path), mine.get(path)))),
    folded("Both in full", false, ...[sample.targets, work.targets.map(textOf)].map((texts) => html("pre", {}, texts.join("\n")))),
    html("div", { className: "offers" }, button("Go on with mine", keepMine), button("Use the saved one", useSaved)));
}
