"""The pipeline's second step: the file's queries, on the body as it was sent. What they find is not redacted yet."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from toolrelay.core import exactjson, queries
from toolrelay.core.lazy_json import LazyJson
from toolrelay.results.document import Document, UnusableBody
from toolrelay.results.options import PageQueries, ResultOptions


class ReportedError(Exception):
    """An error that `doubtWhen` or `errorWhen` found in a body."""

    def __init__(self, found: Any, *, leaves_doubt: bool) -> None:
        self.found, self.leaves_doubt = found, leaves_doubt


class Page(NamedTuple):
    """One page of a list. Its items stay text, which costs nothing to pass between processes or to join."""

    items: bytes = b""
    """As JSON, with commas between them and no brackets."""
    length: int = 0
    next: Any = None
    """What the `next` query found. With no such query, whether the page has entries."""
    entries: int = 0
    """How many the API sent, with those that `items` filtered out. An offset counts these."""
    omitted_bytes: int = 0
    """Of the items that were left out, from a page that would be cut in any case."""


def select(document: Document, options: ResultOptions) -> str | None:
    """The JSON that `select` picks. None if there is no such query."""
    _check(document, options)
    return exactjson.text(document.search("select", options.select)) if options.select else None


def select_page(document: Document, options: ResultOptions, paging: PageQueries) -> Page:
    _check(document, options)
    if large := queries.large_list(paging.items, document.value):
        (text, omitted), length = _enough_of(large, paging.max_bytes), large.item_count
        return Page(text[1:-1], length, _following(document, paging, length), length, omitted)
    body = document.parse_whole()
    items = document.search("items", paging.items)
    if document.format == "xml" and isinstance(items, dict | str):  # A list of one.
        items = [items]
    # Many APIs leave an empty list out. But where another list has entries, the query has more likely missed.
    if items is None and (path := next(_filled_lists(body), None)) is not None:
        raise UnusableBody(f"'items' finds nothing in its response, which has a list at '{path or '@'}'")
    if items is not None and not isinstance(items, list):
        raise UnusableBody("'items' finds no list in its response")
    items = items or []
    entries, is_filtered = queries.source_list(paging.items, body, document.scope) or (items, False)
    if entries and not (items or is_filtered):
        raise UnusableBody("'items' finds nothing in any entry of its response's list")
    return Page(exactjson.dumps(items)[1:-1], len(items), _following(document, paging, len(entries)), len(entries))


def _enough_of(items: LazyJson, max_bytes: int | None) -> tuple[bytes, int]:
    """Enough of a list's JSON for it to be cut to this size, and how many bytes that leaves out."""
    if max_bytes and len(items) > 8 * max_bytes:
        with suppress(ValueError):
            if leading := items.items_past(max_bytes):
                return (start := exactjson.dumps(leading)), len(items) - len(start)
    return items.without_spaces(), 0


def _following(document: Document, paging: PageQueries, entries: int) -> Any:
    found = document.search("next", paging.next) if paging.next else bool(entries)
    return bool(found) if paging.next_is_flag else found


def _check(document: Document, options: ResultOptions) -> None:
    for key, query in (("doubtWhen", options.doubt_when), ("errorWhen", options.error_when)):
        # Unlike in JMESPath, 0 is not truthy here: APIs report success as error code 0.
        if query and (found := document.search(key, query)):
            raise ReportedError(found, leaves_doubt=key == "doubtWhen")


def _filled_lists(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, list) and value:
        yield path
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _filled_lists(member, f"{path}.{key}" if path else key)
