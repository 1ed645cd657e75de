"""Tell whether a table has a row for each line item of an image, and which columns belong to the items."""

from itertools import groupby

from msop_harness.data.sheets.cell_types import looks_numeric
from msop_harness.data.sheets.cells import Cell
from msop_harness.data.sources.sheet_rows import is_total

from .relations import Related

Cells = dict[str, list[Cell | None]]


def image_rows(related: Related, image: str, cells: Cells) -> list[list[int]]:
    """Group the rows by their image, if they are line items. A row that may be a mistake is left for `check`."""
    if not any(
        len(set(texts := part.texts[part.column(image) or image])) < len(texts) or "" in texts for part in related.parts
    ):
        return []
    texts = _filled_down(related.texts(image), cells)
    by_image: dict[str, list[int]] = {}
    for number, text in enumerate(texts):
        by_image.setdefault(text, []).append(number)
    groups = [rows for text, rows in by_image.items() if text]
    repeated = sum(len(rows) > 1 for rows in groups)
    if repeated != 1:
        return groups if repeated else []
    changing = changing_columns(cells, groups)
    is_correction = len(changing) == 1 and all(looks_numeric(cell) for cell in cells[changing[0]] if cell)
    together = len([text for text, _ in groupby(texts) if text]) == len(groups)
    return groups if together and not is_correction else []


def _filled_down(texts: list[str], cells: Cells) -> list[str]:
    """A row without an image goes on from the one above, if another column is also filled only beside an image."""
    blank = [row for row, text in enumerate(texts) if not text]
    heads = [name for name, values in cells.items() if list(map(bool, values)) == list(map(bool, texts))]
    if not heads or any(is_total(values[row] for values in cells.values()) for row in blank):
        return texts
    filled = list(texts)
    for row in blank:
        filled[row] = filled[row - 1] if row else ""
    return filled


def changing_columns(cells: Cells, groups: list[list[int]]) -> list[str]:
    """Return the columns from the first that changes among one image's rows to the last that does.

    A column between them may be the same by chance.
    """
    names = list(cells)
    found = [n for n, name in enumerate(names) if any(_changes([cells[name][row] for row in rows]) for rows in groups)]
    return names[found[0] : found[-1] + 1] if found else []


def _changes(cells: list[Cell | None]) -> bool:
    """What belongs to the whole image is the same on each of its rows, or stands on the first or last alone."""
    values = {cell.value for cell in cells if cell}
    return len(values) > 1 or (bool(values) and not cells[0] and not cells[-1])
