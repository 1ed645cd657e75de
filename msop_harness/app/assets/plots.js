// A plot comes with its points, ticks and legend worked out. Colour tells models apart, and shape tells decodings apart.
const WIDTH = 560;
// Long names mostly differ at their ends.
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
const label = (x, y, text, anchor = "start", most = 80) =>
  svg("text", { x, y, "text-anchor": anchor, fill: "currentColor" }, shortened(text, most), text.length > most && svg("title", {}, text));
const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, stroke: "currentColor", opacity: 0.18 });

function marker({ colour, shape }, x, y, tip) {
  const paths = { square: "M-4-4h8v8h-8z", triangle: "M0-5L5 4H-5z" };
  const look = { transform: `translate(${x} ${y})`, fill: shape === "ring" ? "var(--card)" : colour, stroke: colour, "stroke-width": 1.8 };
  return svg(paths[shape] ? "path" : "circle", paths[shape] ? { d: paths[shape], ...look } : { r: 4.2, ...look }, tip && svg("title", {}, tip));
}

const scale = ([least, most], from, to) => (value) => from + ((value - least) / (most - least || 1)) * (to - from);

// `place` gives the picture's x and y for a point's position and value.
function seriesMarks(plot, place) {
  const whiskers = plot.series.map(({ colour, shape, points }) => [
    plot.joined && svg("polyline", {
      points: points.map(({ at, value }) => place(at, value)).join(" "), fill: "none", stroke: colour, "stroke-width": 1.4, "stroke-dasharray": shape === "ring" && "4 3",
    }),
    points.map(({ at, low, high }) => svg("polyline", { points: `${place(at, low)} ${place(at, high)}`, stroke: colour, "stroke-width": 2, opacity: 0.45 })),
  ]);
  const tip = (series, value) => `${series.name}: ${Number(value.toPrecision(3))}`;
  return [whiskers, plot.series.map((series) => series.points.map(({ at, value }) => marker(series, ...place(at, value), tip(series, value))))];
}

function sideways(plot) {
  const left = Math.min(256, 18 + 7 * Math.max(...plot.ticks.map(([, text]) => text.length)));
  const sharing = plot.ticks.map(([at]) => plot.series.filter(({ points }) => Math.round(points[0].at) === at).length);
  const bottom = 6 + Math.max(84, Math.max(30, 11 * Math.max(...sharing)) * plot.ticks.length);
  const [x, y] = [scale(plot.value_range, left, WIDTH - 16), scale(plot.range, 6, bottom)];
  return [bottom + 40, [
    plot.value_ticks.map(([value, text]) => [rule(x(value), 6, x(value), bottom), label(x(value), bottom + 16, text, "middle")]),
    plot.ticks.map(([at, text]) => label(left - 12, y(at) + 4, text, "end", 34)),
    label((left + WIDTH) / 2, bottom + 34, plot.value_axis, "middle"),
    seriesMarks(plot, (at, value) => [x(value), y(at)]),
  ]];
}

function upright(plot) {
  const [x, y] = [scale(plot.range, 52, WIDTH - 16), scale(plot.value_range, 236, 26)];
  return [278, [
    label(0, 12, plot.value_axis),
    plot.value_ticks.map(([value, text]) => [rule(44, y(value), WIDTH - 8, y(value)), label(38, y(value) + 4, text, "end")]),
    plot.ticks.map(([at, text]) => label(x(at), 254, text, "middle")),
    label(WIDTH / 2 + 18, 272, plot.axis, "middle"),
    seriesMarks(plot, (at, value) => [x(at), y(value)]),
  ]];
}

function plotNode(task, plot) {
  const [top, marks] = (plot.sideways ? sideways : upright)(plot);
  let [x, y] = [0, top + 16];
  const legend = plot.legend.map((entry) => {
    const width = 34 + 6.6 * Math.min(entry.name.length, 80);
    if (x && x + width > WIDTH) [x, y] = [0, y + 18];
    x += width;
    return [marker({ ...entry, colour: entry.colour ?? "currentColor" }, x - width + 6, y - 4), label(x - width + 17, y, entry.name)];
  });
  const look = { viewBox: `0 0 ${WIDTH} ${y + 8}`, "font-size": 12, "font-family": "system-ui, sans-serif", role: "img" };
  const picture = svg("svg", { ...look, "aria-label": `${plot.title}. ${plot.note}` }, marks, legend);
  const save = () => {
    const copy = filled(picture.cloneNode(true), { color: "#333", style: "background:#fff" }, []);
    copy.querySelectorAll('[fill="var(--card)"]').forEach((ring) => ring.setAttribute("fill", "#fff"));
    download(`${task.name}-${plot.name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(copy));
  };
  const foot = html("div", { class: "foot" }, note(plot.note), button("SVG", save, { class: "save", "aria-label": `Download ${plot.title} as SVG` }));
  return html("figure", { class: "card" }, html("figcaption", {}, plot.title), html("div", { class: "scroll" }, picture), foot);
}
