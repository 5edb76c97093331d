"""A body as its queries see it: the value that its format gives it, with `header()` and `arg()` beside it."""

import re
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from toolrelay.core import exactjson, lazy_json, queries
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results import decoding
from toolrelay.results.options import ResultOptions
from toolrelay.results.parsers import LIST_FORMATS, PARSERS
from toolrelay.results.response import Response, header_text

_MIME_TYPES = {
    "html": r"text/html|application/xhtml\+xml",
    "xml": r".*[/+]xml",
    "csv": r".*[/-](csv|(comma|tab)-separated-values)",
    "ndjson": r".*[/-](ndjson|jsonl|json-?lines)|application/stream\+json",
    "sse": r"text/event-stream",
    "text": r"text/(?!json).*",
}
_STARTS_AS_JSON = re.compile(r"\s*[\[{]")
_UNREAD = object()


class UnusableBody(Exception):
    """An error for a body that its format or the queries do not fit. Its message says why, and may name its keys."""


class Document:
    """A body's text, which is parsed when a query or the result first needs its value."""

    __slots__ = ("_options", "_redactor", "_response", "_value", "format", "text")

    def __init__(self, response: Response, text: str, options: ResultOptions, redactor: CallRedactor) -> None:
        self._response, self._options, self._redactor = response, options, redactor
        self._value: Any = _UNREAD
        self.text = text
        self.format = options.format or named_format(response)

    @property
    def scope(self) -> queries.Scope | None:
        arguments, is_xml = self._options.arguments, self.format == "xml"
        if arguments is None and not is_xml:
            return None
        return queries.Scope(partial(_header, self._response), (arguments or {}).get, wraps_lone_items=is_xml)

    @property
    def value(self) -> Any:
        """Raises `UnusableBody`."""
        if self._value is _UNREAD:
            try:
                self._value = self._parse()
            except ValueError as error:
                cause = "" if self.format == "json" else f" ({error})"
                raise UnusableBody(f"its response is not {self.format.upper()}{cause}") from None
        return self._value

    @property
    def converted(self) -> str:
        """The whole value as a result. Raises `UnusableBody`."""
        value = self.value
        if self.format == "json":
            return self.text
        return value if self.format == "html" else exactjson.text(value)

    def parse_whole(self) -> Any:
        """The value with no part left as text. Raises `UnusableBody`."""
        try:
            self._value = lazy_json.parsed(self.value)
        except ValueError:
            raise UnusableBody("its response is not JSON") from None
        return self._value

    def search(self, key: str, query: str) -> Any:
        """Raises `UnusableBody`."""
        value = self.value if self._options.arguments is None or queries.reads_value(query) else {}
        # A proxy's page in place of the API's JSON must not pass for an answer in which nothing was found.
        if self.format in ("html", "text") and queries.reads_members(query):
            raise UnusableBody("its response is not JSON")
        try:
            return queries.search(query, value, self.scope)
        except ValueError as error:
            raise UnusableBody(f"'{key}' does not fit its response: {error}") from None

    def _parse(self) -> Any:
        text = self.text
        if not text and self.format not in LIST_FORMATS:
            self.format = "json"
            return {}
        if self.format == "json":
            return lazy_json.loads(text.encode())
        # Many servers label their JSON as something else.
        if (
            not self._options.format
            and self.format != "ndjson"
            and (self.format != "csv" or _STARTS_AS_JSON.match(text))
        ):
            with suppress(ValueError):
                value, self.format = lazy_json.loads(text.encode()), "json"
                return value
        if self.format == "html":  # Its layout may change the spaces within a credential.
            text = self._redactor.redact(text)
        return PARSERS[self.format](text)


def named_format(response: Response) -> str:
    """The format that its `Content-Type` names. JSON, if that is none."""
    return _format_of(decoding.mime_type_of(response))


@lru_cache(maxsize=256)
def _format_of(mime_type: str) -> str:
    return next((name for name, pattern in _MIME_TYPES.items() if re.fullmatch(pattern, mime_type)), "json")


def _header(response: Response, name: str) -> str | None:
    values = response.headers.getall(name, None)
    return None if values is None else header_text(", ".join(values))
