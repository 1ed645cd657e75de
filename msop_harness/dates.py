"""Read a date as people write it."""

import re
from datetime import date

_MONTHS = "jan feb m(?:ar|är|rz) apr ma[yi] jun jul aug sep o[ck]t nov de[cz]".split()
_TIME = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|[+-]\d\d:?\d\d)?$", re.IGNORECASE)


def parse_date(text: str, order: str) -> date | None:
    """`order`, DMY or MDY, settles a date that has neither a month's name nor its year first. A time is dropped."""
    if len(text) > 60:
        return None
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _TIME.sub("", text.strip()).lower())
    numbers, words = re.findall("[0-9]+", text), re.findall(r"[^\W\d_]+", text)
    months = [str(n) for word in words for n, name in enumerate(_MONTHS, 1) if re.match(name, word)]
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if len(words) != len(months) or len(months) > 1 or len(numbers) + len(months) != 3:
        return None
    if len(numbers[0]) == 4:
        year, month, day = numbers[:1] + months + numbers[1:]
    elif months:
        day, month, year = numbers[0], months[0], numbers[1]
    else:
        day, month, year = numbers if order == "DMY" else (numbers[1], numbers[0], numbers[2])
    if len(year) not in (2, 4):
        return None
    try:
        return date(int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900), int(month), int(day))
    except (ValueError, OverflowError):
        return None
