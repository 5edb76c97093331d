"""What workers report to a console, and that they stop."""

import asyncio
import re
import signal
import threading
from contextlib import asynccontextmanager

import aio_pika
import aiohttp
import msgspec
import pytest

from tests.support import function, parameter, until
from tests.support.catalog import write_functions
from tests.support.console import open_console
from tests.support.processes import launch
from tests.support.relay import open_relay
from toolrelay import Client
from toolrelay.catalog.inspection import Inspection
from toolrelay.console import activity, fleet
from toolrelay.execution.reports import Reporter
from toolrelay.telemetry import tally
from toolrelay.worker import watchers
from toolrelay.worker.worker import Worker


@asynccontextmanager
async def running(executor):
    task = asyncio.create_task((worker := Worker(executor)).run())
    await until(lambda: worker.is_consuming)
    yield
    worker.stop()
    await task


async def test_a_worker_has_a_hook_only_while_a_console_asks(api, agent, broker, in_process, log, monkeypatch):
    monkeypatch.setattr(watchers, "WATCH_SECONDS", 0.3)
    executor = (await in_process(function("f", api.url), amqp_url=broker.url, queue=agent.queue)).executor
    hooks = [*executor.hooks]
    async with running(executor):
        control = await agent.channel.get_exchange(f"{agent.queue}.control")
        own = await agent.channel.declare_queue(f"{agent.queue}.console.1", exclusive=True)
        for reply_to, body in ((agent.results, b"{}"), (None, b"{}"), (own.name, b"[")):
            await control.publish(aio_pika.Message(body, type="watch", reply_to=reply_to), "")
        await until(lambda: [line["event"] for line in log].count("control.invalid") == 3)
        assert executor.hooks == hooks

        await control.publish(aio_pika.Message(b"{}", type="watch", reply_to=own.name), "")
        await until(lambda: len(executor.hooks) == len(hooks) + 1)
        await until(lambda: executor.hooks == hooks)
        assert await agent.waiting(agent.results) == 0 and hooks[0].readers == ()


@pytest.mark.slow
async def test_two_consoles_count_every_call_of_a_worker_that_stops(api, broker, queue, start_worker):
    worker = await start_worker(function("f", api.url), function("quiet", api.url, logLevel="Release"))
    where = {"amqp_url": broker.url, "queue": queue}
    async with open_console(**where) as one, open_console(**where) as other, Client(**where) as client:
        for console in (one, other):
            await console.overview_when(lambda overview: overview["workers"])
        await asyncio.gather(*(client.call(name) for name in ["f", "quiet", "missing"] * 20))
        assert await worker.stop() == 0
        for console in (one, other):
            overview = await console.overview_when(lambda overview: sum(overview["totals"].values()) >= 60)
            assert (overview["totals"], overview["unlisted"]) == ({"ok": 40, "unknown_function": 20}, 20)
            assert (await console.get("calls", function="quiet"))["calls"] == []


async def test_a_slow_answer_holds_up_no_report_and_a_lost_one_is_asked_for_again(
    api, broker, queue, in_process, log, monkeypatch
):
    def answer_late(*given):
        is_asked.set()
        may_answer.wait(30)
        return answer(*given)

    answer, is_asked, may_answer = Inspection.answer, threading.Event(), threading.Event()
    monkeypatch.setattr(Inspection, "answer", answer_late)
    monkeypatch.setattr(fleet, "PROCESS", "another")  # A worker does not report to its own process.
    local = await in_process(function("f", api.url), amqp_url=broker.url, queue=queue)
    async with (
        running(local.executor),
        open_relay(broker.url) as relay,
        open_console(amqp_url=relay.url, queue=queue) as console,
    ):
        await console.overview_when(lambda overview: overview["workers"])
        listing = asyncio.create_task(console.get("functions"))
        await until(is_asked.is_set)
        await local.call()
        await console.overview_when(lambda overview: overview["totals"] == {"ok": 1})
        relay.cut()
        may_answer.set()
        assert [each["name"] for each in await listing] == ["f"]


async def test_a_flood_is_sampled_and_counted_and_hides_no_failure(api, in_process, monkeypatch):
    monkeypatch.setattr(tally, "_MAX_CHARACTERS_AN_OUTCOME", 2000)
    monkeypatch.setattr(activity, "MAX_CALLS", 3)
    write = function("write", api.on("/write", 502), parameter("a"), parameter("b"), method="POST", audit=True)
    relay, seen = await in_process(function("f", api.url), write), activity.Activity()
    with Reporter(relay.executor) as reporter:
        await relay.turn(*[("f", {})] * 50, ("write", {"a": "x" * 9000, "b": "y" * 9000}))
        seen.add(report := await reporter.report())
        await relay.turn(*[("f", {})] * 5)
        seen.add(await reporter.report())
    assert seen.totals == {"ok": 55, "outcome_unknown": 1} and len(report.lines) < 15
    calls = seen.calls({}, None, 10)
    assert [call.line.outcome for call in calls] == ["ok", "ok", "ok", "outcome_unknown"]
    assert "too large" in msgspec.json.decode(calls[-1].json)["arguments"]
    assert seen.calls({"outcome": "failed"}, None, 10) == seen.calls({}, calls[2].number, 10) == calls[-1:]


def test_percentiles_are_within_a_twentieth():
    counts = tally.Counts()
    for milliseconds in range(1, 1001):
        counts.count("ok", milliseconds / 1000)
    assert [counts.percentile_ms(50), counts.percentile_ms(99)] == pytest.approx([500, 990], rel=0.05)


async def test_a_report_names_no_host_and_no_credential(api, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_HOOK", "hook-7d41c09be2aa")
    api.on("/hook-7d41c09be2aa", 502)
    relay = await in_process(
        function(
            "f", api.url + "/{{hook}}", parameter("hook", secret="HOOK"), retries=0, circuitBreaker={"failures": 1}
        )
    )
    await relay.call()
    report = await Reporter(relay.executor).report()
    assert [(each.function, each.tenant) for each in report.breakers] == [("f", None)]
    assert not re.search(rb"127\.0|7d41", msgspec.json.encode(report))


@pytest.mark.slow
async def test_the_command_prints_its_url_and_stops_on_a_signal(api, tmp_path):
    folder = write_functions(tmp_path, [function("f", api.url)])
    process = await launch("console", "--http", "0", "--functions", folder, CONSOLE_TOKEN="a+b&c")
    try:
        url = (await process.stdout.readline()).decode().strip()
        async with aiohttp.ClientSession() as session, session.get(url.replace("/?", "/api/functions?")) as response:
            assert [each["name"] for each in await response.json()] == ["f"]
    finally:
        process.send_signal(signal.SIGTERM)
    assert await process.wait() == 0 and url.endswith("token=a%2Bb%26c")
