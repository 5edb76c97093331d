"""An API and a worker that many tests share. They run outside the tests' event loops, so a test may block."""

import asyncio
import subprocess
import sys
import threading
from contextlib import contextmanager

from tests.support.processes import environment


@contextmanager
def in_background(manager):
    """Holds an asynchronous context manager open on a loop of its own."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def running_worker(functions, variables=None, **settings):
    command = [sys.executable, "-m", "toolrelay", "run", str(functions)]
    given = environment(LOG_LEVEL="Release", **settings) | (variables or {})
    with subprocess.Popen(command, env=given, stdout=subprocess.PIPE) as worker:
        try:
            assert any(b"worker.ready" in line for line in worker.stdout), "the worker ended"
            yield
        finally:
            worker.kill()
