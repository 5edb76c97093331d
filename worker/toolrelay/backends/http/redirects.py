"""Which redirects are followed, and what goes along."""

import re
from urllib.parse import urljoin

from yarl import URL

from toolrelay.backends.http.context import HttpFunction
from toolrelay.backends.http.egress import Forbidden
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import split_url
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results.response import Response

MAX_REDIRECTS = 10

_ASKS_FOR_A_GET = (302, 303)
_KEEPS_THE_METHOD = (307, 308)
_UNCLEAR_BUT_FOR = {301: ("GET", "HEAD"), 302: ("GET", "HEAD", "POST")}
_OF_THE_FIRST_REQUEST = re.compile(r"(?i)content-.*|if-.*|repeatability-.*|x-(http-)?method(-override)?")


def is_followed(request: Request, response: Response) -> bool:
    """Where it is unclear, a GET might pass off a change that was never made as done, and a repeat make it twice."""
    if "Location" not in response.headers:
        return False
    if response.status in _UNCLEAR_BUT_FOR:
        return request.method in _UNCLEAR_BUT_FOR[response.status]
    return response.status in _ASKS_FOR_A_GET + _KEEPS_THE_METHOD


def has_acted(response: Response) -> bool:
    """Such a redirect leads to the result of a request, where the others hand the request on."""
    return response.status in _ASKS_FOR_A_GET


def destination(request: Request, location: str) -> tuple[URL, str] | None:
    try:
        parts = split_url(urljoin(request.url, location.strip()))
    except ValueError:
        return None
    return parts and (parts[0], "/" + parts[1].removeprefix("/"))


def write_url(request: Request, function: HttpFunction) -> str | None:
    """Of a write that is a GET, which any link or redirect to this URL would make again."""
    return request.url if function.is_write and request.method == "GET" else None


def headers_for_a_get(first: Request, function: HttpFunction) -> dict[str, str]:
    """For a status or a result. With the request's key or method override, a server would take it for that request."""
    key = function.target.spec.idempotency_header
    return {
        name: text for name, text in first.headers.items() if not (name == key or _OF_THE_FIRST_REQUEST.fullmatch(name))
    }


def next_request(request: Request, response: Response, redactor: CallRedactor, function: HttpFunction) -> Request:
    """Raises `Forbidden` if following would hand a credential or the body to another origin."""
    location = response.headers["Location"]
    if not (parts := destination(request, location)):
        raise Forbidden("is no http or https address")
    origin, target = parts
    method, headers, body = request.method, request.headers, request.body
    if has_acted(response) and method not in ("GET", "HEAD"):
        method, headers, body = "GET", headers_for_a_get(request, function), None
    if origin == request.origin:
        return Request(method, origin, target, headers, body)
    if body is not None:
        raise Forbidden("would get the request's body")
    if function.is_write and method != "GET":
        raise Forbidden("would get the write without its headers")
    if redactor.redact(url := f"{origin}{target}".encode(errors="replace").decode()) != url:
        raise Forbidden("would get a credential in its URL")
    return Request(method, origin, target, {}, None)
