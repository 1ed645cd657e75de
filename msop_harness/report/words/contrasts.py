"""The verdict on a contrast: how large it is, for which models, and where its sign changes."""

from collections.abc import Iterator, Sequence

from msop_harness.analysis.options import Rows
from msop_harness.report.number_format import difference_cell, format_difference, format_p, format_points, unit_of
from msop_harness.store.comparisons import Contrast, Difference, Heterogeneity, Reversal
from msop_harness.store.results import Summary

from .grammar import counted, listed

_MOST_LEVELS = 3
"""The verdict speaks of so many levels of a factor. The table has them all."""
_MOST_NAMED = 3


def contrast_verdicts(task: str | None, rows: Rows, summary: Summary, *, brief: bool = False) -> Iterator[list[str]]:
    """Yield a paragraph for each level, on the task's first figure. `constrained` leads, and then the largest."""
    own = [each for each in summary.contrasts if each.task == task and each.slice is None]
    pooled = [each for each in own if each.model is None and each.metric == own[0].metric]
    for factor in dict.fromkeys(each.factor for each in pooled):
        levels = [each for each in pooled if each.factor == factor]
        levels.sort(key=lambda each: (each.level != "constrained", not each.significant, -abs(each.delta or 0)))
        for place, found in enumerate(levels[:_MOST_LEVELS]):
            related = [each for each in own if is_same_level(each, found)]
            unit = unit_of(found.metric, rows.values())
            sentences = list(_size(found, related, unit, summary))
            if not brief:
                sentences += _more(found, related, unit, summary, in_full=place == 0)
            yield sentences


def is_same_level(first: Contrast | Heterogeneity, second: Contrast) -> bool:
    return (first.task, first.factor, first.level) == (second.task, second.factor, second.level)


def _size(found: Contrast, related: Sequence[Contrast], unit: str, summary: Summary) -> Iterator[str]:
    models = [each for each in related if each.model and each.metric == found.metric]
    whom = f", as the mean of {len(models)} models" if len(models) > 1 else ""
    outcome = "was not tested" if found.p is None else "is significant" if found.significant else "is not significant"
    yield (
        f"Against {found.against}, {found.level} changes {found.metric} by {format_difference(found, unit)}{whom}, "
        f"which {outcome}."
    )
    if found.incomplete:
        yield f"A row is incomplete, so this stands on the {counted(found.n, 'sample')} that both sides have."
    yield from (_reversal(each, unit) for each in summary.reversals if is_same_level(each.parts[0], found))


def _more(found: Contrast, related: Sequence[Contrast], unit: str, summary: Summary, *, in_full: bool) -> Iterator[str]:
    models = [each for each in related if each.model and each.metric == found.metric]
    tests = [each for each in summary.heterogeneity if is_same_level(each, found) and each.metric == found.metric]
    if len(models) > 1:
        differ = next((each for each in tests if each.across == "models"), None)
        if in_full or (differ and differ.significant):
            yield " ".join(_of_models(models, differ, unit))
    if not (found.significant or any(each.significant for each in models)):
        yield from could_hide(found, found.samples_needed, unit, "An effect")
    if in_full and found.before is not None:
        yield " ".join(_of_answers(found, related))


def _reversal(found: Reversal, unit: str) -> str:
    where = "at depth" if found.by == "depth" else "on"
    first, second = (f"{format_difference(each, unit)} {where} {each.slice}" for each in found.parts)
    return f"Its sign changes with {found.by}: {first}, and {second}."


def _of_models(models: Sequence[Contrast], differ: Heterogeneity | None, unit: str) -> Iterator[str]:
    def named(each: Contrast) -> str:
        return f"{each.model} ({difference_cell(each, unit).value})"

    ordered = sorted(models, key=lambda each: each.delta or 0)
    least, most = ordered[0], ordered[-1]
    if differ and differ.significant and differ.p is not None:
        yield f"The models differ ({format_p(differ.p)}), from {named(least)} to {named(most)}."
    elif differ and differ.p is not None:
        ends = dict.fromkeys(difference_cell(each, unit).value for each in (least, most))
        yield f"The models ({' to '.join(ends)}) do not differ significantly."
    significant = [each for each in reversed(ordered) if each.significant]
    if len(significant) == len(models):
        yield "It is significant for each one alone."
    elif len(significant) > _MOST_NAMED:
        yield f"It is significant for {len(significant)} of them alone."
    elif significant:
        yield f"Alone, it is significant for {listed(list(map(named, significant)))}."
    elif any(each.p is not None for each in models):
        yield "For no model alone is it significant."


def could_hide(found: Difference, samples_needed: int | None, unit: str, subject: str) -> Iterator[str]:
    """Say how large a difference that is not significant could be, and how many samples would settle it."""
    if found.low is None or found.high is None:
        return
    largest = format_points(max(-found.low, found.high), unit)
    text = f"{subject} of up to {largest} could hide in {counted(found.n, 'sample')}"
    if samples_needed:
        size = "1 point" if unit == "%" and abs(found.delta or 0) < 0.01 else "the size seen"
        text += f", and about {samples_needed:,} would settle one of {size}"
    yield f"{text}."


def _of_answers(found: Contrast, related: Sequence[Contrast]) -> Iterator[str]:
    yield f"Of {counted(found.answers, 'answer')}, {found.higher:,} scored higher and {found.lower:,} lower."
    valid = next((each for each in related if each.model is None and each.metric == "schema_valid"), None)
    if valid and valid is not found and (valid.higher or valid.lower):
        yield f"It repaired {valid.higher:,} that did not fit the schema, and broke {valid.lower:,} that did."
