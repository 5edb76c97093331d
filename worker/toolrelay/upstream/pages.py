"""Collects the pages of a list, and says truly what is left."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_plus

from toolrelay import exactjson
from toolrelay.functions.options import Pagination, Paging
from toolrelay.outcomes import CallFailed, Outcome, Result
from toolrelay.request.plan import Plan, Prepared
from toolrelay.request.request import Request
from toolrelay.request.values import Faults
from toolrelay.results import extraction
from toolrelay.results.decoding import decoded
from toolrelay.results.extraction import Rejected
from toolrelay.results.reader import rejected
from toolrelay.results.response import Response, header_text
from toolrelay.upstream import links
from toolrelay.upstream.wire import LARGEST_RESPONSE

Send = Callable[[Request], Awaitable[Response]]


@dataclass(slots=True)
class _Page:
    request: Request
    marker: Any
    """What a model gives the pagination's parameter to start at this page."""


class Pages:
    def __init__(self, prepared: Prepared, paging: Pagination, send: Send) -> None:
        self._prepared = prepared
        self._paging = paging
        self._send = send
        self._reading = prepared.function.spec.response
        self._status = 200

    async def collect(self) -> Result:
        try:
            found = exactjson.text(await self._collect())
            text = self._prepared.guard.in_api_text(found)
            return Result(Outcome.OK, extraction.extract(text, None, self._reading.select, self._reading.max_bytes))
        except Rejected as rejection:
            raise rejected(rejection, self._status, self._prepared.guard) from None

    async def _collect(self) -> dict[str, Any]:
        items, page = await self._read(first := self._first_page())
        room = LARGEST_RESPONSE if self._reading.select else self._reading.max_bytes
        size, seen = len(exactjson.dumps(items)), [first.marker]
        for _ in range(self._paging.max_pages - 1):
            is_full = size >= room or len(items) >= (self._paging.max_items or len(items) + 1)
            if page is None or page.marker in seen or is_full:
                break
            seen.append(page.marker)
            try:
                more, following = await self._read(page)
            except (CallFailed, Rejected) as failure:
                if failure.outcome is Outcome.BLOCKED:
                    raise
                return _outcome(items, page) | {"stoppedBy": failure.outcome.value}
            size += len(exactjson.dumps(more))
            # Items that were cut afterwards would lie before `next`, and so be skipped for good.
            if size + len(exactjson.dumps(_outcome([], following))) > room:
                break
            items, page = items + more, following
        return _outcome(items, page)

    def _first_page(self) -> _Page:
        paging, prepared = self._paging, self._prepared
        marker = prepared.values.get(paging.parameter or "")
        is_rendered = any(each.name == paging.parameter for each in prepared.function.placeholders)
        if paging.follows_links and paging.parameter and marker and (not is_rendered or "://" in str(marker)):
            return _Page(links.resume(str(marker), prepared, paging.parameter), marker)
        return _Page(prepared.request, marker)

    async def _read(self, page: _Page) -> tuple[list[Any], _Page | None]:
        response = await self._send(page.request)
        self._status = response.status
        if not response.body:
            return [], None
        body = extraction.parse(decoded(response), self._reading.error_when)
        items = extraction.search("items", self._paging.items, body)
        if items is not None and not isinstance(items, list):
            raise Rejected(Outcome.BAD_RESPONSE, "'items' finds no list in its response")
        return items or [], self._page_after(page, items or [], response, body)

    def _page_after(self, page: _Page, items: list[Any], response: Response, body: Any) -> _Page | None:
        paging = self._paging
        told: Any
        if paging.type is Paging.LINK:
            told = header_text(links.next_link(response) or "")
        else:
            told = extraction.search("next", paging.next, body) if paging.next else bool(items)
        if not told:
            return None
        if paging.follows_links:
            return self._linked(links.follow(str(told), page.request, self._prepared))
        if paging.type is Paging.CURSOR:
            return self._rendered(told)
        if paging.type is Paging.PAGE:
            return self._rendered((1 if page.marker is None else page.marker) + 1)
        return self._rendered((page.marker or 0) + len(items))

    def _linked(self, request: Request) -> _Page:
        """Where the query has a key for the parameter, that key's value is all that a model needs."""
        for key, value in self._prepared.function.endpoint.query:
            is_the_parameter = value and value.sole and value.sole.name == self._paging.parameter
            if is_the_parameter and (marker := links.value_in(request, unquote_plus(key.filled_with("")))):
                return _Page(request, marker)
        return _Page(request, f"{request.origin}{request.target}")

    def _rendered(self, marker: Any) -> _Page:
        prepared = self._prepared
        faults: Faults = {}
        request = prepared.function.compiled(Plan).render(
            prepared.values | {str(self._paging.parameter): marker}, faults
        )
        if faults or request.origin != prepared.request.origin:
            raise Rejected(Outcome.BAD_RESPONSE, "its cursor cannot go into the next request")
        return _Page(replace(request, headers=prepared.request.headers | request.headers), marker)


def _outcome(items: list[Any], following: _Page | None) -> dict[str, Any]:
    return {"items": items, "hasMore": following is not None, "next": following and following.marker}
