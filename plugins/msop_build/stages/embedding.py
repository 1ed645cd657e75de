"""Embed images and texts, and store their vectors with the stages' results."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from msop_build.output.folder import Folder, StageResults, digest
from msop_harness.api import Embedder, Image

from .similarity import Vectors

_BATCH = 64


class Embeddings:
    def __init__(self, embedder: Embedder, folder: Folder) -> None:
        self.embedder = embedder
        self._identity = dict(embedder.identity)
        self._kept = StageResults(folder, "vectors")

    async def of_texts(self, texts: Sequence[str]) -> Vectors:
        return await self._vectors([digest(text) for text in texts], {digest(text): [text] for text in texts})

    async def of_images(self, files: Sequence[str], pages: Sequence[Sequence[Image]]) -> Vectors:
        """A file of several pages gets the mean of their vectors."""
        return await self._vectors(files, dict(zip(files, pages, strict=True)))

    async def _vectors(self, names: Sequence[str], items: Mapping[str, Sequence[Any]]) -> Vectors:
        lacking = [name for name in items if self._kept.get(name, self._identity) is None]
        for start in range(0, len(lacking), _BATCH):
            batch = lacking[start : start + _BATCH]
            rows = iter(_unit(self.embedder.embed([copy(part) for name in batch for part in items[name]])))
            for name in batch:
                mean = _unit(np.mean([next(rows) for _ in items[name]], axis=0))
                self._kept.put(name, self._identity, base64.b64encode(mean.astype("<f4").tobytes()).decode())
            await asyncio.sleep(0)  # Ctrl-C takes effect here.
        return np.array(
            [np.frombuffer(base64.b64decode(self._kept.get(name, self._identity)), "<f4") for name in names]
        )

    def close(self) -> None:
        getattr(self.embedder, "close", lambda: None)()


def _unit(vectors: Any) -> Vectors:
    array = np.asarray(vectors, dtype=np.float32)
    unit: Vectors = array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-12)
    return unit
