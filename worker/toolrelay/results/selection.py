"""The pipeline's second step: the file's queries, on the body as it was sent. What they find is not redacted yet."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from toolrelay.core import exactjson, lazy_json, queries
from toolrelay.results.options import PageQueries, ResultOptions


class UnusableBody(Exception):
    """An error for a body that the queries do not fit. Its message says why, and may name the body's keys."""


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


def select(text: str, options: ResultOptions) -> str:
    """What the result is made from: the text itself, unless `select` picks from it."""
    if options.doubt_when or options.error_when or options.select:
        body = _parse_and_check(text, options, lazy_json.loads)
        if options.select:
            return exactjson.text(_search("select", options.select, body))
    return text


def select_page(text: str, options: ResultOptions, paging: PageQueries) -> Page:
    body = _parse_and_check(text, options, partial(exactjson.loads, from_an_api=True))
    items = _search("items", paging.items, body)
    # Many APIs leave an empty list out. But where another list has entries, the query has more likely missed.
    if items is None and (path := next(_filled_lists(body), None)) is not None:
        raise UnusableBody(f"'items' finds nothing in its response, which has a list at '{path or '@'}'")
    if items is not None and not isinstance(items, list):
        raise UnusableBody("'items' finds no list in its response")
    items = items or []
    entries, is_filtered = queries.source_list(paging.items, body) or (items, False)
    if entries and not (items or is_filtered):
        raise UnusableBody("'items' finds nothing in any entry of its response's list")
    following = _search("next", paging.next, body) if paging.next else bool(entries)
    following = bool(following) if paging.next_is_flag else following
    return Page(exactjson.dumps(items)[1:-1], len(items), following, len(entries))


def _parse_and_check(text: str, options: ResultOptions, loads: Callable[[bytes], Any]) -> Any:
    try:
        body = loads(text.encode())
    except ValueError:
        raise UnusableBody("its response is not JSON") from None
    for key, query in (("doubtWhen", options.doubt_when), ("errorWhen", options.error_when)):
        # Unlike in JMESPath, 0 is not truthy here: APIs report success as error code 0.
        if query and (found := _search(key, query, body)):
            raise ReportedError(found, leaves_doubt=key == "doubtWhen")
    return body


def _search(key: str, query: str, body: Any) -> Any:
    try:
        return queries.search(query, body)
    except ValueError as error:
        raise UnusableBody(f"'{key}' does not fit its response: {error}") from None


def _filled_lists(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, list) and value:
        yield path
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _filled_lists(member, f"{path}.{key}" if path else key)
