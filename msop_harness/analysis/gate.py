"""`--baseline`: is any headline figure, or any one field, significantly worse than in an earlier run?"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import special

from msop_harness.base.errors import InputError
from msop_harness.base.paths import general_path
from msop_harness.store.folder import RunFolder
from msop_harness.store.naming import label, row_key
from msop_harness.store.records import Record
from msop_harness.store.results import Row

from .answers import RIGHT, Answers, Reducers, empty_answers
from .compare import Pair, incomparable, pair_up
from .statistics.ratios import Floats, holm, paired_p
from .view import is_validity

ALPHA, POWER = 0.05, 0.8
_Fields = dict[str, dict[int, tuple[int, int]]]
"""For each path, the wrong values and all values of each answer that has any."""


@dataclass
class Test:
    row: str
    name: str
    is_field: bool
    unit: str
    before: float | None
    now: float | None
    p: float
    """One-sided. Once all are made, Holm's."""
    worse: list[str] = field(default_factory=list)
    better: int = 0
    samples: int = 0
    noise: float | None = None
    """The sum of the squares of the samples' changes, as shares of an average sample."""


@dataclass
class _Side:
    """A row of the baseline or of the run."""

    answers: Answers
    fields: _Fields = field(default_factory=lambda: defaultdict(dict))
    cached: list[bool] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    """For each answer, a hash that is equal for two uses of one cached call."""


@dataclass(frozen=True)
class Change:
    """What became of one row's samples."""

    row: str
    worse: list[str]
    answers: int
    reused: int
    """The answers that are the baseline's own, from the cache."""


@dataclass(frozen=True)
class Gate:
    """A run beside its baseline."""

    baseline: Path
    tests: list[Test]
    changes: list[Change]
    untested: list[str]
    """The baseline's rows that the run lacks."""
    most_worse: int | None
    """`--max-regressions`, which takes the place of the tests."""

    @property
    def failed_tests(self) -> list[Test]:
        """The fields come first, as they say more than the figures do."""
        return sorted((test for test in self.tests if test.p < ALPHA), key=lambda test: (not test.is_field, test.p))

    @property
    def failed_rows(self) -> list[Change]:
        return [each for each in self.changes if self.most_worse is not None and len(each.worse) > self.most_worse]


def partners(rows: Sequence[Row], baseline: RunFolder) -> list[int]:
    """The baseline's row for each row: that of its name, or the task's only one if both runs have only one."""
    place, found = f"--baseline {baseline.path}", []
    for row in rows:
        theirs = {number: each for number, each in enumerate(baseline.rows) if each.task == row.task}
        alone = len(theirs) == 1 == sum(each.task == row.task for each in rows)
        named = [number for number, each in theirs.items() if alone or label(each) == label(row)]
        if not (named := named or [number for number, each in theirs.items() if row_key(each) == row_key(row)]):
            held = "; ".join(", ".join(label(each)) for each in baseline.rows[:12])
            raise InputError(f"{place}: it has no row {', '.join(label(row))}. Use name= to match one of: {held}.")
        before = baseline.rows[named[0]].model_copy(update={"folder": str(baseline.path)})
        if before.incomplete or before.stopped_early:
            raise InputError(f"{place}: its row {', '.join(label(before))} is incomplete. Finish that run first.")
        if reason := incomparable(before, row):
            cure = "" if "again" in reason else f". `score --predictions {baseline.path}` scores it on today's task"
            raise InputError(f"{place}: its {row.task} cannot be compared with this run's, as {reason}{cure}.")
        found.append(named[0])
    return found


