"""Turns a successful response into a result, as the function's `response` says."""

import asyncio
from collections.abc import Callable

from toolrelay import exactjson
from toolrelay.credentials.guard import Guard
from toolrelay.outcomes import CallFailed, Outcome, Result
from toolrelay.results import extraction
from toolrelay.results.decoding import http_error, location_of, media_of, text_of
from toolrelay.results.extraction import Rejected
from toolrelay.results.options import ResultOptions
from toolrelay.results.response import Response

_LARGE = 2 * 2**20

_Extract = Callable[[str, str | None, str | None, int], str]


async def read_result(response: Response, options: ResultOptions, guard: Guard) -> Result:
    if len(response.body) < _LARGE:
        return _read(response, options, guard, extraction.extract)
    return await asyncio.to_thread(_read, response, options, guard, extraction.extract_in_a_process)


async def read_error(response: Response, options: ResultOptions, guard: Guard) -> CallFailed:
    return http_error(response, guard)


def _read(response: Response, reading: ResultOptions, guard: Guard, extract: _Extract) -> Result:
    if not response.body:
        return Result(Outcome.OK, exactjson.text({"status": response.status, **location_of(response, guard)}))
    text = text_of(response, guard)
    if media := media_of(response, guard):
        return Result(Outcome.OK, text, media=media)
    try:
        content = extract(text, reading.error_when, reading.select, reading.max_bytes)
    except Rejected as rejection:
        raise rejected(rejection, response.status, guard) from None
    # Parsing undoes escapes, and may so bring out a credential that was spelled in them.
    return Result(Outcome.OK, content if content is text else guard.in_api_text(content))


def rejected(rejection: Rejected, status: int, guard: Guard) -> CallFailed:
    if rejection.outcome is Outcome.API_ERROR:
        return CallFailed(
            Outcome.API_ERROR, "The API reported an error.", status=status, body=guard.in_api_text(rejection.text)
        )
    return CallFailed(Outcome.BAD_RESPONSE, f"The API accepted the request, but {rejection.text}.", status=status)
