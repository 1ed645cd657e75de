// From what was typed into a box to a value, or to a sentence that says why it is none.

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

// Gives {text} or {fault}.
export function number(typed) {
  const text = typed.trim().replace(/^\+/, "").replace("−", "-");
  if (JSON_NUMBER.test(text)) return Number.isFinite(Number(text)) ? { text } : { fault: "This number is too large." };
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(text)) {
    return { fault: `This could be ${text.replace(",", "")} or ${text.replace(",", ".")}. Write the one that you mean.` };
  }
  const plain = text.match(/^(-?)(\d*)(?:[.,](\d*))?$/);
  const grouped = text.match(/^(-?)([1-9]\d{0,2}([.,'’\s])(?:\d{2,3}\3)*\d{3})(?:(?!\3)[.,](\d+))?$/);
  const [sign, whole, fraction] = plain ? plain.slice(1) : grouped ? [grouped[1], grouped[2], grouped[4]] : [];
  if (!whole && !fraction) return { fault: "Write a number such as 12.50, with no unit or currency sign." };
  const digits = whole.replace(/\D/g, "").replace(/^0+/, "") || "0";
  return { text: `${sign}${digits}${fraction ? `.${fraction}` : ""}` };
}

// `was` is the type that the value had, which decides where the schema allows several.
export function valueOf(typed, shape, required, was) {
  const { types } = shape;
  const numeric = types.has("number") || types.has("integer");
  const textual = types.has("string") || !types.size;
  if (typed === "" || (!textual && !typed.trim())) {
    if (types.has("null")) return { type: "null", text: "null" };
    if (!required) return { type: "absent" };
    return textual ? { type: "string", text: "" } : { type: "absent", fault: "This needs a value." };
  }
  if ((types.has("boolean") || (!types.size && was === "boolean")) && /^(true|false)$/.test(typed)) return { type: "boolean", text: typed };
  const mayBeNumber = (numeric || !types.size) && (was === "number" || (was !== "string" && numeric && JSON_NUMBER.test(typed)));
  if (textual && !mayBeNumber) return { type: "string", text: typed };
  const { text, fault } = number(typed);
  if (fault) return types.has("string") ? { type: "string", text: typed } : { type: "number", text: "0", fault };
  if (types.has("integer") && !types.has("number") && !Number.isInteger(Number(text))) {
    return { type: "number", text, fault: `This reads as ${text}, and must be a whole number.` };
  }
  return { type: "number", text };
}

// Why raw text is no JSON.
export function rawFault(text) {
  const comma = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, '""').match(/:\s*(-?\d+),(\d+)/);
  if (comma) return `JSON writes ${comma[1]},${comma[2]} with a point or with no mark, as in ${comma[1]}.${comma[2]}.`;
  try { JSON.parse(text); } catch (error) { return `This is not JSON yet: ${error.message}`; }
  return "This is nested too deeply.";
}
