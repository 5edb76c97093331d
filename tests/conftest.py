import gc
import os
import signal
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

from tests.support.agent import open_agent
from tests.support.api import open_api
from tests.support.catalog import InProcess, write_functions
from tests.support.processes import WorkerProcess, launch
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor
from toolrelay.local.rabbitmq import RabbitMQ
from toolrelay.local.valkey import Valkey

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=25)
settings.load_profile("seeded")

# The SDKs and frameworks load millions of objects, which the collector would search again and again.
gc.set_threshold(100_000)

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

NEEDS_BROKER = "needs a broker"
# The providers' SDKs take seconds to import, so `--dist loadgroup` keeps these tests in one process.
LOAD_THE_SDKS = (
    "tests/adapters/test_adapters",
    *(f"tests/agent/test_{name}" for name in ("chat", "disowned", "json_mode", "models", "responses")),
    *(f"tests/formats/test_{name}" for name in ("definitions", "model_names", "sdks", "stops", "strict_arguments")),
    "tests/importers/test_draft",
    *(f"tests/search/test_{name}" for name in ("listings", "public_data")),
)
CORPUS = os.environ.get("TOOLRELAY_TEST_CORPUS")
# A developer's own settings and secrets must not reach the tests.
for name in [name for name in os.environ if name.startswith("TOOLRELAY_") and name != "TOOLRELAY_TEST_CORPUS"]:
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--no-broker", action="store_true", help="Skip each test that would start RabbitMQ")


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in the same hook.
def pytest_collection_modifyitems(config, items):
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("sdks" if file.startswith(LOAD_THE_SDKS) else file))
    if config.option.no_broker:
        for item in items:
            if "broker" in item.fixturenames or item.get_closest_marker("starts_broker"):
                item.add_marker(pytest.mark.skip(NEEDS_BROKER))


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    """pytest and Python each collect several times on their way out, and once is enough."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _skip_at_any_other_broker(pytestconfig):
    """Finds the tests that start a node of their own, so that only one in another process needs a mark."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.option.no_broker:
            patch.setattr(RabbitMQ, "__init__", lambda *_, **__: pytest.skip(NEEDS_BROKER))
        yield


@pytest.fixture(scope="session", autouse=True)
def _spare_the_developers_own_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS:
        pytest.skip("TOOLRELAY_TEST_CORPUS does not name the folder of public test data")
    return Path(CORPUS)


@pytest.fixture(scope="session")
def broker():
    """Shared. A test that restarts or starves a broker starts its own."""
    with RabbitMQ() as node:
        yield node


@pytest.fixture(scope="session")
def valkey():
    with Valkey() as server:
        yield server


@pytest.fixture
def queue():
    return f"calls-{uuid.uuid4().hex[:8]}"


@pytest.fixture
async def api():
    async with open_api() as server:
        yield server


@pytest.fixture
async def other_api():
    async with open_api() as server:
        yield server


@pytest.fixture
async def agent(broker, queue):
    async with open_agent(broker.url, queue) as connected:
        yield connected


@pytest.fixture
def log():
    with structlog.testing.capture_logs() as lines:
        yield lines
    structlog.reset_defaults()  # Else later tests would find logging set up, and print it.


@pytest.fixture
async def in_process(tmp_path):
    """`await in_process(function, ..., setting=value)` gives the executor."""
    async with AsyncExitStack() as stack:

        async def start(*functions, **given):
            folder = write_functions(tmp_path / uuid.uuid4().hex, functions)
            return InProcess(await stack.enter_async_context(open_executor(load_settings(functions=folder, **given))))

        yield start


@pytest.fixture
async def start_worker(request, tmp_path, queue):
    """`await start_worker(function, ..., SETTING=value)` gives a worker process that is ready."""
    workers = []

    async def start(*functions, ready=True, **variables):
        if "AMQP_URL" not in variables:
            variables["AMQP_URL"] = request.getfixturevalue("broker").url
        if "FUNCTIONS" not in variables:
            variables["FUNCTIONS"] = write_functions(tmp_path / f"functions-{len(workers)}", functions)
        workers.append(worker := WorkerProcess(await launch("run", **{"QUEUE": queue, **variables})))
        if ready:
            await worker.logged("worker.ready")
        return worker

    yield start
    for worker in workers:
        await worker.kill()
        assert "Traceback" not in worker.errors, worker.errors
        assert not [line for line in worker.lines if line["event"] in ("call.bug", "message.bug", "library.error")]
