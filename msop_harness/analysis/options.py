"""What the reader asked to see, and so which figures each task shows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from msop_harness.base.errors import InputError, suggestion
from msop_harness.store.layout import Layout
from msop_harness.store.results import Result, Row, Summary

Rows = dict[int, Result]
"""One task's rows, by their index in `results`."""
_VALIDITY = re.compile(r"(^|_)(valid|schema|json)(_|$)")


@dataclass(frozen=True)
class ReportOptions:
    figures: tuple[str, ...] = ()
    details: bool = False
    paper: bool = False
    published: bool = False

    @classmethod
    def of(
        cls, figures: str | Sequence[str] | None, layout: str | None, *, published: bool, details: bool
    ) -> "ReportOptions":
        """Read the flags of `report`. `published` implies the paper's layout, as quoted rows stand in that."""
        if layout not in (None, "paper"):
            raise InputError(f"layout: there is no layout {layout!r}. Give 'paper', or none.")
        given = [figures] if isinstance(figures, str) else figures or []
        if not (isinstance(given, Sequence) and all(isinstance(each, str) for each in given)):
            raise InputError("figures: expected names, such as 'field_match,full_match'.")
        names = dict.fromkeys(filter(None, map(str.strip, ",".join(given).split(","))))
        return cls(tuple(names), details, bool(layout or published), published)

    def check(self, rows: Sequence[Row]) -> None:
        known = list(dict.fromkeys(figure for row in rows for figure in row.figures))
        for name in self.figures:
            if name not in known:
                raise InputError(f"--figures: no task has the figure {name!r}. {suggestion(name, known)}")
        if self.published and not any(layout_of([row]).published for row in rows):
            raise InputError(
                "--published: none of these tasks quotes any figures. A task file lists them under report.published."
            )

    def columns(self, rows: Collection[Row]) -> list[str]:
        """Choose the figures that one task's rows show. The first decides which row is best."""
        known = {figure for row in rows for figure in row.figures}
        if asked := [figure for figure in self.figures if figure in known]:
            return asked
        own = layout_of(rows).figures
        figures = own if own and known.issuperset(own) else [figure for row in rows for figure in row.headline]
        first = [row.until.figure for row in rows if row.until] or [each for each in figures if not is_validity(each)]
        return list(dict.fromkeys([*first[:1], *figures]))

    def ranked(self, rows: Collection[Row]) -> list[str]:
        """Choose the figures on which every two of a task's rows are compared. A count is no measure of merit."""
        known = {figure for row in rows for figure in row.figures if not figure.startswith("num_")}
        papers = [figure for table in layout_of(rows).tables for figure in table.columns] if self.paper else []
        return [figure for figure in dict.fromkeys([*self.columns(rows), *papers]) if figure in known]

    def contrasted(self, rows: Collection[Row]) -> list[str]:
        """Choose the figures that get contrasts: the columns, and then any other headline figure."""
        headline = [figure for row in rows for figure in row.headline]
        return [each for each in dict.fromkeys([*self.columns(rows), *headline]) if not each.startswith("num_")]


def is_validity(figure: str) -> bool:
    return bool(_VALIDITY.search(figure))


def layout_of(rows: Collection[Row]) -> Layout:
    """Give the task file's key `report`, from the first row that has one."""
    for row in rows:
        if written := row.resolved_task.get("report"):
            try:
                return Layout.model_validate(written)
            except ValidationError:
                raise InputError(
                    f"{row.folder}: this release cannot read the key `report` of {row.task}. Upgrade msop-harness."
                ) from None
    return Layout.model_construct()


def natural_order(text: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def first_row(rows: Rows) -> Result:
    return next(iter(rows.values()))


def tasks_of(summary: Summary) -> dict[str, Rows]:
    tasks: dict[str, Rows] = {}
    for index, row in enumerate(summary.results):
        tasks.setdefault(row.task, {})[index] = row
    return tasks
