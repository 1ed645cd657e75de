"""What the Python API returns."""

from functools import cached_property
from pathlib import Path

from msop_harness.analysis.options import ReportOptions
from msop_harness.base.codec import JSON
from msop_harness.report.formats.render import flat_row, render
from msop_harness.store.results import Summary
from msop_harness.store.writer import as_json


class Results(list[dict[str, JSON]]):
    """A flat dict for each row, so `pandas.DataFrame(results)` works. Printing it gives the tables."""

    def __init__(self, summary: Summary, folder: Path | None, options: ReportOptions | None = None) -> None:
        super().__init__(map(flat_row, summary.results))
        self.summary = summary
        self.options = options or ReportOptions()
        self.folder = folder
        """The run folder; `None` if several were joined and none was written."""
        self.failed_gates: list[str] = []
        """A sentence for each figure or field that is worse than `fail_under` or `baseline` allows."""
        self.gate: str | None = None
        """The comparison with `baseline`, in Markdown."""

    @cached_property
    def document(self) -> dict[str, JSON]:
        """The contents of results.json."""
        return as_json(self.summary)

    @property
    def complete(self) -> bool:
        return not any(row["incomplete"] for row in self)

    def __str__(self) -> str:
        return render(self.summary, "table", self.options)
