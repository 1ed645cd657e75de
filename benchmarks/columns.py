"""How the cost of `init` and `check` grows with a sheet's columns. Ten times as many may cost 12 times as much."""

import argparse
import csv
import io
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import openpyxl
from PIL import Image

from msop_harness.cli import main


def seconds(columns: int, rows: int, suffix: str) -> list[float]:
    """Return each command's CPU time. Half of the columns are numbers, and a second table is searched for a list."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table = [["File", *(f"Field {n}" for n in range(columns))]]
        for row in range(rows):
            Image.new("RGB", (8, 8), (row % 256, row // 256, 0)).save(folder / f"scan-{row}.png")
            table.append([f"scan-{row}.png", *(row + n / 8 if n % 2 else f"text {row} {n}" for n in range(columns))])
        lines = [["File", *(f"Part {n}" for n in range(columns))], *[["scan-0.png", *"x" * columns]] * 2]
        for name, cells in (("answers", table), ("lines", lines)):
            write(folder / f"{name}{suffix}", cells)
        taken = []
        for command in (["init", scratch], ["check", "--tasks", str(folder / "task.yaml")]):
            began = time.process_time()
            with redirect_stdout(said := io.StringIO()):
                assert main(command) == 0, said.getvalue()
            taken.append(time.process_time() - began)
        return taken


def write(path: Path, rows: list[list]) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--columns", type=int, nargs="+", default=[40, 400, 4000])
    flags = parser.parse_args()
    for suffix in (".csv", ".xlsx"):
        seconds(4, 4, suffix)  # Pays for the imports.
        before = None
        for columns in flags.columns:
            taken = list(map(min, *(seconds(columns, flags.rows, suffix) for _ in range(3))))
            growth = (
                [f" ({now / then:.1f} times)" for now, then in zip(taken, before, strict=True)] if before else ["", ""]
            )
            print(f"{suffix}, {columns:,} columns: init {taken[0]:.2f} s{growth[0]}, check {taken[1]:.2f} s{growth[1]}")
            before = taken
