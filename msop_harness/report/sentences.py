"""What the report says in words."""

from collections.abc import Iterator

from msop_harness.api import JSON

from .folder import Row

LEGEND = "Percent, with 95% intervals. F/U/T/R: failed, unsupported, truncated and refused answers."


def points(difference: JSON) -> tuple[str, str]:
    """A difference and its interval, in percentage points."""
    if difference["delta"] is None:
        return "n/a", ""
    interval = "" if difference["low"] is None else f"{100 * difference['low']:+.1f}, {100 * difference['high']:+.1f}"
    return f"{100 * difference['delta']:+.1f}", interval


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}" if amount >= 0.0001 else "under $0.0001"


def under_table(rows: dict[int, Row], document: JSON) -> Iterator[str]:
    names = {index: f"#{number}" for number, index in enumerate(rows, 1)}
    yield LEGEND
    yield from dict.fromkeys(note for row in rows.values() for note in _labelling(row))
    for index, row in rows.items():
        yield from (f"{names[index]} {caveat}" for caveat in _caveats(row))
    for ablation in document["ablations"]:
        if ablation["free"] in rows:
            free, constrained = ablation["free"], ablation["constrained"]
            which = f"{rows[free]['model']} ({names[constrained]} against {names[free]})"
            yield f"{which}: {' '.join(_ablation(ablation))}"
    for each in document["unpaired"]:
        if each["a"] in rows:
            yield f"{names[each['a']]} and {names[each['b']]} are not compared: {each['reason']}."


def warnings(document: JSON) -> Iterator[str]:
    yield from dict.fromkeys(
        f"{row['task']}, {row['model']}: this model wrote the labels of {own} of {row['samples']} samples, so its "
        "scores are likely too high. Compare it on labels that another model wrote, or that people corrected."
        for row in document["results"]
        if (own := row.get("labelling", {}).get("own"))
    )
    for row in document["results"]:
        if row["unconstrained"]:
            yield (
                f"{row['task']}, {row['model']}: {row['unconstrained']} of its finished constrained answers do not fit "
                "the schema, so the constraint may not be applied. Check that the server enforces JSON Schema."
            )


def _labelling(row: Row) -> Iterator[str]:
    counts = row.get("labelling", {})
    if counts.get("model-labelled") or counts.get("reviewed"):
        yield (
            f"Of {row['samples']} samples, {counts['model-labelled']} are model-labelled and not reviewed, "
            f"and {counts['reviewed']} were reviewed."
        )


def _caveats(row: Row) -> Iterator[str]:
    if own := row.get("labelling", {}).get("own"):
        yield f"is scored against labels that its own model wrote, in {own} samples."
    if found := row.get("retrieved_category"):
        share = f"{100 * found['value']:.1f}% [{100 * found['low']:.1f}, {100 * found['high']:.1f}]"
        yield f"retrieved the right category for {share} of {found['samples']} samples."
    if row["failed"]:
        ranges = [
            f"{name} {100 * figure['range'][0]:.1f} to {100 * figure['range'][1]:.1f}"
            for name, figure in row["metrics"].items()
            if "range" in figure
        ]
        reach = f" The whole could reach: {', '.join(ranges)}." if ranges else ""
        yield f"is incomplete: {row['failed']} of {row['answers']} answers failed and are not scored.{reach}"
    for reason in row["reasons"][:3]:
        yield f"{reason['status']} ({reason['answers']}): {reason['reason']}"
    if shards := row["shards"]:
        held = ", ".join(f"{index}/{count}" for index, count in shards)
        absent = [f"{i}/{shards[0][1]}" for i in range(1, shards[0][1] + 1) if [i, shards[0][1]] not in shards]
        if row.get("missing"):
            yield f"is incomplete: {row['missing']} samples are missing, in the shards {', '.join(absent)}."
        else:
            yield f"holds only the shard {held}. `report` joins shards."
    if overlap := row.get("overlap"):
        yield f"has {overlap['answers']} answers in more than one of {', '.join(overlap['parts'])}; each counts once."
    if row["changes"]:
        yield f"had its schema adapted: {'; '.join(row['changes'])}."
    if row["unenforced"]:
        keywords = ", ".join(f"{keyword} ({count} answers)" for keyword, count in row["unenforced"].items())
        yield f"did not have these keywords enforced: {keywords}."


def _ablation(found: JSON) -> Iterator[str]:
    if "repaired" in found:
        yield f"Of {found['answers']} answers, the constraint repaired {found['repaired']} and broke {found['broken']}."
        if both := found["both_valid"]:
            yield f"Where both answers were valid (n = {both['n']}), field_match changed by {_phrase(both)}."
        else:
            yield "No sample had a valid answer both ways."
    if found["unsupported"]:
        yield f"The backend could not take {found['unsupported']} more; they count as misses, not as broken."
    if supported := found.get("supported"):
        changes = ", ".join(f"{each['metric']} {_phrase(each)}" for each in supported)
        yield f"On the samples that both rows support (n = {supported[0]['n']}): {changes}."
    effects = []
    for name, show in (
        ("output_tokens", "{:,.0f} output tokens".format),
        ("seconds", "{:,.1f} s".format),
        ("cost", dollars),
    ):
        if (amounts := found.get(name)) and amounts["free"]:
            change = amounts["constrained"] - amounts["free"]
            effects.append(
                f"{'saved' if change < 0 else 'added'} {show(abs(change))} ({change / amounts['free']:+.0%})"
            )
    if effects:
        yield f"It {', '.join(effects)}."


def _phrase(difference: JSON) -> str:
    value, interval = points(difference)
    return f"{value} points [{interval}]" if interval else value
