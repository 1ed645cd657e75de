"""Work out what Excel shows for a value under a number format. A format that is not understood raises `ValueError`."""

import datetime as dt
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

LOCAL_DATE, LOCAL_TIME = "mm-dd-yy", "[$-F400]h:mm:ss"
"""Excel shows these two formats, among others, in its user's own regional form."""
Moment = dt.date | dt.time | dt.timedelta
Tokens = tuple[str, ...]

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm|a/p|y+|m+|d+|h+|s+|e[+-]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne}
_DIGITS = ("0", "#", "?")
_MONTHS = "January February March April May June July August September October November December".split()
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)


@lru_cache(maxsize=256)
def _sections(number_format: str) -> tuple[Tokens, ...]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return tuple(map(tuple, sections))


def _literal(token: str) -> str:
    if token.startswith("["):  # A colour or a condition shows nothing, and `[$€-407]` its currency.
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": ""}.get(token[0], token)


def _joined(parts: list[str]) -> str:
    return " ".join("".join(parts).split())


def shown_text(text: str, number_format: str) -> str:
    tokens = _sections(number_format)[-1]
    return "".join(text if token == "@" else _literal(token) for token in tokens).strip() if "@" in tokens else text


def _section_of(number: Decimal, number_format: str) -> tuple[Tokens, bool]:
    """Return the part of the format that applies, and whether a minus must be put before it."""
    sections = [tokens for tokens in _sections(number_format)[:3] if "@" not in tokens] or [("General",)]
    conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        holds = (not each or _TESTS[each[1]](number, Decimal(each[2])) for each in conditions)
        return next((tokens for tokens, held in zip(sections, holds, strict=True) if held), ("General",)), number < 0
    if number < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if number == 0 and len(sections) > 2 else 0], number < 0


def _is_plain(tokens: Tokens) -> bool:
    """Tell whether the format writes a decimal number, and no fraction or power of ten."""
    return not any(token == "/" or token.lower() in ("e+", "e-") for token in tokens)


def _halves(tokens: Tokens) -> tuple[Tokens, Tokens]:
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point + 1 :]


def _thousands(tokens: Tokens) -> int:
    """Each comma that follows the last digit divides by 1,000."""
    found = re.search(r"0(,+)[^0]*$", "".join("0" if each in _DIGITS else each[0] for each in tokens))
    return len(found[1]) if found else 0


def _rounded(number: Decimal, tokens: Tokens) -> Decimal:
    places = sum(token in _DIGITS for token in _halves(tokens)[1])
    return number.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def exact(number: float) -> Decimal:
    """Excel keeps 15 digits, so 0.1 + 0.2 is 0.3."""
    return Decimal(f"{number:.15g}" if isinstance(number, float) else number)


def shown_amount(number: float, number_format: str) -> tuple[Decimal, bool]:
    """Return the number that a reader takes from the cell, and whether a percent sign follows it."""
    tokens, _ = _section_of(amount := exact(number), number_format)
    amount *= 100 if "%" in tokens else 1
    if _thousands(tokens):
        raise ValueError(f"{amount:f} is shown in thousands, so it could mean either. Give it a plain number format.")
    rounds = _is_plain(tokens) and any(token in _DIGITS for token in tokens)
    return _rounded(amount, tokens) if rounds else amount, "%" in tokens


def is_code(number_format: str) -> bool:
    """Tell whether the format pads with zeros or puts marks between the digits, as for a telephone number."""
    tokens = _sections(number_format)[0]
    if "." in tokens or "/" in tokens:
        return False
    shape = "".join(token if token in _DIGITS else "-" for token in tokens if _literal(token).strip(" ,"))
    return bool(re.search(r"00|[0#?]-+[0#?]", shape))


def shown_number(number: float, number_format: str, decimal_mark: str) -> str:
    tokens, minus = _section_of(amount := exact(number), number_format)
    if not _is_plain(tokens):
        raise ValueError(
            f"it is the number {number} shown as {number_format!r}, where text is wanted. Type it as text."
        )
    sign = "-" if minus else ""
    amount = abs(amount).scaleb((2 if "%" in tokens else 0) - 3 * _thousands(tokens))
    if not any(token in _DIGITS for token in tokens):
        general = f"{amount.normalize(_EXACT):f}".replace(".", decimal_mark)
        return sign + _joined([general if each.lower() == "general" else _literal(each) for each in tokens])
    amount = _rounded(amount, tokens)
    whole, _, fraction = f"{amount:f}".partition(".")
    before, after = _halves(tokens)
    parts = _whole_part(whole.lstrip("0"), before, "," if decimal_mark == "." else ".")
    if "." in tokens:
        parts.append(decimal_mark)
    digits = iter(fraction.rstrip("0"))
    for token in after:
        if token in _DIGITS:
            parts.append(next(digits, _padding(token)))
        elif token != ",":
            parts.append(_literal(token))
    return sign + _joined(parts) if amount else _joined(parts)


def _padding(token: str) -> str:
    """Return what a digit's place shows when the number has no digit for it."""
    return "0" if token == "0" else ""


