// What a schema says of one place in a value: enough to draw its box. The server does the validating.

function referred(root, reference) {
  if (!/^#(\/|$)/.test(reference)) return null;
  const plain = (step) => { try { return decodeURIComponent(step); } catch { return step; } };
  return reference.split("/").slice(1).reduce((at, step) => at?.[plain(step).replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

const listed = (value) => (Array.isArray(value) ? value : []);
const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);

// `schemas` all describe the place. Alternatives are merged, so the form offers what any of them allows.
export function shapeOf(schemas, root) {
  const forms = new Map(schemas.map((schema) => [schema, true])); // Each with whether it must hold.
  for (const [form, binding] of forms) {
    const add = (other, must) => { if (other && !forms.has(other)) forms.set(other, must); };
    if (typeof form?.$ref === "string") add(referred(root, form.$ref), binding);
    for (const each of listed(form?.allOf)) add(each, binding);
    for (const each of [...listed(form?.anyOf), ...listed(form?.oneOf)]) add(each, false);
  }
  const shape = { types: new Set(), properties: new Map(), required: new Set(), choices: [], description: "" };
  const items = [], others = [], firsts = [];
  let open = false;
  for (const [form, binding] of forms) {
    if (typeOf(form) !== "object") continue;
    const choices = "const" in form ? [form.const] : listed(form.enum);
    const types = form.type ? [form.type].flat() : form.properties ? ["object"] : form.items ? ["array"] : choices.map(typeOf);
    for (const type of types) shape.types.add(type);
    open ||= !binding && !choices.length && types.some((type) => type !== "null");
    shape.choices.push(...choices.filter((each) => typeof each !== "object"));
    shape.description ||= typeof form.description === "string" ? form.description : "";
    for (const [key, sub] of Object.entries(form.properties ?? {})) shape.properties.set(key, [...(shape.properties.get(key) ?? []), sub]);
    if (binding) for (const key of listed(form.required)) shape.required.add(key);
    if (Array.isArray(form.prefixItems ?? form.items)) firsts.push(form.prefixItems ?? form.items);
    if (typeOf(form.items) === "object") items.push(form.items);
    if (typeOf(form.additionalProperties) === "object") others.push(form.additionalProperties);
  }
  if (open) shape.choices = [];
  const known = new Map();
  const beneath = (name, subs) => known.get(name) ?? known.set(name, shapeOf(subs, root)).get(name);
  shape.member = (key) => beneath(key, shape.properties.get(key) ?? others);
  shape.item = (place) => {
    const own = firsts.map((each) => each[place]).filter(Boolean);
    return own.length ? shapeOf(own, root) : beneath(-1, items);
  };
  return shape;
}

// A new value for such a place. `like` is another item of its list, for where the schema says nothing.
export function blank(shape, like = null, depth = 0) {
  const type = ["object", "array"].find((each) => shape.types.has(each)) ?? (shape.types.size ? null : like?.type);
  if (type === "array") return { type, items: [] };
  if (type !== "object") return { type: "absent" };
  const keys = shape.properties.size ? [...shape.properties.keys()] : (like?.entries ?? []).map(([key]) => key);
  const start = (key) => {
    if (!shape.required.has(key) || depth > 8) return { type: "absent" };
    return shape.member(key).types.has("null") ? { type: "null", text: "null" } : blank(shape.member(key), null, depth + 1);
  };
  return { type, entries: keys.map((key) => [key, start(key)]) };
}
