"""Names that every provider accepts, made from any text."""

import re

from toolrelay.core import exactjson
from toolrelay.core.text import unaccented, words

MAX_LENGTH = 64

# Filters such as DateSent< and DateSent> differ in nothing else.
_SIGNS = str.maketrans({"<": " lt ", ">": " gt ", "!": " not "})


def constant_name(*texts: str) -> str:
    """Such as STORE_API_KEY, for a secret or a variable. A word is not said twice."""
    return "_".join(dict.fromkeys(word for text in texts for word in words(text))).upper()


def function_name(text: str) -> str:
    """Empty if the text has no letter or digit. A long name ends in a hash, so that it stays distinct and stable."""
    name = _identifier(text, r"\w-")
    return name if len(name) <= MAX_LENGTH else f"{name[: MAX_LENGTH - 7].rstrip('_-')}_{exactjson.digest(text)[:6]}"


def route_name(method: str, path: str) -> str:
    """GET /pets/{id} is get_pets_by_id."""
    return "_".join(words(f"{method} {path.replace('{', ' by ')}"))


def parameter_name(text: str) -> str:
    return _identifier(text.translate(_SIGNS), r"\w.-")[:MAX_LENGTH] or "value"


def _identifier(text: str, allowed: str) -> str:
    name = "_".join(re.findall(f"[{allowed}]+", unaccented(text))).lstrip(".-")
    return f"_{name}" if name[:1].isdigit() else name
