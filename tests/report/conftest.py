import json
import random

import pytest
from PIL import Image

import msop_harness
from msop_harness.app import showcase
from support.simulated import Simulated
from support.workspace import Outcome, write_lines

RATES = (0.02, 0.04, 0.1, 0.15, 0.25, 0.35, 0.5, 0.7)
LINE = {"type": "object", "properties": {"name": {"type": "string"}, "price": {"type": "number"}}}
BILL = {"type": "object", "properties": {"shop": {"type": "string"}, "lines": {"type": "array", "items": LINE}}}


def write_task(folder, name, metric):
    draw, rows = random.Random(name), []
    size = (120, 1500) if name == "bills" else (8, 8)
    for n in range(18):
        Image.frombytes("L", size, draw.randbytes(size[0] * size[1])).save(folder / f"{name}{n}.jpg")
        lines = [{"name": f"item {draw.randrange(10**6)}", "price": price} for price in range(1, 4 + n % 3)]
        rows.append({"id": f"s{n}", "image": f"{name}{n}.jpg", "target": {"shop": f"shop {n}", "lines": lines}})
    write_lines(folder / f"{name}.jsonl", rows)
    keys = {"task": name, "dataset": {"path": f"{name}.jsonl"}, "schema": BILL, "metrics": [metric]}
    (folder / f"{name}.yaml").write_text(json.dumps(keys))
    return msop_harness.load_task(folder / f"{name}.yaml")


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A run of 4 tasks, 8 models and 2 decodings, whose page holds 64 of the 72 samples. `m0` is best and dearest."""
    folder = tmp_path_factory.mktemp("study")
    metrics = {"bills": "extraction", "menus": "extraction", "orders": "extraction", "slips": "structure"}
    tasks = [write_task(folder, name, metric) for name, metric in metrics.items()]
    models = [f"simulated:{rate},name=m{n},price_input={8 - n},price_output=1" for n, rate in enumerate(RATES)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(showcase, "MAX_SAMPLES", 64)
        results = msop_harness.run(
            tasks, models, decoding="free,constrained", plugins=[Simulated(tasks)], output=folder / "run",
            cache_dir=folder / "cache", progress=False,
        )  # fmt: skip
    return Outcome(0, str(results), "", results.folder)
