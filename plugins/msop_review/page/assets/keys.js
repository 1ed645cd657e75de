// Single keys. Someone who types with no box in focus must decide nothing, so a letter acts only if it stands alone.
import { byId, say } from "./dom.js";

const ALONE_MS = 450, QUIET_MS = 2000;
const AT_ONCE = { arrowleft: "previous", arrowright: "next", e: "edit" };
const AFTER_A_PAUSE = { a: "accept", r: "reject", t: "add", u: "undo" };

// `shown()` gives the sample on the screen, or null while it is being replaced.
export function listen(act, { unsaved, shown }) {
  let waiting = null, typingUntil = 0;
  const cancel = () => { clearTimeout(waiting); waiting = null; };
  document.addEventListener("pointerdown", () => { cancel(); typingUntil = 0; });
  document.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey, key = (event.key ?? "").toLowerCase(), interrupted = waiting !== null;
    cancel();
    if (key === "escape") { typingUntil = 0; return document.activeElement.blur(); }
    if (command && key === "enter") {
      event.preventDefault();
      typingUntil = 0;
      return event.repeat || act("accept");
    }
    if (key === "tab") typingUntil = 0;
    // A space or Enter within typing, or one that is held down, must not press the button that has the focus.
    const presses = (key === " " || key === "enter") && event.target.closest("button");
    if (presses && (event.repeat || interrupted || event.timeStamp < typingUntil)) event.preventDefault();
    const character = key.length === 1 || key === "backspace" || event.isComposing;
    const inBox = event.target.closest("textarea, select, input:not([type=checkbox])");
    if (inBox && character) typingUntil = event.timeStamp + QUIET_MS; // The box may be gone by the next key.
    if (inBox || command || event.altKey) return;
    if (!byId("keys").checked && key !== " " && character) typingUntil = event.timeStamp + QUIET_MS;
    if (!byId("keys").checked) return;
    if (!character && (!AT_ONCE[key] || event.target.closest("#pages, .rows, pre"))) return;
    if (key === " " && !interrupted && event.timeStamp >= typingUntil) return;
    if (interrupted || event.timeStamp < typingUntil || !(AT_ONCE[key] || AFTER_A_PAUSE[key])) {
      if (!character) return;
      typingUntil = event.timeStamp + QUIET_MS;
      return say("You are typing outside a box, so nothing is done. Click a box, or press Esc to use single keys.", { fault: true });
    }
    event.preventDefault();
    if (unsaved()) return say("Single keys are off while you have unsaved changes. Ctrl+Enter saves them.", { fault: true });
    if (AT_ONCE[key]) return act(AT_ONCE[key]);
    const sample = !event.repeat && shown();
    if (!sample) return;
    waiting = setTimeout(() => { waiting = null; if (shown() === sample && !unsaved()) act(AFTER_A_PAUSE[key]); }, ALONE_MS);
  });
}
