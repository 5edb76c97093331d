"""Ranks a caller's functions for a query."""

import asyncio
import heapq
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

from toolrelay.catalog.catalog import Catalog
from toolrelay.catalog.offer import Offer
from toolrelay.functions.function import Function

if TYPE_CHECKING:  # The index library is loaded by the first search.
    from toolrelay.catalog.search.lexical import LexicalIndex

T = TypeVar("T")
_Scores = dict[Function, float]

_MAX_QUERY = 2000
_CANDIDATES = 50
_WORDS_WEIGHT = 0.65
_MEANING_WEIGHT = 0.5
_TIME_TO_ANSWER = 1.0


class Ranker:
    """The search of one executor. It builds its indexes at the first query, and again at the first after a reload."""

    def __init__(self, model: str | None) -> None:
        self._thread = ThreadPoolExecutor(1, "toolrelay-search")
        self._lexical: tuple[Catalog, LexicalIndex] | None = None
        self._semantic = None
        if model:
            from toolrelay.catalog.search.semantic import SemanticIndex

            self._semantic = SemanticIndex(model)

    async def rank(self, query: str, offer: Offer, limit: int, deadline: float) -> list[Function]:
        """Best first. It waits for the embeddings until shortly before the deadline, and then goes by words alone."""
        query, similarities = query[:_MAX_QUERY].strip(), _Scores()
        hits = await self.in_thread(self._search, query, offer)
        if self._semantic and offer.functions:
            left = deadline - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(max(left - _TIME_TO_ANSWER, left / 2)):
                    similarities = await self._semantic.similarities(query, offer.catalog)
        ranked = await self.in_thread(_best_first, query, hits, similarities, offer)
        if named := offer.by_name.get(query):
            ranked = [named, *(each for each in ranked if each is not named)]
        return ranked[:limit]

    async def in_thread(self, step: Callable[..., T], *arguments: Any) -> T:
        """Searches share one thread, so that many of them cannot crowd out the calls."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, step, *arguments)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._semantic:
            await self._semantic.close()

    def _search(self, query: str, offer: Offer) -> _Scores:
        if not (self._lexical and self._lexical[0] is offer.catalog):
            from toolrelay.catalog.search.lexical import LexicalIndex
            from toolrelay.catalog.search.reranking import prepare

            prepare(functions := list(offer.catalog.active.values()))
            self._lexical = offer.catalog, LexicalIndex(functions)
        return self._lexical[1].search(query, offer, _CANDIDATES)


def _best_first(query: str, hits: _Scores, similarities: _Scores, offer: Offer) -> list[Function]:
    from toolrelay.catalog.search.reranking import Reranker

    # About what one rare word scores. Without it the best match would count in full, however weak it is.
    damping = math.log(1 + len(offer.catalog.active))
    best = max(hits.values(), default=0) + damping
    scores = {function: score / best for function, score in hits.items()}
    if similarities:
        scores = _fuse(scores, similarities, offer)
    reranker = Reranker(query)
    return sorted(scores, key=lambda function: scores[function] + reranker.adjustment(function), reverse=True)


def _fuse(by_words: _Scores, similarities: _Scores, offer: Offer) -> _Scores:
    """The best by both. Similarities are scaled by their best, since every model has its own range."""
    average = fmean(similarities.values())
    spread = max(max(similarities[function] for function in offer.functions) - average, 1e-6)

    def score(function: Function) -> float:
        return _WORDS_WEIGHT * by_words.get(function, 0) + _MEANING_WEIGHT * (similarities[function] - average) / spread

    return {function: score(function) for function in heapq.nlargest(_CANDIDATES, offer.functions, key=score)}
