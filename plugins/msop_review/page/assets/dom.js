export const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, never as markup.
export function html(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// The second click of a double click would act on whatever the first one has put under the pointer.
export const once = (action) => (event) => { if (event.detail < 2) action(event); };

export const button = (text, action, properties = {}) =>
  html("button", { type: "button", onclick: once(action), ...properties }, text);

export const short = (text, most = 160) => (text.length > most ? `${text.slice(0, most)}…` : text);

// `offer` is a button to stand beside the message.
export function say(text, { fault = false, offer = null } = {}) {
  byId("message").replaceChildren(text, " ", offer ?? "");
  byId("message").className = fault ? "fault" : "";
}
