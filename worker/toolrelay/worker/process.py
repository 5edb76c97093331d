"""A worker as a process: its signals, its limits and its event loop."""

import gc
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.process import collect_garbage_rarely, run_event_loop, stop_on_signal
from toolrelay.core.settings import Settings
from toolrelay.execution.executor import Executor
from toolrelay.execution.runtime import open_executor
from toolrelay.telemetry import tracing
from toolrelay.worker.worker import Worker

_MAX_OPEN_FILES = 65536
_THREAD_SWITCH_INTERVAL = 0.0005
"""While a thread reloads the catalog, the event loop waits this long after each system call. Python's own is 5 ms."""


Companion = Callable[[Executor], AbstractAsyncContextManager[None]]
"""Something that runs beside the worker, for as long as it does."""


def run_worker(settings: Settings, *, has_own_store: bool = False, companion: Companion | None = None) -> None:
    logs.log_to(sys.stdout)
    if settings.modules:
        sys.stdout = sys.stderr  # What a function prints would break the log's lines.
    tracing.export_if_asked()
    _raise_open_file_limit()
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL)
    gc.disable()  # Loading makes many objects and no garbage.
    try:
        run_event_loop(_work(settings, has_own_store, companion))
    except* ToolrelayError as group:
        raise group.exceptions[0] from None


async def _work(settings: Settings, has_own_store: bool, companion: Companion | None) -> None:
    async with open_executor(settings, has_own_store=has_own_store) as executor, AsyncExitStack() as extras:
        worker = Worker(executor)
        if settings.http_port:
            from toolrelay.worker.probes import serve_monitoring

            await extras.enter_async_context(serve_monitoring(executor, worker))
        if companion:
            await extras.enter_async_context(companion(executor))
        stop_on_signal(worker.stop)
        collect_garbage_rarely()
        await worker.run()


def _raise_open_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
