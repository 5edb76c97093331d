import asyncio
import json
import os
import pty
import signal
import subprocess
import sys

from tests.support import plain_call
from tests.support.agent import open_agent
from tests.support.processes import environment, launch, toolrelay
from tests.support.published import shown_output
from toolrelay.admin.status import QueueStatus, Status
from toolrelay.local.process import free_port
from toolrelay.local.rabbitmq import RabbitMQ


async def declare(agent, *names):
    return [await agent.channel.declare_queue(name, durable=True) for name in names]


async def test_status_counts_messages_and_consumers_and_takes_nothing(broker, agent, queue):
    _, results, _ = await declare(agent, queue, agent.results, agent.dead)
    await results.consume(asyncio.Queue().put)
    for name in (queue, queue, agent.dead):
        await agent.publish(plain_call("f"), name)
    as_json, as_text = await asyncio.gather(
        *(toolrelay("status", *flags, AMQP_URL=broker.url, QUEUE=queue) for flags in (["--json"], []))
    )
    assert (as_json.code, as_text.code) == (0, 0)
    assert as_json.json | {"time": None} == {
        "time": None,
        "calls": {"name": queue, "exists": True, "waiting": 2, "consumers": 0},
        "results": {"name": agent.results, "exists": True, "waiting": 0, "consumers": 1},
        "dead": {"name": agent.dead, "exists": True, "waiting": 1, "consumers": 0},
    }
    assert as_text.out.splitlines()[1].split() == [queue, "2", "0"]
    assert "No worker is consuming" in as_text.out
    assert not (await agent.take(queue)).message.redelivered


async def test_status_names_the_missing_queues_and_declares_none(broker, agent, queue):
    await declare(agent, agent.results)
    for _ in range(2):
        done = await toolrelay("status", AMQP_URL=broker.url, QUEUE=queue)
        assert done.code == 1
        assert f"Missing: {queue}, {agent.dead}." in done.out


async def test_status_says_why_it_has_no_broker_and_hides_the_password():
    done = await toolrelay("status", AMQP_URL=f"amqp://me:hush-hush@127.0.0.1:{free_port()}")
    assert done.code == 1
    assert "Nothing listens there" in done.err
    assert "hush" not in done.err + done.out


async def test_a_watch_goes_on_through_a_broker_restart():
    with RabbitMQ() as node:
        watch = await launch("status", "--watch", "--json", "--interval", "0.1", AMQP_URL=node.url)

        async def first_look(condition):
            async for line in watch.stdout:
                if condition(look := json.loads(line)):
                    return look
            raise AssertionError(await watch.stderr.read())

        try:
            assert not (await first_look(lambda look: "calls" in look))["calls"]["exists"]
            node.kill()
            await first_look(lambda look: "Nothing listens" in look.get("error", ""))
            await asyncio.to_thread(node.start)
            async with open_agent(node.url, "tool_calls") as agent:
                await declare(agent, "tool_calls")
                await agent.publish(plain_call("f"))
            await first_look(lambda look: look.get("calls", {}).get("waiting") == 1)
        finally:
            watch.send_signal(signal.SIGINT)
            _, errors = await watch.communicate()
        assert (watch.returncode, errors) == (0, b"")


def test_a_watch_redraws_a_terminal(broker, queue):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "toolrelay", "status", "--watch", "--interval", "0.05"]
    variables = environment(AMQP_URL=broker.url, QUEUE=queue) | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, env=variables) as watch, os.fdopen(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        while shown.count(b"Consumers") < 2:
            shown += screen.read(4096)
        watch.kill()
    assert shown.count(b"\x1b[2J") >= 2


def test_the_page_shows_what_status_prints():
    queues = {
        "calls": QueueStatus("tool_calls", True, 1204, 2),
        "results": QueueStatus("tool_calls.results", True, 0, 1),
        "dead": QueueStatus("tool_calls.dead", True, 3, 0),
    }
    assert Status(queues).as_text() + "\n" == shown_output("toolrelay status")
