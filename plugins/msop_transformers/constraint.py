"""Hold one row of a batch to its grammar."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from msop_harness.api import Unsupported

from .engines import Engine, Grammar, outlines_backend
from .matchers import Matcher, new_matcher

_BLANKS_AFTER_REASONING = 2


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

    def ready(self, grammar: Grammar) -> Grammar:
        """With its compiled form. The child process has shown that this ends, and cannot send the result."""
        if self._backend is None:
            return grammar
        if self.engine == "xgrammar":
            compiled = self._backend.get_cfg_logits_processor(grammar.source).compiled_grammar
            self._backend.grammar_compiler.clear_cache()
        else:
            from llguidance import LLMatcher

            processor = self._backend.get_json_schema_logits_processor(grammar.source)
            compiled = LLMatcher(processor.llg_tokenizer, processor.grammar, log_level=0)
        return replace(grammar, compiled=compiled)

    def fresh(self, grammar: Grammar, prompt: str) -> "Constraint":
        """`grammar` has been through `ready`."""
        # A template that has already closed the reasoning has switched it off.
        may_reason = not prompt.rstrip().endswith(self.reasoning.end)
        return Constraint(self, new_matcher(self.engine, grammar.compiled), self.reasoning.is_open(prompt), may_reason)


class Constraint:
    def __init__(self, maker: Constraints, matcher: Matcher, reasoning: bool, may_reason: bool) -> None:
        self._maker = maker
        self._matcher = matcher
        self._reasoning = reasoning
        self._may_reason = may_reason and maker.start_token is not None
        self._blanks = 0
        self._allowed = np.zeros(-(-maker.size // 32), dtype=np.int32)
        self._masked_for: int | None = None
        """How many tokens the row had when `_allowed` was last filled."""
        self._fault: str | None = None

    def foresee(self, tokens: list[int]) -> None:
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
        if self._masked_for != len(tokens):
            try:
                self._matcher.step(None if self._masked_for is None else tokens[-1], self._allowed)
            except (RuntimeError, ValueError) as error:
                self._fault = f"failed while decoding: {error}"
            self._masked_for = len(tokens)

    def _mask(self, tokens: list[int], logits: torch.Tensor) -> None:
        self._fill(tokens)
        # A model may have more logits than its tokenizer has tokens, or fewer.
        allowed = np.unpackbits(self._allowed.view(np.uint8), count=len(logits), bitorder="little").view(bool)
        allowed[self._maker.size :] = False
        if self._fault or not allowed.any():
            why = self._fault or "allows no token here: the schema cannot be satisfied"
            raise Unsupported(f"{self._maker.engine} {why}")
        logits.masked_fill_(torch.from_numpy(~allowed).to(logits.device), -torch.inf)


def _force_favourite(logits: torch.Tensor) -> None:
    favourite = int(logits.argmax())
    logits.fill_(-torch.inf)[favourite] = 0
