"""Print results, and give the exit status that they call for."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msop_harness.api import InputError, suggestion

if TYPE_CHECKING:
    from msop_harness.report.results import Results
    from msop_harness.task.load import Task

Gates = Sequence[tuple[str, float]]
log = logging.getLogger(__name__)


def check_gates(gates: Gates, tasks: Sequence[Task]) -> None:
    figures = {figure for task in tasks for _, metric in task.metrics for figure in metric.figures}
    for figure, floor in gates:
        if figure not in figures:
            raise InputError(f"--fail-under: no task has the figure {figure!r}. {suggestion(figure, figures)}")
        if floor > 1 and not figure.startswith("num_"):
            raise InputError(f"--fail-under: figures are shares from 0 to 1. Write {figure}={floor / 100:g}")


def conclude(results: Results, gates: Gates = (), form: str = "table", *, written: bool = True) -> int:
    from msop_harness.report.formats import render
    from msop_harness.report.sentences import warnings

    print(render(results.document, form), flush=True)
    for warning in warnings(results.document):
        log.warning("%s", warning)
    if written and results.folder:
        log.info("\nThe run folder is %s; open its report.html.", results.folder)
    if not results.complete:
        log.error("The results are incomplete. To get what is missing, run the same command again.")
        return 1
    under = [(row, name, floor) for row in results for name, floor in gates if name in row and (row[name] or 0) < floor]
    for row, name, floor in under:
        log.error(
            "%s, %s, %s: %s is %.4g, under %g.", row["task"], row["model"], row["decoding"], name, row[name] or 0, floor
        )
    return 3 if under else 0
