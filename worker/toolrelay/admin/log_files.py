"""A reader of workers' logs as they come: prefixed, wrapped, compressed, cut off, among other lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError

STANDARD_INPUT = Path("-")

_FINISHED = "call.finished"
_GZIP = b"\x1f\x8b"
_MAX_LINE = 2**20
# Where Docker's json-file driver and `journalctl -o json` keep the line.
_WRAPPERS = ("log", "MESSAGE")

Milliseconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class LoggedCall(TypedDict):
    """The fields that a report reads from a log line. Few are required, so other versions' logs are read too."""

    event: Literal["call.finished"]
    function: str
    outcome: str
    duration_ms: Milliseconds
    queued_ms: NotRequired[Milliseconds | None]
    upstream_ms: NotRequired[Milliseconds | None]
    attempts: NotRequired[int | None]
    http_status: NotRequired[int | None]
    tool_call_id: NotRequired[str | None]
    message_id: NotRequired[str | None]
    traceparent: NotRequired[str | None]
    worker: NotRequired[str | None]
    timestamp: NotRequired[str | None]


_parse_call = TypeAdapter(LoggedCall).validator.validate_json


@dataclass
class LogReader:
    """A reader of the finished calls in log files, which counts the lines that it skips."""

    other_events: int = 0
    unreadable: int = 0
    notes: list[str] = field(default_factory=list)

    def calls_in(self, path: Path) -> Iterator[LoggedCall]:
        name = "standard input" if path == STANDARD_INPUT else str(path)
        events, unreadable, has_calls = self.other_events, self.unreadable, False
        try:
            for line in _lines(path):
                if call := self._read(line):
                    has_calls = True
                    yield call
        except EOFError:
            self.notes.append(f"The compressed log in {name} is cut off. The calls before the cut are counted.")
        except (gzip.BadGzipFile, zlib.error):
            raise ToolrelayError(f"The compressed log in {name} is damaged. Copy it again, or leave it out.") from None
        except OSError as error:
            raise ToolrelayError(f"Cannot read {name}: {error.strerror}. Name readable log files.") from None
        if self.unreadable > unreadable and self.other_events == events and not has_calls:
            self.notes.append(
                f"No line in {name} is a worker's. Save the log as UTF-8, one JSON object a line, "
                "from a worker that has no terminal."
            )

    def _read(self, line: str) -> LoggedCall | None:
        text = line[max(line.find('{"'), 0) :]
        if _FINISHED in text:
            try:
                return _parse_call(text)  # type: ignore[no-any-return]
            except ValidationError:
                pass
        match exactjson.value_or_text(text):
            case {"event": str(event)} if event != _FINISHED:
                self.other_events += 1
            case dict(outer) if inner := next(filter(None, map(outer.get, _WRAPPERS)), None):
                return self._read(str(inner))
            case _:
                self.unreadable += bool(text.strip())
        return None


def _lines(path: Path) -> Iterator[str]:
    source = sys.stdin.fileno() if path == STANDARD_INPUT else path
    with open(source, "rb", closefd=source is path) as file:
        data = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        with io.TextIOWrapper(data, "utf-8-sig", errors="replace") as text:
            for line in iter(partial(text.readline, _MAX_LINE), ""):
                # Of an endless line only the end is read. Rotation by copytruncate leaves such a run of NULs.
                if len(line) < _MAX_LINE or line.endswith("\n"):
                    yield line
