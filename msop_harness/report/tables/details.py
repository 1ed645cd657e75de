"""The tables of `--details`, `--by` and `--trace`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msop_harness.analysis.options import Rows, layout_of
from msop_harness.analysis.ranking import ALPHA
from msop_harness.analysis.summarise import MIN_BIN
from msop_harness.report.blocks import Cell, Table, labels_of, named, names_of, way
from msop_harness.report.number_format import Shown, amount, change, shown, titled, unit_of
from msop_harness.report.words import notes
from msop_harness.store.results import Breakdown, Correlation, Interval, Summary, Tally

from .overview import COST


def prices(task: str, rows: Rows) -> Table:
    """What one answer takes, with all its calls. A column that no row knows is left out."""
    forms = {
        "calls": ".3g",
        "input_tokens": ",.0f",
        "output_tokens": ",.0f",
        "seconds": ".2f",
        "p50": ".2f",
        "p95": ".2f",
    }
    amounts = [row.per_sample | dict(row.seconds or {}) | {COST: row.cost_per_1000} for row in rows.values()]
    known = {
        name: form for name, form in (forms | {COST: "$"}).items() if any(own.get(name) is not None for own in amounts)
    }
    body: list[list[Cell]] = [
        [name, *(amount(own.get(key), form) for key, form in known.items())]
        for name, own in zip(_headings(rows), amounts, strict=True)
    ]
    header = ["row", *(name.replace("_", " ") for name in known)]
    return Table(f"{task}: for each sample", header, body if known else [], caption=f"The price of a sample of {task}.")


def traces(task: str, rows: Rows) -> Table:
    labels, body = labels_of(rows), list[list[Cell]]()
    has_one_model = len({row.model for row in rows.values()}) == 1
    for index, row in rows.items():
        if trace := row.trace:
            parts = Counter(trace.parts)
            counts = trace.tokens, trace.overrides - parts["spacing"], parts["key"] + parts["value"]
            shares = Interval(value=trace.kept), trace.with_override, trace.without_override
            name = way(*labels[index][1:]) if has_one_model else named(*labels[index])
            body.append([name, *(amount(count, ",") for count in counts), *map(shown, shares)])
    header = ["row", "tokens", "overrides", "in fields", "kept", "values right with an override", "and without"]
    legend = (
        "An override is a token at which the mask forbade the model's first choice, and changed more than spacing. "
        "Kept is the mean probability that the mask left. Percent, with 95% intervals."
    )
    return Table(f"{task}: what the mask did", header, body, caption=f"What the mask did on {task}.", legend=legend)


def statuses(tally: Tally) -> str:
    return f"{tally.failed}/{tally.unsupported}/{tally.truncated}/{tally.refused}"


def _headings(rows: Rows) -> list[str]:
    return [
        name + " incomplete" * rows[index].incomplete + " stopped early" * rows[index].stopped_early
        for index, name in names_of(rows).items()
    ]


def ablations(rows: Rows, summary: Summary) -> Iterator[str]:
    for each in summary.ablations:
        if each.free in rows:
            yield f"{named(*labels_of(rows)[each.free][:2])}: {' '.join(notes.ablation(each, rows[each.free]))}"


def differences(task: str, rows: Rows, summary: Summary) -> Table:
    names, labels = names_of(rows), labels_of(rows)
    best = {each.figure: each.best for each in summary.rankings if each.best in rows}
    body: list[list[Cell]] = []
    own = [each for each in summary.comparisons if each.a in rows]
    figures = list(dict.fromkeys([*best, *(each.metric for each in own)]))
    sections: dict[int, str] = {}
    for each in sorted(own, key=lambda each: (figures.index(each.metric), each.a)):
        factors = sum(a != b for a, b in zip(labels[each.a], labels[each.b], strict=True))
        if factors == 1 or best.get(each.metric, each.a) in (each.a, each.b):
            if (heading := f"{each.metric}, against {names[each.a]}:") not in sections.values():
                sections[len(body)] = heading
            better = ((each.delta or 0) > 0) == rows[each.a].scale(each.metric).higher_is_better
            outcome = ("better" if better else "worse") if each.p_adjusted < ALPHA else "not significant"
            body.append([
                names[each.b], amount(each.n, "d"), change(each, unit_of(each.metric, rows.values())),
                p_value(each.p), p_value(each.p_adjusted), outcome,
            ])  # fmt: skip
    note = (
        "Rows that differ in one thing, and each row against the best, paired on the n samples that both have. "
        "Holm's p corrects for all this task's comparisons of a figure, which results.json lists."
    )
    header = ["row", "n", "difference", "p", "Holm", "at 5%"]
    caption = f"Paired differences on {task}, with 95% intervals."
    return Table(f"{task}: differences", header, body, 1, [note], caption, sections)


def p_value(value: float) -> Shown:
    return Shown("<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0"), numbers=(value,))


def all_figures(task: str, rows: Rows) -> Table:
    """A benchmark's own come first."""
    results, layout = rows.values(), layout_of(rows.values())
    known = [figure for row in results for figure in row.figures]
    first = [*layout.figures[:1], *(figure for table in layout.tables for figure in table.columns)]
    body: list[list[Cell]] = [
        [titled(figure, results), *(shown(row.metrics.get(figure), unit_of(figure, results)) for row in results)]
        for figure in dict.fromkeys([*first, *known])
        if figure in known
    ]
    for status in ("failed", "unsupported", "truncated", "refused"):
        body.append([f"{status} answers", *(amount(getattr(row, status), ",") for row in results)])
    for name, label, form in (
        ("input_tokens", "input tokens", ","),
        ("output_tokens", "output tokens", ","),
        ("seconds", "model seconds", ",.1f"),
    ):
        if any(row.usage[name] is not None for row in results):
            body.append([label, *(amount(row.usage[name], form) for row in results)])
    unpriced = [row.local and row.usage["cost"] is None for row in results]
    if not all(unpriced):
        costs = (amount(row.usage["cost"], "$") for row in results)
        body.append(["cost", *(Shown("n/a") if free else cost for free, cost in zip(unpriced, costs, strict=True))])
    if any(row.judge_usage for row in results):
        body.append(["judge calls", *(amount(row.judge_usage.get("calls", 0), ",") for row in results)])
        body.append(["judge cost", *(amount(row.judge_usage.get("cost", 0), "$") for row in results)])
    caption = f"All figures on {task}. Shares are in percent, and brackets hold 95% intervals."
    return Table(f"{task}: all figures", ["figure", *_headings(rows)], body, caption=caption)


