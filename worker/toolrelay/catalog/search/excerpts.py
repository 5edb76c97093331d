"""The parts of a definition that both indexes read."""

import re

from toolrelay.json_schema.keywords import Schema

_MAX_LENGTH = 200
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n\s*\n")


def first_sentence(description: str) -> str:
    """Other than the mark that an import gives a deprecated operation."""
    return _SENTENCE_END.split(description.removeprefix("Deprecated.").lstrip()[:_MAX_LENGTH], maxsplit=1)[0]


def allowed_texts(schema: Schema, limit: int) -> list[str]:
    return [value for value in schema.get("enum", [])[:limit] if isinstance(value, str)]
