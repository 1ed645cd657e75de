// A sample's images: a page at a time, to zoom and to drag. The thumbnail gives way to the larger picture once that loads.
const ZOOMS = [1, 1.5, 2.25, 3.4, 5, 8];
const thumbnailOf = (digest) => {
  const { inline } = data.pictures[digest];
  return inline ? `data:image/jpeg;base64,${inline}` : `thumbnails/${digest}.jpg`;
};

function picturesNode(sample) {
  if (!sample.images.length) return html("div", {}, note("This sample is text alone: see its prompt."));
  const image = html("img", { alt: `Sample ${sample.id}`, draggable: "false" });
  const pane = html("div", { class: "pane", tabindex: 0, role: "group", "aria-label": "Image. The keys + and - zoom." }, image);
  const remark = note();
  let [page, level, dragged] = [0, 0, false];

  function zoom(to, x = pane.clientWidth / 2, y = pane.clientHeight / 2) {
    const [before, frame] = [image.getBoundingClientRect(), pane.getBoundingClientRect()];
    const [across, down] = [(frame.left + x - before.left) / before.width, (frame.top + y - before.top) / before.height];
    level = Math.max(0, Math.min(ZOOMS.length - 1, to));
    image.style.width = level ? `${100 * ZOOMS[level]}%` : "";
    pane.classList.toggle("zoomed", level > 0);
    pane.scrollTo(across * image.width - x, down * image.height - y);
  }

  function turn(to) {
    page = (to + sample.images.length) % sample.images.length;
    const [shown, digest] = [page, sample.images[page]];
    pages.lastChild.selectedIndex = page;
    image.hidden = !Object.hasOwn(data.pictures, digest);
    remark.textContent = image.hidden ? "The run folder has no picture of this image." : "";
    if (image.hidden) return;
    image.src = thumbnailOf(digest);
    if (!data.pictures[digest].large) return;
    html("img", {
      load: (event) => shown === page && (image.src = event.target.src),
      error: () => shown === page && (remark.textContent = "This is a thumbnail. The larger picture is in the run folder, under pictures/."),
      src: data.pictures[digest].large,
    });
  }

  const pages = choice("page", "Page", sample.images.map((_, place) => [`${place}`, `${place + 1} of ${sample.images.length}`]), "0", (to) => turn(Number(to)));
  filled(pane, {
    pointerdown: () => (dragged = false),
    pointermove: (event) => {
      if (event.buttons !== 1 || event.pointerType !== "mouse" || !(event.movementX || event.movementY)) return;
      dragged = true;
      pane.scrollBy(-event.movementX, -event.movementY);
    },
    click: (event) => {
      const frame = pane.getBoundingClientRect();
      if (!dragged && event.target === image) zoom(level ? 0 : 2, event.clientX - frame.left, event.clientY - frame.top);
    },
    keydown: (event) => !event.ctrlKey && !event.metaKey && "+=-".includes(event.key) && zoom(level + (event.key === "-" ? -1 : 1)),
  }, []);
  turn(0);
  const turning = [button("‹", () => turn(page - 1), { "aria-label": "Previous page" }), pages, button("›", () => turn(page + 1), { "aria-label": "Next page" })];
  const tools = html("div", { class: "tools" },
    button("−", () => zoom(level - 1), { "aria-label": "Zoom out" }), button("+", () => zoom(level + 1), { "aria-label": "Zoom in" }),
    button("Fit", () => zoom(0)), sample.images.length > 1 && turning);
  return html("div", { class: "pictures" }, tools, pane, remark);
}
