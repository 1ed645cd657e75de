"""Read the file of `report --correlate`: a line for each model, and a column for each other benchmark."""

import csv
import math
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text


def read_benchmark_scores(path: Path) -> dict[str, dict[str, float]]:
    """Give each benchmark's score for each model."""
    lines = read_text(path).splitlines()
    first = next((line for line in lines if line.strip()), "")
    separator = max(",;\t", key=first.count)
    rows = [(n, row) for n, row in enumerate(csv.reader(lines, delimiter=separator), 1) if any(map(str.strip, row))]
    header = [name.strip() for name in rows[0][1]] if rows else []
    if len(header) < 2 or len(set(header)) < len(header):
        raise InputError(f"{path}: the first line must be a header of different names, such as model,MMMU,BFCL")
    benchmarks: dict[str, dict[str, float]] = {name: {} for name in header[1:]}
    seen = set()
    for number, (model, *cells) in rows[1:]:
        if len(cells) >= len(header) or model.strip() in seen:
            raise InputError(f"{path}, line {number}: give each model one line, and put a name with a comma in quotes.")
        seen.add(model.strip())
        for name, cell in zip(header[1:], cells, strict=False):
            if cell.strip():
                try:
                    score = float(cell.strip().removesuffix("%").replace(",", "." if separator == ";" else ","))
                except ValueError:
                    score = math.nan
                if not math.isfinite(score):
                    raise InputError(
                        f"{path}, line {number}, {name}: {cell!r} is no number. Leave an unknown score empty."
                    )
                benchmarks[name][model.strip()] = score
    return benchmarks
