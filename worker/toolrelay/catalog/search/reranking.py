"""How well a function suits a query as a whole, which a sum over single words cannot tell."""

from typing import NamedTuple

from toolrelay.catalog.search.actions import VERBS, Action, action_of, asked_actions
from toolrelay.catalog.search.excerpts import first_sentence
from toolrelay.catalog.search.terms import plurals, terms
from toolrelay.catalog.search.thesaurus import related
from toolrelay.catalog.search.wording import without_values
from toolrelay.core.text import words
from toolrelay.functions.function import Function

# All on a scale where the best match by words has almost 1.
_OPPOSITE_ACTION = 0.45
_UNLIKELY_ACTION = 0.15
_UNASKED_SUBJECT = 0.05
_SUMMARY_COVERED = 0.2
_LIST_FOR_PLURAL = 0.1
_MAX_UNASKED_SUBJECTS = 4

_CHANGES = Action.WRITE | Action.REMOVE
_VERB_TERMS = frozenset(terms(" ".join(VERBS)))
_REMOVAL_TERMS = frozenset(terms(" ".join(verb for verb, action in VERBS.items() if action == Action.REMOVE)))
_LIST_TERMS = frozenset(terms("list search all"))


class _Profile(NamedTuple):
    """What is compared of a function. Its subjects are its name's terms other than verbs."""

    action: Action
    subjects: tuple[str, ...]
    summary: tuple[str, ...]
    gives_list: bool


class Reranker:
    """Prefers functions that do the kind of thing that a query asks for, and are about nothing else."""

    def __init__(self, query: str) -> None:
        self._terms, plain = frozenset(terms(query)), without_values(query)
        self._with_related = self._terms.union(*map(related, self._terms))
        asked = asked_actions(plain)
        self._wants_list = not asked & _CHANGES and bool(plurals(plain))
        self._penalties = _penalties(asked)
        if Action.REMOVE not in asked and self._terms.isdisjoint(_REMOVAL_TERMS):
            self._penalties[Action.REMOVE] += _UNLIKELY_ACTION

    def adjustment(self, function: Function) -> float:
        """What to add to its score."""
        action, subjects, summary, gives_list = function.compiled(_profile)
        # A related word counts half.
        covered = (len(self._terms.intersection(summary)) + len(self._with_related.intersection(summary))) / 2
        unasked = len(subjects) - len(self._with_related.intersection(subjects))
        return (
            _SUMMARY_COVERED * covered / (len(summary) or 1)
            + _LIST_FOR_PLURAL * (self._wants_list and gives_list)
            - _UNASKED_SUBJECT * min(unasked, _MAX_UNASKED_SUBJECTS)
            - self._penalties[action]
        )


def prepare(functions: list[Function]) -> None:
    """Works out now what searches would otherwise work out of each function as they meet it."""
    for function in functions:
        function.compiled(_profile)


def _penalties(asked: Action) -> dict[Action, float]:
    """By what a function does."""
    penalties = dict.fromkeys((Action.UNKNOWN, *Action), 0.0)
    opposite = _UNLIKELY_ACTION if Action.UNSURE in asked else _OPPOSITE_ACTION
    reads, changes = asked & Action.READ, asked & _CHANGES
    if reads and not changes:
        penalties[Action.WRITE] = penalties[Action.REMOVE] = opposite
    if changes and not reads:
        penalties[Action.READ] = opposite
    if asked == Action.REMOVE:
        penalties[Action.WRITE] = _UNLIKELY_ACTION
    return penalties


def _profile(function: Function) -> _Profile:
    name = frozenset(terms(" ".join(words(function.name))))
    summary = frozenset(terms(first_sentence(function.spec.description)))
    gives_list = not _LIST_TERMS.isdisjoint(name | summary)
    return _Profile(action_of(function), tuple(name - _VERB_TERMS), tuple(summary), gives_list)
