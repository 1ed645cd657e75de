// The filters, and one sample of those that pass them. A sample passes when one and the same answer meets them all.
const FILTERS = ["row", "status", "error", "field", "effect"];

function filtersNode(task, place) {
  const named = (values, name = (value) => value) => values.map((value) => [value, name(value)]);
  const options = {
    row: ["Row", named(task.rows.map((index) => data.rows[index].name))],
    status: ["Status", named(unique(talliesOf(task).map((each) => each.status)).sort())],
    error: ["Error", named(["any", ...errorKinds(task)], errorName)],
    field: ["Wrong field", named(fieldsOf(task))],
    effect: ["Constraint", task.ablations.length ? [...EFFECTS] : []],
  };
  const selects = FILTERS.filter((key) => options[key][1].length || place[key]).map((key) => {
    const [title, known] = options[key];
    const asked = place[key] && !known.some(([value]) => value === place[key]) ? named([place[key]]) : [];
    const change = (value) => go({ ...place, [key]: value, sample: "", of: "", left: "", ...(key === "row" && { right: "" }) });
    return choice(`filter-${key}`, title, [["", "all"], ...known, ...asked], place[key] ?? "", change);
  });
  return html("div", { class: "tools" }, selects);
}

function samplesView(task, place) {
  const passes = matcher(task, place);
  const samples = data.samples.filter((sample) => sample.answers.some(passes));
  const [held, total] = [samples.flatMap((sample) => sample.answers.filter(passes)).length, countOf(task, place)];
  const count = held < total
    ? `This page holds ${number(held)} of ${counted(total, "matching answer")}, in ${counted(samples.length, "sample")}. samples.jsonl has them all.`
    : `${counted(total, "matching answer")}, in ${counted(samples.length, "sample")}.`;
  const found = samples.findIndex((sample) => sample.id === place.sample && sample.task === (place.of ?? sample.task));
  const at = Math.max(0, found);
  const show = (index) => {
    const sample = samples.at(index % samples.length);
    go({ ...place, sample: sample.id, of: task.members.length && sample.task, left: "" });
  };
  const stepper = samples.length > 0 && [
    button("← Previous", () => show(at - 1), { id: "previous", title: "Or the key ←" }),
    choice("sample", "Sample", samples.map((sample, index) => [`${index}`, sample.id]), `${at}`, (index) => show(Number(index))),
    button("Next →", () => show(at + 1), { id: "next", title: "Or the key →" }),
  ];
  const clear = html("a", { id: "clear", class: "onward", href: addressOf({ task: task.name, view: "samples" }) }, "Clear the filters");
  const isAbsent = place.sample && found < 0;
  return html("section", { class: "card" },
    filtersNode(task, place),
    html("div", { class: "tools" }, stepper, html("p", { id: "count", class: "note", role: "status" }, count), FILTERS.some((key) => place[key]) && clear),
    isAbsent ? html("p", {}, `The sample ${place.sample} is not among those here.`) : samples.length > 0 && viewer(task, samples[at], passes, place));
}

function viewer(task, sample, passes, place) {
  const named = (name) => sample.answers.find((answer) => answerName(answer) === name);
  const ofRow = (name) => sample.answers.find((answer) => answer !== left && data.rows[answer.row].name === name && answer.repeat === left.repeat);
  const left = named(place.left) ?? sample.answers.find(passes);
  const usual = ofRow(data.rows[data.rows[left.row].partner]?.name) ?? ofRow(data.rows[task.best]?.name) ?? sample.answers.find((answer) => answer !== left);
  const right = place.right === "none" ? undefined : (named(place.right) ?? usual);
  const answers = right && right !== left ? [left, right] : [left];
  const options = sample.answers.map((answer) => [answerName(answer), answerName(answer)]);
  const set = (key) => (value) => go({ ...place, sample: sample.id, of: task.members.length && sample.task, [key]: value });
  const toggle = html("input", { id: "only-wrong", type: "checkbox", checked: place.only === "wrong", change: (event) => set("only")(event.target.checked && "wrong") });
  const tools = html("div", { class: "tools" },
    options.length > 1 && [
      choice("left", "Show", options, answerName(left), set("left")),
      choice("right", "beside", [["none", "nothing"], ...options], right ? answerName(right) : "none", set("right")),
    ],
    html("label", {}, toggle, html("span", {}, "Only what is wrong")));
  const fields = html("div", {}, tools, diffNode(sample, answers, place.only === "wrong"), sample.notes.map(noteNode), textsOf(sample, answers));
  return html("div", { id: "viewer" }, picturesNode(sample), fields);
}

function textsOf(sample, answers) {
  const prompts = unique(answers.map((answer) => answer.prompt)).filter(Boolean);
  const texts = [
    ...answers.flatMap((answer) => [
      ...answer.earlier.map((text, index) => [`Call ${index + 1} of ${answerName(answer)}`, text]),
      ...(answer.error ? [[`Error of ${answerName(answer)}`, answer.error, true]] : []),
      [`Raw text of ${answerName(answer)}${answer.overrides.length ? ", with the mask's overrides" : ""}`, marked(answer), !answer.parsed && answer.text !== ""],
      ...(answer.scored ? [[`Scored text of ${answerName(answer)}`, answer.scored]] : []),
    ]),
    ...prompts.map((key) => [`Prompt${prompts.length > 1 ? ` of ${answerName(answers.find((answer) => answer.prompt === key))}` : ""}`, data.prompts[key]]),
    ["Target", sample.target],
  ];
  return texts.map(([title, text, open]) => html("details", { open }, html("summary", {}, title), html("pre", { tabindex: 0 }, text)));
}

// Each token that the mask forced follows the one that the model wanted, which is struck out.
function marked({ text, overrides }) {
  const forced = ([token, wanted, kept]) => html("mark", { title: `The mask kept ${(100 * kept).toFixed(1)}% of the probability` }, html("del", {}, wanted), token);
  return overrides.length ? overrides.map((piece) => (Array.isArray(piece) ? forced(piece) : piece)) : text;
}

function noteNode({ name, value, right, strategies, table }) {
  const title = `${name}${value === null ? "" : `: ${value}`}${right === null ? "" : right ? " ✓ right" : " ✗ wrong"}`;
  if (!table.length) return note(title);
  const keys = unique(table.flatMap(Object.keys));
  const picture = (digest) => Object.hasOwn(data.pictures, digest) && html("img", { src: thumbnailOf(digest), alt: `An image of ${name}` });
  const rows = table.map((row) => html("tr", {}, keys.map((key) => html("td", {}, key === "images" ? row.images?.map(picture) : Object.hasOwn(row, key) && row[key]))));
  const grid = html("table", {}, html("thead", {}, html("tr", {}, keys.map((key) => html("th", { scope: "col" }, key)))), html("tbody", {}, rows));
  return html("details", { class: "noted scroll", open: true }, html("summary", {}, `${strategies.join(", ")}, ${title}`), grid);
}
