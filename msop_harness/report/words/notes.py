"""Warnings and notes. What holds for several rows is said once, with their count."""

from collections.abc import Callable, Iterable, Iterator

from msop_harness.analysis.options import Rows, tasks_of
from msop_harness.report.blocks import counted, listed, names_of
from msop_harness.report.number_format import dollars, points, shown, unit_of
from msop_harness.store.comparisons import Ablation
from msop_harness.store.results import Interval, Result, Summary

_MOST_OF_A_KIND = 4
Remark = tuple[str, int, int]
"""A sentence, a count and any total. They are summed over rows for its `{answers}`, and over tasks for `{samples}`."""
Kind = Callable[[Result], Iterable[Remark]]


def warnings(summary: Summary) -> list[str]:
    return _said_once(summary, _warnings)


def notes(summary: Summary, *, details: bool, only: Rows | None = None) -> Iterator[str]:
    """Without `details`, a few of each kind."""
    kinds = (_gaps, _reasons, _endings, _unenforced, _noted, _repeats, *[_adapted] * details)
    for found in (*(_said_once(summary, kind, only) for kind in kinds), _unpaired(summary, only)):
        if details or len(found) <= _MOST_OF_A_KIND + 1:
            yield from found
        else:
            yield from found[:_MOST_OF_A_KIND]
            yield f"`report --details` has {len(found) - _MOST_OF_A_KIND} more like the last."


def advice(summary: Summary, again: str) -> Iterator[str]:
    """What would complete the results. `again` says how to get the answers that failed by chance."""
    rows = [row for row in summary.results if not row.members]
    for fault in dict.fromkeys(fault for row in summary.results for fault in row.faults):
        yield f"A row's figures are not the model's, as {fault}"
    if any(row.missing for row in rows):
        yield "Add the folders of the shards that are missing."
    if any(row.failed > row.lasting for row in rows):
        yield f"To get what is missing, {again}."
    if lasting := sum(row.lasting for row in rows):
        yield (
            f"{lasting} of the answers will fail in the same way each time. "
            "Mend the cause that stands under the table, or leave their samples out."
        )


def _said_once(summary: Summary, kind: Kind, only: Rows | None = None) -> list[str]:
    """A group's rows would repeat their members', so they are left out unless they are asked for."""
    rows = only or {index: row for index, row in enumerate(summary.results) if not row.members}
    owners: dict[str, dict[int, tuple[int, int]]] = {}
    for index, row in rows.items():
        for text, count, total in kind(row):
            owners.setdefault(text, {})[index] = count, total
    found = []
    for text, own in owners.items():
        answers = [sum(side) for side in zip(*own.values(), strict=True)]
        samples = [
            sum(side)
            for side in zip(*{rows[i].task: own[i] for i in sorted(own, key=own.__getitem__)}.values(), strict=True)
        ]
        filled = text.replace("{samples}", "{:,} of {:,}".format(*samples)) if samples[1] else text
        if answers[0]:
            filled = filled.replace("{answers}", ("{:,} of {:,}" if answers[1] else "{:,}").format(*answers), 1)
        found.append(f"{_who(list(own), rows)}: {filled}")
    return found


def _who(indices: list[int], rows: Rows) -> str:
    tasks, models = (list(dict.fromkeys(getattr(rows[i], key) for i in indices)) for key in ("task", "model"))
    where = f" on {listed(tasks)}" * (len(tasks) < 3 and any(row.task not in tasks for row in rows.values()))
    if len(indices) == 1:
        return names_of({i: row for i, row in rows.items() if row.task in tasks})[indices[0]] + where
    return f"{len(indices)} rows" + f" of {listed(models)}" * (len(models) < 3) + where


def _warnings(row: Result) -> Iterator[Remark]:
    yield from ((text, 0, 0) for text in row.details.get("warning", ()))
    for note in row.notes.values():
        yield from ((text, n, row.samples) for text, n in note.warnings.items())
    if row.unconstrained and not row.faults:
        text = (
            "{answers} finished constrained answers do not fit the schema, so the constraint may not be "
            "applied. Check that the server enforces JSON Schema."
        )
        yield text, row.unconstrained, 0


def _gaps(row: Result) -> Iterator[Remark]:
    yield from ((f"incomplete, as {fault}", 0, 0) for fault in row.faults)
    if row.failed:
        ranges = [
            f"{name} {100 * figure.range[0]:.1f} to {100 * figure.range[1]:.1f}"
            for name, figure in row.metrics.items()
            if figure.range and row.failed < row.answers
        ]
        reach = f" The whole could reach: {', '.join(ranges)}." if ranges else ""
        yield f"incomplete, as {{answers}} answers failed and are not scored.{reach}", row.failed, row.answers
    if shards := row.shards:
        held = ", ".join(f"{index}/{count}" for index, count in shards)
        absent = [f"{i}/{shards[0][1]}" for i in range(1, shards[0][1] + 1) if (i, shards[0][1]) not in shards]
        if row.missing:
            yield f"incomplete, as {row.missing} samples are missing, in the shards {', '.join(absent)}.", 0, 0
        else:
            yield f"this is only the shard {held}. `report` joins shards.", 0, 0
    if overlap := row.overlap:
        yield f"{overlap.answers} answers in more than one of {', '.join(overlap.parts)} count once each.", 0, 0


