// The views: an overview of all tasks, one task's results, and its samples.
const STANDINGS = { best: "best", indistinct: "not significantly different from the best", worse: "worse", better: "better, on fewer samples", unpaired: "not compared" };

function meter({ share, numbers: [value, low, high] = [] }, colour) {
  if (!share || !(low >= 0 && high <= 1)) return null;
  const parts = [html("i", { style: `left:${100 * low}%;right:${100 - 100 * high}%` }), html("b", { style: `left:${100 * value}%` })];
  return html("span", { class: "meter", style: `color:${colour}`, "aria-hidden": "true" }, parts);
}

function boardOf(task) {
  const { header, labels, rows: lines } = task.board;
  const rows = task.rows.map((index, place) => {
    const row = data.rows[index];
    const cells = lines[place].map(asCell);
    cells[0] = rowCell(task, row);
    if (labels > 1) {
      const text = STANDINGS[row.standing] ?? "";
      const chips = [text && html("span", { class: `chip ${row.standing}` }, text), row.thrift && html("span", { class: "chip thrift" }, row.thrift)];
      cells[1] = { text, node: chips, isText: true, numbers: [Object.keys(STANDINGS).indexOf(row.standing)], class: "standing" };
    }
    if (task.figure) cells[labels] = { ...cells[labels], after: meter(cells[labels], row.colour), class: "lead" };
    return [...cells, { ...countCell(task, { row: row.name, error: "any" }), style: null }];
  });
  const sorted = task.figure && [labels, task.higher ? "descending" : "ascending"];
  return { ...task.board, header: [...header, "answers with errors"], rows, sorted };
}

function withLinks(task, sentence) {
  const [, start, repaired, between, broken, rest] = sentence.match(/^(The constraint repaired )([\d,]+)( and broke )([\d,]+)(.*)/s) ?? [];
  const link = (count, effect) => (count === "0" ? count : html("a", { href: addressOf({ task: task.name, view: "samples", effect }) }, count));
  return start ? [start, link(repaired, "repaired"), between, link(broken, "broken"), rest] : sentence;
}

const verdictNode = (task) => html("div", { class: "verdict" }, task.verdict.map((sentence) => html("p", {}, withLinks(task, sentence))));

function verdicts() {
  const card = (task) => html("section", { class: "card" }, html("h2", {}, html("a", { href: addressOf({ task: task.name }) }, task.name)), verdictNode(task));
  return html("div", { id: "verdicts" }, data.tasks.filter((task) => task.verdict.length).map(card));
}

// Over all the samples that a row answered. A group would count them twice.
function meanCell(name, key, show) {
  const own = data.tasks.filter((task) => !task.members.length).map((task) => task.rows.map((index) => data.rows[index]).find((row) => row.name === name));
  if (own.some((row) => !row || row[key] === null)) return "";
  const mean = own.reduce((sum, row) => sum + row[key] * row.answered, 0) / own.reduce((sum, row) => sum + row.answered, 0);
  return { text: show(mean), numbers: [mean] };
}

function resultsCard(task, isLinked) {
  const title = isLinked ? html("a", { href: addressOf({ task: task.name }) }, task.name) : task.name;
  const onward = isLinked && html("a", { class: "onward", href: addressOf({ task: task.name }) }, "Plots and errors →");
  return html("section", { class: "card board", "data-task": task.name },
    html("h2", {}, title, html("small", {}, task.size), onward),
    !isLinked && verdictNode(task),
    tableNode(boardOf(task)));
}

