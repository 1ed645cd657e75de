"""Write a build's task from its drafts and the decisions of its review."""

import json
import logging
from dataclasses import dataclass

from msop_build.leaves import in_shape
from msop_harness.api import JSON, set_aside

from .card import data_card
from .drafts import DraftSample, as_reviewed, is_usable
from .folder import Folder, digest, replace_file
from .lines import as_lines

_TASK = """\
format: 1
task: {name}
version: 1
description: Model-labelled, except where a sample says that it was reviewed. README.md is its data card.
dataset: {{source: file, path: samples.jsonl}}
metrics: [extraction, structure]
"""
_TRAIN = "train: {source: file, path: train.jsonl}\n"
log = logging.getLogger("msop_harness.build")


@dataclass(frozen=True)
class Counts:
    test: int
    train: int
    images: int

    def __str__(self) -> str:
        train = f" and {self.train} to train on" if self.train else ""
        return f"Of {self.images} images, {self.test} are samples to test{train}"


def _reviewed_drafts(folder: Folder) -> list[DraftSample]:
    drafts = {draft["id"]: draft for draft in folder.drafts()}
    decisions = folder.decisions()
    return [as_reviewed(drafts.get(name, {"id": name}), decisions.get(name)) for name in drafts | decisions]


def export(folder: Folder, *, after_build: bool = False) -> Counts:
    """Write the task. The caller must hold the folder's lock.

    A build sets aside a data file whose samples it changes. A review need not, since its log has what it replaces.
    """
    drafts, record = _reviewed_drafts(folder), folder.record()
    sides: dict[str, list[JSON]] = {"test": [], "train": []}
    for draft in drafts:
        if is_usable(draft):
            sides[draft.get("side", "test")].append(_row(draft, folder))
    task = _TASK.format(name=json.dumps(folder.path.resolve().name or "built", ensure_ascii=False))
    if sides["train"]:
        task += _TRAIN
    files = {
        "samples.jsonl": as_lines(sides["test"]),
        "train.jsonl": as_lines(sides["train"]),
        "task.yaml": task.encode(),
        "README.md": data_card(folder.path.resolve().name, drafts, record).encode(errors="backslashreplace"),
    }
    # Both the old and the new digest are noted first, so that after a kill neither is taken for an edit.
    ours = record.get("written", {})
    new = {name: digest(content.hex()) for name, content in files.items()}
    old = {name: digest(path.read_bytes().hex()) for name in files if (path := folder.path / name).is_file()}
    edited = {name for name in old if old[name] not in (*ours.get(name, ()), new[name])}
    folder.update_record(
        {"written": {name: [new[name], *([] if name in edited else [old.get(name)])] for name in files}}
    )
    rows = {*files["samples.jsonl"].splitlines(), *files["train.jsonl"].splitlines()}
    for name, content in files.items():
        path = folder.path / name
        if name in edited and name == "task.yaml":
            if sides["train"] and b"train:" not in path.read_bytes():
                log.warning("%s was edited, so it is left as it is. Add to it: %s", path, _TRAIN.strip())
            continue
        if name in edited:
            set_aside(path, "was edited outside `build review`")
        elif after_build and name in old and path.suffix == ".jsonl" and set(path.read_bytes().splitlines()) - rows:
            set_aside(path, "has samples that this build changes or leaves out")
        if content or name == "samples.jsonl":
            replace_file(path, content)
        else:
            path.unlink(missing_ok=True)
    return Counts(len(sides["test"]), len(sides["train"]), len(drafts))


def _row(draft: DraftSample, folder: Folder) -> JSON:
    schema, targets = f"schemas/{digest(draft['schema'])}.json", draft["targets"]
    if not (folder.path / schema).is_file():
        replace_file(folder.path / schema, json.dumps(draft["schema"], indent=1).encode() + b"\n")
    return {
        "id": draft["id"],
        "image": draft["image"],
        "instruction": draft["instruction"],
        "schema": schema,
        **({"targets": targets} if len(targets) > 1 else {"target": targets[0]}),
        "labels": in_shape(targets, draft["labels"]),
        "labelling": "reviewed" if "review" in draft else "model-labelled",
        "labelled_by": draft.get("labelled_by", []),
        **{key: draft[key] for key in ("review", "critic", "style", "ocr_text") if draft.get(key)},
    }
