"""Whether a query asks to read, to write or to remove something, and which of these a function does."""

import re
from enum import Flag, auto
from itertools import dropwhile

from toolrelay.catalog.search import vocabulary
from toolrelay.catalog.search.excerpts import first_sentence
from toolrelay.core.text import words
from toolrelay.functions.function import Function


class Action(Flag):
    """What a verb does. A query may ask for several."""

    UNKNOWN = 0
    READ = auto()
    WRITE = auto()
    REMOVE = auto()
    OTHER = auto()
    """A verb that is in no list. Most of those write."""


VERBS = (
    dict.fromkeys(vocabulary.READ_VERBS.split(), Action.READ)
    | dict.fromkeys(vocabulary.WRITE_VERBS.split(), Action.WRITE)
    | dict.fromkeys(vocabulary.REMOVE_VERBS.split(), Action.REMOVE)
)
_PHRASES = {
    Action.READ: re.compile(r"((give|get) (me|us)|pull (up|the|all)|have (a|an|any)|(a|the) list)\b"),
    Action.WRITE: re.compile(r"(an? )?(new|another)\b"),
    Action.REMOVE: re.compile(r"(get rid|(take|tear|throw)\b.* (off|out|away|down))\b"),
}
_MAX_KEYWORDS = 5
_QUESTION_WORDS = frozenset(vocabulary.QUESTION_WORDS.split())
_READ_NOUNS = frozenset(vocabulary.READ_NOUNS.split())
_LEAD_INS = frozenset(vocabulary.LEAD_INS.split())
_OBJECT_WORDS = frozenset(vocabulary.OBJECT_WORDS.split())
_THIRD_PERSON = re.compile(r"(?<=[cs]h)es$|s$")
_CLAUSE_END = re.compile(r"[.!?;:,]\s|\s(?:and|or|so|then)\s")
# A question about a means asks for what follows: "is there a way to", "find a tool that".
_MEANS = re.compile(
    r"\b(?:(?:how|where) (?:to|(?:do|can|should|would) (?:i|we|you|one))|(?:possible|way|able) to"
    r"|(?:tool|function|endpoint|operation|api)s? (?:to|that|which|for|can|lets))\b"
)


def asked_actions(query: str) -> Action:
    """Each clause is judged by its first word, so "list removed users" asks only to read."""
    asked = Action.UNKNOWN
    for text in _CLAUSE_END.split(query.lower()):
        if clause := [*dropwhile(_LEAD_INS.__contains__, words(_MEANS.split(text)[-1]))]:
            asked |= _of_clause(clause)
    return asked


def action_of(function: Function) -> Action:
    """By the verbs of its name and description, since many APIs read by POST. Unknown where the two disagree."""
    if function.is_read_only:
        return Action.READ
    name, summary = words(function.name), words(first_sentence(function.spec.description))
    found = _of_first_verb([*name[:1], *name[-1:], *name])
    # "Finds and books flights" does more than its first verb says.
    if summary and (found or "and" not in summary):
        found |= _of_first_verb([summary[0], _THIRD_PERSON.sub("", summary[0].replace("ies", "ys"))])
    if Action.READ in found and found != Action.READ:
        return Action.UNKNOWN
    return Action.REMOVE if Action.REMOVE in found else found


def _of_clause(clause: list[str]) -> Action:
    for action, phrase in _PHRASES.items():
        if phrase.match(" ".join(clause)):
            return action
    if clause[0] in _QUESTION_WORDS:
        return Action.READ
    action = _of_verb(clause[0])
    if _OBJECT_WORDS.intersection(clause[1:2]):
        return action or Action.OTHER
    if len(clause) > _MAX_KEYWORDS:
        return action
    # Keywords come in any order: "list member add", "deploy status".
    return action | (Action.READ if clause[-1] in _READ_NOUNS else _of_verb(clause[-1]))


def _of_first_verb(candidates: list[str]) -> Action:
    return next(filter(None, map(_of_verb, candidates)), Action.UNKNOWN)


def _of_verb(word: str) -> Action:
    is_undoing = word.startswith("un") and word[2:] in VERBS
    return Action.WRITE if is_undoing else VERBS.get(word, Action.UNKNOWN)
