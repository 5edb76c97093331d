"""What the readers of a history, a table of tools, a schema and a description share."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolrelay.core.errors import ToolrelayError


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except ToolrelayError as fault:
        raise ToolrelayError(f"{source}: {fault}") from None