def require_power(
    baseline: RunFolder, rows: Sequence[Row], chosen: Mapping[str, Collection[str]], most_worse: int | None
) -> None:
    """Refuse a gate that some row would pass even with every answer wrong. `chosen` has each task's ids."""
    numbers = partners(rows, baseline)
    losable: dict[int, dict[str, set[str]]] = {number: defaultdict(set) for number in numbers}
    for record, _ in baseline.records():
        if record.row in losable and record.id in chosen[record.task]:
            for name, has_right in _at_stake(record, baseline.rows[record.row]):
                own = losable[record.row][name]
                if has_right:
                    own.add(record.id)
    tests = sum(len(losable[number]) for number in numbers)
    for row, number in zip(rows, numbers, strict=True):
        samples = max(map(len, losable[number].values()), default=0)
        if most_worse is not None:
            samples = len(set().union(*losable[number].values()))
        _require_samples(baseline, ", ".join(label(row)), samples, tests, most_worse)


def _at_stake(record: Record, row: Row) -> Iterator[tuple[str, bool]]:
    """Each figure and field that is tested, and whether a wrong answer would be worse there than this one."""
    for figure in row.headline:
        if is_validity(figure) and not all(map(is_validity, row.headline)):
            yield figure, False  # A wrong answer can be valid.
        elif row.is_share(figure) and row.scale(figure).higher_is_better:
            yield figure, record.counts.get(figure, (0, 0))[0] > 0
        else:
            yield figure, True
    for path, (verdict, *_) in record.fields.items():
        yield f"field {general_path(path)}", verdict in RIGHT


def _require_samples(baseline: RunFolder, row: str, samples: int, tests: int, most_worse: int | None) -> None:
    """If n samples all get worse, p is 1 / 2**n, and Holm's correction multiplies that by the number of tests."""
    needed = math.floor(math.log2(max(tests, 1) / ALPHA)) + 1 if most_worse is None else most_worse + 1
    if samples < needed:
        cure = "lower --max-regressions"
        if most_worse is None:
            cure = "use --max-regressions N if the pipeline has no noise"
        raise InputError(
            f"--baseline {baseline.path}: {row} would pass this gate even if every answer were "
            f"wrong. It needs {needed} samples that are in both runs and that the baseline did not get wholly wrong, "
            f"and has {samples}. Add samples, or {cure}."
        )


def compare_with(baseline: RunFolder, run: RunFolder, reducers: Reducers, most_worse: int | None) -> Gate:
    """With `most_worse`, a row fails by its count of samples that got worse, and not by a test."""
    numbers = partners(run.rows, baseline)
    before, now = _read(baseline, set(numbers), reducers), _read(run, set(range(len(numbers))), reducers)
    tests: list[Test] = []
    changes: list[Change] = []
    for own, number in enumerate(numbers):
        a, b = before[number], now[own]
        if isinstance(pair := pair_up(a.answers, b.answers), str):
            raise InputError(
                f"--baseline {baseline.path}: its {a.answers.row.task} cannot be compared with this run's, as {pair}."
            )
        own_tests = [*_figure_tests(pair), *_field_tests(pair, a.fields, b.fields)]
        worse = list(dict.fromkeys(name for test in own_tests for name in test.worse))
        reused = sum(b.cached[j] and a.calls[i] == b.calls[j] for i, j in zip(pair.in_a, pair.in_b, strict=True))
        changes.append(Change(", ".join(label(pair.b.row)), worse, len(pair.in_b), reused))
        tests += own_tests
    untested = [", ".join(label(row)) for number, row in enumerate(baseline.rows) if number not in numbers]
    return Gate(baseline.path, _corrected(tests, baseline) if most_worse is None else [], changes, untested, most_worse)


def _corrected(made: Sequence[Test], baseline: RunFolder) -> list[Test]:
    """A field that too few samples have for any p under 5% is no test, so that stray keys cost the others no power."""
    tests = [test for test in made if not test.is_field or 0.5**test.samples < ALPHA]
    for test, adjusted in zip(tests, holm([test.p for test in tests]), strict=True):
        test.p = adjusted
    if all(test.p >= ALPHA for test in tests):  # Invented keys can have added tests since `require_power` counted them.
        for row in {test.row for test in tests}:
            _require_samples(baseline, row, max(test.samples for test in tests if test.row == row), len(tests), None)
    return tests


