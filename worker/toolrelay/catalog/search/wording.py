"""The parts of a query that say what to do, apart from the values to do it with."""

import re

_QUOTED = r""""[^"]*"|“[^“”]*”|(?<!\w)'[^']*'(?!\w)"""
_NUMBER_OR_ADDRESS = r"(?<!\S)\S*?(?:[\d@#]|://)\S*"
_VALUE = re.compile(f"{_QUOTED}|{_NUMBER_OR_ADDRESS}")
_PROPER_NAME = re.compile(r"(?<=[a-z,]) [A-Z][a-z]+\b")
# One word alone is a greeting, or what follows "Dr.".
_COURTESY = re.compile(r"\S*$|(?:many )?thank", re.IGNORECASE)
_STATEMENT_END = re.compile(r"(?<=[.!?;]) |, so ")


def without_values(query: str) -> str:
    """Less its quoted texts, numbers, ids and addresses, unless it has nothing else."""
    rest = " ".join(_VALUE.sub(_punctuation, query).split())
    return rest if any(map(str.isalpha, rest)) else query


def main_sentence(query: str) -> str:
    """The last, since people give their reasons first, without its values and proper names."""
    plain = without_values(query)
    sentences = (each for each in reversed(_STATEMENT_END.split(plain)) if not _COURTESY.match(each))
    return _PROPER_NAME.sub("", next(sentences, plain))


def _punctuation(value: re.Match[str]) -> str:
    """A value may end a sentence or a clause."""
    return value[0][-1] if value[0][-1] in ".!?;:," else " "
