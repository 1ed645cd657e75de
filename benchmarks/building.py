"""`build` on the receipts with real weights, with and without the critic, scored against the public labels."""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from measure import HARNESS, ROOT

import msop_harness


def main(folder: Path, flags: argparse.Namespace) -> None:
    data = flags.data.resolve()
    public = {"task": "receipts", "dataset": {"path": str(data / "samples.jsonl")}, "schema": str(data / "schema.json")}
    (folder / "public.yaml").write_text(json.dumps(public))
    runs = []
    for name, critic in (("without", "none"), ("with", flags.critic or flags.model)):
        began, built = time.monotonic(), folder / f"{name}-critic"
        inputs = ("--images", data / "images", "--schemas", data / "schema.json", "--model", flags.model)
        subprocess.run([*HARNESS, "build", *inputs, "--critic", critic, "--output", built], check=True)
        subprocess.run([*HARNESS, "check", "--tasks", built / "task.yaml"], check=True)
        drafts = [json.loads(line) for line in (built / "stages/drafts.jsonl").read_bytes().splitlines()]
        ends = Counter((draft.get("critic", "dropped"), len(draft.get("rounds", ()))) for draft in drafts)
        print(f"{name} the critic: {time.monotonic() - began:.0f} s; (end, versions): {dict(ends)}", flush=True)
        # A dropped sample counts as wrong in every field.
        lines = [{"id": each["id"], "generation": each["targets"][0] if "targets" in each else ""} for each in drafts]
        (labels := folder / f"{name} the critic.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        runs.append(msop_harness.score(folder / "public.yaml", labels, output=folder / f"{name}-scored").folder)
    print(msop_harness.load_results(*runs))
    print(msop_harness.load_results(*runs, by="path"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="transformers:smolvlm,image_size=512,max_tokens=200")
    parser.add_argument("--critic")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/real/receipts")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work there, and keep the builds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (place := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        main(place, options)
