"""The index of a catalog's words."""

import time
from collections import deque
from collections.abc import Container, Iterator
from itertools import islice
from math import ceil, log
from typing import Any
from weakref import WeakKeyDictionary

from tantivy import Document, Index, Occur, Query, SchemaBuilder, TextAnalyzerBuilder, Tokenizer

from toolrelay.catalog.offer import Offer
from toolrelay.catalog.search.excerpts import allowed_texts, first_sentence
from toolrelay.catalog.search.terms import FILLERS, fragments, run_together, spellings, terms
from toolrelay.catalog.search.thesaurus import related
from toolrelay.functions.function import Function
from toolrelay.json_schema.keywords import Schema, resolve

# Beside "everything". The name and first sentence count again, so that a long description cannot drown them.
_WEIGHTS = {"name": 0.1, "summary": 0.3, "nested": 0.1}
_FILLER_WEIGHT = 0.6
_VARIANT_WEIGHT = 0.7
_RELATED_WEIGHT = 0.75
# What the lesser of a word and its best near match adds, in a function that has both.
_BOTH_WEIGHT = 0.3
_FRAGMENT_WEIGHT = 0.1
_MIN_PREFIX = 4
_MAX_COMPLETIONS = 4
_MAX_TEXT = 4000
_MAX_ENUM_VALUES = 30
_MAX_NESTED = 100
_MAX_QUERY_TERMS = 64
_MAX_TERMS_WITH_NEAR_MATCHES = 8
_MAX_NAME = 64
_SPARE_HITS = 4
_WRITER_BYTES = 30_000_000


class LexicalIndex:
    """BM25 over functions' names, descriptions and parameters, in memory."""

    def __init__(self, functions: list[Function]) -> None:
        self._functions = functions
        self._filters: WeakKeyDictionary[Offer, Query] = WeakKeyDictionary()
        builder = SchemaBuilder().add_integer_field("position", indexed=True, fast=True)
        for field in (*_WEIGHTS, "everything", "fragments"):
            builder.add_text_field(field, tokenizer_name="terms", index_option="freq")
        self._schema = builder.build()
        index = Index(self._schema)
        index.register_tokenizer("terms", TextAnalyzerBuilder(Tokenizer.whitespace()).build())
        index.config_reader("manual")
        with index.writer(_WRITER_BYTES, num_threads=1) as writer:
            for position, function in enumerate(functions):
                writer.add_document(Document(position=position, **function.compiled(_fields)))
                time.sleep(0)  # Hands the interpreter to the thread that runs the calls.
        index.reload()
        self._searcher = index.searcher()

    def search(self, query: str, offer: Offer, limit: int) -> dict[Function, float]:
        """The best of the offered functions with their scores, best first."""
        matching = self._matching(query)
        if len(offer.functions) == len(self._functions):
            return self._best(matching, limit)
        # The index is slow to filter by many positions, and then enough of the best are usually offered anyway.
        best = self._best(matching, limit * _SPARE_HITS)
        offered = [(function, score) for function, score in best.items() if function.name in offer.by_name]
        if len(offered) >= limit or len(best) < limit * _SPARE_HITS:
            return dict(offered[:limit])
        return self._best(Query.boolean_query([(Occur.Must, matching), (Occur.Must, self._filter(offer))]), limit)

    def _best(self, matching: Query, limit: int) -> dict[Function, float]:
        hits = self._searcher.search(matching, limit, count=False).hits
        positions = self._searcher.fast_field_values("position", [address for _, address in hits])
        return {self._functions[int(at or 0)]: score for at, (score, _) in zip(positions, hits, strict=True)}

    def _matching(self, query: str) -> Query:
        asked = dict(islice(dict(zip(terms(query), spellings(query), strict=True)).items(), _MAX_QUERY_TERMS))
        # Near matches are most of the work, and add little for a common word.
        by_rarity = sorted(asked, key=self._rarity, reverse=True)
        having_relatives = ((term, found) for term in by_rarity if (found := self._relatives(term, asked)))
        relatives = dict(islice(having_relatives, _MAX_TERMS_WITH_NEAR_MATCHES))
        clauses = [clause for term in asked for clause in self._word(term, relatives.get(term, {}))]
        in_names = filter(None, (self._in_name(asked[term], _weight(term)) for term in by_rarity))
        clauses += islice(in_names, _MAX_TERMS_WITH_NEAR_MATCHES)
        if len(whole := run_together(query)) <= _MAX_NAME and (as_one_name := self._in_name(whole, 1)):
            clauses.append(as_one_name)
        return _any_of(clauses)

    def _word(self, term: str, relatives: dict[str, float]) -> list[Query]:
        weight, shares = _weight(term), relatives | dict.fromkeys(self._variants(term), _VARIANT_WEIGHT)
        anywhere = self._in_field("everything", term, weight)
        if near := [self._near_match(each, weight * share) for each, share in shares.items()]:
            anywhere = Query.disjunction_max_query([anywhere, Query.disjunction_max_query(near)], _BOTH_WEIGHT)
        return [anywhere, *(self._in_field(field, term, weight * share) for field, share in _WEIGHTS.items())]

    def _near_match(self, term: str, weight: float) -> Query:
        """Nested parameters are searched only for a term that is nowhere else, which spares most of the work."""
        if self._searcher.doc_freq("everything", term):
            return self._in_field("everything", term, weight)
        return self._in_field("nested", term, weight * _WEIGHTS["nested"])

    def _relatives(self, term: str, asked: Container[str]) -> dict[str, float]:
        """The catalog's related terms with their weights. One that is rarer than the term gains nothing by that."""
        rarity = self._rarity(term)
        return {
            each: _RELATED_WEIGHT * min(1, rarity / self._rarity(each))
            for each in sorted(related(term))
            if each not in asked and self._has(each)
        }

    def _rarity(self, term: str) -> float:
        """BM25's inverse document frequency."""
        return log((len(self._functions) + 1) / (self._searcher.doc_freq("everything", term) + 0.5))

    def _in_name(self, word: str, weight: float) -> Query | None:
        """Half of its fragments must be there, since unrelated words share one such as "tion". None if too few are."""
        parts = fragments(word)
        known, needed = [each for each in parts if self._searcher.doc_freq("fragments", each)], ceil(len(parts) / 2)
        if not known or len(known) < needed:
            return None
        return _any_of([self._in_field("fragments", each, weight * _FRAGMENT_WEIGHT) for each in known], needed)

    def _variants(self, term: str) -> list[str]:
        """The catalog's terms that begin with it, and if it is not one of them, those that it begins with."""
        if len(term) < _MIN_PREFIX or not term.isalpha():
            return []
        longer = [each for each, _ in self._searcher.terms_with_prefix("everything", term, limit=_MAX_COMPLETIONS)]
        if self._has(term):
            return [each for each in longer if each != term]
        return longer + [term[:length] for length in range(_MIN_PREFIX, len(term)) if self._has(term[:length])]

    def _has(self, term: str) -> bool:
        return any(self._searcher.doc_freq(field, term) for field in ("everything", "nested"))

    def _in_field(self, field: str, term: str, weight: float) -> Query:
        return Query.boost_query(Query.term_query(self._schema, field, term, "freq"), weight)

    def _filter(self, offer: Offer) -> Query:
        if offer not in self._filters:
            positions = [at for at, function in enumerate(self._functions) if function.name in offer.by_name]
            self._filters[offer] = Query.const_score_query(Query.term_set_query(self._schema, "position", positions), 0)
        return self._filters[offer]


