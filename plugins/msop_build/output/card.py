"""Write the data card, which says how a build's samples were made."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from msop_build.flags import STAGES
from msop_build.leaves import leaves
from msop_harness.api import JSON
from msop_harness.schemas import compiled

from .drafts import DraftSample, is_usable

_LISTED = 200


def data_card(name: str, drafts: Sequence[DraftSample], record: JSON) -> str:
    kept = [draft for draft in drafts if is_usable(draft)]
    reviewed = sum("review" in draft for draft in kept)
    blocks = [
        f"# {_escaped(name)}",
        f"{len(kept)} samples, built by msop-harness {record.get('version', '')}. **{len(kept) - reviewed} are "
        f"model-labelled and not reviewed; {reviewed} were reviewed.** Each line of the data says which, under "
        "`labelling`. The targets lean toward the model that wrote them, so its scores on them are too high.",
        "## Stages",
        _table(["after", "left", "dropped", "without an answer"], _stages(drafts)),
        "## Samples",
        _table(["of the samples", "count"], _counts(kept)),
        "## Schemas and targets",
        _table(["for a sample", "least", "median", "most"], _sizes(kept)),
        "## Models",
        _table(["role", "model", "revision"], _models(record, kept)),
    ]
    if dropped := [draft for draft in drafts if "dropped" in draft]:
        rows = [(each["id"], each["dropped"]["kind"], each["dropped"]["reason"][:300]) for each in dropped[:_LISTED]]
        blocks += ["## Dropped", _table(["image", "why", "detail"], rows)]
        if len(dropped) > _LISTED:
            blocks.append(f"stages/drafts.jsonl has all {len(dropped)}.")
    return "\n\n".join(blocks) + "\n"


def _stages(drafts: Sequence[DraftSample]) -> Iterator[tuple[object, ...]]:
    left = len(drafts)
    yield "found", left, "", ""
    for stage in (*STAGES, "labels", "review"):
        lost = [sum(draft.get(key, {}).get("stage") == stage for draft in drafts) for key in ("dropped", "waiting")]
        left -= sum(lost)
        yield stage, left, *lost


def _counts(kept: Sequence[DraftSample]) -> Iterator[tuple[str, int]]:
    kinds = {
        "split": (draft.get("side", "test") for draft in kept),
        "schema": (draft.get("schema_origin", {}).get("how") for draft in kept),
        "style": (draft.get("style") for draft in kept),
        "critic": (draft.get("critic") for draft in kept),
        "rewrites": (str(len(draft["rounds"]) - 1) for draft in kept if "rounds" in draft),
        "review": (draft.get("review") for draft in kept),
        "field paths": (label for draft in kept for label in draft["labels"].values()),
    }
    for kind, values in kinds.items():
        yield from ((f"{kind}: {value}", count) for value, count in sorted(Counter(filter(None, values)).items()))
    yield "different schemas", len({compiled(draft["schema"]).digest for draft in kept})


def _sizes(kept: Sequence[DraftSample]) -> Iterator[tuple[object, ...]]:
    measures = {
        "schema depth": [compiled(draft["schema"]).depth for draft in kept],
        "schema characters": [len(compiled(draft["schema"]).text) for draft in kept],
        "field paths in the target": [len(leaves(draft["targets"][0])) for draft in kept],
    }
    return ((name, min(values), f"{median(values):g}", max(values)) for name, values in measures.items() if values)


def _models(record: JSON, kept: Sequence[DraftSample]) -> Iterator[tuple[str, str, str]]:
    used = record.get("models", {})
    for role, identity in used.items():
        identity = identity or {"name": "none"}
        name = ":".join(identity[key] for key in ("backend", "name") if identity.get(key))
        yield role, name, str(identity.get("revision") or "")[:12]
    authors = {author for draft in kept for author in draft.get("labelled_by", ())}
    authors.discard(used.get("writer", {}).get("name"))
    for author in sorted(authors):
        yield "writer, in an earlier build", author, ""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_escaped(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    plain = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", plain)
