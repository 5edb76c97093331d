"""Collects the pages of a list, and says truly what is left."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_plus

from multidict import CIMultiDict

from toolrelay.backends.http import links
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.spec import Pagination, Paging
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.functions.preparation import Prepared
from toolrelay.functions.values import RenderErrors
from toolrelay.results.options import PageQueries, ResultOptions
from toolrelay.results.reader import read_page, read_result
from toolrelay.results.response import MAX_RESPONSE_BYTES, Response
from toolrelay.results.selection import Page

Send = Callable[[Request], Awaitable[Response]]

_MAX_OUTCOME = max(Outcome, key=len).value


@dataclass(slots=True)
class _Position:
    request: Request
    marker: Any
    """What a model gives the pagination's parameter to start at this page."""


class Pages:
    """The pages of one call's list, which are fetched in turn and become one result."""

    def __init__(self, prepared: Prepared[Request], paging: Pagination, send: Send) -> None:
        self._prepared = prepared
        self._paging = paging
        self._send = send
        self._send_state: SendState | None = None
        self._options = prepared.options
        self._headers: CIMultiDict[str] = CIMultiDict()
        max_bytes = None if self._options.select or self._options.keep else self._options.max_bytes
        self._queries = PageQueries(paging.items, paging.next, paging.type in (Paging.PAGE, Paging.OFFSET), max_bytes)

    async def collect(self) -> CallResult:
        """The collected pages go through the pipeline as one body. Each was checked for errors already."""
        body = await self._collect()
        response = Response(200, self._headers, body, send_state=self._send_state)
        options = self._options._replace(doubt_when=None, error_when=None, format=None)
        return await read_result(response, options, self._prepared.redactor)

    async def _collect(self) -> bytes:
        page, following = await self._read(first := self._first_position())
        room = MAX_RESPONSE_BYTES if self._options.select else self._options.max_bytes
        pages, count, size, seen = [page], page.length, len(page.items), [first.marker]
        for _ in range(self._paging.max_pages - 1):
            is_full = size >= room or count >= (self._paging.max_items or count + 1)
            if following is None or following.marker in seen or is_full:
                break
            seen.append(following.marker)
            try:
                page, after = await self._read(self._with_own_key(following))
            except CallFailed as failure:
                if failure.outcome is Outcome.BLOCKED:
                    raise
                return _document(pages, following, stopped_by=failure.outcome.value)
            count, size = count + page.length, size + len(page.items) + len(",")
            # Items that were cut afterwards would lie before `next`, and so be skipped for good.
            if size + len(_document([], after, stopped_by=_MAX_OUTCOME if after else None)) > room:
                break
            pages.append(page)
            following = after
        return _document(pages, following)

    def _first_position(self) -> _Position:
        paging, prepared = self._paging, self._prepared
        marker = prepared.values.get(paging.parameter or "")
        is_rendered = any(each.name == paging.parameter for each in prepared.function.target.placeholders)
        if paging.follows_links and paging.parameter and marker and (not is_rendered or "://" in str(marker)):
            return _Position(links.resume(str(marker), prepared, paging.parameter), marker)
        return _Position(prepared.request, marker)

    def _with_own_key(self, position: _Position) -> _Position:
        """Under the first page's idempotency key, an API would repeat that page or refuse the request."""
        if not (header := self._prepared.function.target.spec.idempotency_header):
            return position
        key = exactjson.digest([self._prepared.request.headers[header], position.marker])
        return replace(position, request=replace(position.request, headers=position.request.headers | {header: key}))

    async def _read(self, position: _Position) -> tuple[Page, _Position | None]:
        response = await self._send(position.request)
        if not self._headers:
            # For `header()` in `select`. The collected body is JSON in UTF-8, whatever the pages were.
            self._headers.extend(response.headers)
            self._headers["Content-Type"] = "application/json"
        if not response.body:
            return Page(), None
        page = await read_page(response, self._options_at(position), self._prepared.redactor, self._queries)
        self._send_state = response.send_state
        if lease := response.send_state and response.send_state.lease:
            lease.kept += len(page.items)
            lease.settle(0)
        return page, self._position_after(position, page, response)

    def _options_at(self, position: _Position) -> ResultOptions:
        """To `arg()`, the parameter that picks a page has the value that picked this one."""
        options, parameter = self._options, self._paging.parameter
        if options.arguments is None or parameter not in options.arguments:
            return options
        return options._replace(arguments=options.arguments | {parameter: position.marker})

    def _position_after(self, position: _Position, page: Page, response: Response) -> _Position | None:
        paging = self._paging
        told = links.next_link(response) if paging.type is Paging.LINK else page.next
        if not told:
            return None
        if paging.follows_links:
            return self._linked(links.follow(links.absolute(str(told), response), position.request, self._prepared))
        if paging.type is Paging.CURSOR:
            return self._rendered(told, response)
        if paging.type is Paging.PAGE:
            return self._rendered((1 if position.marker is None else position.marker) + 1, response)
        return self._rendered((position.marker or 0) + page.entries, response)

    def _linked(self, request: Request) -> _Position:
        """Where the query has a key for the parameter, that key's value is all that a model needs."""
        for key, value in self._prepared.function.target.endpoint.query:
            is_the_parameter = value and value.sole and value.sole.name == self._paging.parameter
            if is_the_parameter and (marker := links.value_in(request, unquote_plus(key.filled_with("")))):
                return _Position(request, marker)
        return _Position(request, request.url)

    def _rendered(self, marker: Any, response: Response) -> _Position:
        prepared = self._prepared
        errors: RenderErrors = {}
        request = prepared.function.target.renderer.render(
            prepared.values | {str(self._paging.parameter): marker}, errors
        )
        if errors or request.origin != prepared.request.origin:
            message = "The API accepted the request, but its cursor cannot go into the next request."
            raise CallFailed(Outcome.BAD_RESPONSE, message, status=response.status)
        return _Position(replace(request, headers=prepared.request.headers | request.headers), marker)


def _document(pages: list[Page], following: _Position | None, stopped_by: str | None = None) -> bytes:
    """`{"items", "hasMore", "next"}`, joined as text so that no item is parsed again on the event loop."""
    rest = {"hasMore": following is not None, "next": following and following.marker}
    if stopped_by:
        rest["stoppedBy"] = stopped_by
    body = b'{"items":[%b],%b' % (b",".join(page.items for page in pages if page.length), exactjson.dumps(rest)[1:])
    if omitted := sum(page.omitted_bytes for page in pages):
        return b'{"truncated":true,"totalBytes":%d,"data":%b}' % (len(body) + omitted, body)
    return body
