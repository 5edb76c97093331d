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
    UNSURE = auto()
    """Set beside the others when they are a guess."""


VERBS = (
    dict.fromkeys(vocabulary.READ_VERBS.split(), Action.READ)
    | dict.fromkeys(vocabulary.WRITE_VERBS.split(), Action.WRITE)
    | dict.fromkeys(vocabulary.REMOVE_VERBS.split(), Action.REMOVE)
    | dict.fromkeys(vocabulary.READ_OR_WRITE_VERBS.split(), Action.READ | Action.WRITE)
)
# Openings that mean something other than their first word. The first that matches counts.
_PHRASES = {
    re.compile(rf"(?:{opening})\b"): action
    for opening, action in (
        (r"(tell|update) (me|us)|pull up|take a look|have (a|an|any)|(a|the) list", Action.READ),
        (r"get rid|(take|tear|throw)( \w+){0,3} (off|out|away|down)", Action.REMOVE),
        (r"(get|bring)( \w+){0,3}(?<!ing) back|a new|another", Action.WRITE | Action.UNSURE),
        (r"(give|get|send) (me|us)", Action.READ | Action.UNSURE),
    )
}
_MAX_KEYWORDS = 5
_QUESTION_WORDS = frozenset(vocabulary.QUESTION_WORDS.split())
_READ_NOUNS = frozenset(vocabulary.READ_NOUNS.split())
_NOUN_LIKE_VERBS = frozenset(vocabulary.NOUN_LIKE_VERBS.split())
_LEAD_INS = frozenset(vocabulary.LEAD_INS.split())
_OBJECT_WORDS = frozenset(vocabulary.OBJECT_WORDS.split())
_THIRD_PERSON = re.compile(r"(?<=[cs]h)es$|s$")
_PLURAL = re.compile(r"\w*[^s]s")
# These follow a noun as often as a verb: "posts that mention Bob", "revenue this month".
_AFTER_NOUN = re.compile(r"that\b|this (?:morning|afternoon|evening|week|month|quarter|year)")
_CLAUSE_END = re.compile(r"[.!?;:,]\s|\s(?:and|or|so|then)\s")
# A question about a means asks for what follows: "is there a way to", "which tool sends".
_TOOL = r"(?:tool|function|endpoint|operation|api(?: call)?)s?"
_DO_I = r"(?:do|can|should|would) (?:i|we|you|one)"
_MEANS = re.compile(
    rf"\b(?:(?:how|where) (?:to|{_DO_I})|{_DO_I} use to|(?:possible|way|able) to"
    rf"|{_TOOL} (?:to|that|which|for|can|lets)|(?:which|what) {_TOOL})\b"
)


def asked_actions(query: str) -> Action:
    """Each clause is judged by its first word, so "list removed users" asks only to read."""
    asked = Action.UNKNOWN
    for text in _CLAUSE_END.split(query.lower()):
        if clause := [*dropwhile(_LEAD_INS.__contains__, words(_MEANS.split(text)[-1]))]:
            asked |= _of_clause(clause)
    return asked


def action_of(function: Function) -> Action:
    """By its verbs too, since many APIs read by POST, and "create a password" only reads. Unknown if they disagree."""
    name, summary = words(function.name), words(first_sentence(function.spec.description))
    opening = _of_any_form(summary[0]) if summary else Action.UNKNOWN
    named = next(filter(None, map(_of_verb, [*name[:1], *name[-1:], *name])), Action.UNKNOWN)
    if function.is_read_only:
        found = Action.READ | (opening or _of_verb("".join(name[:1])))
    elif named or "and" not in summary:
        found = named | opening
    else:  # "Finds and books flights" does more than its first verb says.
        return Action.UNKNOWN
    if Action.READ in found and found != Action.READ:
        return Action.UNKNOWN
    return Action.REMOVE if Action.REMOVE in found else found


def _of_clause(clause: list[str]) -> Action:
    text = " ".join(clause)
    for phrase, action in _PHRASES.items():
        if phrase.match(text):
            return action
    if clause[0] in _QUESTION_WORDS:
        return Action.READ
    if _OBJECT_WORDS.intersection(clause[1:2]) and not _AFTER_NOUN.match(" ".join(clause[1:])):
        # Most verbs that are in no list write.
        unlisted = Action.UNKNOWN if _PLURAL.fullmatch(clause[0]) else Action.WRITE | Action.UNSURE
        return _of_any_form(clause[0]) or unlisted
    action = _of_verb(clause[0])
    if clause[0] in _NOUN_LIKE_VERBS:
        action |= Action.UNSURE
    if len(clause) <= _MAX_KEYWORDS:  # Keywords come in any order: "list member add", "deploy status".
        action |= _of_verb(clause[-1])
        if _READ_NOUNS.intersection(clause[1:]):
            action |= Action.READ | Action.UNSURE
    return action


def _of_any_form(word: str) -> Action:
    return _of_verb(word) or _of_verb(_THIRD_PERSON.sub("", word.replace("ies", "ys")))


def _of_verb(word: str) -> Action:
    is_undoing = word.startswith("un") and VERBS.get(word[2:]) in (Action.WRITE, Action.REMOVE)
    return Action.WRITE if is_undoing else VERBS.get(word, Action.UNKNOWN)
