"""What a metric is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple, Self, TypeAlias

from msop_harness.base.codec import JSON


@dataclass(frozen=True)
class Answer:
    """A model's text, and the JSON that was read from it."""

    text: str
    """The generation; after a schema was adapted, the JSON restored to the original's shape."""
    parsed: bool = False
    value: JSON = None
    """Meaningful only when `parsed`. A number that a float cannot hold is a `decimal.Decimal`."""
    bare: bool = False
    """Whether the text was JSON as sent."""


Outcome: TypeAlias = Literal["match", "close", "wrong_value", "wrong_type", "missing", "invented"]


class _Verdict(NamedTuple):
    path: str
    verdict: Outcome
    target: JSON = None
    answer: JSON = None


class Verdict(_Verdict):
    """What became of one field: a named tuple of `path`, `verdict`, `target` and `answer`.

    The path is the field's place in the target, and no two verdicts on one answer share it.
    """

    details: Mapping[str, JSON] = MappingProxyType({})
    """More to record, beside the tuple. `answer_path` is the field's place in the answer, if that is another."""

    def __new__(
        cls,
        path: str,
        verdict: Outcome,
        target: JSON = None,
        answer: JSON = None,
        *,
        details: Mapping[str, JSON] | None = None,
    ) -> Self:
        made = tuple.__new__(cls, (path, verdict, target, answer))
        if details:
            made.details = details
        return made


@dataclass(frozen=True)
class Figure:
    """A figure that is more than a name. A plain name means a share, of which more is better."""

    name: str
    unit: str | None = "%"
    """With any other unit than `%`, the figure is shown as it is, and may be any number: a mean of tokens, say."""
    higher_is_better: bool = True
    reduce: Callable[[list[JSON]], float] | None = None
    """Makes a figure of the whole set, such as a macro F1, from the list of what `Score.counts` gave for each answer.

    It is also called on resamples of that list, for intervals and tests, so it must not depend on the order.
    """


@dataclass(frozen=True)
class Score:
    """What a metric makes of one answer."""

    counts: Mapping[str, tuple[float, float] | JSON]
    """Numerator and denominator of each figure. Both are summed over samples; a `num_` figure is its numerator.

    For a figure with `reduce`, any JSON value.
    """
    fields: Sequence[Verdict] = ()
    violations: Sequence[str] = ()
    """The schema keywords that the answer broke."""
