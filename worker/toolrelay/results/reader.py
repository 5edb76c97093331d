"""The pipeline as the event loop calls it: a small body is read on the spot, and a large one in a helper process."""

from toolrelay.core.outcomes import CallFailed, CallResult
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results import pipeline
from toolrelay.results.helper import run_in_helper
from toolrelay.results.options import PageQueries, ResultOptions
from toolrelay.results.response import Response
from toolrelay.results.selection import Page

_LARGE_BODY = 2 * 2**20


async def read_result(response: Response, options: ResultOptions, redactor: CallRedactor) -> CallResult:
    """Raises `CallFailed`."""
    if len(response.body) < _LARGE_BODY:
        return pipeline.result(response, options, redactor)
    return await run_in_helper(pipeline.result, response, options, redactor)


async def read_error(response: Response, options: ResultOptions, redactor: CallRedactor) -> CallFailed:
    if len(response.body) < _LARGE_BODY:
        return pipeline.http_error(response, options, redactor)
    try:
        return await run_in_helper(pipeline.http_error, response, options, redactor)
    except CallFailed:  # The status still counts, for retries and for doubt.
        return pipeline.http_error(Response(response.status, response.headers, b""), options, redactor)


async def read_page(response: Response, options: ResultOptions, redactor: CallRedactor, paging: PageQueries) -> Page:
    """Raises `CallFailed`."""
    if len(response.body) < _LARGE_BODY:
        return pipeline.page(response, options, redactor, paging)
    return await run_in_helper(pipeline.page, response, options, redactor, paging)
