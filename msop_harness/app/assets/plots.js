// A plot comes with its points, ticks and legend worked out. Colour tells models apart, and shape tells decodings apart.
const WIDTH = innerWidth < 480 ? 380 : 560;
// Long names mostly differ at their ends.
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
const label = (x, y, text, anchor = "start", most = 80) =>
  svg("text", { x, y, "text-anchor": anchor, fill: "currentColor" }, shortened(text, most), text.length > most && svg("title", {}, text));
const rule = (x1, y1, x2, y2, opacity = 0.18) => svg("line", { x1, y1, x2, y2, stroke: "currentColor", opacity });
const longest = (ticks) => Math.max(0, ...ticks.flatMap(([, text]) => text.split("\n").map((line) => line.length)));

function marker({ colour, shape, hollow }, x, y, tip) {
  const paths = { square: "M-4-4h8v8h-8z", triangle: "M0-5L5 4H-5z" };
  const stroke = colour ?? "currentColor";
  const look = { class: "mark", transform: `translate(${x} ${y})`, fill: hollow || shape === "ring" ? "var(--card)" : stroke, stroke, "stroke-width": 1.8 };
  return svg(paths[shape] ? "path" : "circle", paths[shape] ? { d: paths[shape], ...look } : { r: 4.2, ...look }, tip && svg("title", {}, tip));
}

const scale = ([least, most], from, to) => (value) => from + ((value - least) / (most - least || 1)) * (to - from);

function diamond({ hollow, points: [{ at, value, low, high }] }, place, tip) {
  const points = [place(at, low), place(at - 0.32, value), place(at, high), place(at + 0.32, value)].join(" ");
  return svg("polygon", { class: "mark", points, fill: hollow ? "var(--card)" : "currentColor", stroke: "currentColor", "stroke-linejoin": "bevel" }, svg("title", {}, tip));
}

// `place` gives the picture's x and y for a point's position and value.
function seriesMarks(plot, place) {
  const whiskers = plot.series.map(({ colour, shape, points, remark }) => [
    plot.joined && svg("polyline", {
      points: points.map(({ at, value }) => place(at, value)).join(" "), fill: "none", stroke: colour, "stroke-width": 1.4, "stroke-dasharray": shape === "ring" && "4 3",
    }),
    points.map(({ at, low, high }) => svg("polyline", {
      class: "whisker", points: `${place(at, low)} ${place(at, high)}`, stroke: colour ?? "currentColor", "stroke-width": 2, opacity: plot.has_zero ? 1 : 0.45,
    })),
    remark && points.slice(-1).map(({ at, value }) => place(at, value)).map(([x, y]) => (x < WIDTH / 2 ? label(x + 8, y + 13, remark) : label(x - 8, y + 13, remark, "end"))),
  ]);
  const tip = (series, value) => `${series.name}: ${Number(value.toPrecision(3))}`;
  const mark = (series, { at, value }) => (series.shape === "diamond" ? diamond(series, place, tip(series, value)) : marker(series, ...place(at, value), tip(series, value)));
  return [whiskers, plot.series.map((series) => series.points.map((point) => mark(series, point)))];
}

// A phone has no room for a forest plot's numbers, which its table has too.
function sideways(plot) {
  const [readings, most] = WIDTH < 560 ? [[], 22] : [plot.readings, plot.readings.length ? 28 : 34];
  const left = 18 + 7 * Math.min(most, Math.max(longest(plot.ticks), longest(plot.headings)));
  const right = WIDTH - 16 - 6.8 * longest(readings);
  const sharing = plot.ticks.map(([at]) => plot.series.filter(({ points }) => Math.round(points[0].at) === at).length);
  const line = plot.has_zero ? 20 : Math.max(plot.ticks.some(([, text]) => text.includes("\n")) ? 38 : 30, 11 * Math.max(...sharing));
  const bottom = 6 + Math.max(plot.has_zero ? 0 : 84, line * (plot.range[1] - plot.range[0]));
  const [x, y] = [scale(plot.value_range, left, right), scale(plot.range, 6, bottom)];
  const heading = { "font-weight": 700, stroke: "var(--card)", "stroke-width": 5, "paint-order": "stroke" };
  const tick = (at, lines) => lines.map((text, place) => label(left - 12, y(at) + 4 + 13 * (place - (lines.length - 1) / 2), text, "end", most));
  return [bottom + 40, [
    plot.bands.map(([start, end]) => svg("rect", { x: 0, y: y(start), width: WIDTH, height: y(end) - y(start), rx: 3, fill: "currentColor", opacity: 0.1 })),
    plot.value_ticks.map(([value, text]) => [rule(x(value), 6, x(value), bottom), label(x(value), bottom + 16, text, "middle")]),
    plot.has_zero && filled(rule(x(0), 6, x(0), bottom, 0.9), { class: "zero" }, []),
    plot.headings.map(([at, text]) => filled(label(0, y(at) + 4, text, "start", 2 * most), heading, [])),
    plot.ticks.map(([at, text]) => tick(at, text.split("\n"))),
    readings.map(([at, text]) => label(right + 14, y(at) + 4, text)),
    label(Math.min((left + right) / 2, WIDTH - 3.4 * plot.value_axis.length), bottom + 34, plot.value_axis, "middle"),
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

function plotNode(task, plot, kind = "card") {
  const [top, marks] = (plot.sideways ? sideways : upright)(plot);
  const most = WIDTH < 560 ? 54 : 80;
  let [x, y] = [0, top + 16];
  const legend = plot.legend.map((entry) => {
    const width = 34 + 6.6 * Math.min(entry.name.length, most);
    if (x && x + width > WIDTH) [x, y] = [0, y + 18];
    x += width;
    return [marker(entry, x - width + 6, y - 4), label(x - width + 17, y, entry.name, "start", most)];
  });
  const look = { viewBox: `0 0 ${WIDTH} ${y + 8}`, "font-size": 12, "font-family": "system-ui, sans-serif", role: "img" };
  const picture = svg("svg", { ...look, "aria-label": `${plot.title}. ${plot.note}` }, marks, legend);
  const save = () => {
    const copy = filled(picture.cloneNode(true), { color: "#333", style: "background:#fff" }, []);
    for (const paint of ["fill", "stroke"]) copy.querySelectorAll(`[${paint}="var(--card)"]`).forEach((node) => node.setAttribute(paint, "#fff"));
    download(`${task.name}-${plot.name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(copy));
  };
  const foot = html("div", { class: "foot" }, note(plot.note), button("SVG", save, { class: "save", "aria-label": `Download ${plot.title} as SVG` }));
  return html("figure", { class: kind, "data-plot": plot.name }, html("figcaption", {}, plot.title), html("div", { class: "scroll" }, picture), foot);
}
