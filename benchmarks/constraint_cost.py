"""The time of a constrained token over that of a free one, in the decoding loop of `transformers:`.

Two runs would differ in their lengths and in the machine's load. So one batch decodes under its constraints, and each
step's time is split into the constraints' part and the rest, which is all that a free step does.
"""

import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from local import parser, requests

from msop_harness.api import Request
from msop_transformers.constraint import Constraint, Constraints
from msop_transformers.engines import SchemaCompiler
from msop_transformers.loaded import Job, LoadedModel
from msop_transformers.settings import BackendSettings, Resolved
from msop_transformers.weights import Weights

spent: list[tuple[float, float]] = []
"""The start and the length of each call to a constraint."""


def timed(method: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: object) -> None:
        began = time.perf_counter()
        method(*arguments)
        spent.append((began, time.perf_counter() - began))

    return call


def measure(model: LoadedModel, engine: str, batch: list[Request], name: str) -> str:
    model.constraints = Constraints(engine, model.tokenizer, model.reasoning)
    grammar = model.constraints.ready(SchemaCompiler(engine, {"pretrained_model_name_or_path": name})(batch[0].schema))
    steps: list[float] = []
    spent.clear()
    with model.model.register_forward_hook(lambda *_: steps.append(time.perf_counter())):
        model.run([Job(request, grammar, lambda _: None) for request in batch], threading.Event())
    whole = sum(after - before for before, after in pairwise(steps))  # The prefill ends at the first mark.
    own = sum(seconds for began, seconds in spent if began < steps[-1])
    return (
        f"{engine}, batch of {len(batch)}: {whole / (whole - own):.3f} times (target: 1.05); "
        f"{1000 * own / (len(steps) - 1):.2f} ms of a step's {1000 * whole / (len(steps) - 1):.0f} ms"
    )


def main(folder: Path, flags: Namespace) -> None:
    Constraint.prepare_mask, Constraint.apply = timed(Constraint.prepare_mask), timed(Constraint.apply)
    weights = Resolved(Weights(flags.model, "main", is_folder=False), None, flags.image_size, {})
    model = LoadedModel(weights, BackendSettings(dtype=flags.dtype), flags.device)
    constrained = [request for request in requests(folder, flags) if request.schema]
    for engine in ("llguidance", "xgrammar", "outlines_core"):
        for size in (1, 8):
            print(measure(model, engine, constrained[:size], flags.model), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser(__doc__).parse_args())