// Every row on every task, each by the figure that decides there.
function glance() {
  const named = new Map();
  for (const row of data.rows) if (!named.has(row.name)) named.set(row.name, row);
  const prices = [["$/1,000", "cost", (cost) => `$${cost.toFixed(cost && cost < 0.1 ? 4 : 2)}`], ["mean s", "seconds", (time) => time.toFixed(2)]]
    .filter(([, key, show]) => [...named.keys()].some((name) => meanCell(name, key, show)));
  const rows = [...named].map(([name, first]) => [
    rowCell(data.tasks.find((task) => task.name === first.task), first),
    ...data.tasks.map((task) => {
      const place = task.rows.findIndex((index) => data.rows[index].name === name);
      if (place < 0 || !task.figure) return "";
      const row = data.rows[task.rows[place]];
      const marks = [{ best: "★", indistinct: "~" }[row.standing], row.state].filter(Boolean).join(" ");
      const cell = task.board.rows[place][task.board.labels];
      return { ...cell, class: `tile ${row.standing}`, href: addressOf({ task: task.name }), after: html("i", { title: STANDINGS[row.standing] }, marks) };
    }),
    ...prices.map(([, key, show]) => meanCell(name, key, show)),
  ]);
  const header = ["row", ...data.tasks.map((task) => `${task.name}\n${task.figure}`), ...prices.map(([title]) => title)];
  const notes = ["★ is the best on its task, and ~ is not significantly different from the best. Brackets hold 95% intervals. Prices are over all tasks."];
  return html("section", { class: "card", id: "glance" }, html("h2", {}, "All tasks"), tableNode({ title: "all tasks", header, rows, labels: 1, notes }));
}

function analyses() {
  const held = (task, id) => data.samples.some((sample) => sample.task === task && sample.id === id);
  const linked = ([task, id, ...rest]) => [task, held(task, id) ? { text: id, href: addressOf({ task, view: "samples", sample: id, only: "wrong" }) } : id, ...rest];
  return data.analyses.map((table) => html("section", { class: "card" }, html("h2", {}, table.title), tableNode({ ...table, rows: table.rows.map(linked) })));
}

function taskView(task) {
  const failures = [["Errors by kind", errorTable(task)], ["Errors by field", fieldTable(task)], ["What the constraint did", effectTable(task)]];
  return [
    resultsCard(task, false),
    html("div", { class: "plots" }, task.plots.map((plot) => plotNode(task, plot))),
    failures.filter(([, table]) => table.rows.length).map(([title, table]) => html("section", { class: "card counts" }, html("h2", {}, title), tableNode(table))),
    task.tables.map(folded),
    data.tasks.length === 1 && analyses(),
  ];
}

function notesNode() {
  const { warnings, notes } = data;
  const counts = [warnings.length && counted(warnings.length, "warning"), notes.length && counted(notes.length, "note")].filter(Boolean);
  const items = [...warnings.map((text) => html("li", { class: "warned" }, text)), ...notes.map((text) => html("li", {}, text))];
  const summary = html("summary", {}, html("b", {}, counts.join(" and ")), " ", [...warnings, ...notes][0]);
  return items.length > 0 && html("details", { id: "notes", class: warnings.length > 0 && "warned" }, summary, html("ul", {}, items));
}

let drawn;
function draw() {
  const place = address();
  const task = data.tasks.find((each) => each.name === place.task) ?? (data.tasks.length === 1 || place.view ? data.tasks[0] : null);
  const inSamples = place.view === "samples";
  const link = (id, text, to, isCurrent) => html("a", { id, href: addressOf(to), "aria-current": isCurrent && "page" }, text);
  const focused = document.activeElement.id;
  byId("tasks").replaceChildren(...(data.tasks.length > 1 ? [
    link("overview", "Overview", {}, !task),
    ...data.tasks.map((each, index) => link(`task-${index}`, each.name, { task: each.name, view: place.view }, each === task)),
  ] : []));
  byId("views").replaceChildren(...(task ? [
    link("results", "Results", { task: task.name }, !inSamples), link("samples", "Samples", { task: task.name, view: "samples" }, inSamples),
  ] : []));
  const view = !task ? [verdicts(), glance(), data.tasks.map((each) => resultsCard(each, true)), analyses()] : inSamples ? samplesView(task, place) : taskView(task);
  byId("view").replaceChildren(html("div", {}, view));
  document.title = `${task?.name ?? data.tasks.map((each) => each.name).join(", ")} · msop-harness`;
  const [before, now] = [drawn, (drawn = `${task?.name} ${inSamples}`)];
  if (before && before !== now) scrollTo(0, 0);
  if (before) (byId(focused) ?? byId("view")).focus({ preventScroll: true });
}

filled(byId("top"), {}, [notesNode()]);
addEventListener("hashchange", draw);
byId("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = dark ? "light" : "dark";
});
document.addEventListener("keydown", (event) => {
  const isTaken = event.altKey || event.metaKey || event.ctrlKey || event.target.closest("select, .scroll, .zoomed");
  if (!isTaken) byId({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click();
});
draw();
