"""A row's answers as columns: what statistics need of its records, in little memory."""

from __future__ import annotations

import json
import math
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from msop_harness.base.codec import JSON
from msop_harness.base.paths import general_path
from msop_harness.core.reply import Status
from msop_harness.store.records import Record
from msop_harness.store.results import Interval, Row

from .statistics.bootstrap import Reduce
from .thresholds import Confidences
from .traces import Traces

MAX_PATHS = 1000
RIGHT = ("match", "close")
AMOUNTS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "seconds", "cost", "calls")
FEWEST_MISFITS = 5
"""So many constrained answers that break the schema, with none that fits, show that the server ignores it."""
_MAX_PATTERNS = 256
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Reducers = Callable[[Row], Mapping[str, Reduce]]
"""A row's figures of the whole set, as far as their metrics can be built."""
_SIZES = ((5, "1-5"), (10, "6-10"), (20, "11-20"), (50, "21-50"), (100, "51-100"), (500, "101-500"))
_general = lru_cache(maxsize=4096)(general_path)


class Item(NamedTuple):
    """One answer."""

    sample: tuple[str, str]
    """Its task and id."""
    repeat: int
    status: str
    errors: tuple[str, ...]
    images: str
    depth: int
    by: str | None
    wrong: tuple[str, ...]
    """The general paths at which it has a value wrong, missing or invented."""
    unpaired: tuple[str, ...]
    """`invented_row` and `missing_row`, if it has any such."""


