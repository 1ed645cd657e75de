"""JSON Schema: validate, resolve references, adapt to a dialect and restore the answer. The submodules are private."""

from .adaptation import Adapted, adapt
from .dialects import DIALECTS, Dialect
from .files import load_schema
from .validate import Schema, Violation, compiled

__all__ = ["DIALECTS", "Adapted", "Dialect", "Schema", "Violation", "adapt", "compiled", "load_schema"]
