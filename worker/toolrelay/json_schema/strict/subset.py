"""The description of a strict subset: its keywords, its rules and its size limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Measure(StrEnum):
    """A quantity that is limited in strict schemas. Its value is the unit, for messages."""

    TOOLS = "strict tools"
    OPTIONALS = "optional parameters"
    UNIONS = "parameters with a choice of types"
    PROPERTIES = "properties"
    LEVELS = "levels of nesting"
    ENUM_VALUES = "enum values"
    CHARACTERS = "characters in names and enum values"
    LONG_ENUM = "characters in one enum of over 250 values"


@dataclass(frozen=True, eq=False)
class StrictSubset:
    """The part of JSON Schema that one strict mode supports, and its size limits."""

    bounds: tuple[str, ...]
    """The bounds that it can state. The others are said in the description."""
    formats: tuple[str, ...]
    requires_all: bool = False
    """It has no optional properties: a model sends null for one that it leaves out."""
    required_first: bool = False
    """Its models write properties in order, and lose an optional one that stands before the one they begin with."""
    allows_recursion: bool = False
    allows_free_form: bool = False
    limits_per_tool: Mapping[Measure, int] = field(default_factory=dict)
    limits_per_request: Mapping[Measure, int] = field(default_factory=dict)
