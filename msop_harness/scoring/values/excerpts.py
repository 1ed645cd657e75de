"""The rule `excerpt`: the answer is one or more whole parts of the target, as a title is of a reference."""

import re
import unicodedata
from typing import NamedTuple

_LEAST_CHARACTERS = 5
"""A shorter part may be an initial, a year or `et al`."""
_BREAK = re.compile(r"""([.,;:?!()\[\]"“”„«»*—]|\s[-–'‘]|['’]\s)""")


class Parts(NamedTuple):
    """A text's letters and digits, and the places among them at which punctuation lets a part start or end."""

    letters: str
    starts: list[int]
    ends: set[int]

    def has(self, excerpt: str) -> bool:
        """`excerpt` is what `letters_of` gives."""
        if excerpt not in self.letters or len(excerpt) < _LEAST_CHARACTERS or excerpt.isdecimal():
            return False
        return any(self.letters.startswith(excerpt, at) and at + len(excerpt) in self.ends for at in self.starts)


def letters_of(text: str) -> str:
    """Drop case, accents, spaces and hyphens, which a PDF's text often has wrong."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def parts_of(text: str) -> Parts:
    letters, starts, ends = "", [], set()
    pieces = _BREAK.split(text)
    for part, mark in zip(pieces[::2], [*pieces[1::2], "."], strict=True):
        starts.append(len(letters))
        letters += letters_of(part)
        if mark != ":":  # A title goes on after a colon.
            ends.add(len(letters))
    return Parts(letters, starts, ends)
