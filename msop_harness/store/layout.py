"""The key `report` of a task file. Each row carries it in its `resolved_task`, so a report needs no plugin for it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)


class PaperTable(_Keys):
    """A table of `--layout paper`."""

    title: str
    columns: Annotated[dict[str, str | Annotated[list[str], Field(min_length=2, max_length=2)]], Field(min_length=1)]
    """Each figure's heading, or the heading that it shares with its neighbours and then its own."""


class Published(_Keys):
    """Rows that `--published` quotes."""

    source: str
    caveat: str
    """Why they may not be comparable."""
    rows: dict[str, dict[str, float]]
    """Each row's figures as the source prints them, so a share is in percent."""


class Layout(_Keys):
    """How reports show this task. It changes no score."""

    figures: list[str] = []
    """The columns, in place of the metrics' headline figures."""
    tables: list[PaperTable] = []
    published: list[Published] = []
