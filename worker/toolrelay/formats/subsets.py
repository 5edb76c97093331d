"""The part of JSON Schema that each provider's strict mode takes."""

from dataclasses import replace

from toolrelay.json_schema.strict.subset import Measure, StrictSubset

_TIMES = ("date-time", "date", "time")
_FORMATS = (*_TIMES, "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_RANGES = ("minimum", "maximum", "minItems", "maxItems")

OPENAI = StrictSubset(
    bounds=(*_RANGES, "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"),
    formats=_FORMATS,
    requires_all=True,
    allows_recursion=True,
    limits_per_tool={
        Measure.PROPERTIES: 5000,
        Measure.LEVELS: 10,
        Measure.ENUM_VALUES: 1000,
        Measure.CHARACTERS: 120_000,
        Measure.LONG_ENUM: 15_000,
    },
)
_CLAUDE_LIMITS = {Measure.TOOLS: 20, Measure.OPTIONALS: 24, Measure.UNIONS: 16}
ANTHROPIC = StrictSubset(
    bounds=("pattern",),
    formats=(*_FORMATS, "uri"),
    required_first=True,
    limits_per_tool=_CLAUDE_LIMITS,
    limits_per_request=_CLAUDE_LIMITS,
)
# Claude's limits hold behind Bedrock too.
BEDROCK = replace(ANTHROPIC, bounds=())
GEMINI = StrictSubset(_RANGES, _TIMES, allows_recursion=True, allows_free_form=True)
