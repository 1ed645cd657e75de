"""A draft is all that the stages have made of one image. A decision in review may overrule it."""

from collections.abc import Sequence
from typing import TypeAlias

from msop_build.leaves import with_current_paths
from msop_harness.api import JSON

DraftSample: TypeAlias = dict[str, JSON]
"""A draft that has the key `dropped` or `waiting` goes through no further stage."""


def is_usable(draft: DraftSample) -> bool:
    return "dropped" not in draft and "waiting" not in draft


def revived(draft: DraftSample) -> DraftSample:
    """Return the draft without the reason for which it was stopped."""
    return {key: value for key, value in draft.items() if key not in ("dropped", "waiting")}


def build_decision(lines: Sequence[JSON]) -> JSON:
    """Return the decision of `build review` that stands after these lines of one sample, or `None`.

    Its lines have the key `sample`. The others come from `review`, and are applied when the task is loaded.
    """
    own = [line for line in lines if "sample" in line]
    return own[-1] if own and own[-1]["action"] != "unreviewed" else None


def as_reviewed(draft: DraftSample, decision: JSON) -> DraftSample:
    """Return the draft as the decision leaves it, if there is one."""
    if decision is not None:
        draft = {**revived(draft), "review": decision["action"], **decision.get("sample", {})}
        if targets := decision.get("targets", decision["original"]):
            draft["targets"] = targets
        if decision["action"] == "rejected":
            draft["dropped"] = {"stage": "review", "kind": "rejected in review", "reason": ""}
    if "labels" in draft:
        draft = draft | {"labels": with_current_paths(draft["labels"])}
    return draft