def _whole_part(digits: str, tokens: Tokens, group_mark: str) -> list[str]:
    """Digits fill their places from the right, and the first place takes all that are left."""
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    parts = ["" if token == "," else _literal(token) for token in tokens]
    if not places:
        return [*parts, digits]
    if "," in tokens[places[0] : places[-1]]:
        digits = digits.zfill(tokens.count("0"))
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", group_mark, digits)
        return [*parts[: places[0]], digits, *parts[places[-1] + 1 :]]
    for index in reversed(places):
        cut = 0 if index == places[0] else -1
        digits, parts[index] = digits[:cut], digits[cut:] or _padding(tokens[index])
    return parts


def moment_parts(number_format: str) -> set[str]:
    """Return which of `y`, `m` (the month), `d` and `h` (any part of the time) a format shows."""
    return {code[0] if code[0] in "ymd" else "h" for code in _codes(_sections(number_format)[0]) if code}


def _codes(tokens: Tokens) -> list[str]:
    """Return each token's code, if it has one. Beside hours or seconds, `m` is the minute and becomes `n`."""
    codes = [token.lower() if re.fullmatch(r"[ymdhs]+|\[[hms]+\]", token.lower()) else "" for token in tokens]
    used = [index for index, code in enumerate(codes) if code]
    kinds = ["", *(codes[index].strip("[")[0] for index in used), ""]
    for index, before, after in zip(used, kinds, kinds[2:], strict=False):
        if codes[index] in ("[m]", "[mm]") or (codes[index] in ("m", "mm") and (before == "h" or after == "s")):
            codes[index] = codes[index].replace("m", "n")
    return codes


def is_local(number_format: str) -> bool:
    """Tell whether what the format shows depends on the computer, or has another language or calendar than English."""
    if number_format in (LOCAL_DATE, "m/d/yy h:mm") or re.search(
        r"\[\$-(f[48]00|x-sys)|\[dbnum", number_format.lower()
    ):
        return True
    tokens = [token.lower() for token in _sections(number_format)[0]]
    foreign = any(
        token.startswith("[$-") and not re.match(r"\[\$-(en\b|0*[0-9a-f]{0,2}09\])", token) for token in tokens
    )
    named = any(re.fullmatch("mmm+|ddd+", token) for token in tokens)
    return (foreign and named) or bool({"e", "g", "b", "a"} & set(tokens))


def shown_moment(value: Moment, number_format: str, *, with_time: bool = True) -> str:
    tokens = _sections(number_format)[0]
    codes = _codes(tokens)
    if not with_time and (dated := [index for index, code in enumerate(codes) if code[:1] in ("y", "m", "d")]):
        timed = next((index for index, code in enumerate(codes) if index > dated[-1] and code), len(codes))
        tokens = tokens[: dated[-1] + 1] if timed < len(codes) else tokens
    if (
        is_local(number_format)
        or not any(codes)
        or (moment_parts(number_format) - {"h"} and not isinstance(value, dt.date))
    ):
        raise ValueError(number_format)
    places = tokens.count("0")
    unit = 10 ** (6 - min(places, 6))
    elapsed = _elapsed(value)
    ticks = (abs(elapsed) // dt.timedelta(microseconds=1) + unit // 2) // unit * unit
    seconds, fraction = divmod(ticks, 10**6)
    day = (
        dt.date.fromordinal(min(value.toordinal() + seconds // 86_400, dt.date.max.toordinal()))
        if isinstance(value, dt.date)
        else dt.date.min
    )
    hour, half_days = seconds // 3600 % 24, any(token.lower() in ("am/pm", "a/p") for token in tokens)
    numbers = {
        "m": day.month, "d": day.day, "h": (hour + 11) % 12 + 1 if half_days else hour, "n": seconds // 60 % 60,
        "s": seconds % 60, "[h": seconds // 3600, "[n": seconds // 60, "[s": seconds,
    }  # fmt: skip
    month, weekday, digits = _MONTHS[day.month - 1], _DAYS[day.weekday()], iter(f"{fraction:06}")
    words = {"mmm": month[:3], "mmmm": month, "mmmmm": month[0], "ddd": weekday[:3], "dddd": weekday}
    parts = ["-"] if elapsed < dt.timedelta() else []
    for token, code in zip(tokens, codes, strict=False):
        if code.startswith("y"):
            parts.append(f"{day.year:04}"[-2 if len(code) < 3 else 0 :])
        elif code:
            number = numbers[code[:2] if code.startswith("[") else code[0]]
            parts.append(words.get(code) or str(number).zfill(min(2, len(code.strip("[]")))))
        elif token.lower() in ("am/pm", "a/p"):
            morning, afternoon = (token.upper() if len(token) > 3 else token).split("/")
            parts.append(afternoon if hour >= 12 else morning)
        else:
            parts.append(next(digits, "0") if token == "0" else _literal(token))
    return _joined(parts)


def _elapsed(value: Moment) -> dt.timedelta:
    if isinstance(value, dt.time | dt.datetime):
        return dt.timedelta(
            hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond
        )
    return value if isinstance(value, dt.timedelta) else dt.timedelta()
