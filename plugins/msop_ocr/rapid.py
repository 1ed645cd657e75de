"""RapidOCR, with its boxes put into lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from typing import Any

from msop_harness.api import JSON, Image, SampleFailed, Spec, require_extra


@dataclass(frozen=True)
class Settings:
    config: str | None = None
    params: dict[str, JSON] = field(default_factory=dict)


class Rapid:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.settings = spec.read(Settings)
        require_extra("ocr", "rapidocr", "onnxruntime")
        if self.settings.config and not spec.path("config").is_file():
            raise spec.error(f"there is no file {spec.path('config')}. `rapidocr config` writes one.")
        config = spec.path("config").read_text("utf-8") if self.settings.config else None
        self.identity = {"version": metadata.version("rapidocr"), "config": config, "params": self.settings.params}

    @cached_property
    def _engine(self) -> Any:
        import onnxruntime
        from rapidocr import RapidOCR

        onnxruntime.disable_telemetry_events()
        config = str(self.spec.path("config")) if self.settings.config else None
        try:
            return RapidOCR(config, {"Global.log_level": "error"} | self.settings.params)
        except Exception as error:  # Its settings are checked by several libraries, each with errors of its own.
            raise self.spec.error(f"RapidOCR did not start ({error}). Correct config or params.") from None

    def read(self, image: Image) -> str:
        engine, picture = self._engine, image.open()
        try:
            found = engine(picture)
        except Exception as error:
            raise SampleFailed(f"{image.name}: RapidOCR failed on it ({type(error).__name__}: {error}).") from None
        return in_lines(found.boxes.tolist(), found.txts) if getattr(found, "txts", None) else ""


def in_lines(boxes: Sequence[Sequence[Sequence[float]]], texts: Sequence[str]) -> str:
    """Join the texts top to bottom and left to right. A box whose middle is within a line's first box joins it."""
    spans = [(min(y for _, y in box), max(y for _, y in box), min(x for x, _ in box)) for box in boxes]
    lines: list[list[tuple[float, str]]] = []
    end = float("-inf")
    for (top, bottom, left), text in sorted(zip(spans, texts, strict=True), key=lambda pair: sum(pair[0][:2])):
        if (top + bottom) / 2 > end:
            lines.append([])
            end = bottom
        lines[-1].append((left, text))
    return "\n".join(" ".join(text for _, text in sorted(line)) for line in lines)
