"""The part of a description that says what a function does."""

import re

_MAX_LENGTH = 200
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n\s*\n")


def first_sentence(description: str) -> str:
    return _SENTENCE_END.split(description.lstrip()[:_MAX_LENGTH], maxsplit=1)[0]
