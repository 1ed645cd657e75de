"""What `tune_for_cpu` buys: a decoding step's time with torch's own `Linear.forward`, over its time with ours.

The two take turns, step by step, so that both meet the same load on the machine. The first line gives what a user
sees: the CPU time of a whole batch of the default size, with its images and prompts.
"""

import statistics
import tempfile
import threading
import time
from argparse import Namespace
from itertools import islice, pairwise
from pathlib import Path

import torch
from local import agreement, parser, requests

from msop_harness.api import Request
from msop_transformers.loaded import Job, LoadedModel
from msop_transformers.settings import BackendSettings, Resolved
from msop_transformers.weights import Weights


def measure(model: LoadedModel, ours: dict[torch.nn.Module, object], batch: list[Request]) -> str:
    marks: list[float] = []

    def take_turns(*_: object) -> None:
        marks.append(time.perf_counter())
        for layer, forward in ours.items():
            if len(marks) % 2:
                vars(layer)["forward"] = forward
            else:
                del vars(layer)["forward"]

    with model.model.register_forward_hook(take_turns):
        model.run([Job(request, None, lambda _: None) for request in batch], threading.Event())
    steps = [1000 * (after - before) for before, after in pairwise(marks)]
    tuned, plain = statistics.median(steps[::2]), statistics.median(steps[1::2])
    return f"batch of {len(batch)}: {plain / tuned:.2f} times as fast; a step takes {tuned:.0f} ms, not {plain:.0f} ms"


def whole_batch(model: LoadedModel, ours: dict[torch.nn.Module, object], batch: list[Request]) -> str:
    def run() -> tuple[float, list[str]]:
        began, responses = time.process_time(), []
        model.run([Job(request, None, responses.append) for request in batch], threading.Event())
        return time.process_time() - began, [response.text for response in responses]

    tuned, tuned_texts = run()
    for layer in ours:
        del vars(layer)["forward"]
    plain, plain_texts = run()
    for layer, forward in ours.items():
        vars(layer)["forward"] = forward
    times = f"{tuned:.0f} s of CPU time, not {plain:.0f} s"
    return f"a whole batch: {plain / tuned:.2f} times as fast; {times}; {agreement(tuned_texts, plain_texts)}"


def main(folder: Path, flags: Namespace) -> None:
    weights = Resolved(Weights(flags.model, "main", is_folder=False), None, flags.image_size, {})
    model = LoadedModel(weights, BackendSettings(dtype="float32"), "cpu")
    ours = {layer: vars(layer)["forward"] for layer in model.model.modules() if "forward" in vars(layer)}
    print(whole_batch(model, ours, list(islice(requests(folder, flags), 8))), flush=True)
    request = next(requests(folder, flags))  # Its copies end together, so the batch keeps its size.
    for size in (1, 2, 4, 8, 16, 32):
        print(measure(model, ours, [request] * size), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser(__doc__).parse_args())
