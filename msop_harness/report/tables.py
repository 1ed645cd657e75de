"""The report as tables and paragraphs, before it takes any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msop_harness.api import JSON

from . import sentences
from .folder import Row

COUNTS = ("failed", "unsupported", "truncated", "refused")


@dataclass(frozen=True)
class Figure:
    """A number with its interval, both ready to show."""

    value: str
    interval: str = ""
    best: bool = False


Cell = str | Figure


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    """How many columns at the left say what a row is."""
    notes: list[str] = field(default_factory=list)


def tasks_of(document: JSON) -> dict[str, dict[int, Row]]:
    """Each task's rows, by their index in `results`."""
    tasks: dict[str, dict[int, Row]] = {}
    for index, row in enumerate(document["results"]):
        tasks.setdefault(row["task"], {})[index] = row
    return tasks


def report_tables(document: JSON) -> Iterator[Table]:
    """For each task the headline figures, then the differences, then the rest."""
    by = document.get("breakdown", {}).get("by")
    for task, rows in tasks_of(document).items():
        yield from leaderboards(task, rows, document)
        if by == "path":
            yield paths(task, rows)
        elif by == "error":
            yield errors(task, rows)
        elif by:
            yield _breakdown(task, rows, document["breakdown"])
        else:
            yield from differences(task, rows, document)
            yield other_figures(task, rows)
    if "correlations" in document:
        yield correlations(document["correlations"])


def leaderboards(task: str, rows: dict[int, Row], document: JSON) -> list[Table]:
    labels = ["model", "strategy", "decoding"]
    if all(row["strategy"] in ("zero_shot", "predictions") for row in rows.values()):
        labels.remove("strategy")
    headlines = {metric["name"]: metric["headline"] for row in rows.values() for metric in row["scoring"]}
    tables = []
    for metric, figures in headlines.items():
        columns = [_column(list(rows.values()), figure) for figure in figures]
        body: list[list[Cell]] = [
            [str(number), *(row[key] for key in labels), _samples(row), *cells, _counts(row)]
            for number, (row, *cells) in enumerate(zip(rows.values(), *columns, strict=True), 1)
        ]
        title = f"{task}: {metric}" if len(headlines) > 1 else task
        tables.append(Table(title, ["#", *labels, "n", *figures, "F/U/T/R"], body, len(labels) + 1))
    tables[-1].notes.extend(sentences.under_table(rows, document))
    return tables


def _samples(row: Row) -> str:
    repeats = f"x{row['repeats']}" if row.get("repeats", 1) > 1 else ""
    return f"{row['samples']}{repeats}{' incomplete' if row.get('incomplete', row['failed']) else ''}"


def _counts(row: Row) -> str:
    return "/".join(str(row[name]) for name in COUNTS)


def _column(rows: Sequence[Row], figure: str) -> list[Figure]:
    estimates = [row["metrics"].get(figure, {"value": None}) for row in rows]
    complete = [each["value"] for each, row in zip(estimates, rows, strict=True) if not row["incomplete"]]
    top = max((value for value in complete if value is not None), default=None) if len(rows) > 1 else None
    return [
        _share(each, best=bool(top) and each["value"] == top and not row["incomplete"])
        for each, row in zip(estimates, rows, strict=True)
    ]


def _share(estimate: JSON, *, best: bool = False, scale: int = 100) -> Figure:
    digits = 1 if scale == 100 else 2
    if estimate["value"] is None:
        return Figure("n/a")
    interval = (
        ""
        if estimate["low"] is None
        else f"{scale * estimate['low']:.{digits}f}, {scale * estimate['high']:.{digits}f}"
    )
    return Figure(f"{scale * estimate['value']:.{digits}f}", interval, best)


def _numbers(rows: dict[int, Row]) -> dict[int, str]:
    return {
        index: f"#{number}{' incomplete' if rows[index]['incomplete'] else ''}" for number, index in enumerate(rows, 1)
    }


