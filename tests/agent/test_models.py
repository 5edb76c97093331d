import asyncio
import json
import socket
import sys

import pytest

from tests.support.api import held_until, respond
from tests.support.model import Say, anthropic_message, chat_completion, response
from tests.support.strict_model import (
    PROVIDERS,
    RESPONSES,
    Body,
    chunk,
    error,
    event,
    events,
    every_model_api,
    messages_in,
    results_in,
    whole_and_streamed,
)
from toolrelay import ToolrelayError
from toolrelay.agent.chat import chat
from toolrelay.agent.models import ModelSettings, find_model

OPENAI, ANTHROPIC = PROVIDERS
WRITERS = {OPENAI: chat_completion, ANTHROPIC: anthropic_message, RESPONSES: response}


@pytest.mark.parametrize(
    ("provider", "keys", "cause"),
    [
        (OPENAI, {"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]}, "result has no call"),
        (OPENAI, {"response_format": {"type": "json_object"}}, "no message says json"),
        (OPENAI, {"tools": [{"function": {"strict": True, "parameters": {"oneOf": []}}}]}, "outside the subset"),
        (ANTHROPIC, {"messages": [{"role": "user", "content": [{"tool_use_id": "a"}]}]}, "result has no call"),
        (ANTHROPIC, {"tools": [{"strict": True, "input_schema": {"type": "object"}}]}, "outside the subset"),
    ],
)
async def test_the_scripted_server_refuses_what_the_real_ones_do(model, provider, keys, cause):
    model.will("Hi")
    request = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "Hello"}]} | keys
    async with find_model(provider, ModelSettings()) as opened:
        with pytest.raises(opened.sdk.BadRequestError, match=cause):
            await opened._fetch(request)


@every_model_api
async def test_settings_are_sent_only_when_given(model, provider):
    model.will("Hi", "Hi")
    await chat("Hello", model=provider)
    await chat("Hello", model=provider, temperature=0, max_tokens=64_000, system="Be brief.")
    bare, tuned = model.requests
    assert bare.keys() - {"max_tokens"} in ({"model", "messages"}, {"model", "input", "store"})
    assert (tuned["temperature"], tuned["max_output_tokens" if provider == RESPONSES else "max_tokens"]) == (0, 64_000)
    assert tuned.get("system", messages_in(tuned)[0]["content"]) == "Be brief."


async def test_openais_own_models_get_the_newer_name_of_the_token_limit(model):
    model.will("Hi", "Hi")
    await chat("Hello", model="openai:gpt-6.1-sol", max_tokens=9)
    await chat("Hello", model="OpenAI:gpt-oss:20b", max_tokens=9)
    assert (model.requests[0]["max_completion_tokens"], model.requests[1]["max_tokens"]) == (9, 9)
    assert model.requests[1]["model"] == "gpt-oss:20b"


@every_model_api
async def test_a_history_from_anywhere_is_made_fit_for_the_provider(model, provider):
    def exchange(id, result, arguments="{}"):
        keys = {"tool_call_id": id, "name": "functions.look up"}
        return [{"role": "assistant", "content": arguments, **keys}, {"role": "tool", "content": result, **keys}]

    history = [
        {"role": "tool", "content": "no call before it"},
        {"role": "assistant", "content": " "},
        {"role": "system", "content": "Be brief."},
        *exchange("functions.look:0", "odd id"),
        *exchange("functions.look:0", "the same id", '{"cut": '),
        *exchange("x" * 90, "long id", '{"huge": 1e999}'),
        *exchange("toolu_1", "never came")[:1],
        {"role": "user", "content": "Hello?"},
    ]
    model.will("Hi")
    await chat("Anyone?", model=provider, history=history)
    *results, unknown = results_in(model.requests[0])
    assert results == ["no call before it", "odd id", "the same id", "long id"]
    assert "outcome_unknown" in unknown
    assert all(text in json.dumps(model.requests[0]) for text in ("Be brief.", '"toolu_1"', "1e999"))


@every_model_api
async def test_a_stream_gives_its_text_in_pieces_and_its_numbers_exactly(model, shop, api, provider):
    model.will(Say("One moment. ", [("refund", '{"amount": 0.12345678901234567890123}')]), "It has been refunded.")
    answer = await chat("Refund", model=provider, client=shop, approve=lambda _: True, on_text=(pieces := []).append)
    assert (answer.text, "".join(pieces)) == ("It has been refunded.", "One moment. It has been refunded.")
    assert len(pieces) == 5
    assert api.requests[0].body == b'{"amount":0.12345678901234567890123}'


@every_model_api
async def test_a_server_that_does_not_stream_is_heard_all_the_same(model, shop, api, provider):
    def whole(said, calls=(), content_type="application/json"):
        return respond(body=json.dumps(WRITERS[provider](said, calls)), content_type=content_type)

    model.will(whole(Say("One moment. "), [("a", "order", {"id": 7})]), whole(Say("Ordered."), (), "text/plain"))
    model.will(error(400, "Streaming is not supported"), "Hi", error(400, "The upstream refused"))
    await chat("Order", model=provider, client=shop, on_text=(pieces := []).append)
    await chat("Hello", model=provider, on_text=pieces.append)
    assert (pieces, api.paths()) == (["One moment. ", "Ordered.", "Hi"], ["/orders"])
    assert [asked.get("stream") for asked in model.requests] == [True, True, True, None]
    with pytest.raises(ToolrelayError, match="The upstream refused"):
        await chat("Hello", model=provider, on_text=len)


async def test_events_under_the_wrong_content_type_are_still_a_stream(model):
    model.will(respond(body=event(chunk("stop", content="Hi")), content_type="application/json"))
    assert (await chat("Hello", model=OPENAI, on_text=len)).text == "Hi"


