"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

import rich.progress
from rich.console import Console

from msop_harness.base.escape import printable
from msop_harness.models.model import Model

from .attempt import Attempt

_LINE_SECONDS = 30
_WARNINGS = 3
log = logging.getLogger(__name__)


@dataclass
class _Bar:
    name: str
    task: rich.progress.TaskID
    total: int
    began: float = field(default_factory=time.monotonic)
    shown: float = field(default_factory=time.monotonic)
    counts: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        done, cached = self.counts.total(), self.counts["cached"]
        words = [f"{done}/{self.total}"]
        words += [f"{self.counts[name]} {name}" for name in ("cached", "failed", "unsupported") if self.counts[name]]
        if done > cached:  # Cached answers come at once, and would flatter the rate.
            rate = (done - cached) / max(time.monotonic() - self.began, 1e-3)
            words.append(f"{rate:.1f}/s" if rate >= 1 else f"{1 / rate:.1f} s each")
            if done < self.total:
                words.append(f"{timedelta(seconds=round((self.total - done) / rate))} left")
        return ", ".join(words)


def _key(model: Model | None) -> tuple[str, str]:
    """It stays the same when a model is loaded anew."""
    return (model.name, model.fingerprint + str(model.settings)) if model else ("scoring", "")


class Progress:
    def __init__(self, show: bool) -> None:
        console = Console(stderr=True)
        self._lines = show and not console.is_terminal
        self._bars: dict[tuple[str, str], _Bar] = {}
        self._totals: Counter[tuple[str, str]] = Counter()
        self._display = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.fields[state]}", markup=False),
            console=console,
            disable=not (show and console.is_terminal),
            refresh_per_second=2,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        self._display.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._display.disable:
            self._display.stop()

    def expect(self, model: Model | None, total: int) -> None:
        self._totals[_key(model)] += total

    def start(self, model: Model | None) -> None:
        """With no model, the answers are only scored."""
        if (key := _key(model)) not in self._bars:
            name, total = key[0], self._totals[key]
            self._bars[key] = _Bar(
                name, self._display.add_task(printable(name), total=total, state=f"0/{total}"), total
            )

    def advance(self, attempt: Attempt) -> None:
        bar, reply = self._bars[_key(model := attempt.job.row.model)], attempt.reply
        cached = attempt.solving.made and all(call.reply and call.reply.cached for call in attempt.solving.made)
        bar.counts["cached" if cached and reply.status != "failed" else reply.status] += 1
        if reply.error and model and not model.stopped and 0 < bar.counts[reply.status] <= _WARNINGS:
            log.warning("%s, sample %s, %s: %s", bar.name, attempt.job.sample.id, reply.status, reply.error)
        if not self._display.disable:
            self._display.update(bar.task, advance=1, state=str(bar))
        elif self._lines and (bar.counts.total() == bar.total or time.monotonic() - bar.shown > _LINE_SECONDS):
            bar.shown = time.monotonic()
            log.info("%s: %s", bar.name, bar)
