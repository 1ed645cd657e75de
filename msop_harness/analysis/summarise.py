"""Make results.json of the rows' answers."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from msop_harness.base.codec import JSON, digest
from msop_harness.base.errors import HarnessError, InputError, described
from msop_harness.store.confidence import Suspect
from msop_harness.store.note_keys import row_keys
from msop_harness.store.records import FORMAT
from msop_harness.store.results import (
    Breakdown,
    Data,
    Interval,
    Latency,
    NoteTally,
    Part,
    Reason,
    Result,
    Row,
    Spread,
    Summary,
)

from .compare import compare
from .correlate import correlate
from .options import ReportOptions, tasks_of
from .ranking import rank
from .row_scores import AMOUNTS, Floats, Indices, Item, RowScores
from .statistics import bootstrap, sequences
from .statistics.ratios import estimate

BY_ROW = ("path", "error")
"""Values of `--by` that show what every row already holds."""
MAX_PATHS = 100
MAX_NOTE_VALUES = 20
MIN_BIN = 20
"""The samples that a bin of depths holds at least."""
_MEANS = ("calls", "input_tokens", "output_tokens", "seconds", "cost")


@dataclass(frozen=True)
class Analyses:
    by: str | None = None
    correlate: Path | None = None
    max_error: float = 0.05
    suspects: list[Suspect] | None = None
    paths: Collection[str] = ()
    """Fields to give, though they are not among the commonest."""
    options: ReportOptions = field(default_factory=ReportOptions)


def summarise(answers: Sequence[RowScores], analyses: Analyses) -> Summary:
    for each in answers:
        each.finish()
    rows = with_groups(answers)
    tasks = {each.row.task: [own.row for own in rows if own.row.task == each.row.task] for each in rows}
    columns = {task: analyses.options.columns(own) for task, own in tasks.items()}
    ranked = {task: analyses.options.ranked(own) for task, own in tasks.items()}
    bins = {task: _depth_bins([each for each in rows if each.row.task == task]) for task in tasks}
    results = [_result(each, analyses, columns[each.row.task], bins[each.row.task]) for each in rows]
    comparisons, ablations, unpaired = compare(rows, ranked)
    summary = Summary(format=FORMAT, results=results, comparisons=comparisons, ablations=ablations, unpaired=unpaired)
    found = (rank(own, figure, comparisons) for task, own in tasks_of(summary).items() for figure in ranked[task])
    summary.rankings = list(filter(None, found))
    if analyses.suspects is not None:
        summary.suspects = analyses.suspects
    if analyses.by in BY_ROW or (analyses.by == "confidence" and any(row.confidence for row in results)):
        summary.breakdown = Breakdown(by=analyses.by)
    elif analyses.by:
        if all(item.by is None for each in rows for item in each.items):
            if analyses.by == "confidence":
                raise InputError(
                    "--by confidence: no answer has one. Run with the model setting logprobs=true or --strategy vote, "
                    "or give `confidence` in the predictions."
                )
            raise InputError(
                f"--by {analyses.by}: no sample has that metadata column. "
                "Choose one that samples.jsonl shows, or domain, depth, fields, path, error or confidence."
            )
        parts = [
            part
            for i, each in enumerate(rows)
            for part in _split(each, columns[each.row.task], lambda item: item.by, row=i)
        ]
        summary.breakdown = Breakdown(by=analyses.by, parts=parts)
    if analyses.correlate:
        summary.correlations = correlate(results, analyses.correlate)
    return summary


def with_groups(answers: Sequence[RowScores]) -> list[RowScores]:
    """After a group's last member, a row for all its members together, for each way in which all were asked."""
    parts: dict[tuple[str, ...], list[RowScores]] = {}
    last = {}
    for index, each in enumerate(answers):
        if (group := each.row.group) and not each.row.stopped_early:
            parts.setdefault((group.name, each.row.model, each.row.strategy, each.row.decoding), []).append(each)
            last[group.name] = index
    rows = []
    for index, each in enumerate(answers):
        rows.append(each)
        for (name, *_), members in parts.items():
            if last[name] == index and _is_whole([member.row for member in members]):
                rows.append(RowScores.joined(_group_row(name, [member.row for member in members]), members))
    return rows


def _is_whole(members: list[Row]) -> bool:
    wanted = sorted(members[0].group.members) if members[0].group else []
    return (
        all(each.scoring == members[0].scoring for each in members) and sorted(each.task for each in members) == wanted
    )


