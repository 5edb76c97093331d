"""What a response says, with no credential in it."""

import codecs
from email.message import Message
from functools import lru_cache
from http.client import responses

from toolrelay import exactjson
from toolrelay.credentials.guard import Guard
from toolrelay.outcomes import CallFailed, Media, Outcome
from toolrelay.results.response import Response, header_text

_MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


def http_error(response: Response, guard: Guard) -> CallFailed:
    message = f"The API answered {response.status} {responses.get(response.status, '')}".rstrip() + "."
    body = text_of(response, guard) if response.body else None
    return CallFailed(Outcome.HTTP_ERROR, message, status=response.status, body=body, **location_of(response, guard))


def text_of(response: Response, guard: Guard) -> str:
    """The body as text with no credential in it, or a short description of a body that is no text."""
    mime_type, _ = _content_type(response.headers.get("Content-Type", ""))
    if mime_type in _MEDIA_TYPES or "\0" in (text := decoded(response)):
        text = exactjson.text({"contentType": mime_type, "bytes": len(response.body), "note": "This is no text."})
    return guard.in_api_text(text)


def decoded(response: Response) -> str:
    """Not yet redacted."""
    _, charset = _content_type(response.headers.get("Content-Type", ""))
    return response.body.decode(charset, errors="replace").removeprefix("\ufeff")


def media_of(response: Response, guard: Guard) -> Media | None:
    mime_type, _ = _content_type(response.headers.get("Content-Type", ""))
    if mime_type not in _MEDIA_TYPES:
        return None
    # Redacting would break the file, so one that holds a credential is only described.
    text = response.body.decode("latin-1")
    return Media(mime_type, response.body) if guard.in_api_text(text) == text else None


def location_of(response: Response, guard: Guard) -> dict[str, str]:
    location = response.headers.get("Location")
    return {"location": guard.in_api_text(header_text(location))[:2048]} if location else {}


@lru_cache(maxsize=256)
def _content_type(header: str) -> tuple[str, str]:
    parsed = Message()
    parsed["Content-Type"] = header_text(header) or "application/octet-stream"
    charset = parsed.get_content_charset("utf-8")
    try:
        b"+".decode(charset, errors="replace")
    except (LookupError, ValueError):
        charset = "utf-8"
    # These can yield lone surrogates, and no API speaks them.
    is_odd = codecs.lookup(charset).name in ("utf-7", "unicode-escape", "raw-unicode-escape", "punycode")
    return parsed.get_content_type(), "utf-8" if is_odd else charset
