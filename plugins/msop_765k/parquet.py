"""Read the parquet files. Their column types are not published, so every cell is coerced."""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msop_harness.api import JSON, InputError

COLUMNS = (
    "label", "filename", "brand", "price", "regular_price", "relative_discount", "absolute_discount",
    "product_category", "GTINs", "product_weight", "different_types",
)  # fmt: skip


def read_table(path: Path) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(path).read(use_threads=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a parquet file ({error}). Delete it, and run `data prepare` again.") from None


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, JSON]]]:
    """Yield each row with its number from 1. A label's rows come together, so that its archive is read once."""
    table = read_table(path)
    if missing := [name for name in COLUMNS if name not in table.column_names]:
        raise InputError(f"{path}: it lacks the columns {missing}, and has {table.column_names}. Fetch it again.")
    members: dict[str | None, list[int]] = {}
    for index, label in enumerate(table["label"].to_pylist()):
        members.setdefault(text(label), []).append(index)
    order = [index for indices in members.values() for index in indices]
    table = table.select(COLUMNS).combine_chunks()
    for start in range(0, len(order), 1024):
        indices = order[start : start + 1024]
        yield from zip((index + 1 for index in indices), table.take(indices).to_pylist(), strict=True)


def target_of(row: dict[str, JSON]) -> dict[str, JSON]:
    """Put a row into the shape of the schema. A cell that should be a number and is none raises `ValueError`."""
    amount, _, unit = (text(row["product_weight"]) or "").partition(" ")
    discount = _number(row["relative_discount"])
    return {
        "brand": text(row["brand"]),
        "product_category": _listed(row["product_category"]),
        "price": _number(row["price"]),
        "regular_price": _number(row["regular_price"]),
        "relative_discount": None if discount is None else int(discount),
        "absolute_discount": _number(row["absolute_discount"]),
        "GTINs": _listed(row["GTINs"]),
        "weight_number": _number(amount),
        "weight_unit": unit.strip() or None,
        "different_types": text(row["different_types"]) or "no",
    }


def text(cell: JSON) -> str | None:
    if isinstance(cell, list):
        return ", ".join(filter(None, map(text, cell))) or None
    if isinstance(cell, float):
        return None if math.isnan(cell) else f"{cell:.15g}"
    return None if cell is None or str(cell).strip() in ("", "nan", "NaN", "None") else str(cell).strip()


def _number(cell: JSON) -> float | None:
    if (written := text(cell)) is None:
        return None
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written} is no amount")
    return float(f"{number:.7g}") if number != round(number, 6) else number  # 2.19 stored as a float32 is 2.1900001.


def _listed(cell: JSON) -> list[str]:
    return (written.split(", ")) if (written := text(cell)) else []


def read_ocr(path: Path) -> dict[tuple[str | None, str], str]:
    """Map each label and file name to its text. The columns are not published, and the label may be missing."""
    table = read_table(path)
    columns = [name for name in table.column_names if not name.startswith("__")]
    label = next((name for name in columns if name.lower() == "label"), None)
    file = next(
        (name for name in columns if re.fullmatch(r"file_?name|file|(image|img)(_?(name|path))?|path", name.lower())),
        None,
    )
    others = [name for name in columns if name not in (label, file)]
    texts = [name for name in others if re.search("ocr|text", name.lower())] or others
    if file is None or len(texts) != 1:
        raise InputError(
            f"{path}: expected the columns label, filename and one of text, and found {columns}. Rename them."
        )
    found = {}
    labels = table[label].to_pylist() if label else [None] * len(table)
    for own, name, cell in zip(labels, table[file].to_pylist(), table[texts[0]].to_pylist(), strict=True):
        image = PurePosixPath(str(name))
        key = text(own) or image.parent.name or None, image.name
        if key in found:
            raise InputError(
                f"{path}: several rows are for {image}. Its columns {columns} need a `label` that tells them apart."
            )
        found[key] = "\n".join(map(str, cell)) if isinstance(cell, list) else text(cell) or ""
    return found
