"""The parts of results.json that compare rows."""

from typing import Literal

from .records import Stored

Amounts = dict[Literal["free", "constrained"], float] | None


class Difference(Stored):
    metric: str
    delta: float | None
    low: float | None
    high: float | None
    n: int


class Comparison(Difference):
    """Row `b` minus row `a`, which index `results`."""

    a: int
    b: int
    p: float
    p_adjusted: float = 1


class Ablation(Stored):
    """What the constraint did. `free` and `constrained` index `results`."""

    free: int
    constrained: int
    answers: int
    unsupported: int
    supported: list[Difference] = []
    repaired: int | None = None
    broken: int | None = None
    both_valid: Difference | None = None
    output_tokens: Amounts = None
    seconds: Amounts = None
    cost: Amounts = None


class Unpaired(Stored):
    a: int
    b: int
    reason: str


class Ranking(Stored):
    """A task's best row on one figure, and how each other row stands to it. The numbers index `results`."""

    task: str
    figure: str
    best: int
    """The best is chosen among the complete rows that cover the most samples, if there are any."""
    indistinct: list[int]
    """The rows that are not significantly different from the best, which does not show that they are as good."""
    worse: list[int]
    better: list[int]
    """The rows that beat the best on the samples that both have. Such a row is incomplete, or covers fewer samples."""
    unpaired: list[int]
