"""Small pieces that messages to people and to models share."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable
from itertools import count
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")


def shorten(text: str, longest: int = 80) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def escape_surrogates(value: Any) -> Any:
    """The value with every text in it fit for UTF-8. Python reads a file name's other bytes as lone surrogates."""
    if isinstance(value, dict):
        return {escape_surrogates(key): escape_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escape_surrogates(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:80].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence to append, with its leading space."""
    meant = closest(word, choices)
    return f" Did you mean '{meant}'?" if meant else f" {otherwise}".rstrip()


def comma_separated(text: str) -> list[str]:
    return [item for piece in text.split(",") if (item := piece.strip())]


def words(name: str) -> list[str]:
    """The words of a name in any style, in lower case: X-APIKey gives x, api and key."""
    return [word.lower() for word in _WORD.findall(unaccented(name))]


def unaccented(text: str) -> str:
    """The text in ASCII. What has no such form is left out."""
    return unicodedata.normalize("NFKD", text).encode("ascii", errors="ignore").decode()


def unique_name(name: str, taken: Container[str], max_length: int = 64) -> str:
    """The name itself if it is free, else the first free one of name_2, name_3 and so on."""
    if name not in taken:
        return name
    numbered = (f"{name[: max_length - len(str(number)) - 1]}_{number}" for number in count(2))
    return next(each for each in numbered if each not in taken)
