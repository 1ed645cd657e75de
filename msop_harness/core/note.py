"""What a plugin wants in the record and on the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msop_harness.base.codec import JSON


@dataclass(frozen=True)
class Note:
    """A fact about one sample. A source puts it in `Sample.notes`, and a strategy in `Request.notes`.

    It is stored with the answer and shown beside the sample. Reports count each row's samples by name and value.
    """

    name: str
    value: str | None = None
    table: Sequence[Mapping[str, JSON]] = ()
    """Rows of JSON values for the page. The key `images` takes a sequence of `Image`, of which the first is shown."""
    guesses_category: bool = False
    """Whether `value` is a guess at `Sample.category`. Reports then give the share that was right."""
    warning: str | None = None
    """Said once for each row of a model in `warned`. `{samples}` stands for a count such as `3 of 20`."""
    warned: Sequence[str] = ()
    """Models, by the `name` in their identity."""
