"""JSON Schema: validate, resolve references, adapt to a dialect and restore the answer. The submodules are private."""

from .adaptation import Adapted, adapt
from .dialects import DIALECTS, Dialect
from .files import load_schema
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
