"""Read a date as people write it."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

# English, German, French, Spanish, Italian, Portuguese and Dutch. A name may be cut after its third letter.
_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar feber février fevrier febrero febbraio fevereiro februari",
    "march märz maerz marz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_WEEKDAYS = (
    "monday montag", "tuesday dienstag", "wednesday weds mittwoch", "thursday donnerstag", "friday freitag",
    "saturday samstag sonnabend", "sunday sonntag",
)  # fmt: skip
_FILLERS = frozenset("the of day on den am der le de del 年 月 日 년 월 일".split())
_HALF = r" ?[ap]\.? ?m\b\.?"
_ZONE = r"(?: ?(?:z|uhr|h|utc|gmt|bst|[cm]es?[tz]|[ecmp][sd]?t)\b)?(?: ?[+-]\d\d?(?::?\d\d)?)?"
_CLOCK = rf"(?:\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_HALF})?|\d\d?(?:\.\d\d)?(?:{_HALF}| uhr))"
_TIME = re.compile(rf"(?:(?:(?<=\d)t|[ ,]+(?:(?:at|um|-) )?){_CLOCK}|(?<=\d{{8}})t\d{{4,6}}){_ZONE}$|^{_CLOCK}[ ,]+")
# A bound, a time or a range can have three parts too, and is no date.
_NOT_A_DATE = re.compile(
    r"[<>≤≥~?%+&$€£]|^\d\d?:|^[^\W\d]+\.? \d\d? ?[-/] ?\d\d$|^\d\d?\.? ?[-/,] ?\d\d\.? [^\W\d]+\.?$"
)
_HAS_DAY_AND_YEAR = re.compile(r"\d\D+\d\d|\d\d\D+\d|\d{8}")
_MAY_NEED_AN_ORDER = re.compile(r"\d\W+\d+\W+\d|\d{8}")
_MAY_HAVE_A_TIME = re.compile(r"\d(?::|t| ?[ap]\.? ?m| uhr)", re.IGNORECASE)
_IN_DIGITS = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})", re.ASCII)
_TIME_PARTS = re.compile(r"(\d\d?)(?:[:.]?(\d\d)(?::?(\d\d)([.,]\d+)?)?)? ?(?:([ap])\.? ?m\.?)?(.*)")
_NO_ZONE = frozenset(("", "z", "utc", "gmt", "uhr", "h", "+00:00", "+0000", "+00"))


class WrittenDate(NamedTuple):
    """What a text can mean. One of the two days is `None` if its digits fit only the other order."""

    day_first: date | None
    month_first: date | None
    time: str | None
    """The time of day, in one spelling. Midnight counts as none, as spreadsheets write it for a plain day."""

    @property
    def shown_order(self) -> str | None:
        if self.day_first and self.month_first:
            return None
        return "DMY" if self.day_first else "MDY"

    def under(self, order: str | None) -> date | None:
        """The day in a document that has this order. It is `None` if that depends on an order that is unknown."""
        if self.day_first and self.month_first and self.day_first != self.month_first:
            return {"DMY": self.day_first, "MDY": self.month_first}.get(order or "")
        return self.day_first or self.month_first


@lru_cache(maxsize=16384)
def read_date(text: str) -> WrittenDate | None:
    if len(text) > 80 or not _HAS_DAY_AND_YEAR.search(text):
        return None
    if plain := _IN_DIGITS.fullmatch(text):  # Most dates are written so, and need none of the slower steps.
        numbers = [plain[1], plain[3], plain[4]]
        found = WrittenDate(_day(numbers, [], "DMY"), _day(numbers, [], "MDY"), None)
        return found if found.day_first or found.month_first else None
    day_first = parse_date(text, "DMY")
    month_first = parse_date(text, "MDY") if _MAY_NEED_AN_ORDER.search(text) else day_first
    return WrittenDate(day_first, month_first, _time_in(text)) if day_first or month_first else None


def _time_in(text: str) -> str | None:
    written = _TIME.search(" ".join(text.lower().split())) if _MAY_HAVE_A_TIME.search(text) else None
    if not (written and (parts := _TIME_PARTS.search(written[0]))):
        return None
    hour, minute, second, fraction, half, zone = parts.groups()
    hours = int(hour) % 12 + (12 if half == "p" else 0) if half else int(hour)
    zone = zone.strip(" ,")
    clock = f"{hours:02}:{minute or '00'}:{second or '00'}{(fraction or '').replace(',', '.').rstrip('.0')}"
    return None if clock == "00:00:00" else clock + ("" if zone in _NO_ZONE else zone.replace(":", ""))


def parse_date(text: str, order: str) -> date | None:
    """`order`, DMY or MDY, settles a date that has neither a month's name nor its year first. A time is dropped."""
    if len(text) > 80:
        return None
    text = " ".join(text.lower().split())
    if _MAY_HAVE_A_TIME.search(text):
        text = _TIME.sub("", text)
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b", "", text)
    numbers = re.findall("[0-9]+", text)
    words = [word for word in re.findall(r"[^\W\d_]+", text) if word not in _FILLERS]
    months = [str(n + 1) for word in words if (n := _named(word, _MONTHS, 3)) is not None]
    weekdays = [n for word in words if (n := _named(word, _WEEKDAYS, 2)) is not None]
    if len(words) != len(months) + len(weekdays) or len(months) > 1 or _NOT_A_DATE.search(text):
        return None
    if len(numbers) == 1 and len(numbers[0]) == 8 and not months:
        found = _from_eight_digits(numbers[0], order)
    else:
        found = _day(numbers, months, "YMD" if re.search("[年년]", text) else order)
    return found if found and all(found.weekday() == weekday for weekday in weekdays) else None


def _from_eight_digits(digits: str, order: str) -> date | None:
    year_first = [digits[:4], digits[4:6], digits[6:]]
    year_last = [digits[:2], digits[2:4], digits[4:]]
    for parts in (year_first, year_last):
        day = _day(parts, [], order)
        if day and 1500 < day.year < 2500:
            return day
    return None


@lru_cache(maxsize=1024)
def _named(word: str, names: tuple[str, ...], shortest: int) -> int | None:
    """Find the index of the one month or weekday that has a spelling which starts with `word`."""
    found = [n for n, spellings in enumerate(names) if f" {word}" in f" {spellings}"]
    return found[0] if len(found) == 1 and len(word) >= shortest else None


def _day(numbers: list[str], months: list[str], order: str) -> date | None:
    if len(numbers) + len(months) != 3:
        return None
    if len(numbers[0]) == 4 or order == "YMD":
        year, month, day = numbers[:1] + months + numbers[1:]
    elif months:
        day, month, year = numbers[0], months[0], numbers[1]
    else:
        day, month, year = numbers if order == "DMY" else (numbers[1], numbers[0], numbers[2])
    if len(year) not in (2, 4) or max(len(day), len(month)) > 2:
        return None
    if len(year) == 2:
        year = f"20{year}" if int(year) < 69 else f"19{year}"
    try:
        return date(int(year), int(month), int(day))
    except ValueError:
        return None
