"""Correlate models' scores with their scores on other benchmarks."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.store.results import Correlation, Interval, Result

from .statistics.ratios import Z


def correlate(results: Sequence[Result], path: Path) -> list[Correlation]:
    """For each task, strategy, decoding, headline figure and column of the file: over the models in both."""
    benchmarks = _read(path)
    listed = {model for scores in benchmarks.values() for model in scores}
    series: dict[tuple[str, ...], dict[str, float]] = {}
    for row in results:
        names = (row.model, row.model.partition(":")[2], row.model_identity.get("name"))
        name = next((name for name in names if name in listed), None)
        for figure in row.headline:
            if name and not (row.incomplete or row.stopped_early) and (value := row.metrics[figure].value) is not None:
                scores = series.setdefault((row.task, row.strategy, row.decoding, figure), {})
                if name in scores:
                    raise InputError(f"{path}: {name!r} fits several rows. Write the whole name: {row.model}")
                scores[name] = value
    found = []
    for (task, strategy, decoding, metric), ours in series.items():
        for benchmark, theirs in benchmarks.items():
            if len(models := [model for model in ours if model in theirs]) >= 3:
                pearson, spearman = _coefficients(
                    [ours[model] for model in models], [theirs[model] for model in models]
                )
                found.append(
                    Correlation(
                        task=task, strategy=strategy, decoding=decoding, metric=metric, benchmark=benchmark,
                        n=len(models), models=models, pearson=pearson, spearman=spearman,
                    )
                )  # fmt: skip
    if not found:
        models = list(dict.fromkeys(row.model for row in results))
        raise InputError(
            f"{path}: its first column must name 3 or more models that have complete rows: {', '.join(models)}"
        )
    return found


def _coefficients(x: list[float], y: list[float]) -> list[Interval]:
    """Pearson's and Spearman's, with Fisher's intervals; for Spearman's, with Bonett and Wright's variance."""
    from scipy import stats

    if len(set(x)) == 1 or len(set(y)) == 1:
        return [Interval(value=None, low=None, high=None)] * 2
    pearson, spearman = float(stats.pearsonr(x, y)[0]), float(stats.spearmanr(x, y)[0])
    return [_fisher(pearson, len(x), 1), _fisher(spearman, len(x), 1 + spearman**2 / 2)]


def _fisher(r: float, n: int, variance: float) -> Interval:
    if n == 3:
        return Interval(value=r, low=-1, high=1)
    if abs(r) >= 1 - 1e-12:  # At 1 the formula gives no width, which a few models cannot justify.
        return Interval(value=r, low=None, high=None)
    half = Z * math.sqrt(variance / (n - 3))
    return Interval(value=r, low=math.tanh(math.atanh(r) - half), high=math.tanh(math.atanh(r) + half))


def _read(path: Path) -> dict[str, dict[str, float]]:
    lines = read_text(path).splitlines()
    first = next((line for line in lines if line.strip()), "")
    separator = max(",;\t", key=first.count)
    rows = [(n, row) for n, row in enumerate(csv.reader(lines, delimiter=separator), 1) if any(map(str.strip, row))]
    header = [name.strip() for name in rows[0][1]] if rows else []
    if len(header) < 2 or len(set(header)) < len(header):
        raise InputError(f"{path}: the first line must be a header of different names, such as model,MMMU,BFCL")
    benchmarks: dict[str, dict[str, float]] = {name: {} for name in header[1:]}
    seen = set()
    for number, (model, *cells) in rows[1:]:
        if len(cells) >= len(header) or model.strip() in seen:
            raise InputError(f"{path}, line {number}: give each model one line, and put a name with a comma in quotes.")
        seen.add(model.strip())
        for name, cell in zip(header[1:], cells, strict=False):
            if cell.strip():
                try:
                    score = float(cell.strip().removesuffix("%").replace(",", "." if separator == ";" else ","))
                except ValueError:
                    score = math.nan
                if not math.isfinite(score):
                    raise InputError(
                        f"{path}, line {number}, {name}: {cell!r} is no number. Leave an unknown score empty."
                    )
                benchmarks[name][model.strip()] = score
    return benchmarks
