"""Read a cell's text whose parts have fonts of their own, since only some of it may be struck through."""

import io
import re
from typing import Any
from xml.etree.ElementTree import iterparse


class RichText(str):
    runs: list[tuple[str, bool | None]]
    """Each part says whether it is struck through. One with no font of its own has `None`, and takes its cell's."""

    def unstruck(self, *, cell_is_struck: bool) -> str:
        text, after_struck = "", False
        for run, own in self.runs:
            is_struck = cell_is_struck if own is None else own
            if not is_struck:
                text += run.lstrip(" ") if after_struck and text.endswith(" ") else run
            after_struck = is_struck
        return text


def text_of(node: Any) -> str:
    """Return the text in the XML of a shared or an inline string."""
    from openpyxl.cell.text import Text

    text = Text.from_tree(node) or Text()
    if not any(run.rPr for run in text.r):
        return str(text.content)
    rich = RichText(text.content)
    rich.runs = [(text.t or "", None), *((run.t or "", run.rPr and bool(run.rPr.strike)) for run in text.r)]
    return rich


def inline_texts(xml: bytes) -> dict[tuple[int, int], str]:
    """Return a sheet's inline strings by their row and column, if any of them is rich text."""
    from openpyxl.utils import coordinate_to_tuple

    found: dict[tuple[int, int], str] = {}
    if not re.search(rb"<(?:\w+:)?rPr\b", xml):
        return found
    row = 0
    for _, node in iterparse(io.BytesIO(xml)):
        if node.tag.endswith("}row"):
            row, column = int(float(node.get("r", row + 1))), 0
            for cell in node:
                column = coordinate_to_tuple(name)[1] if (name := cell.get("r")) else column + 1
                if (inline := cell.find("{*}is")) is not None:
                    found[row, column] = text_of(inline)
            node.clear()
    return found
