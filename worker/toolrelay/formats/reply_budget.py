"""Divides the size limit of one reply among the results of a turn."""

from dataclasses import replace

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult
from toolrelay.formats.media import base64_size
from toolrelay.results import parts
from toolrelay.results.truncation import error_result, fit

_RESULT_OVERHEAD = 256
"""Bytes that a format may add for an error flag or a media block."""


def min_size(results: list[CallResult]) -> int:
    """Known without encoding anything."""
    size = 0
    for result in results:
        size += len(result.content) + (base64_size(result.media) if result.media else 0)
    return size


def fit_to_budget(results: list[CallResult], room: int) -> list[CallResult]:
    """Smallest first, so that small results stay whole and the large ones split what is left."""
    room -= _RESULT_OVERHEAD * len(results)
    kept, sizes = list(results), list(map(_size, results))
    for done, index in enumerate(sorted(range(len(results)), key=sizes.__getitem__)):
        if sizes[index] > (share := room // (len(results) - done)):
            kept[index] = _within(replace(results[index], media=None), share)
        room -= _size(kept[index])
    return kept


def _size(result: CallResult) -> int:
    return len(exactjson.dumps(result.content)) + (base64_size(result.media) if result.media else 0)


def _within(result: CallResult, share: int) -> CallResult:
    """Content grows where it is quoted into the reply, so it is cut by what it measures there."""
    cut = result
    while (size := _size(cut)) > share:
        cut = _cut(result, len(cut.content.encode()) * share // size * 49 // 50)
    return cut


def _cut(result: CallResult, max_bytes: int) -> CallResult:
    """A failure stays an error object, and only loses some of the API's body."""
    if isinstance(result, parts.KeptWhole):
        first = parts.first(result.content, result.content.encode(), max_bytes, {"resultId": result.id})
        if len(first.encode()) <= max_bytes:
            return replace(result, content=first)
    failure = exactjson.value_or_text(result.content) if result.is_error else None
    if isinstance(failure, dict) and "body" in (error := failure["error"]):
        details = {key: error[key] for key in error if key not in ("code", "message")}
        details["body"] = exactjson.text(error["body"])
        cut = error_result(CallFailed(result.outcome, error["message"], **details), max_bytes)
        if len(cut.content.encode()) <= max_bytes:
            return cut
    return replace(result, content=fit(result.content, max_bytes))