class RowScores:
    def __init__(self, row: Row, by: str | None = None) -> None:
        self.row = row
        self.figures = row.figures
        self.items: list[Item] = []
        self.offsets: Sequence[int] = ()
        """Where each answer's line starts in samples.jsonl, for the page."""
        self.reducers: Mapping[str, Reduce] = {}
        self.stored: Mapping[str, Interval] = {}
        """Stands in for a figure of the whole set whose metric cannot be built here."""
        self.weights: Counter[str] = Counter()
        self.changes: Counter[str] = Counter()
        self.unenforced: Counter[str] = Counter()
        self._own_statuses: set[str] = set()
        """Of the calls under the row's decoding, which a strategy may have done without."""
        self.fits: Counter[bool] = Counter()
        """The finished constrained answers, by whether they fit the schema as it was sent."""
        self.members: list[RowScores] = []
        """For a group's row, the rows of its tasks."""
        self.scale: Floats | None = None
        """For a group's row: how much each answer weighs, if its tasks were sampled at different rates."""
        self.reasons: Counter[tuple[Status, str]] = Counter()
        self.notes: Counter[tuple[str, str | None, bool | None, str | None]] = Counter()
        """Samples by the name, value, rightness and warning of each of their notes."""
        self.judging: dict[str, float] = {}
        self.facts: dict[str, set[str]] = {}
        self.paths: dict[str, Counter[tuple[int, int]]] = {}
        """For each field path: how many samples had so many of it right, out of so many."""
        self.given: Counter[str] = Counter()
        """For each field path: how many values the answers gave."""
        self.totals: Counter[str] = Counter()
        self.lasting = 0
        self.traces = Traces()
        self.confidences = Confidences(row)
        self._noted: set[tuple[str, str]] = set()
        self._wrongs: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._by = by
        self._counts = array("d")
        self._amounts = array("d")
        self._values: list[Mapping[str, JSON] | None] = []
        self._sample_paths: tuple[str, ...] = ()
        self._sample_verdicts: tuple[str, ...] = ()
        self._patterns: Counter[tuple[tuple[str, ...], tuple[str, ...]]] = Counter()

    @classmethod
    def joined(cls, row: Row, parts: Iterable[RowScores]) -> RowScores:
        whole = cls(row)
        whole.members = list(parts)
        for part in whole.members:
            whole.items += part.items
            whole.reducers = part.reducers
            whole.weights += part.weights
            whole.notes += part.notes
            whole.lasting += part.lasting
            whole.totals += part.totals
            whole.traces.update(part.traces)
            whole.confidences.update(part.confidences)
            whole._counts += part._counts
            whole._amounts += part._amounts
            whole._values += part._values
            whole._add_judging(part.judging)
        rates = [_stands_for(part.row) for part in whole.members]
        if len(set(rates)) > 1:
            whole.scale = np.repeat(rates, [len(part.items) for part in whole.members])
            whole.reducers = {}  # A plugin's function takes no weights.
            whole.weights = Counter()
            for part, rate in zip(whole.members, rates, strict=True):
                whole.weights.update({figure: rate * weight for figure, weight in part.weights.items()})
        return whole

    def add(self, record: Record) -> None:
        """A sample's repeats must come together. Call `finish` after the last."""
        sample, status, details = (sys.intern(record.task), sys.intern(record.id)), record.status, record.details
        verdicts = tuple([field[0] for field in record.fields.values()])
        if not self.items or self.items[-1].sample != sample:
            self._end_sample()
        if record.notes and sample not in self._noted:
            self._noted.add(sample)
            for note in record.notes:
                self.notes[note.name, note.value, note.right, note.warning] += 1
        self._sample_paths += tuple(record.fields)
        self._sample_verdicts += verdicts
        images = sys.intern(",".join(filter(None, record.images)))
        errors = _error_kinds(status, record.parsed, tuple(record.violations), frozenset(verdicts))
        value = None if self._by is None else _value(record, self._by)
        wrong = self._wrong_paths(record) if errors or status == "unsupported" else ()
        has_gaps = record.parsed and ("invented" in verdicts or "missing" in verdicts)
        unpaired = self._add_totals(record, verdicts.count("invented")) if has_gaps else ()
        self.items.append(
            Item(sample, record.repeat, sys.intern(status), errors, images, record.schema_depth, value, wrong, unpaired)
        )
        self._counts.fromlist(list(chain.from_iterable(map(record.counts.get, self.figures, repeat((0, 0))))))
        self._values.append(record.values or None)
        amounts = *map(record.usage.get, AMOUNTS[:-3]), record.seconds, record.cost, len(record.calls) or None
        self._amounts.fromlist([math.nan if amount is None else amount for amount in amounts])
        for call in record.judge_calls:
            if call.generation is not None:
                self._add_judging({"calls": 1, "cost": math.nan if call.cost is None else call.cost})
        self.confidences.add(record)
        if record.trace:
            self.traces.add(record, record.trace)
        if record.error:
            self.reasons[status, record.error[:300]] += 1
            self.weights.update(record.weights)
            self.lasting += record.lasting
        if details:
            self.changes.update(details.get("changes", ()))
            self.unenforced.update(details.get("unenforced", ()))
            for name, fact in details.items():
                if isinstance(fact, str) and len(seen := self.facts.setdefault(name, set())) < 5:
                    seen.add(fact)
            if "served_models" in details:
                self.facts.setdefault("served_model", set()).update(details["served_models"])
        self._own_statuses.update(call.status for call in record.calls if call.decoding == self.row.decoding)
        if record.fits_constraint is not None:
            self.fits[record.fits_constraint] += 1

    def _wrong_paths(self, record: Record) -> tuple[str, ...]:
        """Answers that are wrong in the same places share one tuple."""
        paths = tuple({_general(path): None for path, each in record.fields.items() if each[0] not in RIGHT})
        return self._wrongs.get(paths) or self._wrongs.setdefault(own := tuple(map(sys.intern, paths)), own)

    def _add_totals(self, record: Record, invented: int) -> tuple[str, ...]:
        """Gives the kinds of row without a partner that the answer has."""
        self.totals["invented_values"] += invented
        kinds: tuple[str, ...] = ()
        for kind in ("invented_row", "missing_row"):
            if rows := {each[3][kind] for each in record.fields.values() if each[3:] and kind in each[3]}:
                self.totals[f"{kind}s"] += len(rows)
                kinds += (kind,)
        return kinds

    def _add_judging(self, amounts: Mapping[str, float]) -> None:
        self.judging |= {name: self.judging.get(name, 0) + amount for name, amount in amounts.items()}

    def _end_sample(self) -> None:
        """Samples of one schema fall into few patterns of verdicts, so each pattern is tallied once."""
        self._patterns[self._sample_paths, self._sample_verdicts] += 1
        self._sample_paths = self._sample_verdicts = ()
        if len(self._patterns) >= _MAX_PATTERNS:
            self.finish()

    def finish(self) -> None:
        self._patterns[self._sample_paths, self._sample_verdicts] += 1
        for (paths, verdicts), samples in self._patterns.items():
            tallies: dict[str, tuple[int, int, int]] = {}
            for path, verdict in zip(map(_general, paths), verdicts, strict=True):
                right, total, given = tallies.get(path, (0, 0, 0))
                is_right = verdict in ("match", "close")
                tallies[path] = right + is_right, total + (verdict != "invented"), given + (verdict != "missing")
            for path, (right, total, given) in tallies.items():
                if path in self.given or len(self.given) < MAX_PATHS * (1 + bool(total)):
                    self.given[path] += given * samples
                    if total:
                        self.paths.setdefault(path, Counter())[right, total] += samples
        self._patterns.clear()

    @cached_property
    def faults(self) -> list[str]:
        """Why the row's figures are not the model's, each with the cure. Ask once all records have been added."""
        found = [fault for member in self.members for fault in member.faults]
        served = sorted({name for each in (self, *self.members) for name in each.facts.get("served_model", ())})
        if len(served) > 1:
            found.append(
                f"its answers came from different models: {', '.join(served)}. "
                "Name one version of the model, or ask them all again with --refresh."
            )
        if self.took_nothing or self._own_statuses - {"failed"} == {"unsupported"}:
            found.append(
                "the backend took none of its requests. Choose another --decoding or model, or change the schema."
            )
        if self.fits[False] >= FEWEST_MISFITS and not self.fits[True]:
            found.append(
                "no finished constrained answer fits the schema as it was sent, so the server does not apply the "
                "constraint. Make it enforce JSON Schema and ask again with --refresh, or choose another --decoding."
            )
        return list(dict.fromkeys(found))

    @cached_property
    def took_nothing(self) -> bool:
        return {item.status for item in self.items} - {"failed"} == {"unsupported"}

    def counts(self, figure: str) -> Floats:
        """Numerator and denominator of each answer; zeros for a failed one."""
        return np.frombuffer(self._counts).reshape(-1, len(self.figures), 2)[:, self.figures.index(figure)]

    def amounts(self, name: str) -> Floats:
        """Tokens, `seconds`, `cost` or `calls` of each answer; NaN where unknown."""
        return np.frombuffer(self._amounts).reshape(-1, len(AMOUNTS))[:, AMOUNTS.index(name)]

    def having(self, *statuses: str) -> NDArray[np.bool_]:
        return np.array([item.status in statuses for item in self.items], dtype=bool)

    @cached_property
    def owners(self) -> Indices:
        """The number of each answer's sample."""
        numbers: dict[tuple[str, str], int] = {}
        return np.array([numbers.setdefault(item.sample, len(numbers)) for item in self.items], dtype=np.intp)

    def by_sample(self, figure: str, chosen: Indices | slice, owners: Indices | None = None) -> Floats:
        """The counts of the `chosen` answers, with each sample's repeats summed, in the order of their `owners`."""
        owners = np.unique(self.owners[chosen] if owners is None else owners, return_inverse=True)[1]
        return np.stack([np.bincount(owners, column) for column in self.weighed(figure)[chosen].T], axis=1)

    def weighed(self, figure: str) -> Floats:
        """The counts, with each task of a group at its whole size."""
        return self.counts(figure) if self.scale is None else self.counts(figure) * self.scale[:, None]

    def values_by_sample(self, figure: str, chosen: Indices | slice, owners: Indices | None = None) -> list[list[JSON]]:
        """Likewise for a figure of the whole set: the values of each sample's repeats."""
        samples: dict[int, list[JSON]] = {}
        for owner, index in zip(
            self.owners[chosen] if owners is None else owners, np.arange(len(self.items))[chosen], strict=True
        ):
            values = self._values[index] or {}
            samples.setdefault(owner, []).extend([values[figure]] if figure in values else [])
        return [samples[owner] for owner in sorted(samples)]


