"""Correlate models' scores with their scores on other benchmarks."""

import math
from collections.abc import Sequence
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.data.benchmark_scores import read_benchmark_scores
from msop_harness.store.results import Correlation, Interval, Result

from .statistics.ratios import Z


def correlate(results: Sequence[Result], path: Path) -> list[Correlation]:
    """Correlate each headline figure of each task, strategy and decoding with each column of the file."""
    benchmarks = read_benchmark_scores(path)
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
    """Give Pearson's and Spearman's, with Fisher's intervals. Spearman's has Bonett and Wright's variance."""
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
