"""Runs a step of the pipeline in a process of its own.

Parsing and searching hold the interpreter's lock, so in a thread a large body would still stall every call.
`multiprocessing` would import the main module of a program that embeds toolrelay, and so run it again.
"""

import asyncio
import copyreg
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.results.response import Response

T = TypeVar("T")

_MAX_PROCESSES = 4
_NICENESS = 5
# The helper takes over this process's `sys.path`, which may be all that leads to toolrelay and its libraries.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

# An exception is pickled as a call of its class with its `args`, which `CallFailed` does not take.
copyreg.pickle(CallFailed, lambda failure: (CallFailed, (failure.outcome, failure.message), vars(failure)))


async def run_in_helper(step: Callable[..., T], response: Response, *arguments: Any) -> T:
    """Gives what the step gives, and raises the `CallFailed` that it raises."""
    request = step, response, *arguments
    try:
        value, failure = await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), _ask, request)
    except (OSError, subprocess.CalledProcessError):
        message = "The API accepted the request, but its response was too much for the worker to read."
        raise CallFailed(Outcome.BAD_RESPONSE, message, status=response.status) from None
    if failure:
        raise failure
    return value  # type: ignore[no-any-return]


def serve() -> None:
    """The helper's side: a step and its arguments from standard input, its value or failure to standard output."""
    if sys.platform != "win32":
        os.nice(_NICENESS)  # Small calls come first.
    gc.disable()
    step, *arguments = pickle.load(sys.stdin.buffer)
    answer: tuple[Any, CallFailed | None]
    try:
        answer = step(*arguments), None
    except CallFailed as failure:
        answer = None, failure
    pickle.dump(answer, sys.stdout.buffer)


@cache
def _threads(process_id: int) -> ThreadPoolExecutor:
    """Each waits for one helper. Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(_MAX_PROCESSES, thread_name_prefix="toolrelay-results")


def _ask(request: tuple[Any, ...]) -> Any:
    command = [sys.executable, "-P", "-c", _START, *map(str, sys.path)]
    # In a session of its own, so that Ctrl-C lets the worker finish this call. A traceback might quote the body.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError), process.stdin:
            pickle.dump(request, process.stdin)
        answer = process.stdout.read()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return pickle.loads(answer)
