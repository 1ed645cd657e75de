"""The metric `so_bench_released`: what the authors' script computes. Its faults are kept on purpose."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from msop_harness.api import JSON, Answer, Sample, Score, Spec, walk_leaves

_DROPPED = re.compile(r"""[\s,./_*^!?:;()\[\]{}"'\\-]""")


@dataclass(frozen=True)
class _NoSettings:
    pass


class OfficialMetric:
    headline = ("followed_schema", "relaxed_field_match_accuracy", "relaxed_all_fields_match_accuracy")
    figures = (*headline, "exact_match", "num_invalid_generation", "num_examples")

    def __init__(self, spec: Spec) -> None:
        spec.read(_NoSettings)

    def score(self, sample: Sample, answer: Answer) -> Score:
        target, count = sample.targets[0], _Count()
        try:
            output, parsed = json.loads(_json_text(answer.text)), 1
        except (ValueError, RecursionError):
            output, parsed = None, 0
        if parsed:
            count.node(output, target, sample.labels)
        return Score(
            {
                "followed_schema": (int(parsed and _validates(output, sample.schema)), 1),
                "relaxed_field_match_accuracy": (count.matched, count.fields),
                "relaxed_all_fields_match_accuracy": (int(parsed and count.matched == count.fields), parsed),
                "exact_match": (int(parsed and output == target), 1),
                "num_invalid_generation": (1 - parsed, 1),
                "num_examples": (1, 1),
            }
        )


def _json_text(text: str) -> str:
    text = text.strip().rstrip("<turn_end>")  # noqa: B005 - The script strips any of these characters, not the word.
    pieces = text.split("```", 2)
    return re.sub(r"\A[A-Za-z]*\n", "", pieces[1]).strip() if len(pieces) == 3 else text


def _validates(output: JSON, schema: JSON) -> bool:
    """Validate as `jsonschema.validate` does, except that no reference is fetched."""
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        return validator_for(schema)(schema, registry=Registry()).is_valid(output) and _is_schema(json.dumps(schema))
    except Exception:  # The script counts any exception as a failure.
        return False


@lru_cache(maxsize=64)
def _is_schema(text: str) -> bool:
    from jsonschema.validators import validator_for

    validator_for(schema := json.loads(text)).check_schema(schema)
    return True


@dataclass
class _Count:
    fields: int = 0
    matched: int = 0

    def node(self, output: JSON, target: JSON, label: JSON) -> bool:
        """Count a node, and give what it reports to its parent."""
        if label == "ignore":
            return True
        if isinstance(output, list) and isinstance(target, list):
            return self._list(output, target, label)
        if isinstance(output, dict) and isinstance(target, dict):
            return self._object(output, target, label)
        return self._field(_leaves_match(output, target, fuzzy=label == "fuzzy"))

    def _field(self, matched: bool) -> bool:
        self.fields += 1
        self.matched += matched
        return matched

    def _list(self, output: list[JSON], target: list[JSON], label: JSON) -> bool:
        if not _is_scored(label):
            return False
        if len(output) != len(target):
            return self._field(False)
        labels = label if isinstance(label, list) and len(label) == len(target) else [label] * len(target)
        before = self.fields
        reports = [self.node(*item) for item in zip(output, target, labels, strict=True)]
        return self.fields > before and self._field(all(reports))

    def _object(self, output: dict[str, JSON], target: dict[str, JSON], label: JSON) -> bool:
        labels = {key: label.get(key, "exact") if isinstance(label, dict) else label for key in target}
        reports = [
            key in output and self.node(output[key], target[key], own) for key, own in labels.items() if _is_scored(own)
        ]
        if reports:
            self._field(all(reports))
        return any(reports)


def _is_scored(label: JSON) -> bool:
    return any(leaf != "ignore" for _, leaf in walk_leaves(label))


def _leaves_match(output: JSON, target: JSON, *, fuzzy: bool) -> bool:
    if isinstance(output, str) and isinstance(target, str):
        if not fuzzy:
            return _DROPPED.sub("", output).lower() == _DROPPED.sub("", target).lower()
        words = max(len(output.split()), len(target.split()))
        return not words or 1 - Levenshtein.distance(output.split(), target.split()) / words > 0.8
    if isinstance(output, int | float) and isinstance(target, int | float):
        try:
            a, b = float(output), float(target)
        except OverflowError:
            return False
        return a == b or (fuzzy and abs(a - b) / (max(abs(a), abs(b)) or 1) < 0.05)
    return output is None and target is None