async def test_anthropics_numbers_are_exact_and_failures_are_flagged(model, shop, api):
    api.on("/refunds", 402)
    body = json.dumps(anthropic_message(Say(), [("toolu_1", "refund", {"amount": "N"})]))
    model.will(respond(body=body.replace('"N"', "0.12345678901234567890123"), content_type="application/json"), "No.")
    await chat("Refund", model=ANTHROPIC, client=shop, approve=lambda _: True)
    assert api.requests[0].body == b'{"amount":0.12345678901234567890123}'
    assert model.requests[1]["messages"][-1]["content"][0]["is_error"] is True


@whole_and_streamed
async def test_thinking_goes_back_as_it_came_and_into_no_history(model, shop, on_text):
    message = anthropic_message(Say("Looking."), [("toolu_1", "getProduct", {"id": 7})])
    message["content"].insert(0, {"type": "thinking", "thinking": "Seven, then.", "signature": "c2lnbmVkIGJ5IGl0"})
    model.will(Body(message), "A teapot.")
    await chat("7?", model=ANTHROPIC, client=shop, on_text=on_text, history=(history := []))
    assert model.requests[1]["messages"][1]["content"] == message["content"]
    assert "Seven" not in json.dumps(history)


@whole_and_streamed
async def test_a_compatible_servers_reasoning_goes_back_too(model, shop, on_text):
    completion = chat_completion(Say(), [("a", "getProduct", {"id": 7})])
    message = completion["choices"][0]["message"]
    message["reasoning_content"], message["tool_calls"][0]["extra_content"] = "Seven, then.", {"signature": "abc"}
    message["reasoning_details"] = [
        {"type": "reasoning.text", "index": 0, "text": "Seven, then. It is an id.", "signature": "c2ln"},
        {"type": "reasoning.text", "index": 0, "text": "Look it up.", "signature": "bmVk"},
        {"type": "reasoning.encrypted", "index": 0, "id": "a", "data": "c2VjcmV0"},
    ]
    model.will(Body(completion), "A teapot.")
    await chat("7?", model=OPENAI, client=shop, on_text=on_text)
    assert model.requests[1]["messages"][1] == message


async def test_calls_with_no_number_no_id_or_the_same_id_stay_apart(model):
    def call(**keys):
        return {"function": {"name": "now", "arguments": "{}"}, **keys}

    streamed = events(chunk(tool_calls=[call(id="a")]), chunk("stop", tool_calls=[call(id="b")]))
    model.will(streamed, Body(chat_completion(Say(), [(id, "now", {}) for id in (None, None, "a", "a")])))
    for on_text, ids in ((len, ["a", "b"]), (None, ["call", "call_2", "a", "a_2"])):
        answer = await chat("Time?", model=OPENAI, tools=[{"name": "now"}], on_text=on_text)
        assert [call["id"] for call in answer.calls] == ids


@every_model_api
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, "Bad key\nscripted"), r"answered 401: Bad key \[redacted\]\. Check [A-Z]+_API_KEY\.$"),
        (error(429, "Slow down."), r"answered 429: Slow down\. Wait a while"),
        (error(400, "The prompt is too long"), r"answered 400: The prompt is too long\.$"),
        (error(529, "Overloaded"), r"answered 529: Overloaded\. Try again later"),
        (error(200, "The model is loading"), r"failed: The model is loading\. Try again later"),
        (respond(body="<html>Sign in</html>"), r"sent something that is no answer\. Check [A-Z]+_BASE_URL"),
        (respond(body='{"choices": [], "content": [7]}'), "sent something that is no answer"),
    ],
)
async def test_a_servers_error_is_one_line(model, provider, answer, cause):
    model.will(answer, answer, answer)
    with pytest.raises(ToolrelayError, match=rf"^The \w+ server at 127\.0\.0\.1:\d+ {cause}"):
        await chat("Hello", model=provider)


@every_model_api
async def test_a_stream_that_breaks_off_runs_no_call(model, shop, api, provider):
    use = {"type": "tool_use", "id": "a", "name": "order", "input": {"id": 7}}
    call = {"index": 0, "id": "a", "function": {"name": "order", "arguments": '{"id": 7}'}}
    model.will(events(chunk(tool_calls=[call]), {"type": "content_block_start", "index": 0, "content_block": use}))
    with pytest.raises(ToolrelayError, match="broke off"):
        await chat("Order", model=provider, client=shop, on_text=len)
    assert api.requests == []


async def test_no_connection_names_the_server_without_its_password(model, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://ada:hunter2@{address}/v1")
        with pytest.raises(ToolrelayError, match=f"^The connection to the openai server at {address} failed"):
            await chat("Hello", model=OPENAI)


@every_model_api
async def test_a_silent_model_runs_into_the_timeout(model, provider):
    model.will(held_until(asyncio.Event()))
    with pytest.raises(ToolrelayError, match=r"No answer within the timeout of 0\.2 s"):
        await chat("Hello", model=provider, timeout=0.2)


@pytest.mark.parametrize("name", ["openai", "anthropic"])
async def test_a_missing_key_or_sdk_says_what_to_set_or_install(model, monkeypatch, name):
    variable = f"{name.upper()}_API_KEY"
    for change in (lambda: monkeypatch.setenv(variable, ""), lambda: monkeypatch.delenv(variable)):
        change()
        with pytest.raises(ToolrelayError, match=f"^Set {variable}"):
            await chat("Hello", model=f"{name}:m")
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ToolrelayError, match=rf"pip install 'toolrelay\[{name}\]'"):
        await chat("Hello", model=f"{name}:m")
