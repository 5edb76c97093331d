"""What the scenarios measure with: a broker, and for each run fresh queues, an API and workers."""

import math
import os
import secrets
import shutil
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import trustme

from bench.contenders import TOOLRELAY, Contender
from bench.meter import Measurement, Meter, interleave
from bench.queues import CALLS, REPLIES, fresh_queues
from bench.run import Run
from bench.workload import Workload, catalog, read_function
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, Process, free_port, is_listening
from toolrelay.local.rabbitmq import RabbitMQ

CHECKOUT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Setup:
    """The ways in which a run differs from the default."""

    functions: Callable[[str], list[dict[str, Any]]] = catalog
    """The catalog, given the API's URL."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Variables, without their `TOOLRELAY_`."""
    api_delay: float = 0
    https: bool = False
    replies: str = REPLIES


DEFAULT_SETUP = Setup()
READ_SETUP = Setup(functions=lambda api_url: [read_function(api_url)])
Entry = tuple[Contender, Workload] | tuple[Contender, Workload, Setup]


@dataclass
class Harness:
    """The broker and folder that all scenarios share, and the means to start APIs and workers on them."""

    broker: RabbitMQ
    folder: Path
    chart: Path | None = None
    """Where the backlog's chart is to go."""
    api_key: str = field(default_factory=lambda: secrets.token_hex(16))

    async def drain_interleaved(self, entries: Mapping[str, Entry], rounds: int) -> dict[str, Measurement]:
        return await interleave({label: partial(self.drain, *entry) for label, entry in entries.items()}, rounds)

    async def drain(self, contender: Contender, workload: Workload, setup: Setup = DEFAULT_SETUP) -> Measurement:
        """One worker and a backlog, timed from the end of the warm-up to the last reply."""
        async with self.run(setup, contender) as run:
            await run.queues.fill(workload, contender)
            launched = time.perf_counter()
            worker = run.start_worker()
            await run.until_served(1)
            start = time.perf_counter() - launched - setup.api_delay
            await run.until_served(workload.warm_up)
            meter = Meter(worker.pid, self.broker.pid)
            await run.until_served(len(workload))
            await run.until_replied(math.ceil(len(workload) / workload.turn))
            return replace(meter.read(workload.timed), seconds_to_first_request=start)

    @asynccontextmanager
    async def run(self, setup: Setup = DEFAULT_SETUP, contender: Contender = TOOLRELAY) -> AsyncIterator[Run]:
        """When the block ends, the workers that it started are stopped, and every reply is verified."""
        # A new name each time, since TLS contexts are cached by it.
        ca_file = self.folder / f"ca-{secrets.token_hex(4)}.pem" if setup.https else None
        async with fresh_queues(self.broker.url, setup.replies) as queues:
            with self.api(setup.api_delay, ca_file) as api_url, ExitStack() as workers:
                self.write_catalog(setup.functions(api_url))
                settings = {"CA_FILE": ca_file or "", **setup.settings}

                def launch() -> Process:
                    return workers.enter_context(self.worker(contender, api_url, len(run.workers), **settings))

                run = Run(queues, api_url, ca_file, launch)
                try:
                    yield run
                    await run.finish()
                except* ToolrelayError as group:
                    cause = f"failed the job: {group.exceptions[0]}"
                    raise run.workers[0].failure(cause, "Its figures would mean nothing.") from None

    @contextmanager
    def api(self, delay: float = 0, ca_file: Path | None = None) -> Iterator[str]:
        """Gives its URL. With `ca_file` it speaks HTTPS, and its authority is written there."""
        port = free_port()
        command: list[str | Path] = [sys.executable, "-m", "bench.api", str(port), self.api_key, str(delay)]
        if ca_file:
            authority, certificate = trustme.CA(), self.folder / "api.pem"
            authority.cert_pem.write_to_path(ca_file)
            authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(certificate)
            command.append(certificate)
        api = Process("The benchmark's API", command, log=self.folder / f"api-{port}.log", cwd=CHECKOUT)
        try:
            api.wait_until(lambda: is_listening(port), hint="Is the `bench` extra installed?")
            yield f"{'https' if ca_file else 'http'}://{LOOPBACK}:{port}"
        finally:
            api.kill()

    @property
    def functions(self) -> Path:
        return self.folder / "functions"

    def write_catalog(self, functions: list[dict[str, Any]]) -> None:
        shutil.rmtree(self.functions, ignore_errors=True)
        self.functions.mkdir()
        for function in functions:
            (self.functions / f"{function.get('name') or function['api']}.json").write_bytes(orjson.dumps(function))

    def environment(self, **settings: object) -> dict[str, str]:
        """Every other setting is at its default, whatever the shell has set."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLRELAY_")}
        settings = {"AMQP_URL": self.broker.url, "QUEUE": CALLS, "SECRET_STORE_KEY": self.api_key} | settings
        return inherited | {f"TOOLRELAY_{name}": str(value) for name, value in settings.items()}

    @contextmanager
    def worker(self, contender: Contender, api_url: str, number: int = 0, **settings: object) -> Iterator[Process]:
        """On the catalog that was last written."""
        command: list[str | Path] = [*contender.command]
        if contender.takes_functions:
            command += ["run", self.functions]
        environment = self.environment(**settings) | {"BENCH_API_URL": api_url}
        log = self.folder / f"worker-{number}.log"
        worker = Process(contender.name, command, log=log, env=environment, cwd=CHECKOUT)
        try:
            yield worker
        finally:
            worker.kill()
