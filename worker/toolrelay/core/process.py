"""Signal handling and garbage collector tuning."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_event_loop(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, on uvloop where there is one."""
    if sys.platform == "win32":
        return asyncio.run(work)
    else:  # noqa: RET505 (mypy reads only a branch as particular to a platform)
        import uvloop

        return uvloop.run(work)


def stop_on_signal(stop: Callable[[], None]) -> None:
    """A second signal exits at once."""

    def first() -> None:
        stop()
        for number in _SIGNALS:
            _on_signal(number, partial(os._exit, 128 + number))

    for number in _SIGNALS:
        _on_signal(number, first)


def _on_signal(number: int, handle: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(handle))
    else:
        loop.add_signal_handler(number, handle)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a step that makes many objects and no garbage."""
    if was_enabled := gc.isenabled():  # Else another thread may have paused it, and be about to resume it.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_garbage_rarely() -> None:
    """What is loaded by now stays, and a call's objects die young: the collector need not look at either often."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)  # The objects of a worker that is full of turns come and go by tens of thousands.
    gc.enable()
