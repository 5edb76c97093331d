"""Each framework's real agent, driven by a scripted model."""

import asyncio
import importlib
import json
import re
import sys

import pytest

from tests.support import function, parameter
from tests.support.api import respond
from tests.support.catalog import write_functions
from tests.support.model import Say
from toolrelay import Client, SyncClient, ToolrelayError
from toolrelay.agent.chat import chat

# Names that the frameworks use for arguments of their own.
TAKEN = ("self", "config", "run_manager", "callbacks", "run", "ctx", "runtime")


async def langchain(relay, user="nobody", **choices):
    from langchain.agents import create_agent

    from toolrelay.adapters.langchain import langchain_tools

    agent = create_agent("openai:gpt-6.1-sol", tools=await ready(langchain_tools(relay, **choices)))
    await agent.ainvoke({"messages": ["Go."]}, {"configurable": {"user": user}})


async def openai_agents(relay, user="nobody", **choices):
    from agents import Agent, OpenAIProvider, RunConfig, Runner
    from openai import AsyncOpenAI

    from toolrelay.adapters.openai_agents import openai_agents_tools

    agent = Agent("Clerk", tools=await ready(openai_agents_tools(relay, **choices)))
    async with AsyncOpenAI() as client:
        config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
        await Runner.run(agent, "Go.", context=user, run_config=config)


async def pydantic_ai(relay, user="nobody", **choices):
    from pydantic_ai import Agent

    from toolrelay.adapters.pydantic_ai import pydantic_ai_tools

    await Agent("openai:gpt-6.1-sol", tools=await ready(pydantic_ai_tools(relay, **choices))).run("Go.", deps=user)


USER_OF = {
    langchain: lambda config: config["configurable"]["user"],
    openai_agents: lambda run: run.context,
    pydantic_ai: lambda run: run.deps,
}
each_framework = pytest.mark.parametrize("run_agent", USER_OF)


async def ready(tools):
    return tools if isinstance(tools, list) else await tools


@pytest.fixture
def folder(tmp_path, api):
    named = [parameter(name, required=True) for name in TAKEN]
    return write_functions(
        tmp_path,
        [
            function("refund", api.url + "/refund?n={{n}}", parameter("n", "integer"), method="POST", approval=True),
            function("mine", api.url + "/mine", parameter("user", context="user"), headers={"X-User": "{{user}}"}),
            function("odd", api.url + "/odd", *named, method="POST", body={name: f"{{{{{name}}}}}" for name in TAKEN}),
        ],
    )


@pytest.fixture
async def relay(folder):
    async with Client.embedded(folder) as client:
        yield client


@each_framework
async def test_a_model_cannot_approve_its_own_call(run_agent, relay, model, api):
    digest = (await relay.call("refund", {"n": 1}, id="call_2")).approval
    calls = [("refund", {"n": 1, "approved": digest}), ("refund", {"n": 1}), ("refund", {"n": 1})]
    model.will(*(Say(calls=[call]) for call in calls), "Done.")
    await run_agent(relay)
    assert digest in json.dumps(model.requests[-1])
    assert api.requests == []


@each_framework
async def test_a_person_approves_one_call_and_not_the_other(run_agent, relay, model, api):
    async def approve(call, _run):
        return call.name == "refund" and "7" in str(call.arguments)

    model.will(Say(calls=[("refund", {"n": 7}), ("refund", {"n": 8})]), "Done.")
    await run_agent(relay, approve=approve)
    assert [seen.target for seen in api.requests] == ["/refund?n=7"]
    assert "the user declined it" in json.dumps(model.requests[-1])


@each_framework
async def test_the_context_comes_from_the_run_and_a_sync_client_will_do(run_agent, folder, model, api):
    model.will(Say(calls=[("mine", {})]), "Done.")
    with SyncClient.embedded(folder) as relay:
        await run_agent(relay, "ada", context=lambda run: {"user": USER_OF[run_agent](run)})
    assert api.requests[0].headers["X-User"] == "ada"


@each_framework
async def test_a_parameter_may_have_any_name_and_is_logged_under_the_models_id(run_agent, log, relay, model, api):
    arguments = {name: name.upper() for name in TAKEN}
    model.will(Say(calls=[("odd", arguments)]), "Done.")
    await run_agent(relay)
    assert api.requests[0].json == arguments
    assert [line["tool_call_id"] for line in log if line["event"] == "call.finished"] == ["call_1"]


# LangChain parses the model's answer itself, and no tool of it ever sees such arguments.
@pytest.mark.parametrize("run_agent", [openai_agents, pydantic_ai])
@pytest.mark.parametrize("arguments", ['{"n": 1', "[1]"])
async def test_broken_arguments_do_not_end_the_run(run_agent, arguments, relay, model, api):
    model.will(Say(calls=[("refund", arguments)]), "Done.")
    await run_agent(relay, approve=lambda _call, _run: True)
    assert (len(model.requests), api.requests) == (2, [])


