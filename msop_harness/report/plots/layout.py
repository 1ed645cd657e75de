"""A task's plots as points, ticks and a legend. The page and the files each draw them."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from msop_harness.analysis.options import Rows, natural_order
from msop_harness.analysis.summarise import MIN_BIN
from msop_harness.report.number_format import unit_of
from msop_harness.report.row_names import labels_of, method_name, names_of, row_name, scored_of, with_state
from msop_harness.store.results import Interval, Result, Summary

_COLOURS = (
    "#2f7ae5", "#e8710a", "#17a37a", "#d6449b", "#8a63e8", "#b59a00",
    "#e03c3c", "#12a5c9", "#6aa51e", "#a8694a", "#7c8aa0", "#f08fa8",
)  # fmt: skip
"""Each can be seen on white and on black."""
_SHAPES = {"free": "ring", "json": "square", "tool": "triangle"}
Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Point:
    at: float
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Series:
    name: str
    colour: str | None
    shape: str
    """A `diamond` is as wide as its interval, as a forest plot's pooled estimate is by custom."""
    points: Sequence[Point] = ()
    hollow: bool = False
    remark: str = ""
    """It is written beside the last point."""


@dataclass(frozen=True, kw_only=True)
class Plot:
    name: str
    title: str
    note: str
    axis: str = ""
    ticks: Ticks
    """A tick's text may have a second line."""
    range: tuple[float, float]
    value_axis: str
    value_ticks: Ticks
    value_range: tuple[float, float]
    series: list[Series]
    legend: list[Series]
    sideways: bool
    """Whether values run across, and positions down."""
    joined: bool
    has_zero: bool = False
    """Whether a line marks the value 0. This and the rest are for a forest plot."""
    headings: Sequence[tuple[float, str]] = ()
    readings: Sequence[tuple[float, str]] = ()
    """The numbers that are written at the end of each line."""
    bands: Sequence[tuple[float, float]] = ()
    """The ranges of positions that are shaded."""


def looks(rows: Rows, summary: Summary) -> dict[int, tuple[str, str]]:
    """Give each row's colour, which its model and strategy have throughout the report, and its decoding's shape."""
    known = list(dict.fromkeys((row.model, row.strategy) for row in [*summary.results, *rows.values()]))
    return {
        index: (_colour(known.index((row.model, row.strategy))), _SHAPES.get(row.decoding, "disc"))
        for index, row in rows.items()
    }


def state_of(row: Result) -> str:
    """Say why the row's figures are no full score, as in `incomplete: 41 of 60`, if they are not."""
    return with_state("", row).lstrip(", ")


def _colour(number: int) -> str:
    if number < len(_COLOURS):
        return _COLOURS[number]
    parts = colorsys.hls_to_rgb(number * 0.382 % 1, 0.42 + number % 3 / 10, 0.55)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


