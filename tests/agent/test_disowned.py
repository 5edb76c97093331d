"""`chat` runs no call that the model's provider disowns, whether the answer comes whole or streamed."""

import pytest

from tests.support.model import Say, anthropic_message, chat_completion, response
from tests.support.strict_model import PROVIDERS, RESPONSES, Body, chunk, codes_in, events, whole_and_streamed
from toolrelay import ToolrelayError
from toolrelay.agent.chat import chat

OPENAI, ANTHROPIC = PROVIDERS
ORDER, LOOK_UP = ("a", "order", {"id": 7}), ("b", "getProduct", {"id": 7})


def completion(reason, calls=(ORDER,)):
    body = chat_completion(Say("Ordering."), calls)
    body["choices"][0]["finish_reason"] = reason
    return body


def message(reason):
    return anthropic_message(Say(), [ORDER]) | {"stop_reason": reason}


def ordering(**keys):
    return response(Say(), [ORDER]) | keys


REFUSAL = {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "I cannot."}]}


@whole_and_streamed
@pytest.mark.parametrize(
    ("provider", "body", "cause"),
    [
        (OPENAI, completion("error"), "no usable answer: it stopped with 'error'"),
        (OPENAI, completion("error", calls=()), "no usable answer"),
        (OPENAI, completion("a_new_reason"), "calls were not run: it stopped with 'a_new_reason'"),
        (ANTHROPIC, message("server_timeout"), "server_timeout"),
        (ANTHROPIC, message("schema_enforcement_failed"), "schema_enforcement_failed"),
        (RESPONSES, ordering(status="failed", error={"message": "It broke"}), "failed: It broke"),
        (RESPONSES, ordering(status="cancelled"), "cancelled|broke off"),
        (RESPONSES, ordering(status="incomplete", incomplete_details={"reason": "content_filter"}), "refused"),
        (RESPONSES, ordering(output=[REFUSAL]), "refused to answer: I cannot"),
    ],
)
async def test_a_disowned_answer_runs_nothing_and_is_not_saved(model, shop, api, on_text, provider, body, cause):
    model.will(Body(body))
    with pytest.raises(ToolrelayError, match=cause):
        await chat("Order", model=provider, client=shop, on_text=on_text, history=(history := []))
    assert (api.requests, len(history)) == ([], 1)


async def test_a_streams_closing_chunk_does_not_undo_its_error(model, shop, api):
    call = {"index": 0, "id": "a", "function": {"name": "order", "arguments": '{"id": 7}'}}
    model.will(events(chunk("error", tool_calls=[call]), chunk("stop")))
    with pytest.raises(ToolrelayError, match="no usable answer"):
        await chat("Order", model=OPENAI, client=shop, on_text=len)
    assert api.requests == []


async def test_a_text_is_an_answer_even_if_its_reason_is_unknown(model):
    model.will(Body(completion("a_new_reason", calls=())))
    assert (await chat("Hello", model=OPENAI)).text == "Ordering."


@whole_and_streamed
async def test_a_call_before_a_fallback_block_neither_runs_nor_goes_back(model, shop, api, on_text):
    body = anthropic_message(Say(), [ORDER, LOOK_UP])
    body["content"].insert(1, {"type": "fallback", "from": {"model": "one"}, "to": {"model": "two"}})
    model.will(Body(body), "A teapot.")
    await chat("Order", model=ANTHROPIC, client=shop, on_text=on_text)
    assert (api.paths(), model.requests[1]["messages"][1]["content"]) == (["/products/7"], body["content"][1:])


@whole_and_streamed
@pytest.mark.parametrize(
    ("provider", "keys", "code"),
    [
        (ANTHROPIC, {"toolset_name": "browser"}, "unknown_function"),
        (RESPONSES, {"namespace": "crm"}, "unknown_function"),
        (RESPONSES, {"status": "incomplete"}, "invalid_arguments"),
    ],
)
async def test_a_foreign_or_unfinished_call_is_answered_and_not_run(model, shop, api, on_text, provider, keys, code):
    body = message("tool_use") if provider == ANTHROPIC else ordering()
    (body.get("content") or body["output"])[0].update(keys)
    model.will(Body(body), "Sorry.")
    await chat("Order", model=provider, client=shop, on_text=on_text)
    assert (api.requests, codes_in(model.requests[1])) == ([], [code])
