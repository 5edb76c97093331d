"""What a worker and an MCP server both do as processes that run for long."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def stop_on_signal(stop: Callable[[], None]) -> None:
    """A second signal exits at once."""
    loop = asyncio.get_running_loop()

    def first() -> None:
        stop()
        for number in _SIGNALS:
            loop.add_signal_handler(number, os._exit, 128 + number)

    for number in _SIGNALS:
        loop.add_signal_handler(number, first)


def collect_garbage_rarely() -> None:
    """What is loaded by now stays, and a call's objects die young: the collector need not look at either often."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()