class Plots:
    def __init__(self, rows: Rows, summary: Summary, figures: Sequence[str]) -> None:
        self._rows, self._figures, self._looks = rows, figures, looks(rows, summary)
        self._has_ablation = any(each.free in rows for each in summary.ablations)
        labels, names = labels_of(rows), names_of(rows)
        models, strategies = ({label[part] for label in labels.values()} for part in (0, 1))
        by_strategy = len(models) == 1 < len(strategies)
        self._groups = {}
        for index, (model, strategy, _) in labels.items():
            name = strategy if by_strategy else row_name(model, strategy)
            self._groups[index] = f"{names[index]}\n{state}" if (state := state_of(rows[index])) else name

    def __iter__(self) -> Iterator[Plot]:
        found = [self._confidence()]
        for figure in self._figures[:1]:
            validity = self._has_ablation and figure != "schema_valid"
            found[:0] = [
                self._ranking("scores", "Each row's score", figure),
                self._price(figure),
                self._ranking("validity", "Does the constraint make answers valid?", "schema_valid")
                if validity
                else None,
                self._depth(figure),
            ]
        return filter(None, found)

    def _scored(self, figure: str) -> Rows:
        return {
            i: row for i, row in self._rows.items() if figure in row.metrics and row.metrics[figure].value is not None
        }

    def _point(self, at: float, found: Interval, figure: str) -> Point:
        return point_of(at, found, unit_of(figure, self._rows.values()))

    def _ranking(self, name: str, title: str, figure: str) -> Plot | None:
        rows, members = self._scored(figure), dict[str, list[int]]()
        sign = -1 if all(row.scale(figure).higher_is_better for row in rows.values()) else 1
        by_score = sorted(rows, key=lambda index: sign * (rows[index].metrics[figure].value or 0))
        for index in sorted(by_score, key=lambda index: rows[index].incomplete):
            members.setdefault(self._groups[index], []).append(index)
        points = {
            index: [self._point(place + _shift(n, len(own), 0.64), rows[index].metrics[figure], figure)]
            for place, own in enumerate(members.values())
            for n, index in enumerate(sorted(own))
        }
        ticks: Ticks = list(enumerate(members))
        return self._plot(name, title, "", ticks, (-0.5, len(members) - 0.5), figure, points) if len(rows) > 1 else None

    def _price(self, figure: str) -> Plot | None:
        """The price is in dollars where rows have one, and otherwise in time, which is what a local model costs."""
        rows = self._scored(figure)
        costs = {index: cost for index, row in rows.items() if (cost := row.cost_per_1000) is not None}
        times = {index: time for index, row in rows.items() if (time := row.per_sample.get("seconds")) is not None}
        name, axis, prices = (
            ("cost", "dollars for 1,000 samples", costs) if len(costs) > 1 else ("time", "seconds a sample", times)
        )
        if len(prices) < 2:
            return None
        least, most = min(prices.values()), max(prices.values())
        if least and most > 20 * least:
            prices, axis = {index: math.log10(price) for index, price in prices.items()}, f"{axis} (log scale)"
            span = math.log10(least) - 0.15, math.log10(most) + 0.15
            steps = (step * 10.0**power for power in range(math.floor(span[0]), math.ceil(span[1])) for step in (1, 3))
            ticks = [(math.log10(step), f"{step:g}") for step in steps if span[0] <= math.log10(step) <= span[1]]
        else:
            ticks = round_ticks(0, most)
            span = 0, ticks[-1][0]
        points = {index: [self._point(price, rows[index].metrics[figure], figure)] for index, price in prices.items()}
        left = f" Left out: {len(rows) - len(prices)} with no known {name}." if len(prices) < len(rows) else ""
        return self._plot(name, f"Score against {name}", axis, ticks, span, figure, points, left)

    def _depth(self, figure: str) -> Plot | None:
        parts = {index: row.depth_bins or row.by_depth for index, row in self._scored(figure).items()}
        bins = sorted({part.value for own in parts.values() for part in own}, key=natural_order)
        points = {
            index: [
                self._point(bins.index(part.value) + _shift(n, len(parts), 0.3), part.metrics[figure], figure)
                for part in own
                if figure in part.metrics and part.metrics[figure].value is not None
            ]
            for n, (index, own) in enumerate(parts.items())
        }
        if len(bins) < 2:
            return None
        sizes = {
            name: max(part.samples for own in parts.values() for part in own if part.value == name) for name in bins
        }
        ticks: Ticks = [(n, f"{name} (n={sizes[name]:,})" if len(bins) < 7 else name) for n, name in enumerate(bins)]
        title, more = "Score against schema depth", f" Depths are joined until a bin holds {MIN_BIN} samples."
        return self._plot("depth", title, "levels of nesting", ticks, (-0.5, len(bins) - 0.5), figure, points, more)

    def _confidence(self) -> Plot | None:
        points = {
            index: [Point(100 * accepted, *[100 * wrong] * 3) for _, accepted, wrong in row.confidence.curve]
            for index, row in self._rows.items()
            if row.confidence
        }
        title, more = "Error against the share accepted", "Each point is a threshold on confidence."
        return self._plot(
            "confidence", title, "documents accepted (%)", round_ticks(0, 100), (0, 100), "", points, more
        )

    def _plot(
        self, name: str, title: str, axis: str, ticks: Ticks, span: tuple[float, float], figure: str,
        points: dict[int, list[Point]], more: str = "",
    ) -> Plot | None:  # fmt: skip
        """With no `axis` it lies sideways, and with no `figure` it shows the share that is wrong."""
        if not (every := list(chain.from_iterable(points.values()))):
            return None
        unit = unit_of(figure, self._rows.values())
        names = {index: with_state(each, self._rows[index]) for index, each in names_of(self._rows).items()}
        partial = [index for index in points if state_of(self._rows[index])]
        remarks = {index: scored_of(self._rows[index]) for index in partial if axis and self._rows[index].incomplete}
        values = round_ticks(min(each.low for each in every) if figure else 0, max(each.high for each in every))
        if unit == "%" and max(each.high for each in every) <= 100:
            values = [tick for tick in values if tick[0] <= 100]
        models = {self._groups[index]: self._looks[index][0] for index in points if axis and index not in partial}
        shapes = {method_name(self._rows[index].decoding): self._looks[index][1] for index in points}
        legend = [Series(each, colour, "disc") for each, colour in models.items()]
        legend += [Series(names[index], *self._looks[index]) for index in partial if axis]
        if partial:
            more += f" Not full scores: {'; '.join(names[index] for index in partial)}."
        return Plot(
            name=name, title=title, axis=axis, ticks=ticks, range=span, sideways=not axis,
            note=f"With 95% intervals.{more}" if figure else more,
            value_axis=(figure or "wrong among them") + (f" ({unit})" if unit else ""),
            value_ticks=values, value_range=(values[0][0], values[-1][0]), joined=name in ("depth", "confidence"),
            series=[
                Series(names[index], *self._looks[index], own, remark=remarks.get(index, ""))
                for index, own in points.items()
            ],
            legend=legend + [Series(each, None, shape) for each, shape in shapes.items() if each],
        )  # fmt: skip


def point_of(at: float, found: Interval, unit: str) -> Point:
    factor, value = 100 if unit == "%" else 1, found.value or 0
    return Point(at, *(factor * (value if each is None else each) for each in (value, found.low, found.high)))


def _shift(place: int, count: int, room: float) -> float:
    """Set points that share a position side by side."""
    return room * ((place + 0.5) / count - 0.5)


def round_ticks(least: float, most: float) -> Ticks:
    """Give about five round numbers that enclose both."""
    span = (most - least) or 1
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if 5 * unit * factor >= span)
    first = math.floor(least / step + 1e-9)
    return [(n * step, f"{n * step:g}") for n in range(first, max(first + 1, math.ceil(most / step - 1e-9)) + 1)]
