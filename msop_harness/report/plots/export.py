"""The plots as PDF and SVG files, for a paper. `report --plots` asks for them, and they need the extra `plots`."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msop_harness.analysis.options import ReportOptions, tasks_of
from msop_harness.base.escape import one_line
from msop_harness.store.results import Summary

from .layout import Plot, Plots, Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = {"ring": "o", "disc": "o", "square": "s", "triangle": "^"}
_STYLE: Any = {
    "font.size": 8, "text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "svg.hashsalt": "plot",
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "grid.color": "#e3e3e3",
}  # fmt: skip


def plot_files(summary: Summary, options: ReportOptions) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. A plot has no title, as that belongs in the paper's caption."""
    import matplotlib

    stems: set[str] = set()
    for number, (task, rows) in enumerate(tasks_of(summary).items(), 1):
        stem = re.sub(r"\W+", "-", task).strip("-")[:80]
        if not stem or stem.lower() in stems:
            stem = f"{stem}-{number}"
        stems.add(stem.lower())
        for plot in Plots(rows, summary, options.ranked(rows.values())):
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of glyphs that it lacks.
                figure, files = _figure(plot), {}
                for form, date in (("pdf", "CreationDate"), ("svg", "Date")):
                    figure.savefig(buffer := io.BytesIO(), format=form, metadata={date: None})
                    figure.set_layout_engine("none")  # Laying it out once is enough.
                    files[f"{stem}-{plot.name}.{form}"] = buffer.getvalue()
            yield from files.items()


def _figure(plot: Plot) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    columns = max(1, min(4, 70 // (6 + max((len(each.name) for each in plot.legend), default=0))))
    height = (0.7 + 0.26 * len(plot.ticks) if plot.sideways else 2.6) + 0.17 * math.ceil(len(plot.legend) / columns)
    figure = Figure(figsize=(5.5, height), layout="constrained")
    axes = figure.add_subplot()
    order = slice(None, None, -1 if plot.sideways else 1)
    for series in plot.series:
        for point in series.points:
            axes.plot(*[[point.at] * 2, [point.low, point.high]][order], color=series.colour, alpha=0.45, linewidth=1.2)
        line = ("--" if series.shape == "ring" else "-") if plot.joined else ""
        places = [[point.at for point in series.points], [point.value for point in series.points]]
        axes.plot(*places[order], linestyle=line, linewidth=1, clip_on=False, zorder=3, **_look(series))
    positions, values = [axes.xaxis, axes.yaxis][order]
    for axis, name, ticks in ((positions, plot.axis, plot.ticks), (values, plot.value_axis, plot.value_ticks)):
        axis.set_ticks([at for at, _ in ticks], [one_line(text)[:60] for _, text in ticks])
        axis.set_label_text(one_line(name))
    across, up = [plot.range[order], plot.value_range][order]
    axes.set(xlim=across, ylim=up)
    values.grid(True)
    if plot.legend:
        handles = [Line2D([], [], linestyle="", **_look(each)) for each in plot.legend]
        labels = [one_line(each.name)[:80] for each in plot.legend]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, handletextpad=0.2)
    return figure


def _look(series: Series) -> dict[str, Any]:
    colour = series.colour or "#444444"
    face = "white" if series.shape == "ring" else colour
    return {"color": colour, "marker": _MARKERS[series.shape], "markersize": 4.5, "markerfacecolor": face}
