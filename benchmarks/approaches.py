"""OCR on the receipts, and retrieval on the grocery photos, with real weights."""

import argparse
import json
import tempfile
from pathlib import Path

from measure import ROOT

import msop_harness


def write_task(folder: Path, data: Path, parts: dict[str, list[dict]]) -> Path:
    task = {"task": data.name, "schema": str(data / "schema.json"), "generation": {"max_tokens": 256}}
    for key, rows in parts.items():
        (folder / f"{key}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        task[key] = {"path": f"{key}.jsonl", "images": str(data)}
    (path := folder / "task.yaml").write_text(json.dumps(task))
    return path


def main(folder: Path, flags: argparse.Namespace) -> None:
    data = (flags.data / {"ocr": "receipts", "rag": "natural"}[flags.approach]).resolve()
    rows = [json.loads(line) for line in (data / "samples.jsonl").read_text().splitlines()]
    if flags.approach == "ocr":
        parts, strategies = {"dataset": rows}, ["zero_shot", "ocr", "ocr,image=true"]
    else:  # Each product has three photos in a row. The last is tested.
        rows = [row | {"category": row["target"]["product"]} for row in rows]
        parts = {"dataset": rows[2::3], "train": [row for number, row in enumerate(rows) if number % 3 < 2]}
        strategies = ["zero_shot", "rag"]
    task = write_task(folder, data, parts)
    print(msop_harness.run(task, flags.model, decoding=flags.decoding, strategies=strategies, output=flags.output))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("approach", choices=("ocr", "rag"))
    parser.add_argument("--model", default="transformers:smolvlm")
    parser.add_argument("--decoding", default="constrained")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/real")
    parser.add_argument("--output", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
