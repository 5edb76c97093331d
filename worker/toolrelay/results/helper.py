"""Runs a step of the pipeline in a helper process, which stays for the next one.

Parsing and searching hold the interpreter's lock, so in a thread a large body would still stall every call.
`multiprocessing` would import the main module of a program that embeds toolrelay, and so run it again.
"""

import asyncio
import atexit
import copyreg
import gc
import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.results import bounds
from toolrelay.results.response import Response

T = TypeVar("T")

_LANES = {2**19: 1, 2**22: 2, math.inf: 1}
"""The helpers for bodies up to each size. Parsing takes up to twenty times a body's size, so they are few."""
_QUERY_HELPERS = 2
_IDLE_SECONDS = 600
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)
_NICENESS = 5
_PIPE_BYTES = 2**20
_REUSE_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**24))
"""glibc would hand each body's memory back to the system. Getting it again takes a third of a step's time."""
# The helper takes over this process's `sys.path`, which may be all that leads to toolrelay and its libraries.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

# An exception is pickled as a call of its class with its `args`, which `CallFailed` does not take.
copyreg.pickle(CallFailed, lambda failure: (CallFailed, (failure.outcome, failure.message), vars(failure)))


async def run_in_helper(step: Callable[..., T], response: Response, *arguments: Any) -> T:
    """Gives what the step gives, and raises the `CallFailed` that it raises."""
    lane = next(size for size in _LANES if len(response.body) <= size)
    helpers, request = _helpers(os.getpid()), (step, response, *arguments)
    try:
        value, failure = await asyncio.get_running_loop().run_in_executor(helpers.lanes[lane], helpers.ask, request)
    except _BROKEN:
        message = "The API accepted the request, but its response was too much for the worker to read."
        raise CallFailed(Outcome.BAD_RESPONSE, message, status=response.status) from None
    if failure:
        raise failure
    return value  # type: ignore[no-any-return]


async def run_bounded(step: Callable[..., T], response: Response, *arguments: Any) -> T:
    """As `run_in_helper`, for a step that runs a model's query. Such steps wait in a lane of their own."""
    helpers, request = _helpers(os.getpid()), (_within_bounds, step, response, *arguments)
    try:
        value, failure = await asyncio.get_running_loop().run_in_executor(helpers.query_lane, helpers.query, request)
    except _BROKEN:
        message = "'select' takes too much time or memory. Write a simpler query."
        raise CallFailed(Outcome.INVALID_ARGUMENTS, message) from None
    if failure:
        raise failure
    return value  # type: ignore[no-any-return]


def serve() -> None:
    """The helper's side: steps and their arguments from standard input, their values or failures to standard output."""
    if sys.platform != "win32":
        os.nice(_NICENESS)  # Small calls come first.
    _widen_pipes()
    gc.disable()
    while True:  # Until standard input ends, which raises.
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        gc.collect()
        gc.freeze()


def _widen_pipes() -> None:
    """A body passes through a pipe of the usual size in dozens of turns, which can cost more than the step does."""
    if sys.platform == "linux":
        import fcntl

        for pipe in (sys.stdin, sys.stdout):
            with suppress(OSError):  # The system may allow less.
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _answer(step: Callable[..., T], *arguments: Any) -> tuple[T | None, CallFailed | None]:
    try:
        return step(*arguments), None
    except CallFailed as failure:
        return None, failure


def _within_bounds(step: Callable[..., T], response: Response, *arguments: Any) -> T:
    with bounds.bounded(len(response.body)):
        return step(response, *arguments)


class Helper:
    """A helper process. It also ends with its worker, when its standard input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _START, *map(str, sys.path)]
        # In a session of its own, so that Ctrl-C lets the worker finish its calls. A traceback might quote a body.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            env=_REUSE_MEMORY | os.environ,
        )

    def ask(self, request: tuple[Any, ...]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except BaseException:
            self.stop()
            raise

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


class _Helpers:
    """A process's helpers, and the threads that each wait for one."""

    def __init__(self) -> None:
        self.lanes = {size: ThreadPoolExecutor(count, "toolrelay-results") for size, count in _LANES.items()}
        self.query_lane = ThreadPoolExecutor(_QUERY_HELPERS, "toolrelay-queries")
        self._idle: dict[Helper, threading.Timer] = {}

    def ask(self, request: tuple[Any, ...]) -> Any:
        # An idle one may have been killed. Steps are pure, so a new one can start again.
        if helper := self._take_idle():
            with suppress(*_BROKEN):
                return self._ask(helper, request)
        return self._ask(Helper(), request)

    def query(self, request: tuple[Any, ...]) -> Any:
        """Asks once, since the query itself may be what ends a helper."""
        helper = self._take_idle() or Helper()
        watchdog = threading.Timer(bounds.MAX_WALL_SECONDS, helper.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return self._ask(helper, request)
        finally:
            watchdog.cancel()

    def _take_idle(self) -> Helper | None:
        with suppress(KeyError):
            while True:
                helper, timer = self._idle.popitem()
                timer.cancel()
                if helper.is_alive():
                    return helper
                helper.stop()
        return None

    def stop_idle(self) -> None:
        for helper in list(self._idle):
            self._retire(helper)

    def _ask(self, helper: Helper, request: tuple[Any, ...]) -> Any:
        answer = helper.ask(request)
        timer = threading.Timer(_IDLE_SECONDS, self._retire, [helper])
        timer.daemon = True
        self._idle[helper] = timer
        with suppress(RuntimeError):  # No thread starts once the interpreter is exiting.
            timer.start()
        return answer

    def _retire(self, helper: Helper) -> None:
        if timer := self._idle.pop(helper, None):
            timer.cancel()
            helper.stop()


@cache
def _helpers(process_id: int) -> _Helpers:
    """Threads do not survive a fork, so each process has its own."""
    return _Helpers()


@atexit.register
def stop_idle_helpers() -> None:
    _helpers(os.getpid()).stop_idle()
