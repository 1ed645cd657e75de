"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const unique = (values) => [...new Set(values)];
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Children are appended as nodes or as text, never as markup. An attribute that is a function listens to its event.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined && value !== null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...text) => html("p", { class: "note" }, text);
const button = (text, click, attributes = {}) => html("button", { type: "button", click, ...attributes }, text);
const breakable = (text) => text.split(/(?<=[:/,_.])/).map((part) => [part, html("wbr")]);

// `options` holds pairs of a value and its text.
function choice(id, label, options, chosen, change) {
  const items = options.map(([value, text]) => html("option", { value, selected: value === chosen }, text));
  return html("label", {}, html("span", {}, label), html("select", { id, change: (event) => change(event.target.value) }, items));
}

function download(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  html("a", { href, download: name.replace(/[^\p{L}\p{N}._]+/gu, "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// All that the reader chose stands in the address, and the page is drawn from that alone.
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
const go = (place) => (location.hash = addressOf(place));
