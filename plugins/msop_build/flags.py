"""The flags of `build`, which `commands.py` explains."""

from dataclasses import dataclass
from pathlib import Path

STAGES = ("images", "captions", "schemas", "intents", "targets")


@dataclass(frozen=True)
class Flags:
    images: Path
    schemas: Path | None
    model: str
    critic: str | None
    output: Path
    ocr: str
    embedder: str
    text_embedder: str
    candidates: int
    train: float
    similar: float
    seed: int
    limit: int | None
    until: str | None
    concurrency: int | None
    max_cost: float | None
