"""What the Python API returns."""

from pathlib import Path

from msop_harness.api import JSON

from .formats import flat_row, render


class Results(list[dict[str, JSON]]):
    """A flat dict for each row, so `pandas.DataFrame(results)` works. Printing it gives the tables."""

    def __init__(self, document: dict[str, JSON], folder: Path | None) -> None:
        super().__init__(map(flat_row, document["results"]))
        self.document = document
        """The contents of results.json."""
        self.folder = folder
        """The run folder; `None` if several were joined and none was written."""

    @property
    def complete(self) -> bool:
        return not any(row["incomplete"] for row in self)

    def __str__(self) -> str:
        return render(self.document, "table")
