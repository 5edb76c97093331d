"""Bounds in a strict schema: stated where the provider can, and else said in the description."""

import re

from toolrelay.json_schema.keywords import Schema
from toolrelay.json_schema.non_strict import move_to_description
from toolrelay.json_schema.strict.subset import StrictSubset

_NUMBER_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
BOUNDS = {
    "integer": _NUMBER_BOUNDS,
    "number": _NUMBER_BOUNDS,
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}

# Look-around, back-references, word boundaries, Unicode classes and long repeats, which decoders refuse.
_UNSUPPORTED_PATTERN = re.compile(r"\(\?(?!:)|\\[1-9bBkpP]|[{,]\d{3,}[,}]")


def with_bounds(strict: Schema, original: Schema, subset: StrictSubset) -> Schema:
    bounds = {keyword: original[keyword] for keyword in BOUNDS.get(strict["type"], ()) if keyword in original}
    return move_to_description(
        strict | bounds, [keyword for keyword in bounds if not _is_supported(keyword, bounds, subset)]
    )


def with_description(strict: Schema, original: Schema) -> Schema:
    """With what the original tells a model, ahead of any bounds in words."""
    hints = [keyword for keyword in ("default", "examples", "example") if original.get(keyword) is not None]
    texts = (move_to_description(original, hints).get("description"), strict.get("description"))
    return strict | {"description": " ".join(filter(None, texts))} if any(texts) else dict(strict)


def _is_supported(keyword: str, bounds: Schema, subset: StrictSubset) -> bool:
    if keyword == "format":
        return bounds[keyword] in subset.formats
    if keyword == "minItems" and bounds[keyword] <= 1:  # Every subset can say "not empty".
        return True
    return keyword in subset.bounds and not (keyword == "pattern" and _UNSUPPORTED_PATTERN.search(bounds[keyword]))
