"""Bounds in a strict schema: stated where the provider can, and else said in the description."""

import re

from toolrelay.formats.loose import in_words
from toolrelay.formats.subsets import Subset
from toolrelay.json_schema.keywords import Schema

_OF_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
BOUNDS = {
    "integer": _OF_NUMBERS,
    "number": _OF_NUMBERS,
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}

# Look-around, back-references, word boundaries, Unicode classes and long repeats, which decoders refuse.
_HARD_PATTERN = re.compile(r"\(\?(?!:)|\\[1-9bBkpP]|[{,]\d{3,}[,}]")


def with_bounds(strict: Schema, original: Schema, subset: Subset) -> Schema:
    bounds = {keyword: original[keyword] for keyword in BOUNDS.get(strict["type"], ()) if keyword in original}
    return in_words(strict | bounds, [keyword for keyword in bounds if not _is_stated(keyword, bounds, subset)])


def described(strict: Schema, original: Schema) -> Schema:
    """With what the original tells a model, ahead of any bounds in words."""
    hints = [keyword for keyword in ("default", "examples", "example") if original.get(keyword) is not None]
    texts = (in_words(original, hints).get("description"), strict.get("description"))
    return strict | {"description": " ".join(filter(None, texts))} if any(texts) else dict(strict)


def _is_stated(keyword: str, bounds: Schema, subset: Subset) -> bool:
    if keyword == "format":
        return bounds[keyword] in subset.formats
    if keyword == "minItems" and bounds[keyword] <= 1:  # Every subset can say "not empty".
        return True
    return keyword in subset.bounds and not (keyword == "pattern" and _HARD_PATTERN.search(bounds[keyword]))
