// The models' answers at one place of the form. Each is {label, model, node}; `node` is null where it has no value.
import { child, leaves, meaning } from "./tree.js";

export const beneath = (answers, key) => answers.map((answer) => ({ ...answer, node: child(answer.node, key) }));

// Those that say the same, together: the largest group first.
export function grouped(answers) {
  const groups = new Map();
  for (const answer of answers) {
    const key = meaning(answer.node);
    if (!groups.has(key)) groups.set(key, { meaning: key, node: answer.node, labels: [], models: [] });
    const { labels, models } = groups.get(key);
    labels.push(answer.label);
    if (!models.includes(answer.model)) models.push(answer.model);
  }
  return [...groups.values()].sort((a, b) => b.models.length - a.models.length);
}

function words(node) {
  const found = new Set();
  for (const [steps, leaf] of leaves(node)) {
    const field = steps.filter((step) => typeof step === "string").join(".");
    for (const word of meaning(leaf).toLowerCase().match(/[\p{L}\p{N}.]+/gu) ?? []) found.add(`${field} ${word}`);
  }
  return found;
}

// A model may give a list in another order, so each row gets the item most like it. `surplus` has the items left over.
export function paired(rows, answers) {
  const own = answers.length ? rows.map(words) : [];
  const partners = rows.map(() => []), surplus = [];
  for (const answer of answers) {
    const items = answer.node?.items ?? [], pairs = [];
    items.map(words).forEach((theirs, j) => own.forEach((ours, i) => {
      let shared = 0;
      for (const word of ours) shared += theirs.has(word);
      if (shared || i === j) pairs.push([shared / (ours.size + theirs.size - shared || 1), i, j]);
    }));
    pairs.sort((a, b) => b[0] - a[0] || Math.abs(a[1] - a[2]) - Math.abs(b[1] - b[2]));
    const chosen = new Map(), used = new Set();
    for (const [, i, j] of pairs) {
      if (!chosen.has(i) && !used.has(j)) { chosen.set(i, items[j]); used.add(j); }
    }
    partners.forEach((each, i) => each.push({ ...answer, node: chosen.get(i) ?? null }));
    surplus.push(...items.filter((_, j) => !used.has(j)).map((node) => ({ ...answer, node })));
  }
  return { partners, surplus };
}
