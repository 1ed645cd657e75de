"""Suspect labels: values on which different models agree with each other, and not with the target."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.base.paths import general_path
from msop_harness.scoring.values.kinds import TEXT
from msop_harness.store.confidence import Suspect
from msop_harness.store.records import Record
from msop_harness.store.results import Row

from .verdicts import RIGHT

_Place = tuple[str, str, str, str]
"""A task, an id, a path and the target there."""


def suspects(rows: Sequence[Row], records: Callable[[], Iterable[tuple[Record, bytes]]]) -> list[Suspect]:
    """They are sorted by how many more models agree than side with the target, then by those models' accuracy."""
    names: dict[str, str] = {}
    voters = [names.setdefault(_model_key(row), row.names["model"]) for row in rows]
    if len(names) < 2:
        raise InputError("--suspects needs rows of two different models or more. Add another model's run folder.")
    votes: defaultdict[tuple[_Place, Hashable], dict[str, JSON]] = defaultdict(dict)
    outcomes: Counter[tuple[str, str, str, bool]] = Counter()
    for record, _ in records():
        if not record.parsed:
            continue
        for path, (verdict, target, answer, *details) in record.fields.items():
            right = verdict in RIGHT
            outcomes[voters[record.row], record.task, general_path(path), right] += 1
            if not right and not (verdict == "missing" and record.status != "ok"):
                place = record.task, record.id, path, json.dumps(target)
                votes[place, _meaning(answer, *details)].setdefault(voters[record.row], answer)
    agreed = [(place, models) for (place, _), models in votes.items() if len(models) > 1]
    against: dict[_Place, dict[str, None]] = {place: {} for place, _ in agreed}
    samples = {place[:2] for place in against}
    for record, _ in records():
        if (record.task, record.id) not in samples:
            continue
        for path, (verdict, target, *_) in record.fields.items():
            if verdict in RIGHT:
                against.get((record.task, record.id, path, json.dumps(target)), {})[voters[record.row]] = None

    def accuracy(model: str, each: Suspect) -> float:
        right, wrong = (outcomes[model, each.task, general_path(each.path), side] for side in (True, False))
        return (right + 1) / (right + wrong + 2)

    def likelihood(each: Suspect) -> tuple[bool, int, float]:
        """Models leave a value out for many reasons, so that comes last."""
        weight = sum(accuracy(one, each) for one in each.models) - sum(accuracy(one, each) for one in each.against)
        return each.answer not in (None, ""), len(each.models) - len(each.against), weight

    found = (
        Suspect(
            task=place[0], id=place[1], path=place[2], target=json.loads(place[3]), answer=next(iter(models.values())),
            models=list(models), against=list(against[place]),
        )
        for place, models in agreed
    )  # fmt: skip
    return sorted(found, key=likelihood, reverse=True)


def _model_key(row: Row) -> str:
    """The key is the same for one model under any backend, settings, strategy or name."""
    identity = row.model_identity
    name = str(identity.get("name") or row.names["model"])
    return name if name.startswith("/") else name.rpartition("/")[2].casefold()


def _meaning(answer: JSON, details: Mapping[str, JSON] | None = None) -> Hashable:
    """Answers that the metric would call the same have equal meanings. It recorded how it read a date or an amount."""
    if isinstance(answer, dict | list):
        return json.dumps(answer, sort_keys=True)
    return TEXT.key((details or {}).get("reads_as", answer))