def paths(task: str, rows: Rows) -> Table:
    body: list[list[Cell]] = []
    for path in dict.fromkeys(path for row in rows.values() for path in row.paths):
        found = [row.paths.get(path) for row in rows.values()]
        body.append([path, *map(shown, found)])
        body.append(
            [f"{path}, precision", *(shown(Interval(value=each.precision if each else None)) for each in found)]
        )
    note = (
        "Each field's recall, the share of the target's values that were right; and beneath it the share right of the "
        "values that were given. A list's items count together. At most the 100 commonest paths are shown."
    )
    return Table(f"{task}: accuracy by field", ["field", *_headings(rows)], body, notes=[note])


def errors(task: str, rows: Rows) -> Table:
    kinds = sorted({kind for row in rows.values() for kind in row.errors})
    body: list[list[Cell]] = [[kind, *(Shown(str(row.errors.get(kind, 0))) for row in rows.values())] for kind in kinds]
    for kind in sorted({kind for row in rows.values() for kind in row.totals}):
        body.append(
            [f"{kind.replace('_', ' ')}, in all", *(Shown(f"{row.totals.get(kind, 0):,}") for row in rows.values())]
        )
    note = "Answers with at least one error of that kind. An answer without JSON is counted once, for that alone."
    return Table(f"{task}: errors by kind", ["kind", *_headings(rows)], body, notes=[note])


def breakdown(task: str, rows: Rows, found: Breakdown, figures: Sequence[str]) -> Table:
    names, notes = names_of(rows), []
    parts = [(part.row, part) for part in found.parts if part.row in rows]
    depths = [(index, part.value, part.samples) for index, row in rows.items() for part in row.by_depth]
    is_depth = found.by == "depth" and depths == [(index, part.value, part.samples) for index, part in parts]
    if is_depth and any(row.depth_bins for row in rows.values()):
        parts = [(index, part) for index, row in rows.items() for part in row.depth_bins or row.by_depth]
        notes = [f"Depths are joined until a bin holds {MIN_BIN} samples. --by schema_depth gives each alone."]
    order = {value: place for place, value in enumerate(dict.fromkeys(part.value for _, part in parts))}
    body: list[list[Cell]] = [
        [
            part.value, names[index], f"{part.samples}{' incomplete' * bool(part.failed)}",
            *(shown(part.metrics.get(figure), unit_of(figure, rows.values())) for figure in figures), statuses(part),
        ]
        for index, part in sorted(parts, key=lambda each: order[each[1].value])
    ]  # fmt: skip
    header = [found.by, "row", "n", *(titled(figure, rows.values()) for figure in figures), "F/U/T/R"]
    legend = "Percent, with 95% intervals. F/U/T/R: failed, unsupported, truncated and refused answers."
    return Table(f"{task}: by {found.by}", header, body, 2, notes, f"Results on {task} by {found.by}.", legend=legend)


def correlations(found: Sequence[Correlation]) -> Table:
    body: list[list[Cell]] = [
        [
            f"{each.task}, {each.strategy}, {each.decoding}", each.metric, each.benchmark, str(each.n),
            shown(each.pearson, ""), shown(each.spearman, ""),
        ]
        for each in found
    ]  # fmt: skip
    return Table("correlations across models", ["rows", "figure", "benchmark", "n", "Pearson", "Spearman"], body, 3)
