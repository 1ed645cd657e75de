"""The models' answers in run folders, and the labels that they put in doubt."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple

import msop_harness
from msop_harness.api import JSON, Image, InputError, SampleFailed, parse_answer, to_json


class Given(NamedTuple):
    label: str
    model: str
    """By the name in its identity, which is what reports warn about."""
    text: str
    target: JSON
    images: list[str | None]
    disagrees: bool


class Answers:
    def __init__(self, folders: Sequence[Path], task: str) -> None:
        self._given: dict[str, list[Given]] = {}
        self.suspects: dict[str, list[JSON]] = {}
        """By id, the likeliest first."""
        together = _with_suspects(folders)
        tasks = set()
        for folder in folders:
            document = together if together and not folders[1:] else msop_harness.load_results(folder).document
            rows = [row for row in document["results"] if not row.get("members")]
            held = list(dict.fromkeys(row["task"] for row in rows))
            if held[1:] and task not in held:
                raise InputError(f"--from {folder}: it holds the tasks {', '.join(held)}. Review one of those.")
            tasks.add(wanted := task if held[1:] else held[0])
            for name, given in _read(folder, rows, wanted):
                self._given.setdefault(name, []).append(given)
        for suspect in together.get("suspects") or ():
            if suspect["task"] in tasks:
                self.suspects.setdefault(suspect["id"], []).append(suspect)

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def doubts(self, name: str, targets: Sequence[JSON]) -> tuple[bool, bool]:
        """Whether any model disagrees, and whether several agree against it. Another target has other verdicts."""
        disputed = any(each.disagrees and each.target in targets for each in self._given.get(name, ()))
        return disputed, disputed and name in self.suspects

    def shown(self, name: str, images: Sequence[Image]) -> list[JSON]:
        """Without those that were given about another picture. A page's digest changes with `dpi` too."""
        found, digests = [], None
        with suppress(SampleFailed):
            digests = [copy(image).digest[:16] for image in images] if name in self else None
        for each in self._given.get(name, ()):
            if digests and any(each.images) and not set(each.images) & set(digests) and not images[0].page:
                continue
            answer = parse_answer(each.text)
            value = to_json(answer.value).decode() if answer.parsed else None
            found.append({"label": each.label, "model": each.model, "text": each.text[:100_000], "value": value})
        return found


def _with_suspects(folders: Sequence[Path]) -> JSON:
    """One model's answers make no suspects. A fault of the folder is found when it is read alone."""
    try:
        return msop_harness.load_results(*folders, suspects=True).document if folders else {}
    except InputError:
        return {}


def _read(folder: Path, rows: Sequence[JSON], task: str) -> Iterator[tuple[str, Given]]:
    """The first answer of each row to each sample."""
    varying = [key for key in ("strategy", "decoding") if len({row[key] for row in rows}) > 1]
    seen = set()
    with (folder / "samples.jsonl").open("rb") as file:
        for line in map(json.loads, filter(bytes.strip, file)):
            text, row = line.get("restored") or line["generation"], rows[line["row"]]
            if line["task"] != task or line["status"] == "failed" or not text or (line["row"], line["id"]) in seen:
                continue
            seen.add((line["row"], line["id"]))
            yield (
                line["id"],
                Given(
                    label=" ".join([row["model"], *(row[key] for key in varying)]),
                    model=row["model_identity"].get("name", row["model"]),
                    text=text,
                    target=line["target"],
                    images=line["images"],
                    disagrees=line["parsed"]
                    and any(each[0] not in ("match", "close") for each in line["fields"].values()),
                ),
            )
