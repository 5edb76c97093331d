"""Whether a failed attempt leaves doubt, whether another may follow, and when."""

import random
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

from toolrelay.backends.http.context import HttpFunction
from toolrelay.core.outcomes import CallFailed, Outcome

_TRANSIENT = (408, 429, 502, 503, 504)
_KEY_IN_USE = 409
# Any other 5xx may come from a proxy that gave up while the origin carries on.
_NOT_IMPLEMENTED = (501, 505)
_FIRST_PAUSE = 0.1
_MAX_PAUSE = 5.0
_MAX_RETRY_AFTER = 365 * 86400


def leaves_doubt(function: HttpFunction, failure: CallFailed) -> bool:
    """For an attempt that was sent."""
    status = failure.details.get("status")
    if failure.outcome is Outcome.BLOCKED:
        return False
    if failure.outcome in (Outcome.TIMEOUT, Outcome.INTERRUPTED):
        return True
    if status is None:
        return failure.outcome is Outcome.BAD_RESPONSE
    if failure.outcome is Outcome.HTTP_ERROR and status in function.target.spec.retry_on:
        return False
    if status >= 500:
        return status not in _NOT_IMPLEMENTED and not (status == 503 and "retryAfter" in failure.details)
    return status in (302, 303) or _is_key_in_use(function, status)


def may_retry(function: HttpFunction, failure: CallFailed, *, in_doubt: bool) -> bool:
    if in_doubt and not function.is_safe_to_repeat:
        return False
    if failure.outcome is not Outcome.HTTP_ERROR:
        return failure.outcome in (Outcome.UNREACHABLE, Outcome.INTERRUPTED)
    status = failure.details["status"]
    return (
        status in function.target.spec.retry_on
        or (function.is_safe_to_repeat and status in _TRANSIENT)
        or _is_key_in_use(function, status)
    )


def _is_key_in_use(function: HttpFunction, status: int) -> bool:
    """Another request with the same idempotency key is still running."""
    return status == _KEY_IN_USE and function.target.is_keyed


def backoff(attempt: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** (attempt - 1), _MAX_PAUSE) * random.uniform(0.5, 1.5)


def parse_retry_after(header: str | None) -> float | None:
    """The seconds to wait. None if there is no such header, or it cannot be read."""
    if not header:
        return None
    if header.replace(".", "", 1).isdecimal():
        return min(float(header), _MAX_RETRY_AFTER)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None
    # HTTP's dates are in GMT, also in the asctime form, which does not say so.
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    return min(max(seconds, 0), _MAX_RETRY_AFTER)
