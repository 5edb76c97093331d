"""`find_tools` and `call_tool` with each kind of function, in `chat`, and across a crash."""

import asyncio
import json

import pytest

from tests.support import function, parameter, plain_call, until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.mcp_functions import ScriptedServer, server
from tests.support.model import Say
from tests.support.processes import toolrelay
from tests.support.strict_model import results_in

MODULE = '''
from toolrelay import CallContext, function

@function(read_only=True)
def convert(degrees: float, call: CallContext) -> dict:
    """Gives Fahrenheit.

    Args:
        degrees: The temperature in Celsius.
    """
    return {"fahrenheit": degrees * 1.8 + 32, "for": call.actor.user}
'''


def through_call_tool(name, **arguments):
    return "call_tool", {"name": name, "arguments": arguments}


@pytest.mark.slow
async def test_the_chat_command_finds_and_calls_python_and_mcp_functions(api, model, tmp_path):
    (tmp_path / "units.py").write_text(MODULE)
    scripted = ScriptedServer(api)
    write_functions(tmp_path / "functions", [server(scripted.url)])
    answer = {"content": [{"type": "text", "text": "Noted."}]}
    model.will(
        Say(calls=[("find_tools", {"query": "celsius"}), ("find_tools", {"query": "write", "limit": 1})]),
        Say(calls=[through_call_tool("convert", degrees=100), through_call_tool("write", result=answer)]),
        "Done.",
    )
    options = "--search", "--model", "openai:scripted", "--module", "units", "--actor", "user=ada"
    finished = await toolrelay("chat", "Go.", *options, cwd=tmp_path)
    assert (finished.code, finished.out) == (0, "Done.\n")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["find_tools", "call_tool"]
    [python], [mcp] = (json.loads(found)["tools"] for found in results_in(model.requests[1]))
    assert (python["name"], [*python["parameters"]["properties"]], mcp["name"]) == ("convert", ["degrees"], "write")
    converted, noted = results_in(model.requests[2])[-2:]
    assert (json.loads(converted), noted, len(scripted.calls)) == ({"fahrenheit": 212, "for": "ada"}, "Noted.", 1)


@pytest.mark.slow
async def test_after_a_crash_a_call_tool_runs_again_only_if_its_function_is_a_read(agent, api, start_worker):
    release = asyncio.Event()
    functions = [
        function("read", api.on("/read", held_until(release))),
        function("write", api.on("/write", held_until(release)), parameter("n"), method="POST", body={"n": "{{n}}"}),
    ]
    worker = await start_worker(*functions)
    await agent.publish(plain_call(*through_call_tool("read"), id="read"))
    await agent.publish(plain_call(*through_call_tool("write", n="1"), id="write"))
    await until(lambda: len(api.requests) == 2)
    await worker.kill()
    release.set()
    worker = await start_worker(*functions)
    replies = [await agent.take() for _ in range(2)]
    assert sorted(reply.outcome for reply in replies) == ["ok", "outcome_unknown"]
    assert sorted(api.paths()) == ["/read", "/read", "/write"]
    await worker.logged("call.finished", 2)
    assert {line["function"] for line in worker.events("call.finished")} == {"read", "write"}
