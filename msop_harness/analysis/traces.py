"""Sum a row's traces, which tell how often the constraint's mask overrode the model."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from msop_harness.store.records import Record, Trace
from msop_harness.store.results import Interval, TraceTally

from .statistics.ratios import estimate


@dataclass
class Traces:
    totals: Counter[str] = field(default_factory=Counter)
    parts: Counter[str] = field(default_factory=Counter)
    kept: float = 0
    fields: dict[tuple[bool, str, str], tuple[int, int]] = field(default_factory=dict)
    """The right values and all values of each sample, among those with an override and those without."""

    def add(self, record: Record, trace: Trace) -> None:
        overrides = trace.overrides
        overridden = any(each.part != "spacing" for each in overrides)
        self.totals.update(answers=1, overridden_answers=int(overridden), tokens=trace.tokens, overrides=len(overrides))
        self.parts.update(each.part for each in overrides)
        self.kept += trace.kept * trace.tokens
        paths = {each.path for each in overrides}
        for _, path, is_right in record.answered():
            right, total = self.fields.get(key := (path in paths, record.task, record.id), (0, 0))
            self.fields[key] = right + is_right, total + 1

    def update(self, other: "Traces") -> None:
        self.totals.update(other.totals)
        self.parts.update(other.parts)
        self.kept += other.kept
        self.fields |= other.fields

    def tally(self) -> TraceTally | None:
        if not self.totals:
            return None
        return TraceTally(
            **self.totals, parts=self.parts, kept=self.kept / self.totals["tokens"],
            with_override=self._share(overridden=True), without_override=self._share(overridden=False),
        )  # fmt: skip

    def _share(self, *, overridden: bool) -> Interval:
        counts = np.array([each for key, each in self.fields.items() if key[0] == overridden], dtype=float)
        return Interval(**estimate(counts.reshape(-1, 2))._asdict(), samples=len(counts))
