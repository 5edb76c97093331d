"""The Python back end: from a prepared call to its function's result."""

import asyncio
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from toolrelay.backends.base import Backend, Invocation
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.python.blocking import BlockingWatch
from toolrelay.backends.python.declaring import CallContext
from toolrelay.backends.python.outcomes import as_failure, as_response
from toolrelay.backends.python.target import PythonTarget
from toolrelay.backends.python.threads import SPARE_THREADS, ThreadPool
from toolrelay.core.actors import actor_table
from toolrelay.core.deadlines import Deadlines
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.settings import Settings
from toolrelay.functions.supplied import protect_context
from toolrelay.functions.target import Target
from toolrelay.results.reader import read_result
from toolrelay.results.response import Response
from toolrelay.stores.store import Store

_Ending = asyncio.Future[Response | Exception]

_NO_THREAD = "This call was not sent: earlier calls that outlived their timeout still hold the function's threads."


class PythonBackend(Backend):
    """Runs each call in a task of its own, so that a function that will not stop can be left behind."""

    target_type = PythonTarget

    def __init__(self, settings: Settings, store: Store | None) -> None:
        super().__init__(settings, store)
        self._tasks: set[asyncio.Task[None]] = set()
        self._pools: dict[str, ThreadPool] = {}
        self._blocking = BlockingWatch()
        self._deadlines: Deadlines[_Ending] = Deadlines(lambda ended: _settle(ended, TimeoutError()))

    def link(self, backends: Mapping[type[Target], Backend]) -> None:
        self._tokens = cast(HttpBackend, backends[HttpBackend.target_type]).tokens

    async def close(self) -> None:
        self._deadlines.close()
        for pool in self._pools.values():
            pool.close()

    async def send(self, invocation: Invocation) -> CallResult:
        prepared, loop = invocation.prepared, self._deadlines.loop
        prepared.redactor.tokens = self._tokens.redactor
        ended: _Ending = loop.create_future()
        self._deadlines.set(ended, invocation.send_state.deadline)
        task = loop.create_task(self._run(invocation, ended))
        try:
            outcome = await ended
        finally:
            self._deadlines.pending.pop(ended, None)
            if task.cancel():
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        if isinstance(outcome, Response):
            return await read_result(outcome, prepared.options, prepared.redactor)
        if (
            isinstance(outcome, TimeoutError)
            and not invocation.send_state.requests_sent
            and self._is_full(prepared.function.name)
        ):
            raise CallFailed(Outcome.RATE_LIMITED, _NO_THREAD, retryAfter=1)
        raise outcome

    def _is_full(self, name: str) -> bool:
        return name in self._pools and self._pools[name].room.locked()

    async def _run(self, invocation: Invocation, ended: _Ending) -> None:
        try:
            _settle(ended, as_response(await self._call(invocation, ended)))
        except Exception as failure:
            _settle(ended, failure)

    async def _call(self, invocation: Invocation, ended: asyncio.Future[Any]) -> Any:
        """Raises what the gate raises, or `CallFailed`."""
        target: PythonTarget = invocation.prepared.function.target
        keywords = invocation.prepared.request.keywords
        if target.reads_envelope:
            keywords = keywords | dict.fromkeys(target.signature.context_names, _call_context(invocation))
        call = partial(target.code, **keywords)
        if target.is_async:
            invocation.send_state.before_first_byte()
            running = None
        else:
            running = await self._start_thread(target, call, invocation)
        try:
            result, error = await running if running else (call(), None)
            # A plain def may wrap an async one.
            if target.is_async or inspect.isawaitable(result):
                result = await self._blocking.watching(target.spec.name, result)
        except BaseException as raised:  # A function's sys.exit() ends its call, and not the worker.
            if isinstance(raised, asyncio.CancelledError | GeneratorExit) and ended.done():
                raise
            error = raised
        if error is not None:
            raise as_failure(error, invocation, logs_text=self.settings.log_exceptions or bool(invocation.log))
        return result

    async def _start_thread(
        self, target: PythonTarget, call: partial[Any], invocation: Invocation
    ) -> asyncio.Future[Any]:
        name, limit = target.spec.name, target.spec.max_concurrency
        if not (pool := self._pools.get(name)):
            calls = limit.calls if limit and not limit.by else self.settings.concurrency
            pool = self._pools[name] = ThreadPool(name, calls + SPARE_THREADS)
        await pool.room.acquire()
        try:
            invocation.send_state.before_first_byte()
            return pool.run(call)
        except BaseException:
            pool.room.release()
            raise


def _settle(ended: _Ending, outcome: Response | Exception) -> None:
    if not ended.done():
        ended.set_result(outcome)


def _call_context(invocation: Invocation) -> CallContext:
    envelope, redactor = invocation.envelope, invocation.prepared.redactor
    if envelope.context:
        protect_context(envelope.context, redactor)
    actor = actor_table(envelope.actor)
    return CallContext(actor=actor, context=envelope.context, key=invocation.key or "", secrets=redactor.secrets.values)
