import asyncio
import json
import os
import signal
import sys

import aiohttp
import pytest

from tests.support import function, plain_call, until
from tests.support.catalog import write_functions
from tests.support.processes import environment
from toolrelay.core import log_output
from toolrelay.local.process import free_port

LINE = "x" * 1023 + "\n"


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as reader, os.fdopen(writing, "w") as writer:
        yield reader, writer


@pytest.mark.parametrize("is_blocking", [True, False])
async def test_a_slow_reader_gets_every_line_and_the_backlog_is_long_until_it_has_nearly_caught_up(pipe, is_blocking):
    reader, writer = pipe
    os.set_blocking(writer.fileno(), is_blocking)
    backlog = log_output.Backlog(writer, pytest.fail)
    lines = [f"{number:01023}\n" for number in range(2048)]
    for line in lines:
        backlog.add(line)
    assert backlog.is_long()
    text = reader.read(1280 * 1024)
    assert backlog.is_long()
    text += reader.read(768 * 1024)
    assert text.decode() == "".join(lines)
    await until(lambda: not backlog.is_long())


async def test_lines_past_the_bound_are_dropped_and_counted(pipe, monkeypatch):
    monkeypatch.setattr(log_output, "_MAX_BACKLOG", 2**19)
    (reader, writer), dropped = pipe, []
    backlog = log_output.Backlog(writer, dropped.append)
    for _ in range(1024):
        backlog.add(LINE)
    reading = asyncio.create_task(asyncio.to_thread(reader.read))
    await until(lambda: dropped)
    backlog.drain()
    writer.close()
    assert (await reading).count(b"\n") + sum(dropped) == 1024


async def test_a_program_that_ends_waits_for_a_reader_that_is_late():
    program = (
        "import sys; from toolrelay.core import logs; logs.log_to(sys.stdout)\n"
        "for n in range(9000): logs.logger().info('line', n=n)\n"
        "print('logged', file=sys.stderr)"
    )
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdout=pipe, stderr=pipe)
    assert await process.stderr.readline() == b"logged\n"
    out, _ = await process.communicate()
    assert [json.loads(line)["n"] for line in out.splitlines()] == list(range(9000))


async def test_a_worker_that_nobody_reads_answers_its_calls_its_probes_and_a_signal(api, broker, agent, tmp_path, pipe):
    folder = write_functions(tmp_path, [function("f", api.on("/x", "x" * 8000), method="POST", logLevel="Detailed")])
    variables = environment(AMQP_URL=broker.url, QUEUE=agent.queue, FUNCTIONS=folder, HTTP_PORT=(port := free_port()))
    reader, writer = pipe
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "toolrelay", "run", env=variables, stdout=writer
    )

    async def answers(path, status):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/{path}") as response:
            return response.status == status

    async def has_no_consumer():
        return not (await agent.channel.declare_queue(agent.queue, passive=True)).declaration_result.consumer_count

    try:
        await asyncio.to_thread(next, (line for line in reader if b"worker.ready" in line))
        await agent.publish([plain_call("f", id=f"call_{number}") for number in range(40)])
        assert (await agent.take()).outcome == ",".join(["ok"] * 40)
        assert await answers("healthz", 200)
        await until(lambda: answers("readyz", 503))
        await until(has_no_consumer)
        worker.send_signal(signal.SIGTERM)
        assert await asyncio.wait_for(worker.wait(), 30) == 0
    finally:
        if worker.returncode is None:
            worker.kill()
        await worker.wait()
