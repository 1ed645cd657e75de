"""Hold one row of a batch to its grammar, through an Outlines logits processor of its own."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch

from msop_harness.api import Unsupported

from .engines import Engine, Grammar, outlines_backend

_BLANKS_AFTER_REASONING = 2
_XGRAMMAR_CACHE_BYTES = 1 << 30


@dataclass(frozen=True)
class Reasoning:
    """The marks around a model's reasoning."""

    start: str = "<think>"
    end: str = "</think>"

    def is_open(self, prompt: str) -> bool:
        """Whether the chat template has already begun the reasoning."""
        return prompt.rstrip().endswith(self.start)


class Constraints:
    """Makes constraints for one tokenizer."""

    def __init__(self, engine: Engine, tokenizer: Any, reasoning: Reasoning) -> None:
        self.engine = engine
        self.tokenizer = tokenizer
        self.reasoning = reasoning
        self.size = len(tokenizer.get_vocab())
        self.start_token: int | None = tokenizer.get_vocab().get(reasoning.start)
        self._backend = None if engine == "outlines_core" else outlines_backend(engine, tokenizer)

    def fresh(self, grammar: Grammar, prompt: str) -> "Constraint":
        # A template that has already closed the reasoning has switched it off.
        may_reason = not prompt.rstrip().endswith(self.reasoning.end)
        return Constraint(self, self._processor(grammar), self.reasoning.is_open(prompt), may_reason)

    def _processor(self, grammar: Grammar) -> Any:
        if self._backend is None:
            from outlines.backends.outlines_core import OutlinesCoreLogitsProcessor

            return OutlinesCoreLogitsProcessor(grammar.index, "torch")
        if self.engine == "llguidance":
            return self._backend.get_json_schema_logits_processor(grammar.source)
        if self._backend.grammar_compiler.get_cache_size_bytes() > _XGRAMMAR_CACHE_BYTES:
            self._backend.grammar_compiler.clear_cache()
        return self._backend.get_cfg_logits_processor(grammar.source)


class Constraint:
    def __init__(self, maker: Constraints, processor: Any, reasoning: bool, may_reason: bool) -> None:
        self._maker = maker
        self._processor = processor
        self._reasoning = reasoning
        self._may_reason = may_reason and maker.start_token is not None
        self._blanks = 0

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
        return self._mask(tokens[-1] if tokens else 0, logits)

    def _mask(self, last: int, logits: torch.Tensor) -> None:
        size = self._maker.size  # A model may have more logits than its tokenizer has tokens, or fewer.
        mask = torch.zeros(1, size)
        try:
            # The engines' kernels would call torch.compile, which takes many seconds and needs a C++ compiler.
            with torch.compiler.set_stance("force_eager"), warnings.catch_warnings(action="ignore"):
                self._processor(torch.tensor([[last]]), mask)
        except (RuntimeError, ValueError) as error:
            raise Unsupported(f"{self._maker.engine} failed while decoding: {error}") from None
        for matcher in getattr(self._processor, "ll_matchers", ()):  # Outlines only warns of these.
            if matcher.is_error():
                raise Unsupported(f"llguidance failed while decoding: {' '.join(matcher.get_error().split())[:300]}")
        logits[:size] += mask[0, : len(logits)].to(logits.device)
        logits[size:] = -torch.inf
        if logits.max() == -torch.inf:
            raise Unsupported(f"{self._maker.engine} allows no token here: the schema cannot be satisfied")


def _force_favourite(logits: torch.Tensor) -> None:
    favourite = int(logits.argmax())
    logits.fill_(-torch.inf)[favourite] = 0
