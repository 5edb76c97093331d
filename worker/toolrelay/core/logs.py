"""Structured logs: a JSON object a line, or readable colours on a terminal."""

import logging
import os
import socket
import traceback
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

import orjson
import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from toolrelay.core.log_output import LineWriter
from toolrelay.core.text import escape_surrogates

WORKER = f"{socket.gethostname()}:{os.getpid()}"

LineReader = Callable[[dict[str, Any], str], None]
"""Gets a line's fields, and its JSON."""

_writer: LineWriter | None = None
_writes_json = False


class _StructlogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        logger().error("library.error", library=record.name, **(describe_bug(error) if error else {}))


def log_to(stream: TextIO) -> None:
    """Takes over the process's logging. For commands only: a library user's logging is theirs."""
    global _writer, _writes_json
    _writes_json = not stream.isatty()
    writer = _writer = LineWriter(stream, lambda lines: logger().error("log.dropped", lines=lines))
    render = _as_json if _writes_json else structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
    structlog.configure(
        processors=[_add_common_fields, render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda: writer,
    )
    logging.basicConfig(handlers=[_StructlogHandler()], level=logging.ERROR, force=True)
    # These only repeat the errors that the worker reports in its own words.
    for library in ("aiormq", "aio_pika"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


is_heard = structlog.is_configured


def is_backlogged() -> bool:
    """Whether the log's reader has stalled or is far behind. It stays true until the reader has nearly caught up."""
    return bool(_writer and _writer.backlog and _writer.backlog.is_long())


def logger() -> FilteringBoundLogger:
    """Follows `log_to` or the program's own structlog set-up, and is silent where there is neither."""
    if is_heard():
        return structlog.get_logger().bind()  # type: ignore[no-any-return]
    return structlog.wrap_logger(structlog.ReturnLogger(), processors=[]).bind()  # type: ignore[no-any-return]


def frequent(event: str) -> Callable[[dict[str, Any]], object]:
    """Logs this event with a dict of fields, which it uses up. Our own JSON log needs none of structlog's copies."""
    log, writer = logger(), _writer
    if not (writer and _writes_json):
        return lambda fields: log.info(event, **fields)

    def write(fields: dict[str, Any]) -> None:
        fields["event"] = event
        writer.write(_as_json(None, "info", _add_common_fields(None, "info", fields)))

    return write


def frequent_and_copied(event: str, readers: Sequence[LineReader]) -> Callable[[dict[str, Any]], object]:
    """As `frequent`, and each reader gets the line too. It is encoded once."""
    log, writer = logger(), _writer if _writes_json else None

    def write(fields: dict[str, Any]) -> None:
        if not writer:
            log.info(event, **fields)
        fields["event"] = event
        line = _as_json(None, "info", _add_common_fields(None, "info", fields))
        if writer:
            writer.write(line)
        for read in readers:
            read(fields, line)

    return write


def describe_bug(error: BaseException) -> dict[str, Any]:
    """What it was and where, without the exception's text: that may quote a URL or a credential."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"exception_type": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}


def _add_common_fields(_logger: object, level: str, event: EventDict) -> EventDict:
    event["level"] = level
    event["timestamp"] = datetime.now(UTC)
    event["worker"] = WORKER
    return event


def _as_json(_logger: object, _level: str, event: EventDict) -> str:
    try:
        line = orjson.dumps(event, default=str, option=orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError:  # Looking through every line first would slow each call.
        line = orjson.dumps(escape_surrogates(event), default=ascii, option=orjson.OPT_UTC_Z)
    return line.decode()
