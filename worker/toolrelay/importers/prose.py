"""Converts a document's HTML and Markdown into short plain text."""

import html
import re
from functools import lru_cache

# Only known tags go, since <name> in a description is usually a placeholder.
_BLOCK_TAG = re.compile(r"(?i)</?(?:p|br|div|ul|ol|li|dl|dt|dd|h[1-6]|hr|pre|table|t[rdh]|thead|tbody|note)\b[^<>]*>")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|u|em|strong|span|su[bp]|small|img|font|important)(?:\s[^<>]*)?/?>")
_CODE = re.compile(r"(?i)<(code|tt)>([^<]*)</\1>")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
_UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_MARKUP_FACTOR = 8
"""How much longer than its text a description may be. The rest is never looked at."""


@lru_cache(maxsize=4096)
def plain_text(text: str, max_length: int) -> str:
    """One line, cut after a sentence if it is too long."""
    text = _CODE.sub(r"`\2`", text[: max_length * _MARKUP_FACTOR])
    text = _LINK.sub(r"\1", _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text)))
    text = " ".join(_UNSEEN.sub("", html.unescape(text)).split())
    if len(text) <= max_length:
        return text
    end = text.rfind(". ", max_length // 4, max_length)
    return text[: end + 1] if end > 0 else text[: max_length - 1].rsplit(" ", 1)[0] + "…"


def sentences(*texts: str) -> str:
    parts = [text for text in texts if text]
    return " ".join([*(text if text[-1] in ".!?:…" else f"{text}." for text in parts[:-1]), *parts[-1:]])
