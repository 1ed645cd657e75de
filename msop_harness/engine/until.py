"""`--until`: ask in rounds of a seeded random order, and stop asking what is decided."""

import math
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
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

Evaluate = Callable[[Sequence[RowPlan]], AsyncGenerator[Record, None]]


@dataclass(frozen=True)
class _Settings:
    margin: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.02


class _Task:
    """One task's rows, which are decided apart from the others."""

    def __init__(self, rows: list[RowPlan], name: str, margin: float, seed: int) -> None:
        task, survey = rows[0].task, rows[0].survey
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
        self._figure = name
        self._end = 0
        """How many samples will have been asked when the current round is over."""

    def next_round(self, models: Models) -> list[RowPlan]:
        start, self._end = self._end, next(self.ends)
        rows = (self.rows[number] for number in self.elimination.rows)
        positions = self.order[start : self._end]
        return [replace(row, model=row.model and models.current(row.model), positions=positions) for row in rows]

    def judge(self, records: list[Record], *, is_capped: bool, has_stopped: bool) -> list[Record]:
        """Decide what a round's records allow, and return those that count."""
        end = self._end
        if is_capped:  # What follows the first gap is left out, so that the samples stay a random choice.
            gaps = [self.places[record.position] for record in records if record.status == "failed"]
            end = min(gaps, default=end) or end
        records = [record for record in records if self.places[record.position] < end]
        for record in records:
            counts = (math.nan, math.nan) if record.status == "failed" else record.counts[self._figure]
            self.counts[record.row][self.places[record.position]] += counts
        self.asked |= dict.fromkeys(self.elimination.rows, end)
        if decided := self.elimination.decide({number: self.counts[number][:end] for number in self.elimination.rows}):
            self.outcome = decided
        elif end == len(self.order):
            self.outcome = "data"
        elif is_capped:
            self.outcome = "cap"
        elif has_stopped:
            self.outcome = "failed"
        return records


class Until:
    def __init__(self, text: str, seed: int, rows: Sequence[RowPlan]) -> None:
        spec = replace(Spec.parse(text, "figure"), place="--until")
        self.figure, self.margin, self.seed = spec.kind, spec.read(_Settings).margin, seed
        names = dict.fromkeys(row.task.name for row in rows)
        self._tasks = {
            name: _Task([row for row in rows if row.task.name == name], self.figure, self.margin, seed)
            for name in names
        }

    async def records(self, evaluate: Evaluate, models: Models) -> AsyncGenerator[Record, None]:
        """Ask round after round. A round's records are yielded once it has ended, and its rows have been judged."""
        while going := [task for task in self._tasks.values() if not task.outcome]:
            rows = [row for task in going for row in task.next_round(models)]
            async with aclosing(evaluate(rows)) as arriving:
                records = [record async for record in arriving]
            is_capped = any(budget.reached for budget in models.run_settings.budgets)
            has_stopped = any(row.model and row.model.stopped for row in rows)
            for task in going:
                own = [record for record in records if record.row in task.rows]
                for record in task.judge(own, is_capped=is_capped, has_stopped=has_stopped):
                    yield record

    def describe(self, rows: Sequence[Row]) -> None:
        """Note in each row how far it was asked. Call this before the first round, and again after the last."""
        for number, row in enumerate(rows):
            task = self._tasks[row.task]
            row.stopped_early = task.asked[number] < len(task.order)
            row.until = Stop.model_validate(
                {"figure": self.figure, "margin": self.margin, "seed": self.seed, "outcome": task.outcome or "failed"}
                | {"dropped": number not in task.elimination.rows}
            )