def _read(folder: RunFolder, wanted: set[int], reducers: Reducers) -> dict[int, _Side]:
    rows = {number: _Side(empty_answers([folder.rows[number]], reducers)[0]) for number in wanted}
    for record, _ in folder.records():
        if side := rows.get(record.row):
            for path, (verdict, *_) in record.fields.items():
                wrong, total = (own := side.fields[general_path(path)]).get(index := len(side.answers.items), (0, 0))
                own[index] = wrong + (verdict not in RIGHT), total + 1
            side.answers.add(record)
            side.cached.append(record.cached)
            side.calls.append(hash((record.prompt, record.generation, record.seconds)))
    return rows


def _figure_tests(pair: Pair) -> Iterator[Test]:
    row = pair.b.row
    for figure in row.headline:
        if (delta := (found := pair.delta(figure)).delta) is None:
            continue
        scale, half = row.scale(figure), pair.p(figure) / 2
        sign = 1 if scale.higher_is_better else -1
        p = half if sign * delta < 0 else 1
        if scale.whole_set:
            yield Test(", ".join(label(row)), figure, False, scale.unit, *pair.reduced(figure), p, samples=found.n)
        else:
            a, b = pair.counts(figure)
            with np.errstate(all="ignore"):
                changes = np.nan_to_num(sign * (b[:, 0] / b[:, 1] - a[:, 0] / a[:, 1]))
            yield _test(pair, figure, scale.unit, a, b, changes, p, is_field=False)


def _field_tests(pair: Pair, before: _Fields, now: _Fields) -> Iterator[Test]:
    """On the number of errors, so that a value that is newly invented counts."""
    owners = np.unique(pair.a.owners[pair.in_a], return_inverse=True)[1]
    for path in before | now:
        sides = []
        for fields, indices, answers in ((before, pair.in_a, pair.a), (now, pair.in_b, pair.b)):
            counts = np.zeros((len(answers.items), 2))
            for index, own in fields.get(path, {}).items():
                counts[index] = own
            sides.append(np.stack([np.bincount(owners, column) for column in counts[indices].T], axis=1))
        if (total := np.maximum(sides[0][:, 1], sides[1][:, 1])).any():
            a, b = (np.stack([total - side[:, 0], total], axis=1) for side in sides)
            p = paired_p(a, b) / 2 if b[:, 0].sum() < a[:, 0].sum() else 1
            yield _test(pair, path, "%", a, b, b[:, 0] - a[:, 0], p, is_field=True)


def _test(pair: Pair, name: str, unit: str, a: Floats, b: Floats, changes: Floats, p: float, *, is_field: bool) -> Test:
    firsts = pair.in_a[np.unique(pair.a.owners[pair.in_a], return_index=True)[1]]
    order = np.argsort(changes, kind="stable")[: int((changes < 0).sum())]
    counted = a[:, 1] > 0
    noise = float(((b[:, 0] - a[:, 0]) ** 2).sum() / a[counted, 1].mean() ** 2) if unit == "%" else None
    before, now = (float(np.divide(*side.sum(axis=0))) for side in (a, b))
    return Test(
        ", ".join(label(pair.b.row)), name, is_field, unit, before, now, p,
        worse=[pair.a.items[index].sample[1] for index in firsts[order]], better=int((changes > 0).sum()),
        samples=int(counted.sum()), noise=noise,
    )  # fmt: skip


def least_drop_caught(test: Test, tests: int) -> float:
    """The drop that fails a gate of so many tests with `POWER`: k more wrong samples, where k = z * sqrt(noise + k)."""
    z = float(special.ndtri(1 - ALPHA / tests) + special.ndtri(POWER))
    return (z * z + math.sqrt(z**4 + 4 * z * z * (test.noise or 0))) / 2 / test.samples