async def test_langgraph_pauses_for_approval_and_takes_only_true_for_yes(folder, model, api):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    from toolrelay.adapters.langchain import langchain_tools

    def converse(agent, verdict):
        config = {"configurable": {"thread_id": str(verdict)}}
        assert agent.invoke({"messages": ["Go."]}, config)["__interrupt__"][0].value == {"n": 1}
        return agent.invoke(Command(resume=verdict), config)["messages"][-2].status

    asking = Say(calls=[("refund", {"n": 1})])
    model.will(asking, "Refused.", asking, asking, "Done.")
    with SyncClient.embedded(folder) as relay:
        tools = langchain_tools(relay, approve=lambda call, _config: interrupt(call.arguments))
        agent = create_agent("openai:gpt-6.1-sol", tools=tools, checkpointer=InMemorySaver())
        assert await asyncio.to_thread(converse, agent, False) == "error"
        with pytest.raises(ToolrelayError, match="True or False"):
            await asyncio.to_thread(converse, agent, "no")
        assert api.requests == []
        assert await asyncio.to_thread(converse, agent, True) == "success"
    assert api.paths() == ["/refund"]


async def test_blocking_on_the_tools_of_an_async_client_says_what_to_do(relay, model):
    from toolrelay.adapters.langchain import langchain_tools

    with pytest.raises(ToolrelayError, match="SyncClient"):
        (await langchain_tools(relay))[0].invoke({})


@pytest.mark.parametrize(
    ("extra", "needed"),
    [("langchain", "langchain_core.tools"), ("openai-agents", "agents"), ("pydantic-ai", "pydantic_ai")],
)
def test_a_missing_extra_says_what_to_install(extra, needed, monkeypatch):
    module = f"toolrelay.adapters.{extra.replace('-', '_')}"
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, needed, None)
    with pytest.raises(ImportError, match=rf"pip install 'toolrelay\[{extra}\]'"):
        importlib.import_module(module)


@each_framework
async def test_the_actor_and_the_approver_come_from_the_run(run_agent, log, relay, model):
    model.will(Say(calls=[("refund", {"n": 7})]), "Done.")
    user_of = USER_OF[run_agent]
    choices = {"actor": lambda run: {"user": user_of(run)}, "approver": user_of, "only": iter(["refund"])}
    await run_agent(relay, "ada", approve=lambda *_: True, **choices)
    last = [line for line in log if line["event"] == "call.finished"][-1]
    assert (last["outcome"], last["user"], last["approved_by"]) == ("ok", "ada", "ada")
    assert len(model.requests[0]["tools"]) == 1


@each_framework
async def test_a_run_can_narrow_what_may_be_called(run_agent, relay, model, api):
    model.will(Say(calls=[("mine", {})]), "Done.")
    await run_agent(relay, "!mine", context={"user": "ada"}, only=USER_OF[run_agent])
    assert "unknown_function" in json.dumps(model.requests[-1])
    assert api.requests == []


@each_framework
async def test_with_search_a_person_is_asked_about_the_function_that_was_found(run_agent, relay, model, api):
    async def approve(call, _run):
        return call.name == "refund" and "7" in str(call.arguments)

    calls = [("call_tool", {"name": "refund", "arguments": arguments}) for arguments in ({"n": 7}, '{"n": 8}')]
    model.will(Say(calls=[("find_tools", {"query": "refund"})]), Say(calls=calls), "Done.")
    await run_agent(relay, approve=approve, search=True)
    assert [tool.get("function", tool)["name"] for tool in model.requests[0]["tools"]] == ["find_tools", "call_tool"]
    assert '\\"name\\":\\"refund\\"' in json.dumps(model.requests[1])
    assert [seen.target for seen in api.requests] == ["/refund?n=7"]
    assert "the user declined it" in json.dumps(model.requests[-1])


async def own_chat(relay, **choices):
    await chat("Go.", model="anthropic:scripted", client=relay, **choices)


@pytest.mark.parametrize("run_agent", [*USER_OF, own_chat])
async def test_a_model_reads_on_attaches_a_file_and_checks_pending_work(run_agent, model, api, tmp_path):
    pdf, keep, ada = b"%PDF-1.7\n\0", {"keep": True, "maxBytes": 500}, {"user": "ada"}
    api.on("/status", respond(500), {"video": "ready"})
    functions = [
        function("list", api.on("/list", [f"row-{number}" for number in range(200)]), response=keep),
        function("download", api.on("/pdf", respond(body=pdf)), response=keep),
        function("render", api.on("/start", respond(202, location="/status")), method="POST", poll={"interval": 0.01}),
        function("upload", api.url + "/upload", parameter("file", file=True), method="POST", body="{{file}}"),
    ]
    async with Client.embedded(write_functions(tmp_path, functions)) as relay:
        model.will(*(Say(calls=[(name, {})]) for name in ("list", "download", "render")), "Done.")
        await run_agent(relay, actor=ada)
        rows, file, work = dict.fromkeys(re.findall(r"res_\w+", json.dumps(model.requests[-1])))
        reads = {"id": rows, "select": None, "offset": 199}, {"id": work, "select": "video", "offset": None}
        calls = [*(("read_result", each) for each in reads), ("upload", {"file": f"result:{file}"})]
        model.will(Say(calls=calls), "Done.")
        await run_agent(relay, actor=ada)
    assert "read_result" in json.dumps(model.requests[0]["tools"])
    assert all(word in json.dumps(model.requests[-1]) for word in ("row-199", "ready"))
    assert [(seen.path, seen.body) for seen in api.requests if seen.method == "POST"] == [
        ("/start", b""),
        ("/upload", pdf),
    ]
