"""The formats other than JSON, each from a body's text to a JSON value. A library is loaded when it is first needed."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, count, islice, repeat
from typing import Any

from toolrelay.core import exactjson
from toolrelay.results.response import MAX_RESPONSE_BYTES

LIST_FORMATS = ("csv", "ndjson", "sse")

_MAX_XML_DEPTH = 90
"""Each level may become an object and a list, and JSON is read to 200 levels."""
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r"sep=([^\r\n\"])(?:\r\n?|\n)")
_MAX_CSV_GROWTH = 500
_MAX_CSV_AS_JSON = 8 * MAX_RESPONSE_BYTES
_UNSEEN = "noscript, [hidden], [style*='display:none'], [style*='display: none']"
_STARTS_AS_MARKUP_OR_JSON = re.compile(r'(?i)\s*(?:<(?:!doctype|!--|\?xml|html|head|body)|(?:\[\s*)?\{\s*")')
"""As a sign-in page or an error does. Read as CSV, it would pass for an empty list."""
_SSE_LINE = re.compile(r"(?m)^(?:data|event|id|retry|):")


def parse_xml(text: str) -> Any:
    """Names keep their prefixes. A document that declares an entity is refused, and nothing outside it is read."""
    from xml.parsers.expat import ExpatError

    import xmltodict

    try:
        value = xmltodict.parse(text.lstrip(), disable_entities=True, cdata_separator=" ")
    except ExpatError as error:
        raise ValueError(error) from None
    if exactjson.nests_too_deep(value, 2 * _MAX_XML_DEPTH):
        raise ValueError("it nests too deep")
    return value


def parse_csv(text: str) -> list[dict[str, str | None]]:
    """A short row has null for the cells that it lacks, and a long one further keys, so that no cell is lost."""
    if _STARTS_AS_MARKUP_OR_JSON.match(text):
        raise ValueError("it starts as HTML, XML or JSON does")
    # The csv module has one limit for the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RESPONSE_BYTES))
    if stated := _SEPARATOR_LINE.match(text):
        text = text[stated.end() :]
    separator = stated[1] if stated else max(_SEPARATORS, key=lambda each: len(next(_rows(text[:8192], each), ())))
    rows = _rows(text, separator)
    header = next(rows, [])
    names = _column_names(header)
    keys, width = list(islice(names, len(header))), len(header)
    # Every row repeats the keys.
    size = max(text.count("\n"), text.count("\r")) * (sum(map(len, keys)) + len('"":null,') * width)
    if size > min(_MAX_CSV_GROWTH * len(text), _MAX_CSV_AS_JSON):
        raise ValueError("it would be too large as JSON")

    def ragged(row: list[Any]) -> list[Any]:
        keys.extend(islice(names, max(len(row) - len(keys), 0)))
        return row + [None] * (width - len(row))

    return [dict(zip(keys, row if len(row) == width else ragged(row))) for row in rows]  # noqa: B905 (it is slower)


def parse_ndjson(text: str) -> list[Any]:
    lines = list(filter(bytes.strip, text.encode().splitlines()))
    with suppress(ValueError):
        if len(values := exactjson.loads(b"[%b]" % b",\n".join(lines), from_an_api=True)) == len(lines):
            return list(values)
    raise ValueError("a line is no JSON")


def parse_sse(text: str) -> list[dict[str, Any]]:
    from sseclient import SSEClient

    if text.strip() and not _SSE_LINE.search(text):
        raise ValueError("no line is one of an event")
    return [
        {"event": event.event, "data": exactjson.value_or_text(event.data, from_an_api=True)}
        for event in SSEClient([text.encode()]).events()
    ]


def parse_html(text: str) -> str:
    import turbohtml

    page = turbohtml.parse(text)
    for element in page.select(_UNSEEN):
        element.extract()
    title, body = page.select_one("head > title"), page.to_text()
    heading = " ".join(title.text.split()) if title else ""
    return body if body.startswith(heading) else f"{heading}\n\n{body}".rstrip()


PARSERS: dict[str, Callable[[str], Any]] = {
    "xml": parse_xml,
    "csv": parse_csv,
    "ndjson": parse_ndjson,
    "sse": parse_sse,
    "html": parse_html,
    "text": str,
}
"""Each raises `ValueError` with a cause that quotes nothing of the text."""


def _rows(text: str, separator: str) -> Iterator[list[Any]]:
    """Where a space follows the first separator, one follows each, and is no part of a cell."""
    is_spaced = text.startswith(" ", text.find(separator) + 1)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=is_spaced)
    return (row for row in rows if len(row) > 1 or "".join(row).strip())


def _column_names(header: list[str]) -> Iterator[str]:
    """Without end. A column with no name, or with that of an earlier one, is named after its place."""
    stated = [name.strip() for name in header]
    taken, used = set(stated), {""}
    for place, name in enumerate(chain(stated, repeat("")), 1):
        if name in used:
            name = next(each for number in count(place) if (each := f"{name or 'column'}_{number}") not in taken)
            taken.add(name)
        used.add(name)
        yield name
