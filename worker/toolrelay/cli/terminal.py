"""Printing for people and for programs."""

import re
import sys
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from toolrelay.core.text import escape_surrogates

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """Text from a file, a model or an API, with nothing left in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def print_data(text: str) -> None:
    """A pipe gets the text exactly."""
    print(plain(text) if sys.stdout.isatty() else text)


def print_json(value: Any) -> None:
    from toolrelay.core import exactjson

    try:
        data = exactjson.dumps(value, indent=2)
    except UnicodeEncodeError:
        data = exactjson.dumps(escape_surrogates(value), indent=2)
    print_data(data.decode())


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Runs a command's work with its logs on standard error, out of the way of what it prints."""
    from toolrelay.core import logs
    from toolrelay.core.process import run_event_loop
    from toolrelay.telemetry import tracing

    logs.log_to(sys.stderr)
    tracing.export_if_asked()
    return run_event_loop(work)
