"""Read several run folders as one. The parts of a row, such as its shards, become one row."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from msop_harness.api import JSON, InputError

from . import folder as files
from .answers import Answers
from .draft import Draft
from .folder import Row
from .naming import name_apart, row_key
from .results import Results
from .summary import Analyses, summarise


class Joined:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list({folder.resolve(): folder for folder in folders}.values())
        if not self.folders:
            raise InputError("No run folder was given.")
        parts: dict[str, list[tuple[Path, int, Row]]] = {}
        for folder in self.folders:
            own = (row for row in files.read_results(folder)["results"] if "members" not in row)
            taken: set[str] = set()
            for index, row in enumerate(own):
                # Two rows of one folder can differ only in what changes no answer, such as the batch size.
                key = f"{row_key(row)} {index}" if row_key(row) in taken else row_key(row)
                taken.add(key)
                parts.setdefault(key, []).append((folder, index, row))
        tasks = list(dict.fromkeys(group[0][2]["task"] for group in parts.values()))
        self._parts = sorted(parts.values(), key=lambda group: tasks.index(group[0][2]["task"]))
        self._numbers = {(folder, i): number for number, group in enumerate(self._parts) for folder, i, _ in group}
        self.rows = [_merged([row for _, _, row in group]) for group in self._parts]
        name_apart(self.rows)

    def results(self, analyses: Analyses) -> Results:
        answers = [Answers(row) for row in self.rows]
        for number, line, _ in self._lines():
            answers[number].add(line, analyses.by)
        return Results(summarise(answers, analyses), self.folders[0] if len(self.folders) == 1 else None)

    def write(self, output: Path, analyses: Analyses) -> Results:
        pictures = {path.stem: path for folder in self.folders for path in (folder / files.THUMBNAILS).glob("*.jpg")}
        images: dict[tuple[str, str], set[str]] = {}
        with Draft(output, self.rows, analyses) as draft:
            for number, line, raw in self._lines():
                draft.add(number, line["position"], line["repeat"], line, raw)
                examples = (each["images"] for each in line.get("retrieved", {}).get("neighbours", ()))
                if pictured := pictures.keys() & chain(line["images"], *examples):
                    images.setdefault((line["task"], line["id"]), set()).update(pictured)
            for folder in self.folders:
                for kind in files.KEPT:
                    for kept, _ in files.read_lines(folder / f"{kind}.jsonl"):
                        draft.keep(kind, kept["value"], kept["digest"])

            def thumbnails(wanted: set[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
                return ((image, pictures[image].read_bytes()) for key in wanted for image in images.get(key, ()))

            return draft.publish(thumbnails, set(pictures))

    def _lines(self) -> Iterator[tuple[int, dict[str, JSON], bytes]]:
        """Each answer once, with its row's number. Where parts overlap, the first that did not fail counts."""
        seen: list[set[tuple[str, int]]] = [set() for _ in self.rows]
        overlaps, failed = [0] * len(self.rows), []
        for folder in self.folders:
            expected = {
                index: row["answers"] for group in self._parts for place, index, row in group if place == folder
            }
            for line, raw in files.read_lines(folder / files.SAMPLES):
                if not isinstance(line, dict) or line.get("row") not in expected:
                    raise _mismatch(folder)
                expected[line["row"]] -= 1
                number, key = self._numbers[folder, line["row"]], (line["id"], line["repeat"])
                if len(self._parts[number]) == 1 and not self.rows[number]["shards"]:
                    yield number, line, raw
                elif line["status"] == "failed":
                    failed.append((number, key, line, raw))
                elif key in seen[number]:
                    overlaps[number] += 1
                else:
                    seen[number].add(key)
                    yield number, line, raw
            if any(expected.values()):
                raise _mismatch(folder)
        for number, key, line, raw in failed:
            if key not in seen[number]:
                seen[number].add(key)
                yield number, line, raw
        for row, keys, overlap, group in zip(self.rows, seen, overlaps, self._parts, strict=True):
            if row["shards"]:
                row["missing"] = max(0, row["selection"]["samples"] - len({name for name, _ in keys}))
                row["shards"] = row["shards"] if row["missing"] else []
            if overlap:
                row["overlap"] = {"answers": overlap, "parts": [_part_name(folder, part) for folder, _, part in group]}


def _merged(parts: list[Row]) -> Row:
    sharded = [part for part in parts if part["shards"]]
    if any(part["selection"] != sharded[0]["selection"] for part in sharded):
        raise InputError(
            f"The shards of {parts[0]['task']} were run with different --limit, --seed or --ids. Run them alike."
        )
    shards = sorted({tuple(shard) for part in sharded for shard in part["shards"]})
    group = next((part["group"] for part in parts if part["group"]), None)
    return (sharded or parts)[0] | {"shards": [list(shard) for shard in shards], "group": group}


def _part_name(folder: Path, row: Row) -> str:
    return folder.name + "".join(f" (shard {index}/{count})" for index, count in row["shards"])


def _mismatch(folder: Path) -> InputError:
    return InputError(f"{folder}: {files.SAMPLES} and {files.RESULTS} disagree. Copy the whole folder, or run again.")
