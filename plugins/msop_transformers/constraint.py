"""Hold one sequence of a batch to its grammar, with a logits processor of Outlines' for it alone."""

import copy
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import torch

from msop_harness.api import Unsupported

from .engines import ANY_JSON, Engine, Grammar, outlines_backend

_BLANKS_AFTER_REASONING = 2


@dataclass(frozen=True)
class Reasoning:
    """These marks stand around a model's reasoning."""

    start: str = "<think>"
    end: str = "</think>"

    def is_open(self, prompt: str) -> bool:
        """Whether the chat template has already begun the reasoning."""
        return prompt.rstrip().endswith(self.start)


class Constraints:
    """This makes the constraints for one tokenizer."""

    def __init__(self, engine: Engine, tokenizer: Any, reasoning: Reasoning) -> None:
        self.engine = engine
        self.tokenizer = tokenizer
        self.reasoning = reasoning
        self.size = len(tokenizer.get_vocab())
        self.start_token: int | None = tokenizer.get_vocab().get(reasoning.start)
        self._backend = None if engine == "outlines_core" else outlines_backend(engine, tokenizer)

    def ready(self, grammar: Grammar) -> Grammar:
        """Return the grammar with its logits processor.

        The child process has shown that compiling ends, but cannot send its result.
        """
        if self._backend is None:
            from outlines.backends.outlines_core import OutlinesCoreLogitsProcessor

            import_module("outlines_core.kernels.torch")  # It takes seconds, which the first answer would be charged.
            return replace(grammar, compiled=OutlinesCoreLogitsProcessor(grammar.compiled, "torch"))
        if self.engine == "llguidance":
            self._backend.tensor_library_name = "numpy"  # Its torch kernel is slower, unless it is compiled.
            if grammar.source == ANY_JSON:
                return replace(grammar, compiled=self._backend.get_cfg_logits_processor(grammar.source))
            return replace(grammar, compiled=self._backend.get_json_schema_logits_processor(grammar.source))
        processor = self._backend.get_cfg_logits_processor(grammar.source)
        self._backend.grammar_compiler.clear_cache()
        return replace(grammar, compiled=processor)

    def fresh(self, grammar: Grammar, prompt: str) -> "Constraint":
        """Return a new constraint for one sequence. `grammar` has been through `ready`."""
        # A template that has already closed the reasoning has switched it off.
        may_reason = not prompt.rstrip().endswith(self.reasoning.end)
        return Constraint(self, copy.copy(grammar.compiled), self.reasoning.is_open(prompt), may_reason)


class Constraint:
    def __init__(self, maker: Constraints, processor: Any, reasoning: bool, may_reason: bool) -> None:
        self._maker = maker
        self._processor = processor
        self._reasoning = reasoning
        self._may_reason = may_reason and maker.start_token is not None
        self._blanks = 0
        self._forbidden = np.ones(maker.size, dtype=bool)
        self._masked_for: int | None = None
        """The sequence had so many tokens when `_forbidden` was last filled."""
        self._fault: str | None = None

    def prepare_mask(self, tokens: list[int]) -> None:
        """Work out the next mask now, while a GPU is still busy with the logits."""
        if self._masked_for is not None:
            self._fill(tokens)

    def apply(self, tokens: list[int], logits: torch.Tensor) -> None:
        """Mask `logits` in place, given the tokens so far. Call it once for each token."""
        maker = self._maker
        if not tokens and self._may_reason and not self._reasoning and int(logits.argmax()) == maker.start_token:
            self._reasoning = True
            return _force_favourite(logits)
        if self._reasoning:
            if maker.reasoning.end not in maker.tokenizer.decode(tokens[-len(maker.reasoning.end) :]):
                return None
            self._reasoning, self._blanks = False, _BLANKS_AFTER_REASONING
        if self._blanks and maker.tokenizer.decode([int(logits.argmax())]).isspace():
            self._blanks -= 1
            return _force_favourite(logits)
        self._blanks = 0
        return self._mask(tokens, logits)

    def _fill(self, tokens: list[int]) -> None:
        """The processor masks zeros on the CPU, so that it need not wait for the logits."""
        if self._masked_for == len(tokens):
            return
        self._masked_for = len(tokens)
        arrays: Any = np if self._processor.tensor_library_name == "numpy" else torch
        zeros = arrays.zeros(self._maker.size, dtype=arrays.float32)
        try:
            with torch.compiler.set_stance("force_eager"):  # Compiling its kernel takes 20 s, and a C++ compiler.
                self._forbidden = np.asarray(self._processor(arrays.asarray(tokens[-1:]), zeros)) < 0
        except (RuntimeError, ValueError) as error:
            self._fault = str(error)
        # After a fault, llguidance's processor allows only the end token, as if the answer were whole.
        if self._maker.engine == "llguidance":
            self._fault = self._fault or " ".join(self._processor.ll_matchers[0].get_error().split())[:300]

    def _mask(self, tokens: list[int], logits: torch.Tensor) -> None:
        self._fill(tokens)
        if self._fault:
            raise Unsupported(f"{self._maker.engine} failed while decoding: {self._fault}")
        forbidden = self._forbidden[: len(logits)]  # A model may have more logits than there are tokens, or fewer.
        if forbidden.all():
            raise Unsupported(f"{self._maker.engine} allows no token here: the schema cannot be satisfied")
        logits[: len(forbidden)].masked_fill_(torch.from_numpy(forbidden).to(logits.device), -torch.inf)
        logits[len(forbidden) :] = -torch.inf


def _force_favourite(logits: torch.Tensor) -> None:
    favourite = int(logits.argmax())
    logits.fill_(-torch.inf)
    logits[favourite] = 0
