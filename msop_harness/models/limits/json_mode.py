"""Tell whether a backend's JSON mode could write a right answer at all."""

from collections.abc import Sequence

from msop_harness.base.codec import JSON
from msop_harness.base.errors import SampleFailed
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field
from msop_harness.schemas.merge import type_of


def require_writable(roots: Sequence[str], schema: JSON, targets: Sequence[JSON]) -> None:
    """Raises `SampleFailed` if the answer may have to be of a type that is not among `roots`."""
    allowed = set() if schema is None else set(root_field(compiled(schema)).types)
    wanted = {type_of(target) for target in targets if target is not None}
    if allowed and allowed.isdisjoint(roots):
        lacking = allowed
    elif wanted:
        lacking = wanted if wanted.isdisjoint(roots) else set()
    else:
        lacking = allowed - {*roots, "null"}
    if lacking:
        raise SampleFailed(
            f"it asks for a JSON {' or '.join(sorted(lacking))}, and this model's decoding json writes only an "
            f"{' or '.join(roots)}. Choose another --decoding, or put the answer in an object in the schema."
        )
