// JSON as a tree that keeps what JSON.parse would lose: the digits of numbers, and the order of keys.
// A node is {type: "object", entries}, {type: "array", items}, {type: "absent"}, or a single value's {type, text}.
// A single value may also have `typed`, as it stands in its box, and `fault`, if that cannot be read.

export const absent = () => ({ type: "absent" });
export const isEmpty = (node) => node.type === "absent" || node.type === "null";
export const isNested = (node) => node.type === "object" || node.type === "array";
export const child = (node, key) => (node?.type === "object" && node.entries.find(([name]) => name === key)?.[1]) || null;

// Gives null if the text is no JSON.
export function parse(text) {
  try { JSON.parse(text); } catch { return null; }
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]"]+/g);
  let at = 0;
  function value() {
    const token = tokens[at++];
    if (token === "{" || token === "[") {
      const parts = [];
      while (tokens[at] !== "}" && tokens[at] !== "]") parts.push(token === "{" ? [JSON.parse(tokens[at++]), value()] : value());
      at += 1;
      return token === "{" ? { type: "object", entries: parts } : { type: "array", items: parts };
    }
    if (token[0] === '"') return { type: "string", text: JSON.parse(token) };
    return { type: { null: "null", true: "boolean", false: "boolean" }[token] ?? "number", text: token };
  }
  try { return value(); } catch { return null; } // Nested too deeply.
}

// What cannot be read is written as the text that was typed.
export function write(node, indent = "") {
  if (node.fault) return JSON.stringify(node.typed);
  if (!isNested(node)) return node.type === "string" ? JSON.stringify(node.text) : node.text ?? "";
  const inner = `${indent}  `;
  const parts = node.type === "array"
    ? node.items.map((item) => write(item, inner))
    : node.entries.map(([key, item]) => { const text = write(item, inner); return text && `${JSON.stringify(key)}: ${text}`; });
  const [open, close] = node.type === "array" ? "[]" : "{}";
  const body = parts.filter(Boolean).join(`,\n${inner}`);
  return body ? `${open}\n${inner}${body}\n${indent}${close}` : open + close;
}

// Each single value and each empty list or object, with the steps that lead to it.
export function* leaves(node, steps = []) {
  const parts = node.type === "array" ? [...node.items.entries()] : node.entries ?? [];
  for (const [step, item] of parts) yield* leaves(item, [...steps, step]);
  if (!parts.length && (node.type !== "absent" || node.fault)) yield [steps, node];
}

export const pathOf = (steps) => steps.reduce((path, step) => {
  if (typeof step === "number") return `${path}[${step}]`;
  return /^[\p{L}\p{N}_ -]+$/u.test(step) ? `${path}${path && "."}${step}` : `${path}[${JSON.stringify(step)}]`;
}, "");

// The same for the same value, however it is spelt. Null is as good as a key left out.
export function meaning(node) {
  if (!node || isEmpty(node)) return "";
  if (node.type === "number") return /^-?\d{16,}$/.test(node.text) ? node.text : String(Number(node.text));
  if (node.type === "array") return `[${node.items.map(meaning)}]`;
  if (node.type !== "object") return write(node);
  return `{${node.entries.filter(([, item]) => !isEmpty(item)).map(([key, item]) => `${key}:${meaning(item)}`).sort()}}`;
}

// Make `node` hold `other`'s value, in place.
export function become(node, other) {
  for (const key of Object.keys(node)) delete node[key];
  return Object.assign(node, structuredClone(other));
}
