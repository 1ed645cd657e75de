"""Lists and plurals in English."""

from collections.abc import Sequence


def listed(names: Sequence[str]) -> str:
    """Give "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def first_five(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 5 else [*names[:5], "and so on"])


def counted(number: int, noun: str) -> str:
    """Give "1 row" or "2 rows"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
