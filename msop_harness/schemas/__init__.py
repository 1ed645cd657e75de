"""JSON Schema: validate, resolve references, adapt to a dialect and restore the answer. The submodules are private."""

from .adapting.adapt import Adapted, adapt
from .adapting.dialects import DIALECTS, Dialect
from .loading import load_schema
from .validate import Schema, Violation, compiled
from .walk import applicable_subschemas, referred_to

__all__ = [
    "DIALECTS",
    "Adapted",
    "Dialect",
    "Schema",
    "Violation",
    "adapt",
    "applicable_subschemas",
    "compiled",
    "load_schema",
    "referred_to",
]
