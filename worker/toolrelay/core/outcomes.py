"""The closed set of ways in which a call can end, and the result that carries one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

CHECK_FIRST = "This call may or may not have taken effect. Do not repeat it: first check whether it did."


class Outcome(StrEnum):
    """The code for how a call ended."""

    # The API got the request.
    OK = "ok"
    HTTP_ERROR = "http_error"
    API_ERROR = "api_error"
    BAD_RESPONSE = "bad_response"
    # It did, and is still at work.
    PENDING = "pending"
    # It did not.
    INVALID_MESSAGE = "invalid_message"
    UNKNOWN_FUNCTION = "unknown_function"
    FUNCTION_INACTIVE = "function_inactive"
    INVALID_ARGUMENTS = "invalid_arguments"
    APPROVAL_REQUIRED = "approval_required"
    DECLINED = "declined"
    EXPIRED = "expired"
    BLOCKED = "blocked"
    AUTH_FAILED = "auth_failed"
    AUTH_REQUIRED = "auth_required"
    RATE_LIMITED = "rate_limited"
    CIRCUIT_OPEN = "circuit_open"
    UNREACHABLE = "unreachable"
    # No write was sent.
    CANCELLED = "cancelled"
    # Perhaps it did, and calling again is safe.
    TIMEOUT = "timeout"
    INTERRUPTED = "interrupted"
    INTERNAL_ERROR = "internal_error"
    # Perhaps it did, and calling again is not safe.
    OUTCOME_UNKNOWN = "outcome_unknown"


class Media(NamedTuple):
    """An image or a PDF, for the formats that can carry one."""

    mime_type: str
    data: bytes


@dataclass(slots=True)
class CallResult:
    """The result of one call, before it is written in a provider's format."""

    outcome: Outcome
    content: str
    """What the model reads. With `media`, a short description of it."""
    is_error: bool = False
    media: Media | None = None


class CallFailed(Exception):
    """The error that ends a call with any outcome but `ok`. Its message is for the model, and holds no credential."""

    def __init__(self, outcome: Outcome, message: str, *, leaves_doubt: bool = False, **details: Any) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.message = message
        self.leaves_doubt = leaves_doubt
        """The API's own answer says that the call may have taken effect."""
        self.details = {key: value for key, value in details.items() if value is not None}
        """Further keys of the error object: `status`, `body`, `location`, `retryAfter`, `approval`, `api`."""

    def copy(self) -> Self:
        """For each of the calls that share a failure, since raising it adds to its traceback."""
        return type(self)(self.outcome, self.message, leaves_doubt=self.leaves_doubt, **self.details)


class OwnFailure(CallFailed):
    """A failure of what the worker itself relies on, such as the store. It never counts towards a circuit breaker."""


class Outage(CallFailed):
    """A failure that counts towards the circuit breaker whatever its outcome, such as a token endpoint's being down."""


CANCELLED = CallFailed(Outcome.CANCELLED, "The caller cancelled this call.")
DECLINED = CallFailed(
    Outcome.DECLINED, "This call was not sent: the user declined it. Do not make it again unless they ask."
)
AFTER_A_DECLINE = CallFailed(
    Outcome.DECLINED,
    "This call was not sent: the user declined another call of the same turn, on which it may depend.",
)
