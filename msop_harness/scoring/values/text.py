"""Bring strings to the form in which they are compared, so that only what a reader would call different differs."""

import re
import unicodedata
from functools import lru_cache

import regex

CURRENCY = (
    r"(?:[a-z]{0,2}\p{Sc}|(?:usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sgd|hkd|myr|idr|thb|krw|sek|nok|dkk|pln|czk"
    r"|huf|brl|mxn|zar|aed|rub|rm|rs|rp|kr|fr|zł|kč)(?![a-z])\.?)"
)
"""This pattern matches a currency's sign or code, in lower case."""

_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}--[\s\x1c-\x1f]]+", regex.V1)
_RAISED, _LOWERED = "[⁰¹²³⁴-⁹]", "[₀-₉]"
# NFKC would run each of these into the digit before it: 1½ into 11/2, and 10² into 102.
_AFTER_A_DIGIT = regex.compile(
    rf"(?<=\d)(?:(?P<fraction>(?=[¼-¾⅐-⅟]|{_RAISED}{{1,3}}[⁄/]{_LOWERED}))|(?P<power>(?=[⁺⁻]?{_RAISED}))"
    rf"|(?P<base>(?={_LOWERED}))|(?P<degree>[º˚]))"
)
_INSERTED = {"fraction": " ", "power": "^", "base": "_", "degree": "°"}
_APOSTROPHES = str.maketrans(dict.fromkeys("´`ʼʹ", "'"))
_SAME_MARK = {"'": "‘’‚‛′", "''": '"“”„‟', "-": "−⁃➖", "/": "⁄∕", "x": "×", ":": "∶", "%": "٪", ".": "٫", ",": "٬"}
_MARKS = str.maketrans({mark: plain for plain, marks in _SAME_MARK.items() for mark in marks})
_DASH_OR_DIGIT = regex.compile(r"[\p{Pd}\d--\p{ASCII}]", regex.V1)
# These Cyrillic and Greek letters look like Latin ones.
_TWINS = str.maketrans("АВЕКМНОРСТХІЈЅаеорсухіјѕΑΒΕΖΗΙΚΜΝΟΡΤΥΧο", "ABEKMHOPCTXIJSaeopcyxijsABEZHIKMNOPTYXo")
_HAS_TWIN = regex.compile(f"[{''.join(map(chr, _TWINS))}]")
_WORD, _LATIN = regex.compile(r"\p{L}+"), regex.compile("[A-Za-z]")

_MONTH = "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}"
_RESPELT = (
    # Units that only their case tells from another: mW and MW, Mb and MB.
    (regex.compile(r"(?<=\d ?)m(?=(?:Wh?|Ω|Pa|Hz|J|V)\b)"), "milli"),
    (regex.compile(r"(?<=\d ?[kKMGT])b\b"), "bit"),
    (regex.compile(r"(?<=\d ?[kKMGT])B(?=ps\b)"), "byte"),
    # Marks between digits that belong to no number: in a date, before a time, and round an area code.
    (regex.compile(rf"(?i),(?<=\b{_MONTH}\.? ?\d\d? ?,) ?(?=\d)"), " "),
    (regex.compile(r",(?<=\d\d ?,) ?(?=\d\d?:\d\d)(?<!:\d\d ?, ?)"), " "),
    (regex.compile(r"\((?<!\d ?\()(\+?\d{2,5})\) ?(?=\d{3})"), r"\1 "),
)  # fmt: skip

