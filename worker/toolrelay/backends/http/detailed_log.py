"""The log lines of requests and responses, at the level `Detailed`."""

from structlog.typing import FilteringBoundLogger

from toolrelay.backends.http.render.request import Request
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results.pipeline import preview
from toolrelay.results.response import Response, header_text

MAX_BODY = 8192


def log_request(log: FilteringBoundLogger, request: Request, redactor: CallRedactor) -> None:
    fields = request.redacted(redactor)
    log.info("http.request", **fields | {"body": fields["body"] and shorten(fields["body"], MAX_BODY)})


def log_response(log: FilteringBoundLogger, response: Response, redactor: CallRedactor) -> None:
    headers = ((header_text(name), header_text(text)) for name, text in response.headers.items())
    log.info(
        "http.response",
        status=response.status,
        headers=redactor.redact_headers(headers, own=False),
        body=shorten(preview(response, redactor), MAX_BODY),
    )
