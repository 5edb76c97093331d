"""From a text to the terms that are indexed and looked up."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from toolrelay.catalog.search import vocabulary
from toolrelay.core.text import words

_FRAGMENT_LENGTH = 4
_CAMEL_CASE = re.compile(r"\b(?=\w*?[a-zA-Z0-9][A-Z])\w+")
_WITHOUT_SPACES = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def _analyzer() -> TextAnalyzerBuilder:
    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(64))
        .filter(Filter.lowercase())
        .filter(Filter.ascii_fold())
        .filter(Filter.stopword("english"))
        .filter(Filter.custom_stopword(vocabulary.STOP_WORDS.split()))
    )


_UNSTEMMED = _analyzer().build()
_STEMMED = _analyzer().filter(Filter.stemmer("english")).build()

FILLERS = frozenset(_STEMMED.analyze(vocabulary.FILLERS))
# The mark keeps the unrelated word from matching such a term's beginning.
_OWN_TERMS = {
    form: f"={noun}"
    for noun in vocabulary.LOOK_ALIKES.split()
    for form in (noun, f"{noun}s", f"{noun}es", f"{noun.removesuffix('y')}ies")
}


def terms(text: str) -> list[str]:
    """Its stemmed words."""
    separated = _separated(text)
    return [*map(_OWN_TERMS.get, _UNSTEMMED.analyze(separated), _STEMMED.analyze(separated))]


def spellings(text: str) -> list[str]:
    """For each of its terms, the word as it is written."""
    return _UNSTEMMED.analyze(_separated(text))


def plurals(text: str) -> list[str]:
    """Its words that the stemmer takes a last "s" from."""
    pairs = zip(spellings(text), terms(text), strict=True)
    return [word for word, term in pairs if word.endswith("s") and not term.endswith(word)]


def fragments(word: str) -> list[str]:
    """Its runs of a few letters, by which it is found inside a compound or with a typing mistake."""
    marked = f"^{word}$"
    return [marked[start : start + _FRAGMENT_LENGTH] for start in range(len(marked) - _FRAGMENT_LENGTH + 1)]


def run_together(text: str) -> str:
    """With its stop words, so that `log_in`, "log in" and "login" are the same."""
    return "".join(words(text))


def _separated(text: str) -> str:
    """`getUser` counts whole and in parts, and a script without spaces in pairs of characters."""
    if not text.isascii():
        text = _WITHOUT_SPACES.sub(_in_pairs, unicodedata.normalize("NFKC", text))
    return _CAMEL_CASE.sub(_with_parts, text)


def _with_parts(name: re.Match[str]) -> str:
    parts = words(name[0])
    return " ".join(parts if "_" in name[0] or len(parts) == 1 else [name[0], *parts])


def _in_pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][start : start + 2] for start in range(max(1, len(run[0]) - 1)))} "
