"""The keys of a function that hold keys of their own."""

from functools import cached_property
from importlib.util import find_spec
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.functions.fields import Count, Query, Seconds, SpecModel, from_json_text
from toolrelay.results.options import DEFAULT_MAX_BYTES, ResultOptions


class Approval(SpecModel):
    """The rule for which calls need a person's approval."""

    when: Query | None = None
    """JMESPath on the checked arguments. Any result but false needs approval. Left out, every call does."""


class BodyFormat(CaseInsensitiveEnum):
    """The format of a response's body."""

    JSON = "json"
    XML = "xml"
    CSV = "csv"
    NDJSON = "ndjson"
    SSE = "sse"
    HTML = "html"
    TEXT = "text"


class ResponseOptions(SpecModel):
    """The rules that turn an API's response into a result."""

    format: BodyFormat | None = None
    """Turns the body into JSON, or a page into its text. Left out, queries read it by its Content-Type."""
    doubt_when: Query | None = None
    """Like `errorWhen`, and checked first, for an error after which the API may have acted all the same."""
    error_when: Query | None = None
    """JMESPath on the body. A truthy result makes the call an `api_error`, and is that error's body."""
    select: Query | None = None
    """JMESPath that picks the result from the body."""
    max_bytes: Annotated[int, Field(ge=64, le=8 * 2**20)] = DEFAULT_MAX_BYTES
    """A larger result is cut to this size, as valid JSON."""
    keep: bool = False
    """Keeps a cut result, and any file, in the store for an hour: for `read_result`, and for `file` parameters."""

    @cached_property
    def options(self) -> ResultOptions:
        format = self.format.value if self.format else None
        return ResultOptions(self.doubt_when, self.error_when, self.select, self.max_bytes, format, self.keep)

    @property
    def unmet(self) -> tuple[str, ...]:
        """As in `Target.unmet`. An install on an Intel Mac leaves the HTML parser out."""
        is_missing = self.format is BodyFormat.HTML and not find_spec("turbohtml")
        return ("the format html needs turbohtml. Run: pip install turbohtml",) if is_missing else ()


class ActorKey(CaseInsensitiveEnum):
    """A part of a message's actor."""

    TENANT = "tenant"
    USER = "user"


class RateLimit(SpecModel):
    """A limit on the number of requests in a window of time."""

    requests: Count
    """The most requests in a window."""
    per: Annotated[float, Field(gt=0, le=31 * 86400)] = 1
    """The length of the sliding window, in seconds."""
    group: str | None = None
    """Functions that name the same group share one limit."""
    by: ActorKey | None = None
    """Gives each tenant or user this limit for themselves."""


class Concurrency(SpecModel):
    """The keys under `maxConcurrency`."""

    calls: Count
    """The most calls at once in one worker."""
    by: ActorKey | None = None
    """Gives each tenant or user this limit for themselves."""


class CircuitBreaker(SpecModel):
    """The settings of a circuit breaker, which stops calls to a host that keeps failing."""

    failures: Count = 10
    """Calls in a row that end in a connection error, a timeout or 502 to 504 before it opens."""
    cooldown: Seconds = 5
    """Seconds for which it stays open."""


def _read_boolean(value: Any) -> Any:
    value = from_json_text(value)
    return ({} if value else None) if isinstance(value, bool) else value


OrBoolean = BeforeValidator(_read_boolean)
"""Also takes true, for the defaults, and false."""


def _read_concurrency(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return from_json_text(value)
    return value if isinstance(value, dict) else {"calls": value}


OrCalls = BeforeValidator(_read_concurrency)
"""Also takes the number of calls alone."""
