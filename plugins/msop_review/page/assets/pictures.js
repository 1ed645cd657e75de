// The sample's pages, with zoom. Dragging moves them.
import { byId, html } from "./dom.js";
import { address } from "./server.js";

const pane = byId("pages");
let zoom = 1, drawn = "";

export const pictureAddress = (sample, page) => `${address("image", sample.id)}&page=${page}&of=${encodeURIComponent(sample.inputs)}`;

// The point at (x, y) of the pane stays where it is.
function zoomTo(wanted, x = pane.clientWidth / 2, y = pane.clientHeight / 2) {
  const next = Math.min(8, Math.max(0.25, wanted)), ratio = next / zoom;
  const [left, top] = [(pane.scrollLeft + x) * ratio - x, (pane.scrollTop + y) * ratio - y];
  zoom = next;
  pane.style.setProperty("--zoom", zoom);
  pane.scrollTo(left, top);
  byId("fit").textContent = `${Math.round(zoom * 100)}%`;
}

export function drawPictures(sample) {
  if (drawn === (drawn = pictureAddress(sample, 0))) return;
  const count = sample.pages.length;
  const figures = sample.pages.map((number, page) => {
    const title = count > 1 ? `${number ? `Page ${number}` : "Image"} · ${page + 1} of ${count}` : "";
    const image = html("img", { loading: page ? "lazy" : "eager", alt: title || `The image of ${sample.id}`, draggable: false });
    image.src = pictureAddress(sample, page);
    image.onerror = async () => {
      const reply = await fetch(image.src).then((each) => each.json()).catch(() => ({}));
      image.replaceWith(html("p", { className: "fault" }, reply.error ?? "The image did not arrive. Reload the page."));
    };
    return html("figure", {}, title && html("figcaption", {}, title), image);
  });
  const fault = sample.image_fault && html("p", { className: "fault" }, sample.image_fault);
  pane.replaceChildren(...[fault, ...figures, sample.text && html("pre", {}, sample.text)].filter(Boolean));
  pane.scrollTo(0, 0);
  byId("page").replaceChildren(...sample.pages.map((number, page) => html("option", {}, `Page ${number ?? page + 1}`)));
  byId("page").hidden = count < 2;
  byId("zoom").hidden = !count;
}

byId("page").onchange = () => pane.scrollTo(0, pane.querySelectorAll("figure")[byId("page").selectedIndex].offsetTop);
byId("larger").onclick = () => zoomTo(zoom * 1.5);
byId("smaller").onclick = () => zoomTo(zoom / 1.5);
byId("fit").onclick = () => zoomTo(1);
const within = (event) => { const { left, top } = pane.getBoundingClientRect(); return [event.clientX - left, event.clientY - top]; };
pane.ondblclick = (event) => event.target.closest("img") && zoomTo(zoom > 1 ? 1 : 2.25, ...within(event));
pane.onpointermove = (event) => {
  if (event.buttons === 1 && event.pointerType === "mouse" && event.target.closest("img")) pane.scrollBy(-event.movementX, -event.movementY);
};
pane.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomTo(zoom * 1.002 ** -event.deltaY, ...within(event));
}, { passive: false });
