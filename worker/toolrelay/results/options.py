"""The pipeline's options, from a function's `response` and `pagination`."""

from typing import Any, NamedTuple

DEFAULT_MAX_BYTES = 65536


class ResultOptions(NamedTuple):
    """A function's queries, format and size limit.

    Plain values, so that the helper process can take them without loading the catalog's models.
    """

    doubt_when: str | None = None
    error_when: str | None = None
    select: str | None = None
    max_bytes: int = DEFAULT_MAX_BYTES
    format: str | None = None
    keep: bool = False
    arguments: dict[str, Any] | None = None
    """The call's values for `arg()`. None if no query of the function uses `arg()` or `header()`."""
    keep_over: int | None = None
    """With `keep`, the size past which a result is kept even if it fits `max_bytes`."""


class PageQueries(NamedTuple):
    """The queries that find a page's items and the page after it."""

    items: str
    next: str | None
    next_is_flag: bool
    """`next` only says whether there is another page."""
    max_bytes: int | None = None
    """Set if the collected items go to the model as they are, so that what is far past this size is of no use."""