def _stands_for(row: Row) -> float:
    """How many of its task's samples each sample of a `--limit` stands for."""
    chosen = row.selection
    return float(row.data.samples / chosen.samples) if chosen.limit and chosen.samples == chosen.limit else 1.0


@lru_cache(maxsize=4096)
def _error_kinds(status: str, parsed: bool, violations: tuple[str, ...], verdicts: frozenset[str]) -> tuple[str, ...]:
    """What is wrong with an answer. One without JSON has no other faults."""
    if status in ("failed", "unsupported"):
        return ()
    kinds = {"truncated": ["cut_off"], "refused": ["refused"]}.get(status, [])
    if not parsed:
        return tuple(kinds or ["no_json"])
    return (*kinds, *(f"schema: {keyword}" for keyword in violations), *sorted(verdicts - {"match", "close"}))


def _value(record: Record, by: str) -> str | None:
    metadata = record.metadata
    if (name := by.removeprefix("metadata.")) in metadata:
        value = metadata[name]
        return sys.intern(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    if by in ("depth", "schema_depth"):
        return str(record.schema_depth)
    if by in ("fields", "num_fields"):
        return next((name for most, name in _SIZES if record.target_fields <= most), "501+")
    return record.task if by == "domain" else None


def empty_scores(rows: Sequence[Row], reducers: Reducers, by: str | None = None) -> list[RowScores]:
    """One for each row, to which its records are then added."""
    found = [RowScores(row, by) for row in rows]
    for each in found:
        each.reducers = reducers(each.row)
    return found


def tallied(answers: list[RowScores], records: Iterable[tuple[Record, bytes]]) -> list[RowScores]:
    for record, _ in records:
        answers[record.row].add(record)
    return answers
