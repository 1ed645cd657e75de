"""How much an engine takes on this machine: requests at once, and tokens in each."""

from dataclasses import dataclass

from msop_harness.api import SampleFailed

MOST_SEQUENCES = 1024
"""vLLM decodes so many at once on the largest GPUs, unless `max_num_seqs` is given."""


def in_flight(sequences: int, engines: int) -> int:
    """Return enough requests to fill each engine's batch, with some ready to replace those that end."""
    return (sequences + min(sequences, 128)) * engines


@dataclass(frozen=True)
class ContextLength:
    asked: int
    """This is the user's `max_model_len`, or else the model's own."""
    fitted: int
    """This is the length that the engine has, which is less if memory was short."""

    def require(self, tokens: int) -> None:
        """Fail a request that needs so many tokens, if a machine with more memory would have had room for them."""
        if self.fitted < tokens <= self.asked:
            raise SampleFailed(
                f"this machine's memory holds a context of {self.fitted:,} tokens, not the model's {self.asked:,}, and "
                f"the request needs more. Give vLLM more memory, or set max_model_len={self.fitted} to count it a miss."
            )
