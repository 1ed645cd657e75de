"""The decoding loop. Rows with one prompt share its prefill, and a finished row leaves the batch."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from msop_harness.api import Generation, Unsupported

from .constraint import Constraint


@dataclass
class Row:
    prompt: int
    """Its prompt's place in the batch."""
    generation: Generation
    budget: int
    constraint: Constraint | None
    finish: Callable[["Row"], None]
    """Called as soon as the row has ended."""
    tokens: list[int] = field(default_factory=list)
    truncated: bool = False
    error: Unsupported | None = None
    seconds: float = 0.0
    _random: torch.Generator | None = None

    def choose(self, logits: torch.Tensor) -> int:
        if self.constraint:
            self.constraint.apply(self.tokens, logits)
        generation = self.generation
        if not generation.temperature:
            return int(logits.argmax())
        if self._random is None:  # One for each row, so that a seed gives the same answer in any batch.
            self._random = torch.Generator()
            self._random.manual_seed(self._random.seed() if generation.seed is None else generation.seed)
        shares = torch.softmax(logits / generation.temperature, dim=-1)
        if generation.top_p is not None:
            ordered, order = shares.sort(descending=True)
            shares[order[ordered.cumsum(0) - ordered >= generation.top_p]] = 0
        return int(torch.multinomial(shares.cpu(), 1, generator=self._random))


@dataclass(frozen=True)
class Loop:
    """A `custom_generate` for transformers, which prepares the inputs and the cache for each architecture."""

    rows: Sequence[Row]
    end_tokens: frozenset[int]
    decode: Callable[[list[int]], str]
    cancelled: threading.Event
    began: float = field(default_factory=time.monotonic)

    def __call__(
        self, model: Any, input_ids: torch.Tensor, logits_processor: Any, stopping_criteria: Any,
        generation_config: Any, **model_kwargs: Any,
    ) -> None:  # fmt: skip
        # `logits_processor` is left unused: it would impose the penalties of the model's own generation config.
        outputs = model._prefill(input_ids, generation_config, model_kwargs)
        clock = time.monotonic()
        for row in self.rows:  # Each row is charged its prompt in full, as if it had been asked alone.
            row.seconds = (clock - self.began) / len(input_ids)
        active = [(row, row.prompt) for row in self.rows]
        while not self.cancelled.is_set():
            model_kwargs = model._update_model_kwargs_for_generation(
                outputs, model_kwargs, is_encoder_decoder=model.config.is_encoder_decoder
            )
            for row, _ in active:
                if row.constraint:
                    row.constraint.foresee(row.tokens)
            logits = outputs.logits[:, -1]
            going = [self._step(row, logits[slot].to(torch.float32, copy=True)) for row, slot in active]
            previous, clock = clock, time.monotonic()
            for (row, _), goes_on in zip(active, going, strict=True):
                row.seconds += (clock - previous) / len(active)
                if not goes_on:
                    row.finish(row)
            active = [pair for pair, goes_on in zip(active, going, strict=True) if goes_on]
            if not active:
                return
            if (slots := [slot for _, slot in active]) != list(range(len(input_ids))):
                index = torch.tensor(slots, device=input_ids.device)
                model_kwargs = {
                    name: _select(name, value, index, len(input_ids)) for name, value in model_kwargs.items()
                }
                input_ids = input_ids[index]
                active = [(row, slot) for slot, (row, _) in enumerate(active)]
            input_ids = torch.cat([input_ids, input_ids.new_tensor([row.tokens[-1:] for row, _ in active])], dim=-1)
            outputs = model(**model.prepare_inputs_for_generation(input_ids, next_sequence_length=1, **model_kwargs))

    def _step(self, row: Row, logits: torch.Tensor) -> bool:
        """Add a token to the row, and say whether it goes on."""
        try:
            row.tokens.append(row.choose(logits))
        except Unsupported as error:
            row.error = error
            return False
        if row.tokens[-1] in self.end_tokens:
            return False
        if any(stop in self.decode(row.tokens[-len(stop.encode()) - 1 :]) for stop in row.generation.stop):
            return False
        row.truncated = len(row.tokens) >= row.budget
        return not row.truncated


def _select(name: str, value: Any, index: torch.Tensor, batch: int) -> Any:
    """The rows `index` of one of a model's inputs. Image inputs are past use by now, whatever their shape."""
    if hasattr(value, "reorder_cache"):
        value.reorder_cache(index)
    elif name == "encoder_outputs":
        return type(value)(**{key: _select(key, item, index, batch) for key, item in value.items()})
    elif isinstance(value, torch.Tensor) and name.endswith("position_ids") and not name.startswith(("image", "pixel")):
        return value.index_select(-2, index.to(value.device)) if value.shape[-2] == batch else value
    elif isinstance(value, torch.Tensor) and value.ndim and len(value) == batch and not name.startswith("pixel"):
        return value[index.to(value.device)]
    return value
