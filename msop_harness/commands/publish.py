"""From records to results: tally a run folder's lines, and finish the folder with its page."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msop_harness.analysis.row_scores import RowScores, with_records
from msop_harness.analysis.summarise import Analyses, summarise
from msop_harness.app.page import render_page
from msop_harness.app.samples import Samples
from msop_harness.app.showcase import Key, Showcase
from msop_harness.store.folder import Picture
from msop_harness.store.writer import RunWriter

from .results import Results

Thumbnails = Callable[[Mapping[Key, Sequence[str]]], Iterable[Picture]]
"""From the digests of the images that each sample shows, to their pictures."""


def publish(
    writer: RunWriter,
    empty_rows: list[RowScores],
    analyses: Analyses,
    thumbnails: Thumbnails,
    study: str | None,
    *,
    pictured: set[str] | None = None,
    plots: bool = False,
) -> Results:
    """The writer has all its records. `pictured` holds the digests of the images with a thumbnail, if some lack one."""
    offsets = writer.end_records()
    rows = with_records(empty_rows, writer.unfinished.records())
    for row, own in zip(rows, offsets, strict=True):
        row.offsets = own
    summary = summarise(rows, analyses)
    numbers = [number for number, row in enumerate(summary.results) if not row.members]
    samples = Samples(Showcase(rows, pictured), writer.unfinished, numbers)
    for picture in thumbnails(samples.wanted()):
        writer.add_picture(picture)
    if plots:
        from msop_harness.report.plots.export import plot_files

        for name, content in plot_files(summary, analyses.options):
            writer.add_plot(name, content)
    writer.finish(summary, study, render_page(summary, analyses.options, samples))
    return Results(summary, writer.output, analyses.options)