def differences(task: str, rows: dict[int, Row], document: JSON) -> Iterator[Table]:
    numbers = {index: number for number, index in enumerate(rows, 1)}
    body: list[list[Cell]] = []
    for each in document["comparisons"]:
        if each["a"] in rows:
            a, b = rows[each["a"]], rows[each["b"]]
            factor = next(key for key in ("model", "strategy", "decoding") if a[key] != b[key])
            verdict = "not significant"
            if each["p_adjusted"] < 0.05:
                verdict = f"#{numbers[each['b' if each['delta'] > 0 else 'a']]} is higher"
            body.append([
                f"#{numbers[each['b']]} - #{numbers[each['a']]}", factor, each["metric"], str(each["n"]),
                Figure(*sentences.points(each)), _p(each["p"]), _p(each["p_adjusted"]), verdict,
            ])  # fmt: skip
    if body:
        count = len(document["comparisons"])
        note = f"Paired on the n samples that both rows have. Holm's p corrects for the {count} comparisons made."
        header = ["rows", "differ in", "figure", "n", "difference", "p", "Holm", "at 5%"]
        yield Table(f"{task}: differences", header, body, 3, [note])


def _p(value: float) -> str:
    return "<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0")


def other_figures(task: str, rows: dict[int, Row]) -> Table:
    metrics = [metric for row in rows.values() for metric in row["scoring"]]
    others = dict.fromkeys(
        figure for metric in metrics for figure in metric["figures"] if figure not in metric["headline"]
    )
    body: list[list[Cell]] = []
    for figure in others:
        estimates = [row["metrics"].get(figure, {"value": None}) for row in rows.values()]
        body.append([figure, *(Figure(str(e["value"])) if figure.startswith("num_") else _share(e) for e in estimates)])
    for name, label, form in (
        ("input_tokens", "input tokens", ","),
        ("output_tokens", "output tokens", ","),
        ("seconds", "model seconds", ",.1f"),
    ):
        amounts = [row["usage"][name] for row in rows.values()]
        if any(amount is not None for amount in amounts):
            body.append([label, *(Figure("unknown" if amount is None else format(amount, form)) for amount in amounts)])
    if not all(row["local"] and row["usage"]["cost"] is None for row in rows.values()):
        body.append(["cost", *(Figure(_cost(row)) for row in rows.values())])
    return Table(f"{task}: other figures", ["figure", *_numbers(rows).values()], body)


def _cost(row: Row) -> str:
    cost = row["usage"]["cost"]
    return sentences.dollars(cost) if cost is not None else "n/a" if row["local"] else "unknown"


def paths(task: str, rows: dict[int, Row]) -> Table:
    names = dict.fromkeys(path for row in rows.values() for path in row["paths"])
    body: list[list[Cell]] = [
        [path, *(_share(row["paths"].get(path, {"value": None})) for row in rows.values())] for path in names
    ]
    note = "The share right of each leaf, with a list's items together. At most the 100 commonest paths are shown."
    return Table(f"{task}: accuracy by field", ["field", *_numbers(rows).values()], body, notes=[note])


def errors(task: str, rows: dict[int, Row]) -> Table:
    kinds = sorted({kind for row in rows.values() for kind in row["errors"]})
    body: list[list[Cell]] = [
        [kind, *(Figure(str(row["errors"].get(kind, 0))) for row in rows.values())] for kind in kinds
    ]
    note = "Answers with at least one error of that kind. An answer without JSON is counted once, for that alone."
    return Table(f"{task}: errors by kind", ["kind", *_numbers(rows).values()], body, notes=[note])


def _breakdown(task: str, rows: dict[int, Row], breakdown: JSON) -> Table:
    numbers = {index: f"#{number}" for number, index in enumerate(rows, 1)}
    parts = [part for part in breakdown["parts"] if part["row"] in rows]
    figures = list(dict.fromkeys(figure for part in parts for figure in part["metrics"]))
    order = {value: place for place, value in enumerate(dict.fromkeys(part["value"] for part in parts))}
    body: list[list[Cell]] = [
        [
            part["value"], numbers[part["row"]], _samples(part),
            *(_share(part["metrics"].get(figure, {"value": None})) for figure in figures), _counts(part),
        ]
        for part in sorted(parts, key=lambda part: order[part["value"]])
    ]  # fmt: skip
    return Table(f"{task}: by {breakdown['by']}", [breakdown["by"], "row", "n", *figures, "F/U/T/R"], body, 2)


def correlations(found: Sequence[JSON]) -> Table:
    body: list[list[Cell]] = [
        [
            f"{each['task']}, {each['strategy']}, {each['decoding']}", each["metric"],
            each["benchmark"], str(each["n"]),
            _share(each["pearson"], scale=1), _share(each["spearman"], scale=1),
        ]
        for each in found
    ]  # fmt: skip
    return Table("correlations across models", ["rows", "figure", "benchmark", "n", "Pearson", "Spearman"], body, 3)
