"""Give a spreadsheet's cell the type that the schema asks for. What is ambiguous raises `ValueError` with the cure."""

import datetime as dt
import logging
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.schemas.fields import Field
from msop_harness.scoring.values.dates import parse_date

from . import number_formats
from .cells import Cell, NoValue, Struck

_BOOLEANS = dict.fromkeys("true yes y 1 wahr ja vrai oui".split(), True)
_BOOLEANS |= dict.fromkeys("false no n 0 falsch nein faux non".split(), False)
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBER_WITH_MARK = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{mark}\d*)?([eE][-+]?\d{{1,3}})?")
    for mark, group in (".,", ",.")
}
"""Each decimal mark has a pattern of the numbers that it allows, with the other mark between thousands."""
_ERRORS = re.compile(r"#(N/A|NV|(VALUE|WERT|REF|BEZUG|DIV/0|NUM|ZAHL|NULL|SPILL|ERROR)!|NAME\?|#{5,})")
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'(\d+|\s*[-+=@].*(?<!'))""", re.DOTALL)
"""In these ways an export keeps Excel from taking text for a number or a formula."""
_EXCEL_EPOCH = dt.date(1899, 12, 30)
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class CellFormats:
    """These settings say how one file writes numbers and dates."""

    decimal: Literal[".", ","] | None = None
    percent: Literal["points", "fraction"] | None = None
    date_format: str | None = None
    blank: tuple[str, ...] = ()


class CellParser:
    def __init__(
        self, formats: CellFormats, place: str, separator: str | None, cells: Iterable[tuple[Cell, Field]]
    ) -> None:
        """`cells` are all that will be typed: those that can be read in only one way settle the others."""
        self.formats = formats
        self.place = place
        self.separator = separator
        self._timed: set[str] = set()
        self._has_rounded = False
        self._marks: set[str] = set()
        self._orders = {"DMY", "MDY"}
        commas = False
        for cell, field in cells:
            if isinstance(cell.value, dt.datetime) and cell.value.time() != dt.time():
                self._timed.add(cell.format)
            elif isinstance(cell.value, str) and field.types & {"number", "integer"}:
                digits = _digits(cell.value)[0]
                fitting = [mark for mark, pattern in _NUMBER_WITH_MARK.items() if pattern.fullmatch(digits)]
                self._marks.update(fitting if len(fitting) == 1 else ())
                commas = commas or ("," in digits and "," in fitting)
            elif isinstance(cell.value, str) and field.format == "date":
                self._orders &= {order for order in ("DMY", "MDY") if parse_date(cell.value, order)} or self._orders
        if commas and not formats.decimal and ("," in self._marks or self._mark_of(",") == ","):
            log.warning("%s: commas in numbers are read as decimal commas. dataset.decimal settles it.", place)

    def value(self, cell: Cell | None, field: Field) -> JSON:
        if cell is None:
            return None
        types, content = field.types - {"null"}, cell.value
        if content in self.formats.blank and ("string" not in types or field.format == "date"):
            return None
        _require_value(cell)
        if not types:
            if isinstance(content, float):
                return float(number_formats.exact(content))
            if isinstance(content, int) and not number_formats.is_code(cell.format):
                return content
            return self.text(cell, field)
        if types & {"object", "array"} and isinstance(content, str) and content.startswith(("{", "[")):
            try:
                return parse_json(content, "the cell")
            except InputError as error:
                raise ValueError(str(error)) from None
        if types & {"number", "integer"}:
            try:
                return self._number(cell, whole="number" not in types)
            except ValueError:
                if "string" not in types:
                    raise
        if "boolean" in types and (truth := _BOOLEANS.get(str(content).lower())) is not None:
            return truth
        if "string" in types:
            return self.text(cell, field)
        raise ValueError(f"{content!r} is no {' or '.join(sorted(types))}. Correct it, or leave it blank for null.")

    def text(self, cell: Cell, field: Field | None = None) -> str:
        """Return what the spreadsheet shows, or the ISO form if the field has a date format."""
        _require_value(cell)
        content, form = cell.value, field.format if field else None
        if form == "date":
            return self._day(cell).isoformat()
        if isinstance(content, dt.date | dt.time | dt.timedelta):
            if (form == "date-time" and isinstance(content, dt.date)) or (
                form == "time" and isinstance(content, dt.time)
            ):
                return content.isoformat()
            return self._shown_moment(content, cell.format)
        if isinstance(content, bool):
            return str(content).upper()
        rounded = re.fullmatch(r"\d([.,]\d+)?E\+\d\d", content) if isinstance(content, str) else abs(content) >= 1e15
        if rounded:
            raise ValueError(
                f"{content} is a long code that Excel has rounded. Format the column as text, and type it again."
            )
        if not isinstance(content, str):
            return number_formats.shown_number(content, cell.format, self.formats.decimal or ".")
        kept = _KEPT_AS_TEXT.fullmatch(content)
        return kept[kept.lastindex or 0] if kept else number_formats.shown_text(content, cell.format)

    def _number(self, cell: Cell, *, whole: bool) -> int | float:
        if type(cell.value) in (int, float):
            number, percent = number_formats.shown_amount(cell.value, cell.format)
            held = number_formats.exact(cell.value) * (100 if percent else 1)
            if number != held and not self._has_rounded:
                self._has_rounded = True
                unit = "%" if percent else ""
                log.warning(
                    "%s: a cell holds %s and shows %s. Each number is read as it is shown; for more digits, show them.",
                    self.place, f"{held.normalize():f}{unit}", f"{number:f}{unit}",
                )  # fmt: skip
        elif isinstance(cell.value, bool):
            raise ValueError(f"{str(cell.value).upper()} is no number. Correct it, or leave it blank for null.")
        elif isinstance(cell.value, str):
            digits, sign, percent = _digits(cell.value)
            number = Decimal(sign + self._plain(digits, cell.value))
        else:
            raise ValueError(f"{cell.value} is no number. Excel may have made a date of it: type it again.")
        if percent and not self.formats.percent:
            raise ValueError(
                f"{number:f}% could mean {number:f} or {number / 100:f}. Set dataset.percent to points or fraction."
            )
        if percent and self.formats.percent == "fraction":
            number /= 100
        if not math.isfinite(number) or (whole and number != int(number)):
            kind = "whole number" if whole else "number"
            raise ValueError(f"{cell.value} is not the {kind} that the schema asks for. Correct one of them.")
        return int(number) if number == int(number) else float(number)

    def _plain(self, digits: str, written: str) -> str:
        marks = [
            mark
            for mark, pattern in _NUMBER_WITH_MARK.items()
            if pattern.fullmatch(digits) and re.match(r"[.,]?\d", digits)
        ]
        if self.formats.decimal:
            marks = [mark for mark in marks if mark == self.formats.decimal]
        if not marks or len(digits) > 300:
            raise ValueError(
                f"{written!r} is no number. Correct it, leave it blank for null, or check dataset.decimal. "
                "If the column holds text, make its field a string in the schema."
            )
        mark: str | None = marks[0]
        if len(marks) == 2 and _AMBIGUOUS_NUMBER.fullmatch(digits):
            mark = self._mark_of(digits[-4])
        if mark is None:
            raise ValueError(f"{written!r} could have decimals or thousands. Set dataset.decimal to '.' or ','.")
        thousands_mark = "," if mark == "." else "."
        return digits.replace(thousands_mark, "").replace(",", ".")

    def _mark_of(self, seen: str) -> str | None:
        """Return the decimal mark for a number such as 1,234, whose only mark is `seen`, or `None` if it is unclear."""
        if self._marks:
            return next(iter(self._marks)) if len(self._marks) == 1 else None
        return seen if (seen == ",") == (self.separator == ";") else None

    def _day(self, cell: Cell) -> dt.date:
        content = cell.value
        if isinstance(content, dt.date):
            return dt.date(content.year, content.month, content.day)
        if re.fullmatch(r"\d{5}", text := str(content)):
            return _EXCEL_EPOCH + dt.timedelta(int(text))
        if self.formats.date_format:
            with suppress(ValueError, re.error):
                return dt.datetime.strptime(text, self.formats.date_format).date()
        orders = self._orders if self._orders and not self.formats.date_format else {"DMY", "MDY"}
        days = {day for order in orders if (day := parse_date(text, order))}
        if len(days) != 1 or (len(self._orders) == 0 and not re.match(r"\d{4}", text)):
            what = "could be day first or month first. Set" if days else "is no date. Correct it, or set"
            raise ValueError(f"{text!r} {what} dataset.date_format, such as '%d/%m/%Y'.")
        return days.pop()

    def _shown_moment(self, value: number_formats.Moment, number_format: str) -> str:
        is_day = isinstance(value, dt.date) and number_formats.moment_parts(number_format) != {"h"}
        if self.formats.date_format and is_day and isinstance(value, dt.date):
            return value.strftime(self.formats.date_format)
        # Libraries give every date a format with a time, so one that is midnight throughout is dropped.
        with_time = number_format in self._timed or (isinstance(value, dt.datetime) and value.time() != dt.time())
        try:
            return number_formats.shown_moment(value, number_format, with_time=with_time)
        except ValueError:
            if is_day:
                cure = "Set dataset.date_format as the images print it, such as '%d/%m/%Y', "
                cure += "or give the field `format: date`"
            else:
                cure = "Give the cell a format such as h:mm, or the field `format: time`"
            raise ValueError(
                f"it holds {value}, and how Excel shows that depends on the computer. {cure} in the schema."
            ) from None


def _require_value(cell: Cell) -> None:
    if isinstance(cell.value, Struck):
        raise ValueError(
            f"{cell.value}, and the rest of its row is not. Strike or hide the whole row to leave it out, "
            "clear the cell for null, or take the line away."
        )
    if isinstance(cell.value, NoValue) or (isinstance(cell.value, str) and _ERRORS.fullmatch(cell.value)):
        raise ValueError(f"{cell.value}. Mend it in Excel, and save.")


def _digits(text: str) -> tuple[str, str, bool]:
    """Split a number into its bare digits and marks, its sign, and whether it had a percent sign."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = re.sub(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))|^'|\b(EUR|USD|GBP|CHF)\b", "", text)
    text = "".join(c for c in text if unicodedata.category(c) != "Sc").strip()
    percent, text = text.endswith("%"), text.removesuffix("%").strip()
    negative = re.fullmatch(r"-(.*)|\((.*)\)|(.*\d)-", text)
    digits = negative[negative.lastindex or 0] if negative else text.removeprefix("+")
    return digits.strip(), "-" if negative else "", percent


def looks_numeric(cell: Cell) -> bool:
    """Leading zeros, or a long run of digits, make it a code."""
    if not isinstance(cell.value, str):
        return type(cell.value) in (int, float) and not number_formats.is_code(cell.format)
    digits = _digits(cell.value)[0]
    fits = re.match(r"[.,]?\d", digits) and any(pattern.fullmatch(digits) for pattern in _NUMBER_WITH_MARK.values())
    return bool(fits) and not re.match(r"0\d|\d{10}", digits)
