"""Review a build. Decisions go into its reviews.jsonl, and from there into its task."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from functools import lru_cache

from filelock import FileLock

from msop_harness.api import JSON, Context, HarnessError, Image, InputError
from msop_harness.schemas import compiled
from msop_review.reviewable import Case, Edit, Entry, Fact, checked_targets, parsed, pretty, stamp

from .leaves import LABELS, leaves
from .output.export import as_reviewed, export
from .output.folder import DraftSample, Folder, is_sound
from .stages.images import pages_of

_EDITED = ("instruction", "schema", "targets", "labels")
_WRITTEN_AT_ONCE, _PAUSE_SECONDS = 300, 5
"""Writing the task of a larger build would hold up the page, so that waits for a pause."""
log = logging.getLogger("msop_harness.build")


def doubt(draft: DraftSample) -> tuple[int, str]:
    """Its rank in the queue, and why."""
    if "review" in draft:
        return 6, ""
    if not is_sound(draft):
        kind = f"dropped: {draft['dropped']['kind']}" if "dropped" in draft else "no answer yet"
        return 5, ": ".join(filter(None, [kind, (draft.get("dropped") or draft["waiting"]).get("reason")]))
    if draft["critic"] == "disputed":
        return 1, "the critic still objects"
    if any(each["verdict"] == "disputed" for each in draft["rounds"]):
        return 2, "rewritten after the critic objected"
    return (3, "not checked by a critic") if draft["critic"] == "unchecked" else (4, "the critic agreed")


class ReviewableBuild:
    def __init__(self, folder: Folder, context: Context) -> None:
        folder.record()
        self.folder = folder
        self.name, self.path = folder.path.resolve().name, folder.path / "reviews.jsonl"
        self._drafts: dict[str, DraftSample] = {}
        self._history: dict[str, list[JSON]] = {}
        self._stamps: object = None
        self._lock = FileLock(folder.path / ".reviews.lock")
        self._timer: threading.Timer | None = None
        self._pages = lru_cache(8)(lambda image: pages_of([{"id": "1", "image": image}], folder, context)["1"])
        with self.opened():
            if not self._drafts:
                raise InputError(f"{folder.path}: no build has ended here. Run `build` to its end first.")
        data = folder.path / "samples.jsonl"
        if self._history and data.is_file():  # A kill may have come between a decision and the task.
            is_older = data.stat().st_mtime_ns < self.path.stat().st_mtime_ns
            if is_older or len(self._drafts) > _WRITTEN_AT_ONCE:
                self._export()

    def _files(self) -> object:
        return stamp(self.path), stamp(self.folder.stages / "drafts.jsonl")

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._lock:
            if (now := self._files()) != self._stamps:
                self._drafts = {draft["id"]: draft for draft in self.folder.drafts()}
                self._history, self._stamps = self.folder.history(), now
            yield

    def _current(self, name: str) -> DraftSample:
        if (review := self._history.get(name, [None])[-1]) and review["action"] != "unreviewed":
            return as_reviewed(self._drafts.get(name, {"id": name}), review)
        return as_reviewed(self._drafts[name], None)

    def entries(self) -> list[Entry]:
        reviewed = {name: 0 for name, lines in self._history.items() if lines[-1]["action"] != "unreviewed"}
        drafts = sorted(map(self._current, {**self._drafts, **reviewed}), key=lambda draft: doubt(draft)[0])
        return [
            Entry(each["id"], each.get("review", "unreviewed"), each.get("critic") == "disputed", self._originals(each))
            for each in drafts
        ]

    def _originals(self, draft: DraftSample) -> list[JSON]:
        """A later build keeps them for a reviewed sample."""
        return list(self._drafts.get(draft["id"], {}).get("targets", ()))

    def case(self, name: str) -> Case:
        draft = self._current(name)
        last = [each["text"] for each in draft.get("rounds", ())[-1:]]
        return Case(
            state=draft.get("review", "unreviewed"),
            why=doubt(draft)[1],
            targets=list(map(pretty, draft.get("targets", ()))) or last or [""],
            originals=list(map(pretty, self._originals(draft))),
            schema=draft.get("schema"),
            facts=list(_facts(draft)),
            setup={
                "instruction": draft.get("instruction", ""),
                "schema": pretty(draft["schema"]) if "schema" in draft else "",
                "labels": list(draft.get("labels", {}).items()),
            },
            taken=self._history.get(name, [{}])[-1].get("taken", ()),
            decisions=len(self._history.get(name, ())),
            inputs=draft["image"],
        )

    def accept(self, name: str, edit: Edit) -> None:
        """The review holds the whole sample, as the reviewer saw it."""
        edited, original = _checked(edit), as_reviewed(self._drafts.get(name, {}), None)
        changed = _plain(edited) != _plain({key: original.get(key) for key in _EDITED})
        sample, taken = self._sample(name) | edited, list(edit.taken) if changed else []
        authors = list(original.get("labelled_by") or sample.get("labelled_by") or ())
        sample["labelled_by"] = list(dict.fromkeys(authors + [model for each in taken for model in each["models"]]))
        review = {"id": name, "action": "corrected" if changed else "accepted", "time": "", "sample": sample}
        self._add(review | ({"taken": taken} if taken else {}))

    def reject(self, name: str) -> None:
        self._add({"id": name, "action": "rejected", "time": "", "sample": self._sample(name)})

    def restore(self, name: str, decisions: int) -> None:
        review = self._history[name][decisions - 1] if decisions else {"id": name, "action": "unreviewed", "sample": {}}
        draft = self._drafts.get(name, {})
        if review["action"] == "unreviewed" and is_sound(draft) and not draft.keys() >= {*_EDITED, "critic"}:
            raise InputError("The build has no labels of its own left for this sample. Reject it, or correct it.")
        self._add(review)

    def _sample(self, name: str) -> DraftSample:
        draft = self._current(name)
        return {key: draft[key] for key in ("image", "labelled_by", "ocr_text", *_EDITED) if key in draft}

    def _add(self, review: JSON) -> None:
        self.folder.add_review(review := review | {"time": datetime.now(UTC).isoformat(timespec="seconds")})
        self._history.setdefault(review["id"], []).append(review)
        self._stamps = self._files()
        if len(self._drafts) <= _WRITTEN_AT_ONCE:
            return self._export()
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_PAUSE_SECONDS, self._export)
        return self._timer.start()

    def _export(self) -> None:
        try:
            with self.folder.lock:
                export(self.folder)
        except (HarnessError, OSError) as error:
            log.warning("The decisions are saved, but not yet in the task: %s. Mend that, and review again.", error)

    def images(self, name: str) -> list[Image]:
        return list(map(copy, self._pages(self._current(name)["image"])))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._export()


def _facts(draft: DraftSample) -> Iterator[Fact]:
    """Each stage's result."""
    if caption := draft.get("caption"):
        yield Fact("Caption", caption, folded=False)
    for number, each in enumerate(draft.get("rounds", ()), 1):
        if problems := each.get("problems"):
            yield Fact(f"Objection to version {number}", problems, folded=each["verdict"] == "accepted")
        yield Fact(f"Version {number}: {each['verdict']}", each["text"])
    if text := draft.get("ocr_text"):
        yield Fact("OCR text", text)
    if origin := draft.get("schema_origin"):
        written = f"Written for {', '.join(origin.get('group', ()))}"
        yield Fact("The schema's origin", f"{origin['file']} ({origin['how']})" if origin.get("file") else written)
    if persona := draft.get("persona"):
        yield Fact("Who asks", f"{persona['occupation']}, {persona['age']}, {persona['locale']}; {draft['style']}")


def _checked(edit: Edit) -> dict[str, JSON]:
    schema = parsed(edit.setup["schema"], "The schema")
    if problem := compiled(schema).problem:
        raise InputError(f"The schema is unusable: {problem}")
    targets, given = checked_targets(edit.targets, schema), dict(edit.setup["labels"])
    labels = {path: given.get(path, "exact") for target in targets for path in leaves(target)}
    if not set(labels.values()) <= set(LABELS) or set(labels.values()) == {"ignore"}:
        raise InputError("Each field must be exact, fuzzy or ignore, and not all can be ignored.")
    return {"instruction": edit.setup["instruction"].strip(), "schema": schema, "targets": targets, "labels": labels}


def _plain(sample: dict[str, JSON]) -> str:
    """Neither the spelling of a number nor the order of keys is a change, except in the schema, which is shown."""
    value = json.loads(json.dumps(sample), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(value | {"schema": json.dumps(value["schema"])}, sort_keys=True)
