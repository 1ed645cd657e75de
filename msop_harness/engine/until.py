"""`--until`: ask in rounds of a seeded random order, and stop asking what is decided."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from msop_harness.analysis.statistics.stopping import SuccessiveElimination, round_ends
from msop_harness.base.errors import InputError, suggestion
from msop_harness.core.spec import Spec
from msop_harness.models.pool import Models
from msop_harness.store.records import Record
from msop_harness.store.results import Row, Stop
from msop_harness.task.survey import drawn

from .plan import RowPlan


@dataclass(frozen=True)
class _Settings:
    margin: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.02


class _Task:
    """One task's rows, which are decided apart from the others."""

    def __init__(self, rows: list[RowPlan], name: str, margin: float, seed: int) -> None:
        task, survey = rows[0].plan.task, rows[0].plan.survey
        figures = {each.name: each for metric in task.metrics for each in metric.figures.values() if not each.reduce}
        if name not in figures or name.startswith("num_"):
            raise InputError(f"--until: {task.name} has no figure {name!r} that is a mean. {suggestion(name, figures)}")
        if len(rows) < 2:
            raise InputError("--until compares rows. Give another model, strategy or decoding.")
        if margin >= 1 and figures[name].unit == "%":
            raise InputError(f"--until: the margin is a share from 0 to 1. Write margin={margin / 100:g}")
        self.rows = {row.number: row for row in rows}
        self.order = drawn(survey.positions, survey.ids, seed)
        self.places = {position: place for place, position in enumerate(self.order)}
        self.counts = {number: np.zeros((len(self.order), 2)) for number in self.rows}
        self.asked = dict.fromkeys(self.rows, 0)
        self.elimination = SuccessiveElimination(
            list(self.rows), margin, rows[0].repeats, figures[name].unit == "%", figures[name].higher_is_better
        )
        # A local model that is loaded anew for each round gets fewer of them.
        self.ends = round_ends(len(self.order), 2 if len({row.model for row in rows if row.is_local}) > 1 else 1.15)
        self.outcome: str | None = None


class Until:
    def __init__(self, text: str, seed: int, rows: Sequence[RowPlan]) -> None:
        spec = replace(Spec.parse(text, "figure"), place="--until")
        self.figure, self.margin, self.seed = spec.kind, spec.read(_Settings).margin, seed
        names = dict.fromkeys(row.plan.task.name for row in rows)
        self._tasks = {
            name: _Task([row for row in rows if row.plan.task.name == name], self.figure, self.margin, seed)
            for name in names
        }
        self._round: list[Record] = []

    def add(self, record: Record) -> None:
        self._round.append(record)

    def stages(self, models: Models, keep: Callable[[Record], None]) -> Iterator[list[RowPlan]]:
        """Each round's rows. Once it has been run, its records go to `keep`, and the rows are judged on them."""
        while going := {name: task for name, task in self._tasks.items() if not task.outcome}:
            spans = {name: (max(task.asked.values()), next(task.ends)) for name, task in going.items()}
            stage = [
                replace(row, model=row.model and models.current(row.model), positions=task.order[slice(*spans[name])])
                for name, task in going.items()
                for row in map(task.rows.__getitem__, task.elimination.rows)
            ]
            yield stage
            capped = any(budget.reached for budget in models.terms.budgets)
            stopped = any(row.model and row.model.stopped for row in stage)
            for name, task in going.items():
                records, end = [each for each in self._round if each.task == name], spans[name][1]
                if capped:  # What follows the first gap is left out, so that the samples stay a random choice.
                    gaps = [task.places[each.position] for each in records if each.status == "failed"]
                    end = min(gaps, default=end) or end
                self._judge(task, [each for each in records if task.places[each.position] < end], end, keep)
                halted = "cap" if capped else "failed" if stopped else None
                task.outcome = task.outcome or ("data" if end == len(task.order) else halted)
            self._round.clear()

    def _judge(self, task: _Task, records: list[Record], end: int, keep: Callable[[Record], None]) -> None:
        for record in records:
            keep(record)
            counts = (math.nan, math.nan) if record.status == "failed" else record.counts[self.figure]
            task.counts[record.row][task.places[record.position]] += counts
        task.asked |= dict.fromkeys(task.elimination.rows, end)
        task.outcome = task.elimination.decide({number: task.counts[number][:end] for number in task.elimination.rows})

    def describe(self, rows: Sequence[Row]) -> None:
        """Before the first round, and again after the last."""
        for number, row in enumerate(rows):
            task = self._tasks[row.task]
            row.stopped_early = task.asked[number] < len(task.order)
            row.until = Stop.model_validate(
                {"figure": self.figure, "margin": self.margin, "seed": self.seed, "outcome": task.outcome or "failed"}
                | {"dropped": number not in task.elimination.rows}
            )
