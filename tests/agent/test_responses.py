"""`chat` over OpenAI's Responses API."""

import json

import pytest

from tests.support.judges import typed_dict
from tests.support.model import Say, response
from tests.support.strict_model import RESPONSES, Body, events, every_model_api, results_in, whole_and_streamed
from toolrelay import ToolrelayError
from toolrelay.agent.chat import chat
from toolrelay.agent.models import ModelSettings, find_model

LOOK_UP = ("a", "getProduct", {"id": 7})


@pytest.mark.parametrize(
    ("url", "format"),
    [
        (None, "responses"),
        ("https://api.openai.com/v1", "responses"),
        ("https://EU.api.openai.com:443/v1/", "responses"),
        ("http://localhost:11434/v1", "openai"),
        ("https://api.openai.com.gateway.example/v1", "openai"),
        ("https://gateway.example/api.openai.com/v1", "openai"),
    ],
)
def test_openais_own_host_gets_responses_and_other_servers_chat_completions(monkeypatch, url, format):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    if url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert find_model("openai:gpt-6.1-sol", ModelSettings()).format == format  # Nothing is sent.


async def test_a_gateway_that_asks_for_responses_is_answered_with_the_fix(model, shop):
    with pytest.raises(ToolrelayError, match="Name the model as openai-responses:NAME"):
        await chat("7?", model="openai:gpt-6.1-sol", client=shop)


@whole_and_streamed
async def test_reasoning_phase_and_caller_go_back_and_nothing_is_stored(model, shop, on_text):
    body, caller = response(Say("Looking."), [LOOK_UP]), {"type": "program", "caller_id": "p"}
    body["output"][0]["phase"], body["output"][1]["caller"] = "commentary", caller
    body["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"})
    model.will(Body(body), "A teapot.")
    await chat("7?", model=RESPONSES, client=shop, system="Be brief.", on_text=on_text, history=(history := []))
    asked = model.requests[1]
    assert (asked["input"][2:5], asked["input"][5]["caller"], asked["store"]) == (body["output"], caller, False)
    assert "c2VjcmV0" not in json.dumps(history)
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    typed_dict(ResponseCreateParamsBase, {key: value for key, value in asked.items() if key != "stream"})


async def test_reasoning_that_only_has_an_id_stays_out(model, shop):
    body = response(Say(), [LOOK_UP])
    body["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": []})
    model.will(Body(body), "A teapot.")
    await chat("7?", model=RESPONSES, client=shop)
    assert not any("id" in item for item in model.requests[1]["input"])


async def test_commentary_is_no_part_of_a_final_answer(model):
    body = response(Say("Thinking it over."), [])
    body["output"][0]["phase"] = "commentary"
    body["output"].append(response(Say("{}"), [])["output"][0] | {"phase": "final_answer"})
    model.will(Body(body))
    assert (await chat("Anything?", model=RESPONSES, json=True)).text == "{}"


async def test_an_error_in_a_stream_is_told(model):
    model.will(events({"type": "error", "code": "server_error", "message": "It broke"}))
    with pytest.raises(ToolrelayError, match="failed: It broke"):
        await chat("Hello", model=RESPONSES, on_text=len)


@every_model_api
async def test_a_history_of_the_first_release_goes_on_with_any_api(model, shop, provider, tmp_path):
    table = (
        "role,content,tool_call_id,name\r\n"
        "user,What is product 7?,,\r\n"
        "assistant,Let me look.,,\r\n"
        'assistant,"{""id"": 7}",call_1,getProduct\r\n'
        'tool,"{""id"":7,""name"":""Teapot""}",call_1,getProduct\r\n'
    )
    (path := tmp_path / "chat.csv").write_bytes(table.encode())
    model.will("A teapot.")
    await chat(model=provider, client=shop, history=path)
    assert results_in(model.requests[0]) == ['{"id":7,"name":"Teapot"}']
    assert path.read_bytes().decode() == table + "assistant,A teapot.,,\r\n"
