"""The limits of a file, and the wording that every format's errors share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.exactjson import MAX_DEPTH

MAX_BYTES = 16 * 2**20

TOO_DEEP = f"Values are nested deeper than the limit of {MAX_DEPTH} levels. Flatten them."

LINE_END = re.compile(r"\r\n?|\n")


def error_at(line: int, message: str) -> ToolrelayError:
    return ToolrelayError(f"Line {line}: {message}")


def line_of(text: str, offset: int) -> int:
    return len(LINE_END.findall(text, 0, offset)) + 1


def quote_name(name: str) -> str:
    """A name as a message may quote it: cut short, since a file may hold a credential anywhere."""
    return repr(name if len(name) <= 24 else name[:20] + "...")


def scalars(document: Any) -> Iterator[Any]:
    """Every key and plain value, without recursion. Refuses a document that is nested too deeply."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                below += value
                below += value.values()
            elif isinstance(value, list | tuple | set | frozenset):
                below += value
            else:
                yield value
        level = below
    if level:
        raise ToolrelayError(TOO_DEEP)


@contextmanager
def errors_prefixed_with(source: object) -> Iterator[None]:
    """Puts the name of the file in front of an error's message."""
    try:
        yield
    except ToolrelayError as error:
        raise ToolrelayError(f"{source}: {error}") from None
