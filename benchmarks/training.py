"""SFT and then RLVR on rendered offers, scored on unseen ones. It fails unless both do what they should."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import HARNESS, ROOT

import msop_harness

sys.path.append(str(ROOT / "tasks/demo"))
from render import offer, schema_of

SYLLABLES = "ba lo mi ren tal vo ku sun del ori fen gar nis pel thu".split()
PRODUCTS = ("Ground coffee", "Peanut butter", "Oat flakes", "Green tea", "Brown rice", "Dark honey", "Sea salt")


def write_task(folder: Path, sizes: dict[str, int]) -> Path:
    draw = random.Random(0)
    brands = iter(draw.sample([f"{a}{b}{c}".title() for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES], 3000))
    for key, size in sizes.items():
        with (folder / f"{key}.jsonl").open("w") as file:
            for number in range(size):
                price = draw.randrange(49, 999)
                prices = price / 100, (price + draw.randrange(20, 300)) / 100
                image, instruction, target = offer(
                    next(brands), draw.choice(PRODUCTS), 25 * draw.randint(2, 39), *prices
                )
                image.save(folder / (name := f"{key}-{number}.png"))
                file.write(json.dumps({"id": name, "image": name, "instruction": instruction, "target": target}) + "\n")
    task = {"task": "offers", "schema": schema_of(target), "generation": {"max_tokens": 80}}
    (path := folder / "task.yaml").write_text(json.dumps(task | {key: {"path": f"{key}.jsonl"} for key in sizes}))
    return path


def train(*arguments: object) -> None:
    began = time.monotonic()
    subprocess.run([*HARNESS, "train", *map(str, arguments)], check=True)
    print(f"train {arguments[0]}: {time.monotonic() - began:.0f} s", flush=True)


def main(folder: Path, flags: argparse.Namespace) -> None:
    from safetensors.torch import load_file

    task = write_task(folder, {"dataset": flags.unseen, "train": 2 * flags.sft_steps})
    sft, rlvr = folder / "sft", folder / "rlvr"
    train(
        "sft", "--tasks", task, "--model", flags.model, "--steps", flags.sft_steps, "--batch-size", 2, "--output", sft
    )
    steps = ("--steps", flags.rlvr_steps, "--generations", 4, "--seed", 1)
    train("rlvr", "--tasks", task, "--model", f"transformers:{sft}", *steps, "--output", rlvr)
    log = [json.loads(line) for line in (rlvr / "checkpoints/log.jsonl").read_text().splitlines()]
    varied = sum(entry.get("frac_reward_zero_std", 1) < 1 for entry in log)
    before, after = (load_file(each / "model.safetensors") for each in (sft, rlvr))
    changed = sum(not before[name].equal(after[name]) for name in before)
    print(f"RLVR's mean rewards: {[round(entry['reward'], 2) for entry in log if 'reward' in entry]}")
    print(f"rewards varied within {varied} of {flags.rlvr_steps} steps; {changed} of {len(before)} tensors changed")
    models = [f"{flags.model},name=base", f"transformers:{sft},name=sft", f"transformers:{rlvr},name=sft+rlvr"]
    print(results := msop_harness.run(task, models, output=folder / "run"))
    gains = {
        each["metric"]: each["low"] for each in results.document["comparisons"] if (each["a"], each["b"]) == (0, 1)
    }
    sys.exit(0 if varied and changed and gains["schema_valid"] > 0 and gains["field_match"] > 0 else "A check failed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="transformers:HuggingFaceTB/SmolVLM-256M-Instruct,image_size=512")
    parser.add_argument("--sft-steps", type=int, default=30)
    parser.add_argument("--rlvr-steps", type=int, default=10)
    parser.add_argument("--unseen", type=int, default=32)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work there, and keep the models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (place := (options.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        main(place, options)
