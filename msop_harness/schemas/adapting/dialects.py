"""What each provider and engine takes, as data. `adapt` is the one rewriter that reads it."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Every dialect takes `type`, `properties`, `required`, `items`, `anyOf`, and `enum` of strings and numbers."""

    name: str
    keywords: frozenset[str] = frozenset()
    """It enforces these keywords too. The rest are dropped, and reported as unenforced."""
    formats: frozenset[str] = frozenset()
    object_root: bool = False
    closed: bool = False
    """Objects must list all their keys, and every node must have a type."""
    all_required: bool = False
    recursion: Literal["any", "optional", "none"] = "any"
    """With `optional`, a cycle must pass through a property that is not required."""
    refused_patterns: str | None = None
    """This regular expression finds what it refuses in a `pattern`."""
    max_min_items: int | None = None
    exclusive: tuple[tuple[str, str], ...] = ()
    """Of each pair of keywords, the second is dropped where a schema has the first."""
    limits: tuple[tuple[str, int], ...] = ()
    """It may limit `levels`, `properties`, `enum values`, `characters`, `optional properties` and `unions`."""


_BOUNDS = frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
_COUNTS = frozenset(("minItems", "maxItems"))
_LENGTHS = frozenset(("minLength", "maxLength"))
_DATES = frozenset(("date-time", "date", "time"))
_FORMATS = _DATES | {"duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_NOT_REGULAR = r"\(\?<?[=!]|\\[1-9bBk]"
_ONE_STRING_RULE = tuple((first, second) for first in ("format", "pattern") for second in sorted(_LENGTHS))

_OPENAI = Dialect(
    name="openai",
    keywords=_BOUNDS | _COUNTS | _LENGTHS | {"const", "pattern", "multipleOf"},
    formats=_FORMATS,
    object_root=True,
    closed=True,
    all_required=True,
    refused_patterns=_NOT_REGULAR,
    limits=(("levels", 10), ("properties", 5000), ("enum values", 1000), ("characters", 120_000)),
)
_ANTHROPIC = Dialect(
    name="anthropic",
    keywords=frozenset(("const", "pattern", "minItems")),
    formats=_FORMATS | {"uri"},
    object_root=True,
    closed=True,
    recursion="none",
    refused_patterns=_NOT_REGULAR + r"|\{(\d*,)?\d{3,}",
    max_min_items=1,
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        _OPENAI,
        replace(_OPENAI, name="openai-fine-tuned", keywords=frozenset({"const"}), formats=frozenset()),
        _ANTHROPIC,
        replace(_ANTHROPIC, name="anthropic-5.5", limits=(("optional properties", 24), ("unions", 16))),
        Dialect(
            name="gemini",
            keywords=_COUNTS | {"minimum", "maximum", "prefixItems"},
            formats=_DATES,
            recursion="optional",
        ),
        Dialect(
            name="llguidance",
            keywords=_BOUNDS | _COUNTS | _LENGTHS | {"const", "pattern", "multipleOf", "prefixItems"},
            formats=_FORMATS,
            refused_patterns=_NOT_REGULAR,
        ),
        Dialect(
            name="xgrammar",
            keywords=_BOUNDS | _COUNTS | _LENGTHS | {"const", "pattern", "prefixItems"},
            formats=_FORMATS | {"uri"},
            refused_patterns=_NOT_REGULAR,
            exclusive=(("format", "pattern"), *_ONE_STRING_RULE),
        ),
        Dialect(
            name="outlines_core",
            keywords=_COUNTS | _LENGTHS | {"const", "pattern"},
            formats=frozenset(("date", "uuid")),
            recursion="none",
            refused_patterns=_NOT_REGULAR,
            exclusive=(("pattern", "format"), *_ONE_STRING_RULE),
        ),
    )
}
