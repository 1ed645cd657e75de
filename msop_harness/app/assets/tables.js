// A cell is text, or an object with `text` and any of `interval`, `numbers`, `best`, `worse`, `href`, `node` and `class`.
// One that is `last` sorts after the others, whichever the direction.
const asCell = (cell) => (typeof cell === "string" ? { text: cell } : cell);

function cellNode(cell, isLabel, isFirst) {
  const value = cell.href ? html("a", { href: cell.href }, cell.text) : html("span", {}, isLabel ? breakable(cell.text) : cell.text);
  const classes = [isLabel && "label", cell.best && "best", cell.class].filter(Boolean).join(" ");
  const content = cell.node ?? [value, cell.interval && [" ", html("small", {}, `[${cell.interval}]`)]];
  return html(isFirst ? "th" : "td", { class: classes, scope: isFirst && "row", style: cell.style }, content, cell.after);
}

function tableNode(table) {
  const rows = table.rows.map((row) => row.map(asCell));
  const lines = rows.map((row) => html("tr", {}, row.map((cell, place) => cellNode(cell, place < table.labels, !place))));
  const body = html("tbody", {}, lines);
  const sort = (place, direction) => {
    const key = (index) => rows[index][place].numbers?.[0] ?? (place < table.labels ? rows[index][place].text : null);
    const order = (a, b) => (typeof a === "string" || typeof b === "string" ? `${a}`.localeCompare(b, "en", { numeric: true }) : a - b);
    const sign = direction === "ascending" ? 1 : -1;
    const rank = (index) => (key(index) === null ? 2 : rows[index][place].last ? 1 : 0);
    const sorted = [...rows.keys()].sort((a, b) => rank(a) - rank(b) || sign * order(key(a), key(b)));
    body.replaceChildren(...sorted.map((index) => lines[index]));
    heads.forEach((head, other) => (other === place ? head.setAttribute("aria-sort", direction) : head.removeAttribute("aria-sort")));
  };
  const heads = table.header.map((name, place) => {
    const [first, second] = place < table.labels ? ["ascending", "descending"] : ["descending", "ascending"];
    const click = () => sort(place, heads[place].getAttribute("aria-sort") === first ? second : first);
    return html("th", { scope: "col", class: place < table.labels && "label" }, button(table.wide ? breakable(name) : name, click, { title: "Sort" }));
  });
  if (table.sorted) sort(...table.sorted);
  const grid = html("table", { class: table.wide && "wide" }, html("thead", {}, html("tr", {}, heads)), body);
  const save = () => download(`${table.title}.csv`, "text/csv", csvOf(table.header, [...body.children].map((line) => rows[lines.indexOf(line)])));
  return [
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": table.title }, grid),
    html("div", { class: "foot" }, html("div", {}, (table.notes ?? []).map((text) => note(text))), button("CSV", save, { class: "save", "aria-label": `Download ${table.title} as CSV` })),
  ];
}

// Numbers are unrounded, with shares from 0 to 1, and each end of an interval has a column.
function csvOf(header, rows) {
  const sizes = header.map((_, place) => (rows.some((row) => row[place].numbers?.length > 1) ? 3 : 1));
  const names = header.flatMap((name, place) => [name, `${name} low`, `${name} high`].slice(0, sizes[place]));
  const values = (cell, place) => {
    const [value = cell.text, low = "", high = ""] = cell.isText ? [] : (cell.numbers ?? []);
    return [value, low, high].slice(0, sizes[place]);
  };
  const quoted = (value) => (typeof value === "number" ? value : `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`);
  return `\ufeff${[names, ...rows.map((row) => row.flatMap(values))].map((line) => line.map(quoted).join(",")).join("\r\n")}\r\n`;
}

const folded = (table) => html("details", { class: "card" }, html("summary", {}, table.heading ?? table.title), tableNode(table));
