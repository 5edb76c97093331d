"""From what a Python function returned or raised to a response or a failure."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from multidict import CIMultiDict
from pydantic_core import to_json

from toolrelay.backends.base import Invocation
from toolrelay.backends.python.declaring import MissingSecret, ToolError
from toolrelay.core import logs
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.text import escape_surrogates, shorten
from toolrelay.results.response import MAX_RESPONSE_BYTES, Response

_MAX_TEXT = 4000
_MAX_CAUSES = 5
_TEXT_WITHHELD = "TOOLRELAY_LOG_EXCEPTIONS=true adds its text."


def as_response(result: Any) -> Response:
    """Raises `CallFailed`."""
    try:
        body, media_type = _encoded(result)
    except Exception:  # Its text may quote the value.
        cause = f"its result, a {type(result).__name__}, cannot be written as JSON"
        raise CallFailed(Outcome.BAD_RESPONSE, f"The function ran, but {cause}.") from None
    if len(body) > MAX_RESPONSE_BYTES:
        cause = f"its result is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB"
        raise CallFailed(Outcome.BAD_RESPONSE, f"The function ran, but {cause}.")
    return Response(200, _headers(media_type), body)


def as_failure(error: BaseException, invocation: Invocation, *, logs_text: bool) -> CallFailed:
    """Only a `ToolError` is written for the model. Any other text may hold a credential that no redactor knows."""
    function, redactor = invocation.prepared.function, invocation.prepared.redactor
    if isinstance(error, ToolError):
        return CallFailed(Outcome.API_ERROR, shorten(redactor.redact(_text(error)), _MAX_TEXT) or "The call failed.")
    invocation.send_state.in_doubt = True
    text = shorten(redactor.redact_own(_text(error)), _MAX_TEXT)
    if isinstance(error, MissingSecret):
        return CallFailed(Outcome.AUTH_FAILED, f"The secret {text} is not set. The operator has to set it.")
    detail: dict[str, Any] = {"cause": text} if logs_text else {"note": _TEXT_WITHHELD}
    if logs_text and (causes := list(islice(_causes(error), _MAX_CAUSES))):
        described = (f"{type(each).__name__}: {_text(each)}" for each in causes)
        detail["caused_by"] = [shorten(redactor.redact_own(each), _MAX_TEXT) for each in described]
    logs.logger().error("function.raised", function=function.name, **logs.describe_bug(error), **detail)
    return CallFailed(Outcome.INTERNAL_ERROR, f"The function raised {type(error).__name__}. The worker's log has more.")


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The exceptions of a group, or the one that this was raised from, and theirs in turn."""
    for cause in error.exceptions if isinstance(error, BaseExceptionGroup) else filter(None, [error.__cause__]):
        yield cause
        yield from _causes(cause)


def _encoded(result: Any) -> tuple[bytes, str]:
    match result:
        case str() if result:
            return result.encode(), "text/plain; charset=utf-8"
        case bytes() | bytearray():
            return bytes(result), "application/octet-stream"
        case tuple([bytes() | bytearray() as data, str(media_type)]):
            return bytes(data), media_type
    return to_json(result, inf_nan_mode="null"), "application/json"


@lru_cache(maxsize=64)
def _headers(media_type: str) -> CIMultiDict[str]:
    return CIMultiDict({"Content-Type": media_type})


def _text(error: BaseException) -> str:
    return str(escape_surrogates(str(error)))
