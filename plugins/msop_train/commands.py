"""The flags of `train`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from msop_harness.api import Context


def sft(parser: ArgumentParser) -> None:
    """Fine-tune a model on tasks' `train` data, with the loss on the answer."""
    _add_training(parser, "sft", batch_size=4)


def rlvr(parser: ArgumentParser) -> None:
    """Train a model with GRPO, rewarded by the tasks' own metrics."""
    _add_training(parser, "rlvr", batch_size=1)
    add = parser.add_argument
    add("--generations", type=_at_least(2), default=8, metavar="N", help="answers drawn for each sample (default: 8)")
    add(
        "--reward", type=_weights, default="schema_valid=0.3,field_match=0.7", metavar="FIGURE=WEIGHT[,...]",
        help="default: %(default)s",
    )  # fmt: skip


def export(parser: ArgumentParser) -> None:
    """Write the examples of `train sft` as OpenAI's fine-tuning JSONL."""
    _add_examples(parser)
    parser.add_argument("--image-size", type=_at_least(1), metavar="PIXELS", help="shrink images to this longest edge")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE.jsonl")
    parser.set_defaults(handler=_export)


def _add_examples(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tasks", required=True, type=_names, action="extend", metavar="NAME|FILE.yaml[,...]", help="with `train`")
    add("--strategy", metavar="NAME[,key=value...]", help="as in `run` (default: each task's own)")
    add("--limit", type=_at_least(1), metavar="N", help="a random N of each task's train samples")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="of the subset and the training (default: 0)")


def _add_training(parser: ArgumentParser, method: str, batch_size: int) -> None:
    _add_examples(parser)
    add = parser.add_argument
    add("--model", required=True, metavar="transformers:NAME[,key=value...]", help="a base model, or an earlier result")
    add("--output", required=True, type=Path, metavar="DIR", help="the same command continues there")
    add("--steps", type=_at_least(1), metavar="N", help="default: one pass over the samples")
    add(
        "--batch-size", type=_at_least(1), default=batch_size, metavar="N",
        help="samples at once on each device (default: %(default)s)",
    )  # fmt: skip
    add("--accumulate", type=_at_least(1), default=1, metavar="N", help="batches in a step (default: 1)")
    add("--learning-rate", type=_rate, metavar="RATE", help="docs/training.md has the defaults")
    add("--lora-rank", type=_at_least(0), default=16, metavar="N", help="0 trains all weights (default: 16)")
    add("--save-every", type=_at_least(1), default=100, metavar="N", help="steps between checkpoints (default: 100)")
    parser.set_defaults(handler=_train, method=method)


def _train(arguments: Namespace, context: Context) -> int:
    from .plan import train

    print(train(arguments, context))
    return 0


def _export(arguments: Namespace, context: Context) -> int:
    from .examples import gather, load_tasks
    from .export import write

    print(write(gather(load_tasks(arguments, context), arguments), arguments.output, arguments.image_size))
    return 0


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _at_least(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**32:
            raise ArgumentTypeError(f"write a whole number, {least} or more")
        return int(text)

    return read


def _rate(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError("write a number between 0 and 1, such as 1e-4")


def _weights(text: str) -> dict[str, float]:
    try:
        weights = {name.strip(): float(weight) for name, weight in (pair.split("=") for pair in text.split(","))}
        if all(map(math.isfinite, weights.values())) and any(weights.values()):
            return weights
    except ValueError:
        pass
    raise ArgumentTypeError("write FIGURE=WEIGHT, not all 0, such as schema_valid=0.5,field_match=0.5")
