import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support import function, until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.relay import open_relay
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor
from toolrelay.worker.worker import Worker


@pytest.fixture
def release():
    """Lets the API answer the slow calls."""
    return asyncio.Event()


@pytest.fixture
def functions(api, release):
    return [
        function("read", api.url + "/read"),
        function("write", api.url + "/write", method="POST"),
        function("slowRead", api.on("/slow-read", held_until(release))),
        function("slowWrite", api.on("/slow-write", held_until(release)), method="POST"),
    ]


@pytest.fixture
async def relay(broker):
    async with open_relay(broker.url) as opened:
        yield opened


@pytest.fixture
def working(functions, queue, tmp_path, log, release):
    """`async with working(url)` runs a worker in this process, which saves the second that a new one takes."""

    @asynccontextmanager
    async def work(url, **given):
        settings = load_settings(amqp_url=url, queue=queue, functions=write_functions(tmp_path, functions), **given)
        async with open_executor(settings) as executor:
            worker = Worker(executor)
            running = asyncio.create_task(worker.run())
            try:
                yield worker
            finally:
                release.set()
                worker.stop()
                await asyncio.wait_for(running, 30)
        assert not [line for line in log if line["event"].endswith(".bug")]

    return work


@pytest.fixture
async def worker(working, broker, logged):
    async with working(broker.url) as running:
        await logged("worker.ready")
        yield running


@pytest.fixture
def logged(log):
    """`await logged(event, count)` gives the lines of that event, once there are so many."""

    async def wait(event, count=1, seconds=30):
        def lines():
            return [line for line in log if line["event"] == event]

        await until(lambda: len(lines()) >= count, seconds)
        return lines()

    return wait
