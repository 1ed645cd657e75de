"""The flags of `train`, which `commands.py` explains."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ExampleFlags:
    tasks: list[str]
    strategy: str | None
    limit: int | None
    seed: int


@dataclass(frozen=True)
class Flags(ExampleFlags):
    method: str
    model: str
    output: Path
    steps: int | None
    batch_size: int
    accumulate: int
    learning_rate: float | None
    lora_rank: int
    save_every: int
    generations: int = 1
    reward: dict[str, float] = field(default_factory=dict)