def _group_row(name: str, members: list[Row]) -> Row:
    members = sorted(members, key=lambda member: member.task)
    shared = {"model", "strategy", "decoding", "repeats", "local", "scoring", "model_identity"}
    return Row(
        **members[0].model_dump(include=shared, exclude_unset=True),
        task=name,
        folder=members[0].folder,
        members=[member.task for member in members],
        task_version="/".join(str(member.task_version) for member in members),
        data=Data(digest=digest([member.data.digest for member in members])[:16]),
        shards=next((member.shards for member in members if member.shards), []),
        missing=sum(member.missing for member in members),
        resolved_task={key: value for key, value in members[0].resolved_task.items() if key == "report"},
    )


def _depth_bins(rows: Sequence[RowScores]) -> dict[int, str]:
    """The name of each depth's bin, for all of a task's rows; nothing if every depth can stand alone."""
    items = max((each.items for each in rows), key=len)
    sizes = Counter(item.depth for item in items if not item.repeat)
    bins: list[list[int]] = []
    for depth in sorted({item.depth for each in rows for item in each.items}):
        if bins and sum(sizes[each] for each in bins[-1]) < MIN_BIN:
            bins[-1].append(depth)
        else:
            bins.append([depth])
    if bins[1:] and sum(sizes[each] for each in bins[-1]) < MIN_BIN:
        bins[-2:] = [bins[-2] + bins[-1]]
    names = {depth: f"{own[0]}-{own[-1]}" if own[1:] else str(depth) for own in bins for depth in own}
    return names if len(bins) < len(names) else {}


def _result(answers: RowScores, analyses: Analyses, columns: Sequence[str], bins: dict[int, str]) -> Result:
    row, tally, notes = answers.row, _tally(answers.items), _notes(answers)
    metrics = {figure: answers.stored.get(figure) or _figure(answers, figure) for figure in answers.figures}
    for figure in filter(row.is_share, row.headline):
        if (weight := answers.weights[figure]) and not answers.took_nothing:
            right, total = answers.weighed(figure).sum(axis=0).tolist()
            metrics[figure].range = right / (total + weight), (right + weight) / (total + weight)
    answered = answers.having("ok", "truncated", "refused")
    totals = {name: float(answers.amounts(name)[answered].sum()) if answered.any() else math.nan for name in AMOUNTS}
    scale = None if answers.scale is None else answers.scale[answered]
    means = {
        name: None if math.isnan(totals[name]) else float(np.average(answers.amounts(name)[answered], weights=scale))
        for name in _MEANS
    }
    return Result(
        **row.model_dump(exclude_unset=True),
        **tally,
        **row_keys(notes),
        answers=len(answers.items),
        incomplete=bool(tally["failed"] or row.missing or answers.faults),
        faults=answers.faults,
        lasting=answers.lasting,
        metrics=metrics,
        usage=_known({name: total for name, total in totals.items() if name != "calls"}),
        per_sample=means,
        seconds=_latency(answers.amounts("seconds")[answered]),
        cost_per_1000=None if means["cost"] is None else 1000 * means["cost"],
        spread=_spread(answers) if row.repeats > 1 else {},
        trace=answers.traces.tally(),
        judge_usage=_known(answers.judging),
        errors=dict(Counter(kind for item in answers.items for kind in item.errors).most_common()),
        totals=+answers.totals,
        paths={} if answers.took_nothing else _paths(answers, analyses.paths),
        confidence=answers.confidences.summary(analyses.max_error),
        by_depth=_split(answers, columns, lambda item: str(item.depth)),
        depth_bins=_split(answers, columns, lambda item: bins[item.depth]) if bins else [],
        reasons=[Reason(status=status, reason=why, answers=n) for (status, why), n in answers.reasons.most_common(5)],
        changes=answers.changes,
        unenforced=answers.unenforced,
        unconstrained=answers.fits[False],
        details={name: sorted(values) for name, values in answers.facts.items()},
        notes=notes,
    )


def _latency(seconds: Floats) -> Latency:
    known = seconds[~np.isnan(seconds)]
    p50, p95 = np.quantile(known, (0.5, 0.95)).tolist() if len(known) else (None, None)
    return Latency(p50=p50, p95=p95)