def _reasons(row: Result) -> Iterator[Remark]:
    return ((f"{each.status} ({{answers}}): {each.reason}", each.answers, 0) for each in row.reasons[:3])


def _endings(row: Result) -> Iterator[Remark]:
    for text, count in (("cut off at the limit of tokens", row.truncated), ("refused", row.refused)):
        if count:
            yield f"{{answers}} answers were {text}.", count, row.answers


def _unenforced(row: Result) -> Iterator[Remark]:
    return (
        (f"the keyword {name} was not enforced in {{answers}} answers.", n, row.answers)
        for name, n in row.unenforced.items()
    )


def _adapted(row: Result) -> Iterator[Remark]:
    if row.changes:
        yield f"the schema was adapted: {'; '.join(row.changes)}.", 0, 0


def _noted(row: Result) -> Iterator[Remark]:
    corrections = (row.data.model_extra or {}).get("corrections")
    if isinstance(corrections, dict) and (rejected := corrections.get("rejected")):
        yield f"samples that were rejected in review are left out: {rejected}.", 0, 0
    if isinstance(corrections, dict) and (ids := corrections.get("outdated_ids")):
        named = ", ".join(ids[:5]) + (", and so on" if len(ids) > 5 else "")
        yield f"samples that have changed since their review are left out: {len(ids)} ({named}).", 0, 0
    for name, note in row.notes.items():
        if note.right:
            yield f"{name} has the right category for {_percent(note.right)} of {note.right.samples} samples.", 0, 0
        elif note.values:
            counts = [f"{n} {'is' if n == 1 else 'are'} {value}" for value, n in note.values.items()]
            more = ", and so on" * (len(counts) > 5)
            yield f"{name}: of {row.samples} samples, {', '.join(counts[:5])}{more}.", 0, 0


def _repeats(row: Result) -> Iterator[Remark]:
    if row.spread:
        yield f"its {row.repeats} repeats vary: {', '.join(_spread(name, row) for name in row.spread)}.", 0, 0


def _unpaired(summary: Summary, only: Rows | None) -> list[str]:
    found = []
    for task, rows in tasks_of(summary).items():
        names, pairs = names_of(rows), dict[str, list[str]]()
        for each in summary.unpaired:
            if each.a in rows and (not only or each.a in only):
                pairs.setdefault(each.reason, []).append(f"{names[each.a]} and {names[each.b]}")
        for reason, (first, *others) in pairs.items():
            more = f", and {counted(len(others), 'more pair')}," * bool(others)
            found.append(f"On {task}, {first}{more} are not compared: {reason}.")
    return found


def _spread(figure: str, row: Result) -> str:
    values, unit = row.spread[figure].values, unit_of(figure, [row])
    ends = [
        shown(Interval(value=each), unit).value for each in (min(values), max(values), row.spread[figure].deviation)
    ]
    return "{} {} to {} (SD {})".format(figure, *ends)


def _percent(found: Interval) -> str:
    return "none" if found.value is None else f"{shown(found).value}% [{shown(found).interval}]"


def ablation(found: Ablation, row: Result) -> Iterator[str]:
    """All that the constraint did to one pair of rows."""
    if found.repaired is not None:
        yield f"Of {found.answers} answers, the constraint repaired {found.repaired} and broke {found.broken}."
        if both := found.both_valid:
            change = points(both, unit_of(both.metric, [row]))
            yield f"Where both answers were valid (n = {both.n}), {both.metric} changed by {change}."
        else:
            yield "No sample had a valid answer both ways."
    if found.unsupported:
        yield f"The backend could not take {found.unsupported} more; they count as misses, not as broken."
    if supported := found.supported:
        changes = ", ".join(f"{each.metric} {points(each, unit_of(each.metric, [row]))}" for each in supported)
        yield f"On the samples that both rows support (n = {supported[0].n}): {changes}."
    effects = []
    for amounts, show in (
        (found.output_tokens, "{:,.0f} output tokens".format),
        (found.seconds, "{:,.1f} s".format),
        (found.cost, dollars),
    ):
        if amounts and amounts["free"]:
            more = amounts["constrained"] - amounts["free"]
            effects.append(f"{'saved' if more < 0 else 'added'} {show(abs(more))} ({more / amounts['free']:+.0%})")
    if effects:
        yield f"It {', '.join(effects)}."
