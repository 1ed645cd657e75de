"""From records to results: tally them, and finish their run folder with its page."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from msop_harness.analysis.row_scores import RowScores, tallied
from msop_harness.analysis.summarise import Analyses, summarise
from msop_harness.app.page import render_page
from msop_harness.app.samples import Samples
from msop_harness.app.showcase import Key, Showcase
from msop_harness.store.folder import Picture
from msop_harness.store.records import Record
from msop_harness.store.writer import RunWriter

from .results import Results

Thumbnails = Callable[[Mapping[Key, Sequence[str]]], Iterable[Picture]]
"""From the digests of the images that each sample shows, to their pictures."""
log = logging.getLogger(__name__)


class Publisher:
    """While each row's records come in their order they are tallied at once, and need not be read back."""

    def __init__(self, writer: RunWriter, tallies: Callable[[], list[RowScores]], analyses: Analyses) -> None:
        self.writer = writer
        self._tallies = tallies
        self._analyses = analyses
        self._answers: list[RowScores] | None = tallies()
        self._latest = [(-1, 0)] * len(writer.rows)

    def add(self, record: Record, line: bytes = b"") -> None:
        self.writer.add(record, line)
        if self._answers and (record.position, record.repeat) > self._latest[record.row]:
            self._latest[record.row] = record.position, record.repeat
            self._answers[record.row].add(record)
        else:
            self._answers = None

    def publish(
        self, thumbnails: Thumbnails, study: str | None, pictured: set[str] | None = None, *, plots: bool = False
    ) -> Results:
        """`pictured` holds the digests of the images that have a thumbnail, if not all have."""
        writer, folder = self.writer, self.writer.unfinished
        offsets = writer.end_records()
        answers = self._answers or tallied(self._tallies(), folder.records())
        for each, own in zip(answers, offsets, strict=True):
            each.offsets = own
        summary = summarise(answers, self._analyses)
        numbers = [number for number, row in enumerate(summary.results) if not row.members]
        samples = Samples(Showcase(answers, pictured), folder, numbers)
        for picture in thumbnails(samples.wanted()):
            writer.add_picture(picture)
        if plots:
            from msop_harness.report.plots.export import plot_files

            for name, content in plot_files(summary, self._analyses.options):
                writer.add_plot(name, content)
        writer.finish(summary, study, render_page(summary, self._analyses.options, samples))
        return Results(summary, writer.output, self._analyses.options)