def _spread(answers: RowScores) -> dict[str, Spread]:
    """On the samples that every repeat answered, so that only the answers vary."""
    repeats, failed = np.array([item.repeat for item in answers.items]), answers.owners[answers.having("failed")]
    whole = ~np.isin(answers.owners, failed)
    spread = {}
    for figure in answers.row.headline if whole.any() else ():
        each = [_figure(answers, figure, np.flatnonzero(whole & (repeats == n))) for n in range(answers.row.repeats)]
        if len(values := [found.value for found in each if found.value is not None]) > 1:
            spread[figure] = Spread(values=values, deviation=float(np.std(values, ddof=1)))
    return spread


def _tally(items: Sequence[Item]) -> dict[str, JSON]:
    statuses = Counter(item.status for item in items)
    counts = {status: statuses[status] for status in ("failed", "unsupported", "truncated", "refused")}
    return {"samples": len({item.sample for item in items})} | counts


def _known(totals: dict[str, float]) -> dict[str, int | float | None]:
    return {name: None if math.isnan(n) else n if name in ("seconds", "cost") else int(n) for name, n in totals.items()}


def _figure(answers: RowScores, figure: str, chosen: Indices | slice = slice(None)) -> Interval:
    if answers.took_nothing:
        return Interval(value=None, low=None, high=None)
    if (reduce := answers.reducers.get(figure)) and answers.items:
        try:
            found = bootstrap.estimate(reduce, answers.values_by_sample(figure, chosen))
            return Interval(**(found._replace(low=None, high=None) if answers.row.until else found)._asdict())
        except Exception as error:
            cure = "The answers are in the cache: mend that, and run again."
            raise HarnessError(f"The figure {figure} could not be reduced: {described(error)}. {cure}") from error
    if figure.startswith("num_"):
        return Interval(value=round(answers.counts(figure)[chosen, 0].sum()), low=None, high=None)
    return _interval(answers.by_sample(figure, chosen), answers.row, share=answers.row.is_share(figure))


def _share(tallies: Counter[tuple[int, int]], row: Row) -> Interval:
    return _interval(np.array(list(tallies.elements()), dtype=float), row, share=True, samples=tallies.total())


def _interval(counts: Floats, row: Row, *, share: bool, **more: JSON) -> Interval:
    if not row.until:
        return Interval(**estimate(counts, share=share)._asdict(), **more)
    bounded = share and sequences.is_bounded(counts, row.repeats)
    return Interval(**sequences.ConfidenceSequence(counts, bounded=bounded, share=share).estimate()._asdict(), **more)


def _paths(answers: RowScores, wanted: Collection[str]) -> dict[str, Interval]:
    commonest = set(sorted(answers.paths, key=lambda path: -answers.paths[path].total())[:MAX_PATHS])
    paths = {
        path: _share(own, answers.row) for path, own in answers.paths.items() if path in commonest or path in wanted
    }
    for path, found in paths.items():
        right = sum(count * samples for (count, _), samples in answers.paths[path].items())
        found.precision = right / answers.given[path] if answers.given[path] else None
    return paths


def _notes(answers: RowScores) -> dict[str, NoteTally]:
    notes = {}
    for wanted in dict.fromkeys(name for name, *_ in answers.notes):
        own = [facts for facts in answers.notes.elements() if facts[0] == wanted]
        rights = Counter((int(right), 1) for _, _, right, _ in own if right is not None)
        notes[wanted] = NoteTally(
            values=dict(Counter(value for _, value, _, _ in own if value is not None).most_common(MAX_NOTE_VALUES)),
            warnings=Counter(warning for *_, warning in own if warning),
            right=_share(rights, answers.row) if rights else None,
        )
    return notes


def _split(
    answers: RowScores, columns: Sequence[str], value_of: Callable[[Item], str | None], **labels: int
) -> list[Part]:
    figures = [each for each in dict.fromkeys([*answers.row.headline, *columns]) if each in answers.figures]
    members: dict[str, list[int]] = {}
    for index, item in enumerate(answers.items):
        members.setdefault("(none)" if (value := value_of(item)) is None else value, []).append(index)
    parts = []
    for value in sorted(members, key=natural_order):
        chosen = np.array(members[value], dtype=np.intp)
        metrics = {figure: _figure(answers, figure, chosen) for figure in figures}
        parts.append(Part(**labels, value=value, metrics=metrics, **_tally([answers.items[i] for i in members[value]])))
    return parts


def natural_order(text: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]
