"""Move a value between the shape of a schema and the shape of its adaptation."""

from __future__ import annotations

from dataclasses import dataclass, field

from msop_harness.base.codec import JSON
from msop_harness.schemas.validate import compiled


@dataclass
class Shape:
    """One node of an adapted schema, and what was done to it."""

    schema: JSON
    reference: str | None = None
    options: list[Shape] = field(default_factory=list)
    properties: dict[str, Shape] = field(default_factory=dict)
    null_is_absent: set[str] = field(default_factory=set)
    """These optional properties became required, with null standing for their absence."""
    entries: str | None = None
    """This added property lists undeclared keys as `{"key", "value"}` pairs."""
    rest: Shape | None = None
    """This is the shape of an array's items, or of the values of undeclared keys."""


@dataclass(frozen=True)
class Reshaper:
    definitions: dict[str, Shape]

    def restore(self, value: JSON, shape: Shape) -> JSON:
        """A value that does not have the adapted shape is left as it is, for validation to judge."""
        if not isinstance(value, dict | list):
            return value
        if shape.reference:
            return self.restore(value, self.definitions[shape.reference])
        if shape.options:
            # A lone candidate is taken even if the value breaks one of its bounds.
            kind = "object" if isinstance(value, dict) else "array"
            options = [option for option in shape.options if option.schema.get("type", kind) == kind]
            chosen = next((option for option in options if len(options) == 1 or self._fits(value, option)), None)
            return self.restore(value, chosen) if chosen else value
        if isinstance(value, list):
            return [self.restore(item, shape.rest) for item in value] if shape.rest else value
        restored: dict[str, JSON] = {}
        for key, item in value.items():
            if key == shape.entries and shape.rest and _are_pairs(item):
                restored |= {pair["key"]: self.restore(pair["value"], shape.rest) for pair in item}
            elif item is not None or key not in shape.null_is_absent:
                restored[key] = self.restore(item, shape.properties[key]) if key in shape.properties else item
        return restored

    def reshape(self, value: JSON, shape: Shape) -> JSON:
        if not isinstance(value, dict | list):
            return value
        if shape.reference:
            return self.reshape(value, self.definitions[shape.reference])
        if shape.options:
            tries = ((self.reshape(value, option), option) for option in shape.options)
            return next((new for new, option in tries if self._fits(new, option)), value)
        if isinstance(value, list):
            return [self.reshape(item, shape.rest) for item in value] if shape.rest else value
        new = dict.fromkeys(shape.schema.get("required", ()))
        new |= {k: self.reshape(v, shape.properties[k]) if k in shape.properties else v for k, v in value.items()}
        if shape.entries and shape.rest:
            pairs = [
                {"key": k, "value": self.reshape(v, shape.rest)} for k, v in value.items() if k not in shape.properties
            ]
            new = {key: item for key, item in new.items() if key in shape.properties} | {shape.entries: pairs}
        return new

    def _fits(self, value: JSON, shape: Shape) -> bool:
        definitions = {name: definition.schema for name, definition in self.definitions.items()}
        return not compiled({**shape.schema, "$defs": definitions}).violations(value)


def _are_pairs(value: JSON) -> bool:
    return isinstance(value, list) and all(
        isinstance(pair, dict) and pair.keys() == {"key", "value"} and isinstance(pair["key"], str) for pair in value
    )
