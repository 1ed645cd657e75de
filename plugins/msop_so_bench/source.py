"""The source `so_bench`, on the official data/ layout."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from msop_harness.api import JSON, Image, InputError, Sample, Source, Spec

from .evaluation_file import EvaluationFile, user_text
from .facts import DOMAIN_OF, DOMAINS, ESTIMATED_GB, RECORD, SAMPLES
from .labels import Label, has_labels, known_labels, parsed_if_text, read_labels
from .prompts import find_wording

log = logging.getLogger("msop_harness.so_bench")


@dataclass(frozen=True)
class Settings:
    domain: Literal["ui", "natural", "documents", "charts"] | None = None
    path: str | None = None
    prompt: Literal["auto", "official", "own"] = "auto"


def open_source(spec: Spec, default: Path) -> Source:
    settings = spec.read(Settings)
    path = spec.path("path") if settings.path else default
    if path.suffix != ".jsonl" and not path.is_file():
        return LabelFolder(path, settings)
    if settings.domain:
        raise spec.error(f"{path.name} names no domains. Use --tasks so_bench_jsonl --set dataset.path={path}")
    return EvaluationFile(path, default)


class LabelFolder:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.domains = [settings.domain] if settings.domain else list(DOMAINS)
        self.command = "msop-harness data prepare so_bench"
        if settings.domain:
            self.command += f" --domain {settings.domain}"
        if not has_labels(folder):
            raise self._absent("labels")
        self.wording = find_wording(folder, settings.prompt)
        self._ids: set[str] | None = None
        self._files = 0
        self._identified: set[str] = set()

    def _absent(self, what: str) -> InputError:
        size = sum(ESTIMATED_GB[domain] for domain in self.domains)
        return InputError(
            f"SO-Bench's {what} are not in {self.folder}. Fetch them with `{self.command}` (roughly {size} GB to "
            "download; it shows the exact size first), or name the folder that holds so_bench/ with --data-dir."
        )

    @property
    def provenance(self) -> dict[str, JSON]:
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
        except (OSError, ValueError):
            record = {}
        fetched = {name: record[name] for name in record if name == "labels" or DOMAIN_OF.get(name) in self.domains}
        return {"prompt": self.wording.recorded, "label_files": self._files, "fetched": fetched}

    def samples(self) -> Iterator[Sample | InputError]:
        """The first whole pass notes which files are this domain's, so that later ones read no others."""
        ids, files, skipped = set(), 0, 0
        for label in read_labels(self.folder, self._ids):
            if label is None:
                skipped += 1
                continue
            files += 1
            if isinstance(label, InputError):
                yield label
            elif DOMAIN_OF[label.source] in self.domains:
                ids.add(label.id)
                yield self._sample(label)
        if self._ids is None:
            self._ids, self._files = ids, files
            if files != SAMPLES or skipped:
                log.warning(
                    "%s has %d samples and %d other files; the release has %d.", self.folder, files, skipped, SAMPLES
                )

    def _sample(self, label: Label) -> Sample:
        values = label.values
        return Sample(
            id=label.id,
            targets=(values["structured_output"],),
            images=(Image.from_file(self.folder / label.image),),
            instruction=str(values["user_intent"]),
            schema=values["schema_json"],
            labels=known_labels(values.get("evaluation_labels")),
            metadata=label.other_keys | {"domain": DOMAIN_OF[label.source], "source": label.source},
            prompt=self.wording.prompt(values["schema_json"], str(values["user_intent"])),
            place=label.place,
        )

    def require(self, samples: Iterable[Sample], whole: bool) -> None:
        present = [Path(sample.images[0].name).is_file() for sample in samples]
        if present and not any(present):
            raise self._absent("images")
        if missing := present.count(False):
            log.warning(
                "%d of %d samples are missing their image, so the results will be incomplete. Run `%s`.",
                missing,
                len(present),
                self.command,
            )

    def identify(self, line: dict[str, JSON]) -> str | None:
        """A line of the official demo has ids of its own, so it is known by its schema, target and intent."""
        if "target_content" not in line or "target_schema" not in line:
            return str(line["id"])
        try:
            content = _content(parsed_if_text(line["target_schema"]), parsed_if_text(line["target_content"]))
        except ValueError:
            return None
        text = user_text(line)
        fitting = [name for name, intent in self._by_content.get(content, ()) if not text or intent.strip() in text]
        unused = [name for name in fitting if name not in self._identified] or fitting
        name = str(line["id"]) if str(line["id"]) in fitting else next(iter(unused), None)
        self._identified.add(name or "")
        return name

    @cached_property
    def _by_content(self) -> dict[bytes, list[tuple[str, str]]]:
        index: dict[bytes, list[tuple[str, str]]] = {}
        for sample in self.samples():
            if isinstance(sample, Sample):
                index.setdefault(_content(sample.schema, sample.targets[0]), []).append(
                    (sample.id, sample.instruction or "")
                )
        return index


def _content(schema: JSON, target: JSON) -> bytes:
    return hashlib.sha256(json.dumps([schema, target], sort_keys=True).encode()).digest()
