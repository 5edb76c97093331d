"""The actor, a turn's own `only` and the approver, on each way in."""

import asyncio
import json

import pytest

from tests.support import function, parameter, plain_call, until
from tests.support.catalog import write_functions
from tests.support.mcp_server import http_server, post
from tests.support.processes import toolrelay
from toolrelay import Client, SyncClient, ToolrelayError


def audited(api):
    parameters = parameter("org", actor="tenant"), parameter("n", "number")
    return function("f", api.url + "/{{org}}?n={{n}}", *parameters, audit=True, approval={"when": "n > `1`"})


@pytest.mark.parametrize(
    ("only", "offered"), [(None, {"echo", "add"}), ("echo,missing", {"echo"}), ("!echo", {"add"}), ([], set())]
)
async def test_a_turns_list_narrows_the_clients_and_never_widens_it(either, only, offered):
    async with either.client(only="echo,add") as relay:
        assert {tool["name"] for tool in await relay.tools("plain", only=only)} == offered
        outcomes = {name: (await relay.call(name, only=only)).outcome for name in ("echo", "add", "missing")}
    assert {name for name, outcome in outcomes.items() if outcome != "unknown_function"} == offered


@pytest.mark.parametrize("actor", ["ada", {"tennant": "a"}, {"user": 7}, {"user": "x" * 129}, {"user": "\ud800"}])
def test_a_bad_actor_is_refused_before_anything_is_sent(tmp_path, api, actor):
    folder = write_functions(tmp_path, [audited(api)])
    with SyncClient.embedded(folder) as relay, pytest.raises(ToolrelayError, match=r"^actor "):
        relay.call("f", actor=actor)


async def test_a_worker_reads_and_logs_the_actor_and_the_approver(start_worker, api, agent, broker, queue):
    worker = await start_worker(audited(api), LOG_LEVEL="Release")
    actor = {"tenant": "acme", "user": "é" * 128}
    async with Client(broker.url, queue=queue) as relay:
        digest = (await relay.call("f", {"n": 2.5}, actor=actor)).approval
        assert (await relay.call("f", {"n": 2.5}, actor=actor, approved=digest, approver="grace")).ok
    line = await worker.logged("call.finished", 2)
    assert line.items() >= (actor | {"approved_by": "grace", "arguments": {"n": 2.5}}).items()

    for headers, outcome in [
        ({"actor": {"tenant": "table", "user": None}}, "ok"),
        ({"actor": bytearray(b'{"tenant": "bytes"}')}, "ok"),
        ({"actor": bytearray(b'{"tenant": "\xff"}')}, "invalid_message"),
        ({"actor": "acme"}, "invalid_message"),
        ({"actor": {"tenant": 7}}, "invalid_message"),
        ({"actor": {"tenant": "a", "role": "admin"}}, "invalid_message"),
        ({"actor": {"tenant": "a"}, "approver": 7}, "invalid_message"),
        ({"actor": {"tenant": "a"}, "only-also": ""}, "unknown_function"),
    ]:
        assert (await agent.ask(plain_call("f", {"n": 1}), headers=headers)).outcome == outcome, headers
    assert api.paths() == ["/acme", "/table", "/bytes"]


async def test_call_and_mcp_take_the_actor_from_a_flag(api, tmp_path):
    folder = write_functions(tmp_path / "functions", [audited(api)])
    called, misspelt = await asyncio.gather(
        toolrelay("call", "f", '{"n": 1}', "--actor", "tenant=acme", "--actor", "user=ada", FUNCTIONS=folder),
        toolrelay("mcp", "--actor", "tennant=acme", FUNCTIONS=folder),
    )
    assert (called.code, json.loads(called.err)["user"]) == (0, "ada")
    assert (misspelt.code, "--actor takes only the keys tenant and user" in misspelt.err) == (1, True)
    with http_server(tmp_path / "log", "--functions", folder, "--actor", "tenant=globex") as server:
        await until(lambda: server.events("mcp.ready"))
        await post(server.url, "f", '{"n": 1}')
    assert api.paths() == ["/acme", "/globex"]
