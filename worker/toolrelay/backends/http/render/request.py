"""An HTTP request, ready for the wire."""

from dataclasses import dataclass
from typing import Any

from yarl import URL

from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.credentials.call_redactor import CallRedactor


class Method(CaseInsensitiveEnum):
    """An HTTP method."""

    GET = "GET"
    POST = "POST"
    PUT = "PUT"
    PATCH = "PATCH"
    DELETE = "DELETE"
    HEAD = "HEAD"


@dataclass(slots=True)
class Request:
    """A rendered HTTP request."""

    method: str
    origin: URL
    target: str
    """The path and query, exactly as they are sent."""
    headers: dict[str, str]
    body: bytes | None
    credentials: Any = None
    """What the function's auth flow signs it with."""

    @property
    def url(self) -> str:
        return f"{self.origin}{self.target}"

    def redacted(self, redactor: CallRedactor) -> dict[str, Any]:
        return {
            "method": self.method,
            "url": redactor.redact_own(self.url),
            "headers": redactor.redact_headers(self.headers.items(), own=True),
            "body": None if self.body is None else redactor.redact_own(self.body.decode(errors="replace")),
        }
