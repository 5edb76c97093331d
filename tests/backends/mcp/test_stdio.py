"""MCP servers that are commands: their environment, their output, their death and their end."""

import asyncio
import json
import sys
import time

import psutil
import pytest
import uvloop

from tests.support import parameter, plain_call, until
from tests.support.catalog import write_functions
from tests.support.mcp_functions import server, tool
from tests.support.processes import toolrelay
from tests.support.scripted_mcp import COMMAND, NEW
from toolrelay import Client
from toolrelay.backends.mcp import stdio_calls
from toolrelay.core.calls import Actor


@pytest.fixture
def seen(tmp_path):
    return tmp_path / "seen.jsonl"


@pytest.fixture
def start(in_process, seen):
    def start(env=None, command=COMMAND, settings=None, **keys):
        mcp = {"command": command, "env": {"SEEN": str(seen), **(env or {})}}
        return in_process(server(mcp, **keys), allow_commands=True, **settings or {})

    return start


def methods(seen):
    return [json.loads(line)["method"] for line in seen.read_text().splitlines()]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_command_runs_only_where_commands_are_allowed(in_process, seen, tmp_path):
    entry = server({"command": COMMAND, "env": {"SEEN": str(seen)}})
    relay = await in_process(entry)
    assert (await relay.call("read")).outcome == "function_inactive"
    assert relay.executor.offered() == []
    folder = write_functions(tmp_path / "functions", [entry])
    assert "Set TOOLRELAY_ALLOW_COMMANDS" in " ".join((await toolrelay("check", folder)).out.split())
    assert not seen.exists()


def test_a_process_gets_no_variable_of_the_workers(tmp_path):
    async def environment():
        folder = write_functions(tmp_path, [server({"command": COMMAND})])
        async with Client.embedded(folder, allow_commands=True) as relay:
            return (await relay.call("read", {"action": "tell"})).json()["env"]

    for run in (asyncio.run, uvloop.run):
        assert run(environment()).keys() <= {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}  # Python and macOS set these.


async def test_a_server_that_speaks_only_the_new_protocol(start, seen):
    relay = await start({"VERSION": NEW})
    assert (await relay.call("write", {"action": "echo"})).json == {"action": "echo"}
    assert methods(seen) == ["initialize", "server/discover", "tools/call"]


async def test_each_environment_has_a_process_of_its_own_and_their_number_is_bounded(start, monkeypatch):
    monkeypatch.setattr(stdio_calls, "MAX_PROCESSES", 2)
    relay = await start({"TENANT": "{{tenant}}"}, parameters=[parameter("tenant", actor="tenant")])
    told = [(await relay.call("read", {"action": "tell"}, actor=Actor(tenant))).json for tenant in "abac"]
    assert [each["env"]["TENANT"] for each in told] == list("abac")
    a, b, a_again, c = (each["pid"] for each in told)
    assert a == a_again not in (b, c)
    await until(lambda: [is_running(pid) for pid in (a, b, c)] == [True, False, True])


async def test_a_write_that_kills_its_server_is_in_doubt_and_the_next_call_has_a_new_one(start, seen, log):
    relay = await start()
    assert (await relay.call("write", {"action": "die"})).outcome == "outcome_unknown"
    assert methods(seen).count("tools/call") == 1
    assert (await relay.call("write")).outcome == "ok"
    assert [line["server"] for line in log if line["event"] == "mcp.ended"] == ["server"]


async def test_a_read_is_tried_again_on_the_new_process(start, seen):
    relay = await start()
    assert (await relay.call("read", {"action": "die once"})).outcome == "ok"
    assert methods(seen).count("tools/call") == 2


async def test_a_server_that_cannot_start_is_tried_at_growing_intervals(start, tmp_path):
    starts = tmp_path / "starts"
    relay = await start(command=["sh", "-c", f"echo >> {starts}"], retries=3, circuitBreaker=False)
    began = time.monotonic()
    results = await asyncio.gather(*(relay.call("write") for _ in range(20)))
    assert {result.outcome for result in results} == {"unreachable"}
    assert len(starts.read_text()) == 4
    assert time.monotonic() - began > 0.05 + 0.1 + 0.2


