"""The metric `structure`. docs/reference/metrics.md defines its figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msop_harness.core.sample import Sample
from msop_harness.core.score import Answer, Score
from msop_harness.core.spec import Spec
from msop_harness.schemas import compiled
from msop_harness.scoring.scorer import QUICK_BELOW
from msop_harness.scoring.values.checks import check_size, with_known_paths
from msop_harness.scoring.values.rules import Rule, field_rule, read_settings

from .field_match import ABSENT, match

_RULES = "exact, fuzzy, ignore, unordered, {tolerance: 0.01}, {date: DMY} or {date: MDY}"


@dataclass(frozen=True)
class Settings:
    formats: bool = False
    rules: dict[str, Rule | list[Rule]] = field(default_factory=dict)


class Structure:
    figures = (
        "json_bare", "json_valid", "schema_valid", "field_match", "field_match_exact",
        "full_match", "full_match_exact", "field_precision", "field_f1",
    )  # fmt: skip
    headline = ("schema_valid", "field_match", "full_match")
    revision = 2
    any_thread = True
    quick_below = QUICK_BELOW

    def __init__(self, spec: Spec) -> None:
        settings = read_settings(spec, Settings, _RULES)
        self.spec = spec
        self.formats = settings.formats
        self.rules = {path: field_rule(rule) for path, rule in settings.rules.items()}

    def review(self, samples: Iterable[Sample]) -> None:
        if not self.rules:
            return
        pairs = any(rule.unordered for rule in self.rules.values())
        for sample in with_known_paths(samples, self.rules, self.spec):
            if pairs:
                check_size(sample, self.rules, paired=False, cure="take the rule `unordered` from that list")

    def score(self, sample: Sample, answer: Answer) -> Score:
        value = answer.value if answer.parsed else ABSENT
        tallies = (match(target, value, sample.labels, self.rules) for target in sample.targets)
        best = max(tallies, key=lambda tally: tally.matched / tally.fields if tally.fields else 1)
        broken = compiled(sample.schema).violations(value, formats=self.formats) if answer.parsed else []
        counts = {
            "json_bare": (int(answer.bare), 1),
            "json_valid": (int(answer.parsed), 1),
            "schema_valid": (int(answer.parsed and not broken), 1),
            "field_match": (best.matched, best.fields),
            "field_match_exact": (best.matched_exactly, best.fields),
            "full_match": (int(answer.parsed and best.matched == best.fields), 1),
            "full_match_exact": (int(answer.parsed and best.matched_exactly == best.fields), 1),
            "field_precision": (best.matched_leaves, best.answer_leaves),
            "field_f1": (2 * best.matched_leaves, best.answer_leaves + best.target_leaves),
        }
        return Score(counts, best.verdicts, sorted({violation.keyword for violation in broken}))