def _weight(term: str) -> float:
    return _FILLER_WEIGHT if term in FILLERS else 1


def _any_of(queries: list[Query], at_least: int = 1) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries], at_least)


def _fields(function: Function) -> dict[str, str]:
    spec = function.spec
    # Each word once, since a name made from a path repeats it: DeleteCustomersCustomer.
    name = " ".join(dict.fromkeys(terms(function.name)))
    written = [*spellings(function.name), run_together(function.name)]
    summary = " ".join([name, *terms(first_sentence(spec.description))])
    about = terms(" ".join([spec.api or "", *spec.tags, spec.description[:_MAX_TEXT]]))
    properties = function.schema["properties"]
    parameters = [term for key, schema in properties.items() for term in terms(_text(key, schema))]
    nested = " ".join(islice(_nested_texts(function.schema), _MAX_NESTED))
    return {
        "name": name,
        "fragments": " ".join(dict.fromkeys(each for word in written for each in fragments(word))),
        "summary": summary,
        "everything": " ".join([name, name, *about, *parameters]),
        "nested": " ".join(dict.fromkeys(terms(nested))),
    }


def _text(name: str, schema: Schema) -> str:
    return " ".join([name, schema.get("description", ""), *allowed_texts(schema, _MAX_ENUM_VALUES)])[:_MAX_TEXT]


def _nested_texts(root: Schema) -> Iterator[str]:
    """Of the schemas inside the parameters, the shallowest first. A recursive schema gives no end of them."""
    waiting = deque(inner for schema in root["properties"].values() for inner in _inside(schema, root))
    while waiting:
        name, schema = waiting.popleft()
        if isinstance(schema, dict):
            yield _text(name, schema)
            waiting += _inside(schema, root)


def _inside(schema: Schema, root: Schema) -> list[tuple[str, Any]]:
    """An object's fields by name, and without one a list's items, the choices and what a `$ref` points to."""
    unnamed = [schema.get("items"), *(each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ()))]
    if "$ref" in schema:
        unnamed.append(resolve(schema["$ref"], root))
    return [*schema.get("properties", {}).items(), *(("", each) for each in unnamed if each)]
