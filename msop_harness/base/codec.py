"""JSON as the harness reads and writes it."""

import hashlib
import json
import math
from functools import cache
from typing import Any, NoReturn, TypeAlias

from .errors import InputError

JSON: TypeAlias = Any
"""A value as `json.loads` gives it."""
MAX_DEPTH = 100


def parse_json(text: str, place: str) -> JSON:
    """Parse `text`, or raise an `InputError` whose message starts with `place`.

    A repeated key, NaN and nesting past 100 levels are errors too.
    """
    try:
        value = _STRICT.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InputError(f"{place}, {line}column {error.colno}: not JSON ({error.msg}). Correct it.") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise too_deep(place) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(value, MAX_DEPTH):
        raise too_deep(place)
    return value


def is_deeper(value: JSON, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return True


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it.")


def _unique(pairs: list[tuple[str, JSON]]) -> dict[str, JSON]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} stands twice. Keep one.")
            seen.add(key)
    return mapping


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is no number that JSON allows here. Write null, or put it in quotes.")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _not_a_number(text)


_STRICT = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_not_a_number, parse_float=_finite)


def to_json(value: JSON, indent: int | None = None) -> bytes:
    """Write strict JSON in UTF-8. Half a surrogate pair is escaped; a number too large for a float becomes text."""
    return _encoder(indent).encode(value).encode(errors="backslashreplace")


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str, indent=indent)


def digest(value: JSON) -> str:
    """Return the SHA-256 of a value. The order of keys counts."""
    return hashlib.sha256(to_json(value)).hexdigest()
