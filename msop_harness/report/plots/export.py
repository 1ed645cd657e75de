"""The plots as PDF and SVG files, for a paper. `report --plots` asks for them, and they need the extra `plots`."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msop_harness.analysis.groups import OVERALL
from msop_harness.analysis.options import ReportOptions, tasks_of
from msop_harness.base.escape import one_line
from msop_harness.store.results import Summary

from .forest import forest_plots, slice_plots
from .layout import Plot, Plots, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INK = "#333333"
_LONGEST_NAME = 44
_MARKERS = {"ring": "o", "disc": "o", "square": "s", "triangle": "^"}
_STYLE: Any = {
    "font.size": 8, "text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "svg.hashsalt": "plot",
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "grid.color": "#e3e3e3",
}  # fmt: skip


def plot_files(summary: Summary, options: ReportOptions) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. A plot has no title, as that belongs in the paper's caption."""
    import matplotlib

    stems: set[str] = set()
    for number, (task, plots) in enumerate(_plots(summary, options), 1):
        stem = re.sub(r"\W+", "-", task).strip("-")[:80]
        if not stem or stem.lower() in stems:
            stem = f"{stem}-{number}"
        stems.add(stem.lower())
        for plot in plots:
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of glyphs that it lacks.
                figure, files = _figure(plot), {}
                for form, date in (("pdf", "CreationDate"), ("svg", "Date")):
                    figure.savefig(buffer := io.BytesIO(), format=form, metadata={date: None})
                    figure.set_layout_engine("none")  # Laying it out once is enough.
                    files[f"{stem}-{plot.name}.{form}"] = buffer.getvalue()
            yield from files.items()


def _plots(summary: Summary, options: ReportOptions) -> Iterator[tuple[str, list[Plot]]]:
    for task, rows in tasks_of(summary).items():
        forests = [*forest_plots(task, rows, summary), *slice_plots(task, rows, summary)]
        yield task, [*forests, *Plots(rows, summary, options.ranked(rows.values()))]
    if summary.overall:
        rows = tasks_of(summary.overall)[OVERALL]
        yield OVERALL, [*forest_plots(None, rows, summary), *slice_plots(None, rows, summary)]


def _figure(plot: Plot) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    columns = max(1, min(4, 70 // (6 + max((len(each.name) for each in plot.legend), default=0))))
    line_height = 0.18 if plot.readings else 0.3
    height = 0.7 + line_height * (plot.range[1] - plot.range[0]) if plot.sideways else 2.6
    height += 0.17 * math.ceil(len(plot.legend) / columns)
    longest = max(min(_LONGEST_NAME, len(part)) for _, text in plot.ticks for part in text.split("\n"))
    width = 5.5 + 0.06 * max(0, longest - 24) if plot.readings else 5.5
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    order = slice(None, None, -1 if plot.sideways else 1)
    for series in plot.series:
        if series.shape == "diamond":
            _draw_diamond(axes, series)
            continue
        whisker: dict[str, Any] = {"color": series.colour or _INK, "alpha": 1 if plot.readings else 0.45}
        for point in series.points:
            axes.plot(
                *[[point.at] * 2, [point.low, point.high]][order], linewidth=1.2, solid_capstyle="butt", **whisker
            )
        if series.remark and series.points:
            last = series.points[-1]
            axes.annotate(series.remark, (last.at, last.value), (4, 4), textcoords="offset points", fontsize=6.5)
        line = ("--" if series.shape == "ring" else "-") if plot.joined else ""
        places = [[point.at for point in series.points], [point.value for point in series.points]]
        axes.plot(*places[order], linestyle=line, linewidth=1, clip_on=False, zorder=3, **_look(series))
    positions, values = [axes.xaxis, axes.yaxis][order]
    for axis, name, ticks in ((positions, plot.axis, plot.ticks), (values, plot.value_axis, plot.value_ticks)):
        axis.set_ticks(
            [at for at, _ in ticks],
            ["\n".join(_short(part, _LONGEST_NAME) for part in text.split("\n")) for _, text in ticks],
        )
        axis.set_label_text(one_line(name))
    across, up = [plot.range[order], plot.value_range][order]
    axes.set(xlim=across, ylim=up)
    values.grid(True)
    if plot.readings:
        _finish_forest(axes, plot)
    if plot.legend:
        handles = [Line2D([], [], linestyle="", **_look(each)) for each in plot.legend]
        labels = [_short(each.name, 80) for each in plot.legend]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, handletextpad=0.2)
    return figure


def _draw_diamond(axes: "Axes", series: Series) -> None:
    for point in series.points:
        across = point.low, point.value, point.high, point.value
        down = point.at, point.at - 0.32, point.at, point.at + 0.32
        face = "white" if series.hollow else _INK
        axes.fill(across, down, facecolor=face, edgecolor=_INK, linewidth=0.7, joinstyle="bevel", zorder=3)


def _finish_forest(axes: "Axes", plot: Plot) -> None:
    axes.axvline(0, color=_INK, linewidth=0.7, zorder=1, clip_on=False)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", which="both", length=0, pad=6, labelsize=7.5)
    for start, end in plot.bands:
        axes.axhspan(start, end, color="#ececec", linewidth=0, zorder=0)
    readings = axes.secondary_yaxis("right")
    readings.set_ticks([at for at, _ in plot.readings], [text for _, text in plot.readings])
    readings.tick_params(length=0, pad=8, labelsize=7.5)
    readings.spines["right"].set_visible(False)
    axes.set_yticks(
        [at for at, _ in plot.headings], [_short(text, _LONGEST_NAME) for _, text in plot.headings], minor=True
    )
    for heading in axes.get_yticklabels(minor=True):
        heading.set_fontweight("bold")


def _short(text: str, most: int) -> str:
    """Long names mostly differ at their ends, where a row's state is too."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _look(series: Series) -> dict[str, Any]:
    colour = series.colour or _INK
    face = "white" if series.hollow or series.shape == "ring" else colour
    return {"color": colour, "marker": _MARKERS[series.shape], "markersize": 4.5, "markerfacecolor": face}
