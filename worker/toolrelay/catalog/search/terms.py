"""From a text to the terms that are indexed and looked up."""

import re

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from toolrelay.core.text import words

# The index library's own list has no pronouns and few auxiliaries, and a request is full of them.
_STOP_WORDS = """
    i me my myself we our ours us you your yours he him his she her hers its them what which who whom whose those
    am were been being have has had having do does did doing would should could can may might must shall
    please also just very really so than too any some about from how when where why here want need
    m s t d ll ve re
"""
# Each API picks its own word for these, and a request may use any.
_ACTIONS = (
    "create add new make post insert",
    "delete remove erase drop destroy",
    "get retrieve fetch read show list view return",
    "update change edit modify set rename patch put",
    "search find look lookup query",
)
_CAMEL_CASE = re.compile(r"\b(?=\w*?[a-zA-Z0-9][A-Z])\w+")
_WITHOUT_SPACES = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")

_ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(64))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.custom_stopword(_STOP_WORDS.split()))
    .filter(Filter.stemmer("english"))
    .build()
)
_SYNONYMS = {term: group for group in map(_ANALYZER.analyze, _ACTIONS) for term in group}


def terms(text: str) -> list[str]:
    """Its stemmed words. `getUser` counts whole and in parts, and a script without spaces in pairs of characters."""
    if not text.isascii():
        text = _WITHOUT_SPACES.sub(_in_pairs, text)
    return _ANALYZER.analyze(_CAMEL_CASE.sub(_with_parts, text))


def synonyms(asked: list[str]) -> list[str]:
    return [other for term in asked for other in _SYNONYMS.get(term, ()) if other not in asked]


def _with_parts(name: re.Match[str]) -> str:
    parts = words(name[0])
    return " ".join(parts if "_" in name[0] or len(parts) == 1 else [name[0], *parts])


def _in_pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][start : start + 2] for start in range(max(1, len(run[0]) - 1)))} "
