"""The length and the time of the default report on SO-Bench's layout at full size, with 6 models and 4 decodings.

The answers are simulated: `constrained` helps on shallow schemas and harms on deep ones. Give a folder to keep the run.
"""

import io
import json
import random
import sys
import tempfile
from pathlib import Path

from measure import HARNESS, ROOT, measured, variant
from PIL import Image

import msop_harness
from msop_harness.api import Capabilities, Response, Usage, hookimpl

sys.path.append(str(ROOT / "tests"))
from support.hosts import SO_BENCH_IMAGES, lay_out

MODELS = {"atlas-72b": 0.9, "atlas-7b": 0.8, "birch-pro": 0.89, "birch-mini": 0.76, "cedar-8b": 0.72, "dune-3b": 0.6}
TARGETS: list[tuple[int, dict]] = []


def nested(levels: int, draw: random.Random) -> tuple[dict, dict]:
    target = {f"field_{n}": f"value {draw.randrange(10**6)}" for n in range(draw.randint(1, 3))}
    properties = {name: {"type": "string"} for name in target}
    if levels > 1:
        properties["inner"], target["inner"] = nested(levels - 1, draw)
    return {"type": "object", "properties": properties, "required": list(properties)}, target


def write_data(folder: Path) -> None:
    draw = random.Random(0)
    Image.new("RGB", (16, 16)).save(buffer := io.BytesIO(), "JPEG")
    for number in range(1751):
        schema, target = nested(levels := draw.choice([1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8]), draw)
        image = f"{SO_BENCH_IMAGES[number % 10].partition('/')[0]}/{number}.jpg"
        label = {"image_url": f"data/{image}", "schema_json": schema, "user_intent": f"sample {number} ."}
        files = {f"labels/{number}.json": json.dumps(label | {"structured_output": target}).encode()}
        lay_out(folder / "so_bench", files | {image: variant(buffer.getvalue(), number)})
        TARGETS.append((levels, target))


def spoilt(target: dict, skill: float, draw: random.Random) -> dict:
    return {
        key: spoilt(value, skill, draw) if isinstance(value, dict) else value if draw.random() < skill else "unreadable"
        for key, value in target.items()
    }


class Simulated:
    capabilities = Capabilities(decodings=("free", "json", "tool", "constrained"), concurrency=64)

    def __init__(self, name: str = "") -> None:
        self.name = name

    @hookimpl
    def msop_backends(self):
        return {"sim": lambda spec, context: Simulated(spec.name)}

    async def generate(self, request):
        number = int(request.messages[-1].text.rpartition("sample ")[2].split()[0])
        (levels, target), own = TARGETS[number], random.Random(f"{number} {self.name} {request.decoding}")
        draw = own if own.random() < 0.3 else random.Random(f"{number} {self.name}")
        skill = MODELS[self.name] - (0.1 if request.decoding == "constrained" and levels > 4 else 0)
        text = json.dumps(spoilt(target, skill, draw))
        if own.random() < {"free": 0.08, "json": 0.07, "tool": 0.04}.get(request.decoding, 0):
            text = text[:-1]
        return Response(text, usage=Usage(input_tokens=900, output_tokens=len(text) // 3), seconds=own.uniform(1, 3))


def main(folder: Path) -> None:
    if not (folder / "run").exists():
        write_data(folder / "data")
        models = [
            f"sim:{name},name={name},price_input={10 * skill - 5:.1f},price_output=4" for name, skill in MODELS.items()
        ]
        msop_harness.run(
            "so_bench", models, decoding="free,json,tool,constrained", plugins=[Simulated()], progress=False,
            data_dir=folder / "data", cache_dir=folder / "cache", output=folder / "run",
        )  # fmt: skip
    cost = min((measured(folder, *HARNESS, "report", "run") for _ in range(3)), key=lambda each: each.cpu_seconds)
    print(cost.output)
    print(f"{len(cost.output.splitlines())} lines (target: at most 80); {cost}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
