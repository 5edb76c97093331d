"""From a body to what a model reads: decode, select, redact, cut.

These functions are pure, and what they take and give can be pickled, so they run in the helper process as they do here.
"""

from http.client import responses

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.redaction import REDACTED
from toolrelay.results import decoding, selection
from toolrelay.results.options import PageQueries, ResultOptions
from toolrelay.results.response import Response, header_text
from toolrelay.results.selection import Page, ReportedError, UnusableBody
from toolrelay.results.truncation import cut_error_body, fit

_ACCEPTED = 202
_STATUS_HEADERS = "Operation-Location", "Azure-AsyncOperation", "Location"
_MAX_LOCATION = 8192
"""Servers take no longer URL. Azure signs its status URLs, which makes them about 3,000 characters long."""
_MAX_CAUSE = 300
_PREVIEW_BYTES = 2**18
_PREVIEW_MARGIN = 2**14


def result(response: Response, options: ResultOptions, redactor: CallRedactor) -> CallResult:
    """Of a 2xx response. Raises `CallFailed`."""
    if not response.body:
        location = _location(response, redactor)
        summary: dict[str, object] = {"status": response.status}
        if location:
            summary |= {"location": location} | ({"body": None} if response.status == _ACCEPTED else {})
        return CallResult(Outcome.OK, exactjson.text(summary))
    content = decoding.decode(response)
    if not isinstance(content, str):
        if decoding.is_readable(content):
            return _file_result(content, redactor)
        # The queries are about the API's JSON, and must not run on our description.
        if options.select:
            raise _failure(UnusableBody("its response is not JSON"), response, options, redactor)
        content, options = decoding.describe(content), options._replace(doubt_when=None, error_when=None)
    try:
        text = redactor.redact(selection.select(content, options))
    except (ReportedError, UnusableBody) as error:
        raise _failure(error, response, options, redactor) from None
    if options.select and text.lstrip("-") == REDACTED:  # A number alone, and the result has to be JSON.
        text = "null"
    if response.status == _ACCEPTED and (location := _location(response, redactor)):
        body = exactjson.value_or_text(text, from_an_api=True)
        text = redactor.redact(exactjson.text({"status": _ACCEPTED, "location": location, "body": body}))
    cut = fit(text, options.max_bytes)
    # Cutting parses. That undoes escapes, and may so bring out a credential that was spelled in them.
    return CallResult(Outcome.OK, text if cut is text else redactor.redact(cut))


def http_error(response: Response, options: ResultOptions, redactor: CallRedactor) -> CallFailed:
    """Of a response with any other status."""
    message = f"The API answered {response.status} {responses.get(response.status, '')}".rstrip() + "."
    body = _error_body(_as_text(decoding.decode(response)), options, redactor) if response.body else None
    return CallFailed(
        Outcome.HTTP_ERROR, message, status=response.status, body=body, location=_location(response, redactor)
    )


def page(response: Response, options: ResultOptions, redactor: CallRedactor, paging: PageQueries) -> Page:
    """The first two steps, for one page. It is not redacted: its cursor has to go back as it came."""
    try:
        return selection.select_page(decoding.decode_text(response), options, paging)
    except (ReportedError, UnusableBody) as error:
        raise _failure(error, response, options, redactor) from None


def preview(response: Response, redactor: CallRedactor) -> str:
    """The start of a body as redacted text, for a log. It takes little time, however large the body."""
    content = decoding.decode(Response(response.status, response.headers, response.body[:_PREVIEW_BYTES]))
    if isinstance(content, Media):
        return redactor.redact(decoding.describe(Media(content.mime_type, response.body)))
    text = redactor.redact(content)
    # The end of a part may hold half a credential, which nothing finds.
    return text if len(response.body) <= _PREVIEW_BYTES else text[:-_PREVIEW_MARGIN]


def _as_text(content: str | Media) -> str:
    return content if isinstance(content, str) else decoding.describe(content)


def _file_result(file: Media, redactor: CallRedactor) -> CallResult:
    """Redacting would break a file, so one that holds a credential is only described."""
    text = file.data.decode("latin-1")
    return CallResult(Outcome.OK, decoding.describe(file), media=file if redactor.redact(text) == text else None)


def _error_body(text: str, options: ResultOptions, redactor: CallRedactor) -> str:
    return cut_error_body(redactor.redact(text), options.max_bytes)


def _failure(
    error: ReportedError | UnusableBody, response: Response, options: ResultOptions, redactor: CallRedactor
) -> CallFailed:
    location = _location(response, redactor) if response.status == _ACCEPTED else None
    if isinstance(error, ReportedError):
        outcome, message, leaves_doubt = Outcome.API_ERROR, "The API reported an error.", error.leaves_doubt
        body = _error_body(exactjson.text(error.found), options, redactor)
    else:
        cause = shorten(redactor.redact(str(error)), _MAX_CAUSE)
        outcome, message, leaves_doubt = Outcome.BAD_RESPONSE, f"The API accepted the request, but {cause}.", False
        body = None
    return CallFailed(outcome, message, leaves_doubt=leaves_doubt, status=response.status, body=body, location=location)


def _location(response: Response, redactor: CallRedactor) -> str | None:
    """After a 202, where the work can be watched."""
    names = _STATUS_HEADERS if response.status == _ACCEPTED else ("Location",)
    location = next(filter(None, map(response.headers.get, names)), None)
    return location and shorten(redactor.redact(header_text(location)), _MAX_LOCATION)
