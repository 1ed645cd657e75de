// The target beside one answer or two, as a tree. A verdict's path is its place in the target, so rows stand as the metric paired them.
const VERDICTS = new Map([
  ["match", "✓ right"], ["close", "≈ close enough"], ["wrong_value", "✗ wrong value"],
  ["wrong_type", "✗ wrong type"], ["missing", "∅ missing"], ["invented", "+ invented"],
]);
const stepsOf = (path) => (path === "$" ? [] : (path.match(/\[\d+\]|\["(?:[^"\\]|\\.)*"\]|\.?[^.[]+|./gs) ?? []));
const indexIn = (step) => (/^\[\d+\]$/.test(step) ? Number(step.slice(1, -1)) : null);
const answerName = (answer) => data.rows[answer.row].name + (answer.repeat ? `, repeat ${answer.repeat + 1}` : "");

function treeOf(sample, answers) {
  const empty = (step) => ({ step, children: new Map(), cells: [], remarks: [], isWrong: false });
  const root = empty("$");
  answers.forEach((answer, side) => {
    for (const [place, verdict, given, more = {}] of answer.fields) {
      const [path, target] = sample.places[place];
      const [steps, own] = [stepsOf(path), stepsOf(more.answer_path ?? path)];
      const isWrong = !["match", "close"].includes(verdict);
      let node = root;
      root.isWrong ||= isWrong;
      steps.forEach((step, depth) => {
        if (!node.children.has(step)) node.children.set(step, empty(step));
        node = node.children.get(step);
        node.isWrong ||= isWrong;
        const here = steps.slice(0, depth + 1).join("");
        if (here === more.invented_row || here === more.missing_row) node.remarks[side] = more.invented_row ? "invented row" : "missing row";
        else if (own[depth] && own[depth] !== step) node.remarks[side] ??= `the answer's ${own[depth]}`;
      });
      node.cells[side] = { path, verdict, target, given: given ?? target, ...more };
    }
  });
  return root;
}

function verdictCell(cell, remark) {
  if (!cell) return html("td", {}, remark && html("small", { class: "remark" }, remark));
  const more = [cell.judge && `judged by ${cell.judge}`, cell.weight && `weight ${cell.weight}`, remark].filter(Boolean);
  return html("td", { class: cell.verdict },
    html("small", {}, [VERDICTS.get(cell.verdict), ...more].join(", ")), cell.verdict !== "missing" && html("span", {}, cell.given));
}

// Where a sample has several right answers, two rows may have been scored against different ones.
function targetCell(node) {
  const scored = node.cells.filter((cell) => cell && cell.verdict !== "invented");
  const targets = unique(scored.map((cell) => cell.target ?? "as below"));
  const isPlain = scored.length && scored.every((cell) => cell.target !== null);
  return html("td", { class: isPlain ? "target" : "target soft" }, targets.join(" or ") || (node.cells.length && !node.children.size ? "nothing" : ""));
}

function linesOf(node, depth, answers, onlyWrong) {
  if (onlyWrong && !node.isWrong) return [];
  const name = html("th", { scope: "row", style: `--depth:${Math.max(0, depth)}` }, breakable(node.step.replace(/^\./, "")));
  const line = html("tr", { class: node.children.size > 0 && "branch", "data-path": node.cells.find(Boolean)?.path },
    name, targetCell(node), answers.map((_, side) => verdictCell(node.cells[side], node.remarks[side])));
  const children = [...node.children.values()].sort((a, b) => (indexIn(a.step) ?? -1) - (indexIn(b.step) ?? -1));
  return [(depth >= 0 || node.cells.length > 0) && line, children.map((child) => linesOf(child, depth + 1, answers, onlyWrong))];
}

function diffNode(sample, answers, onlyWrong) {
  const heads = answers.map((answer) => {
    const faults = answer.errors.filter((kind) => !VERDICTS.has(kind) && !kind.endsWith("_row")).map(errorName);
    const state = faults.join(", ") || (answer.status === "ok" ? "" : answer.status);
    return html("th", { scope: "col" }, breakable(answerName(answer)), state && html("small", { class: "fault" }, `⚠ ${state}`));
  });
  const head = html("tr", {}, html("th", { scope: "col" }, "field"), html("th", { scope: "col" }, "target"), heads);
  const body = html("tbody", {}, linesOf(treeOf(sample, answers), -1, answers, onlyWrong));
  const more = Math.max(...answers.map((answer) => answer.more));
  return [
    html("div", { id: "diff", tabindex: 0, role: "group", "aria-label": "Fields" }, html("table", {}, html("thead", {}, head), body)),
    !body.children.length && note(answers.some((answer) => answer.fields.length) ? "No field is wrong." : "No field has a verdict."),
    more > 0 && note(`samples.jsonl has ${counted(more, "more field")}. Wrong ones were kept here first.`),
  ];
}
