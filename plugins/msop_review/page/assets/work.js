// The work on one sample: its targets, each a {tree} or {raw} text, its setup, and what was taken from models.
import { blank, shapeOf } from "./shape.js";
import { absent, child, leaves, parse, pathOf, write } from "./tree.js";
import { rawFault } from "./typed.js";

export function rootShape(sample, work) {
  let schema = sample.schema;
  try { schema = JSON.parse(work.setup.schema); } catch { /* It has no schema of its own yet. */ }
  return shapeOf([schema], schema);
}

// A value that breaks the schema gets a `misfit`, which ends when something else is typed there.
function mark(tree, steps, message) {
  const beneath = (node, step) => {
    if (node?.type === "object" && !child(node, step)) node.entries.push([step, absent()]);
    return node?.type === "array" ? node.items[step] : child(node, step);
  };
  const node = steps.reduce(beneath, tree);
  if (node) node.misfit = message;
}

export function workOn(sample) {
  const target = (text, number) => {
    const tree = text.trim() ? parse(text) : blank(shapeOf([sample.schema], sample.schema));
    for (const [steps, message] of sample.faults[number]) mark(tree, steps, message);
    return tree && tree.type !== "absent" ? { tree } : { raw: text };
  };
  return { targets: sample.targets.map(target), setup: structuredClone(sample.setup), taken: [...sample.taken] };
}

export const textOf = (target) => target.raw ?? write(target.tree);
const treeOf = (target) => target.tree ?? parse(target.raw);

// Differs once anything has been changed, but not for a look at the raw JSON.
export const fingerprint = (work) =>
  JSON.stringify([work.targets.map((target) => { const tree = treeOf(target); return tree ? write(tree) : target.raw; }), work.setup]);

// The first thing that stops a save, as {name, text}.
export function firstFault(work) {
  for (const target of work.targets) {
    if (target.raw?.trim() && !parse(target.raw)) return { name: "JSON", text: rawFault(target.raw) };
    for (const [steps, node] of target.tree ? leaves(target.tree) : []) {
      if (node.fault) return { name: pathOf(steps) || "target", text: node.fault };
    }
  }
  return null;
}

// Every value by its path, to compare two versions.
export function values(work) {
  const found = new Map();
  work.targets.forEach((target, number) => {
    const tree = treeOf(target), prefix = number ? `target ${number + 1}: ` : "";
    if (!tree) found.set(`${prefix}JSON`, target.raw);
    for (const [steps, node] of tree ? leaves(tree) : []) found.set(prefix + (pathOf(steps) || "target"), write(node));
  });
  const { labels = [], ...texts } = work.setup ?? {};
  for (const [name, text] of Object.entries(texts)) found.set(`the ${name}`, text);
  for (const [path, label] of labels) found.set(`how ${path} is matched`, label);
  return found;
}
