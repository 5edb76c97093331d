"""Puts an executor together from the settings, and keeps its functions and secrets fresh."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from toolrelay.backends.registry import BACKENDS
from toolrelay.catalog.catalog import CatalogFolder
from toolrelay.catalog.modules import require_modules
from toolrelay.catalog.reloading import HOLD_SECONDS
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.core.text import escape_surrogates
from toolrelay.credentials.secrets import SecretStore
from toolrelay.execution.claims import Claims
from toolrelay.execution.executor import Executor
from toolrelay.execution.scheduling.permits import Scheduling
from toolrelay.stores.opening import make_store, why_no_store
from toolrelay.stores.valkey import ValkeyConnection
from toolrelay.telemetry import tracing

_MIN_POLL_INTERVAL, _MAX_POLL_INTERVAL = 0.5, 1.3
# Looking at many files takes CPU from the calls, so it is done more seldom, as far as a reload within 2 s allows.
_POLL_INTERVAL_PER_FUNCTION = 0.00025
_SETTLE_DELAY = 0.1


@asynccontextmanager
async def open_executor(settings: Settings, *, has_own_store: bool = True) -> AsyncIterator[Executor]:
    """With `has_own_store`, what the settings lack of a store comes from the user's data folder."""
    require_modules(settings)
    tracing.use_global_tracer()
    store = make_store(settings, may_fall_back=has_own_store)
    catalog = CatalogFolder(settings.functions, settings, None if store else why_no_store(settings))
    secrets = SecretStore(settings.secrets_dir)
    async with AsyncExitStack() as stack:
        if store:
            stack.push_async_callback(store.close)
        backends = {backend.target_type: backend(settings, store) for backend in BACKENDS}
        if settings.modules:
            from toolrelay.backends.python.backend import PythonBackend

            backends[PythonBackend.target_type] = PythonBackend(settings, store)
        scheduling = Scheduling(settings)
        stack.push_async_callback(scheduling.close)
        for backend in backends.values():
            backend.link(backends)
            stack.push_async_callback(backend.close)
        if ledger := ValkeyConnection(settings.ledger_url, settings.ca_file) if settings.ledger_url else None:
            stack.push_async_callback(ledger.close)
        executor = Executor(settings, catalog, secrets, backends, scheduling, Claims(ledger) if ledger else None, store)
        stack.push_async_callback(executor.ranker.close)
        yield executor


async def watch_catalog(executor: Executor) -> None:
    """Runs until it is cancelled. The reading happens in a thread, so calls go on meanwhile."""
    log_catalog(executor)
    last_error = None
    while True:
        interval = len(executor.catalog.current.entries) * _POLL_INTERVAL_PER_FUNCTION
        await asyncio.sleep(min(max(interval, _MIN_POLL_INTERVAL), _MAX_POLL_INTERVAL))
        try:
            if executor.settings.secrets_dir:
                await asyncio.to_thread(executor.secrets.refresh)
            if await _reload(executor.catalog):
                await asyncio.to_thread(log_catalog, executor)
            last_error = None
        except (ToolrelayError, OSError) as error:
            if last_error != (last_error := _printable(error)):
                logs.logger().error("catalog.unreadable", cause=last_error, note="The last catalog stays in use.")


async def _reload(folder: CatalogFolder) -> bool:
    found = await asyncio.to_thread(folder.scan)
    if not folder.needs_loading(found):
        return False
    # An editor empties a file before it writes it, and that moment must not switch functions off.
    await asyncio.sleep(_SETTLE_DELAY)
    await asyncio.to_thread(lambda: folder.load(folder.settled(found)))
    return True


def log_catalog(executor: Executor) -> None:
    log, folder, catalog = logs.logger(), executor.catalog, executor.catalog.current
    ready = 0
    for entry in catalog.entries:
        unset = entry.function.unset(executor.secrets.current.values) if entry.function and entry.is_active else []
        if causes := entry.errors + unset:
            log.warning("function.inactive", function=entry.name, file=_printable(entry.file), causes=causes)
        ready += entry.is_active and not unset
    for entry in folder.outdated:
        cause, note = "its file no longer parses", "Its last good version stays in use until the file is fixed."
        log.error("function.outdated", function=entry.name, file=_printable(entry.file), cause=cause, note=note)
    for hold in folder.holds:
        entry, note = hold.entry, f"The change waits until the file has stood for {HOLD_SECONDS} s."
        log.warning("function.held", function=entry.name, file=_printable(entry.file), cause=hold.cause, note=note)
    log.info("catalog.loaded", path=_printable(folder.root), active=ready, inactive=len(catalog.entries) - ready)


def _printable(value: object) -> str:
    """In an embedded client, the program's own logger gets the line, and may write nothing but UTF-8."""
    return str(escape_surrogates(str(value)))