_AMOUNT = r"(?!0\d)\.?\d[\d.,' ]{0,30}"
_ALONE, _ENDS = r"(?<![\w+]|\d[\p{P} ]{1,2})", r"(?![\p{P} ]?\d)"
_PER = "s|sec|min|h|hr|hour|day|week|mo|month|yr|year|g|kg|lb|oz|l|ml|dl|m|m2|m3|km|mi|ft"
# For each mark, these are the places in which it changes the meaning and so is kept.
_MEANINGFUL = {
    " ": (  # Between two numbers, as against the groups of one number, a telephone's or an account's.
        r"(?<=\d.)(?=\d\d? ?/ ?\d{1,3}(?![\d/]))",
        r"(?<=(?:\d[.,:]\d{1,8}|(?<![\d/])\d\d?/\d\d?).)(?=\d)",
        r"(?<=\d.)(?=\d{1,8}:\d|(?:\d\d?|\d{4,8})[.,]\d)",
        rf"(?<={_ALONE}(?:\d{{4}} )?\d.)(?=\d\d?(?: \d{{1,4}})?{_ENDS})",
        rf"(?<={_ALONE}(?:\d{{4}} )?\d\d.)(?=\d(?: \d{{1,4}})?{_ENDS})",
        rf"(?<={_ALONE}\d\d.)(?=\d\d{_ENDS})",
    ),
    "-": (  # A minus, before or after its number, or on a grade. Straight after a letter it is a hyphen: COVID-19.
        rf"(?<![\p{{L}}\p{{N}}].)(?=\.?\d|[\p{{Sc}}∞]|{CURRENCY} ?\.?\d)",
        rf"(?<=(?:^\p{{P}}?|\p{{Sc}}) ?.)(?= ?(?:{CURRENCY} ?)?\(?\.?\d)",
        rf"(?<=\b{CURRENCY}.)(?:(?<=[a-z]{{3}}.)(?=\d)|(?=\d[\d.,]{{0,20}}[.,]\d\d\b))",
        r"(?<=(?<![a-z]\d{0,20})\d\.?e.)(?=\d{1,3}(?![\w-]))",
        rf"(?<=\d ?(?:%|{CURRENCY})? ?.)(?= ?{CURRENCY}?[.)]?$)",
        r"(?<=\d[.,]\d\d.)(?=[ ,;)])",
        r"(?<=(?:^[a-z]{1,3}|\b(?:[a-d]{1,3}|o|rh)).)$",
    ),
    r"\(": (  # An accountant's minus.
        rf"(?<=^-? ?{CURRENCY}? ?.)(?= ?{CURRENCY}? ?{_AMOUNT}(?:[kmb]n?|[mb]illion)? ?(?:%|{CURRENCY})? ?\)"
        rf" ?(?:%|{CURRENCY})?\.?$)",
        rf"(?<=\p{{Sc}} ?.)(?={_AMOUNT}\))",
        r"(?=\d{1,3}(?:[.,]\d{3}){0,6}(?:[.,]\d\d|,\d{3})\))",
    ),
    r"\.": (r"(?<![\p{L}\p{N}.].)(?=\d)",),
    ",": (r"(?<=^-?\p{Sc}?.)(?=\d)",),
    "[%‰‱§]": ("",),
    "'": (r"(?<=\d.)(?<!(?<![\w'])'{1,2}[^']{1,80}.)'?+(?!s)",),  # Feet and inches, unless it ends a quotation.
    "/": (rf"(?<=(?<![a-z]\d{{0,9}})\d ?[\p{{L}}\p{{Sc}}]{{0,4}} ?.)(?= ?(?:{_PER})\b)",),
    "#": (r"(?<=\b[a-g].)(?! ?\d)",),
    "!": ("(?==)",),
}
# Every repeat in a look-around is bounded, so that the time is linear in the text's length.
_KEPT = regex.compile(
    r"(?=[\p{P} ])((?<=\d) ?\p{P}[\p{P} ]*+(?=\d)|"
    + "|".join(f"{mark}(?:{'|'.join(places)})" for mark, places in _MEANINGFUL.items())
    + ")"
)
_ADDRESS = regex.compile(r"((?<![\w.+-])\w[\w.+-]{0,63}+@[\w-]{1,63}+\.[\w.-]*\w|(?<=://|\bwww\.)(?!www\.)[^ ]*\w)")
# A quotation mark that is followed by a space or the end opens no quotation, so it belongs to the number before it.
_SPACE_BEFORE_MARK = regex.compile(r"""(?<=\d) {1,3}(?=[°º˚′″]|['’"”]{1,2}(?:[ ,;)]|[NSEW]\b|$))""")
# Japanese lengthens a vowel with this mark. After anything but kana, it has been typed for the dash that it looks like.
_LONG_VOWEL_AS_DASH = regex.compile(r"(?<![\p{Hiragana}\p{Katakana}ーｰﾞﾟ\u3099\u309a])[ーｰ]")
_HAS_SUCH_A_MARK = re.compile(""" [°º˚′″'’"”]|[ーｰ]""")
_DROPPED = regex.compile(r"[\p{P} ]+")
_MAY_BE_RESPELT = regex.compile(r"[,(]|\d ?[mkKMGT]")
_GROUP_MARK = regex.compile(r"(?<=\d)(?:[-,'/) ]{1,3}|(?<=\.\d{1,3})\.)(?=\d{3})")
_NUMBER_PART = regex.compile(r"\d+|[%‰]|(?<!\d)(?:[-(]|\.(?=\d))|-(?!\d)")


def visible(text: str) -> str:
    """Drop what cannot be seen, and use one spelling for each space, mark and digit that has several."""
    if not (text.isascii() and text.isprintable()):
        text = _AFTER_A_DIGIT.sub(lambda found: _INSERTED[str(found.lastgroup)], _UNSEEN.sub("", text))
        text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES))
        text = _DASH_OR_DIGIT.sub(lambda found: str(unicodedata.decimal(found[0], "-")), text).translate(_MARKS)
        if _HAS_TWIN.search(text):
            text = _WORD.sub(lambda word: word[0].translate(_TWINS) if _LATIN.search(word[0]) else word[0], text)
    return " ".join(text.replace('"', "''").replace("`", "'").split())


@lru_cache(maxsize=1024)
def normal_form(text: str) -> str:
    """Fold the case, and keep only the white space and punctuation that change what a number or an address means."""
    text = visible(text)
    if (joined := text.replace(" ", "")).isalpha() or text.isdecimal():
        return _folded(joined)
    if _MAY_BE_RESPELT.search(text):
        for pattern, spelling in _RESPELT:
            text = pattern.sub(spelling, text)
    text = _folded(text)
    parts = _ADDRESS.split(text) if "@" in text or "://" in text or "www." in text else [text]
    parts[::2] = map(_without_meaningless_marks, parts[::2])  # The odd parts are addresses, which stay whole.
    form = "".join(parts)
    return form if form and not _DROPPED.fullmatch(form) else text.replace(" ", "")


def text_form(text: str) -> str:
    """The form in which `extraction` compares text. It forgives two things more than `normal_form` does."""
    if _HAS_SUCH_A_MARK.search(text):
        text = _LONG_VOWEL_AS_DASH.sub("-", _SPACE_BEFORE_MARK.sub("", text))
    return normal_form(text)


def numbers_in(form: str) -> tuple[str, ...]:
    """List the runs of digits in a normal form, with their signs. Marks that only group digits part no run."""
    return tuple(_NUMBER_PART.findall(_GROUP_MARK.sub("", form)))


def _folded(text: str) -> str:
    folded = text.casefold()
    return folded if folded.isascii() else unicodedata.normalize("NFC", folded.replace("i\u0307", "i"))


def _without_meaningless_marks(text: str) -> str:
    parts = _KEPT.split(text)  # The odd parts are the marks that are kept.
    parts[::2] = [_DROPPED.sub("", part) for part in parts[::2]]
    parts[1::2] = [part.replace(" ", "") or " " for part in parts[1::2]]
    return "".join(parts)