async def test_a_missing_program_is_named_as_the_cause(start):
    relay = await start(command=["no-such-program"], retries=0)
    assert "could not be started: no such file" in (await relay.call("write")).error["message"]


async def test_what_a_server_writes_is_logged_without_its_key(start, monkeypatch, log):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "first-line-of-the-key\nsecond-line-of-the-key")
    keys = {"parameters": [parameter("key", secret="KEY")], "settings": {"log_level": "Detailed"}}
    relay = await start({"KEY": "{{key}}"}, **keys)
    assert (await relay.call("read", {"action": "chatter"})).content == "done"
    await relay.call("read", {"action": "tell"})
    await until(lambda: len([line for line in log if line["event"] == "mcp.output"]) == 5)
    assert {"Starting with [redacted]", "No JSON here"} <= {line.get("text") for line in log}
    assert {"mcp.request", "mcp.response"} <= {line["event"] for line in log}
    assert "of-the-key" not in str(log)


async def test_a_credential_that_a_later_call_gave_it_stays_out_of_the_log(in_process, log):
    own = tool("f", parameter("action"), parameter("token", context="token"))
    relay = await in_process(server({"command": COMMAND}, own), allow_commands=True)
    for user in ("ada", "bob"):
        await relay.call("f", {"action": "repeat"}, context={"token": f"the-token-of-{user}"})
    await until(lambda: len([line for line in log if line["event"] == "mcp.output"]) == 2)
    assert "the-token-of" not in str(log)


async def test_a_backlog_of_calls_gets_each_its_own_answer(start):
    relay = await start()
    results = await asyncio.gather(*(relay.call("write", {"action": str(number)}) for number in range(100)))
    assert [result.json["action"] for result in results] == list(map(str, range(100)))


async def test_an_answer_over_the_limit_ends_its_own_call_alone(start, seen):
    relay = await start()
    flood, other = await asyncio.gather(relay.call("read", {"action": "flood"}), relay.call("write"))
    assert (flood.outcome, other.outcome) == ("bad_response", "ok")
    assert methods(seen).count("initialize") == 1


@pytest.mark.slow
async def test_only_a_read_is_cancelled_when_its_time_is_up(start, seen):
    relay = await start()
    await relay.call("read")
    calls = (relay.call(name, {"action": "ignore"}, deadline=time.monotonic() + 1) for name in ("write", "read"))
    assert [result.outcome for result in await asyncio.gather(*calls)] == ["outcome_unknown", "timeout"]
    await relay.call("read")
    assert methods(seen).count("notifications/cancelled") == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
async def test_only_a_process_that_ignores_a_ping_is_replaced(start, seen, monkeypatch, log):
    monkeypatch.setattr(stdio_calls, "MIN_PING_SECONDS", 0.5)
    relay = await start()
    first = (await relay.call("read", {"action": "tell"})).json["pid"]
    await relay.call("write", {"action": "ignore"}, deadline=time.monotonic() + 1)
    await asyncio.sleep(0.6)
    assert (await relay.call("read", {"action": "get stuck"})).json[0] == first

    async def is_answered():
        return (await relay.call("read", deadline=time.monotonic() + 0.5)).outcome == "ok"

    await until(is_answered, seconds=10)
    await until(lambda: not is_running(first), seconds=10)
    assert (methods(seen).count("initialize"), [line["event"] for line in log].count("mcp.stuck")) == (2, 1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("end", ["stop", "kill"])
async def test_a_stuck_server_and_its_children_end_with_the_worker(start_worker, agent, end):
    worker = await start_worker(server({"command": COMMAND}), ALLOW_COMMANDS=True)
    pids = json.loads((await agent.ask(plain_call("read", {"action": "get stuck"}))).body["content"])
    assert all(map(is_running, pids))
    await getattr(worker, end)()
    await until(lambda: not any(map(is_running, pids)), seconds=10)
