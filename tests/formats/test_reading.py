import codecs
import json
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import CALLS, RESPONSES, TURNS, one_call, read, whole_turn
from toolrelay.core import exactjson
from toolrelay.formats import InvalidMessage, read_turn, write_reply
from toolrelay.functions.arguments import read_arguments


def calls_of(turn):
    return [(call.id, call.name, read_arguments(call.arguments)) for call in turn.calls]


@pytest.mark.parametrize("format", CALLS)
def test_one_call_and_a_whole_turn_are_read_in_order_with_repeated_ids(format):
    single, turn = read(one_call(format)), read(whole_turn(format, "f:0", "b", "f:0"))
    assert (single.format.name, single.is_single, calls_of(single)) == (format, True, [("a", "f", {"n": 1})])
    assert (turn.format.name, turn.is_single) == (format, False)
    assert calls_of(turn) == [(id, "f", {"n": 1}) for id in ("f:0", "b", "f:0")]


@pytest.mark.parametrize("format", CALLS)
def test_a_bare_list_of_calls_is_a_turn(format):
    turn = read([one_call(format)])
    assert (turn.format.name, turn.is_single, len(turn.calls)) == (format, False, 1)


@pytest.mark.parametrize("format", RESPONSES)
@pytest.mark.parametrize("cut", [False, True])
def test_only_the_last_call_of_a_response_that_stopped_at_the_token_limit_is_cut_off(format, cut):
    turn = read(RESPONSES[format](whole_turn(format, "a", "b"), cut))
    assert (turn.format.name, [call.is_cut_off for call in turn.calls]) == (format, [False, cut])


@pytest.mark.parametrize(
    "message",
    [
        RESPONSES["openai"](whole_turn("openai", "a"), True)["choices"][0],
        RESPONSES["gemini"](whole_turn("gemini", "a"), True)["candidates"][0],
        {"message": whole_turn("openai", None), "done_reason": "length"},
        one_call("responses") | {"status": "incomplete"},
        one_call("responses") | {"status": "in_progress", "arguments": ""},
        whole_turn("anthropic", "a") | {"stop_reason": "model_context_window_exceeded"},
    ],
)
def test_the_other_ways_to_say_that_a_call_is_unfinished(message):
    assert [call.is_cut_off for call in read(message).calls] == [True]


@pytest.mark.parametrize(
    "message",
    [
        *(whole_turn(format) for format in TURNS),
        *(RESPONSES[format](whole_turn(format), True) for format in RESPONSES),
        {"role": "assistant", "content": None, "tool_calls": None, "function_call": None},
        {"role": "assistant", "name": "bot", "content": [{"type": "refusal", "refusal": "No."}]},
        {"object": "response", "output": []},
        {"object": "interaction", "status": "failed"},
        [{"type": "model_output", "content": [{"type": "text", "text": "Done."}]}],
        {"toolUse": {"toolUseId": "s", "name": "f", "input": {}, "type": "server_tool_use"}},
        [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}],
        [{"type": "text", "text": "Done."}],
        [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}],
        [{"text": "Done.", "function_call": None}],
        [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Done."}],
        whole_turn("anthropic") | {"stop_reason": "schema_enforcement_failed"},
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"promptFeedback": {"blockReason": "SAFETY"}},
    ],
)
def test_a_turn_with_no_calls_gets_an_empty_list(message):
    turn = read(message)
    assert (turn.calls, write_reply(turn, [])) == ([], b"[]")


@pytest.mark.parametrize(
    ("format", "skipped"),
    [
        ("responses", {"type": "web_search_call", "id": "ws_1", "status": "completed"}),
        ("responses", {"type": "mcp_call", "id": "m", "name": "g", "arguments": "{}", "server_label": "s"}),
        ("anthropic", {"type": "thinking", "thinking": "Hm.", "signature": "s"}),
        ("anthropic", {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "x"}}),
        ("anthropic", {"type": "mcp_tool_use", "id": "s", "name": "g", "input": {}, "server_name": "s"}),
        ("interactions", {"type": "mcp_server_tool_call", "id": "s", "name": "f", "arguments": {}}),
        ("gemini", {"executableCode": {"language": "PYTHON", "code": "1"}}),
        ("gemini", {"toolCall": {"id": "s", "toolType": "GOOGLE_SEARCH_WEB"}}),
        ("bedrock", {"reasoningContent": {"reasoningText": {"text": "Hm."}}}),
        ("bedrock", {"toolUse": {"toolUseId": "s", "name": "g", "input": {}, "type": "server_tool_use"}}),
    ],
)
def test_thinking_and_the_tools_that_a_provider_runs_itself_are_skipped(format, skipped):
    assert calls_of(read(TURNS[format]([skipped, one_call(format)]))) == [("a", "f", {"n": 1})]
    assert read(TURNS[format]([skipped])).calls == []


@pytest.mark.parametrize("outer", TURNS)
@pytest.mark.parametrize("inner", CALLS)
@pytest.mark.parametrize("own_calls", [0, 1])
def test_no_call_is_overlooked_in_the_turn_of_another_provider(outer, inner, own_calls):
    message = TURNS[outer]([one_call(outer)] * own_calls + [one_call(inner)])
    try:
        found = calls_of(read(message))
    except InvalidMessage:
        assert outer != inner
    else:
        assert found == [("a", "f", {"n": 1})] * (own_calls + 1)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        *((message, "is no tool call or turn") for message in (None, 7, "text", {}, [1], [{"type": "call"}])),
        ({"role": "user", "content": "Hello"}, "openai, responses, anthropic, interactions, gemini, bedrock, plain"),
        ({"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}, "is no tool call"),
        ({"role": "assistant", "content": "", "toolCalls": [one_call("openai")]}, "is no tool call"),
        ({"role": "assistant", "parts": [one_call("gemini")]}, "is no tool call"),
        ({"role": "model", "tool_calls": [one_call("openai")]}, "is no tool call"),
        ({"role": "model", "content": [one_call("anthropic")]}, "is no tool call"),
        ({"role": "assistant", "content": [{"type": "tool-call", "toolName": "f", "input": {}}]}, "is no tool call"),
        ([whole_turn("anthropic", "a") | {"type": "message"}], "is no tool call"),
        ([{"role": "user", "content": "Hello"}, one_call("responses")], "is no tool call"),
        (TURNS["responses"]([{"type": "custom_tool_call", "call_id": "a", "name": "f"}]), "is no tool call"),
        ({"choices": [{"delta": {"role": "assistant", "tool_calls": [one_call("openai")]}}]}, "is no tool call"),
        ({"id": "a", "name": "f", "input": {"n": 1}}, "is no tool call"),
        ({"function": {"name": "f", "parameters": {"type": "object"}}}, "'parameters' where its format has"),
        ({"function": {"name": "f", "args": {"n": 1}}}, "'args' where its format has 'arguments'"),
        ({"type": "function_call", "call_id": "a", "name": "f", "input": {}}, "'input' where"),
        ({"type": "tool_use", "id": "a", "name": "f", "arguments": "{}"}, "'arguments' where"),
        ({"function_call": {"name": "f", "arguments": "{}"}}, "'arguments' where"),
        ({"toolUse": {"toolUseId": "a", "name": "f", "args": {}}}, "'args' where"),
        ({"functionCall": {"name": "f", "willContinue": True}}, "piece of a streamed call"),
        ({"type": "function_call", "id": "fc_1", "name": "f", "arguments": "{}"}, "no 'call_id'"),
        (TURNS["openai"]([{"id": "a", "type": "custom", "custom": {"name": "f"}}]), "Only function tools"),
        ({"choices": [{}, {}]}, "exactly one choice"),
        ({"candidates": [{}, {}]}, "exactly one candidate"),
        ({"type": "tool_use", "id": "a", "input": {}}, "no function name"),
        (one_call("plain", id=["a"]), "id should be text"),
    ],
)
def test_what_is_no_call_is_refused_with_the_reason(message, said):
    with pytest.raises(InvalidMessage, match=said):
        read(message)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ({"tool_call_id": "a", "tool_name": "f", "args": {"n": 1}}, ("a", "f", {"n": 1})),
        ({"id": "a", "name": "f", "args": {"n": 1}, "type": "tool_call"}, ("a", "f", {"n": 1})),
        ({"id": 7, "name": "f", "arguments": '{"n": 1}', "note": "x"}, (7, "f", {"n": 1})),
        ({"id": "a", "name": "f", "args": {}, "steps": []}, ("a", "f", {})),
        ({"name": "f"}, (None, "f", {})),
        ({"function": {"index": 0, "name": "f", "arguments": {"n": 1}}}, (None, "f", {"n": 1})),
        ({"id": "a", "function": {"name": "f", "arguments": ""}}, ("a", "f", {})),
        ({"functionCall": {"name": "f"}}, (None, "f", {})),
    ],
)
def test_other_spellings_and_absent_ids_or_arguments(message, call):
    assert calls_of(read(message)) == [call]


@pytest.mark.parametrize("format", CALLS)
def test_numbers_keep_their_digits_and_a_byte_order_mark_changes_nothing(format):
    text = json.dumps(one_call(format, arguments={"n": [111, 222]}))
    body = text.replace("111", str(2**70)).replace("222", "0.10000000000000000001").encode()
    [(_, _, arguments)] = calls_of(read_turn(codecs.BOM_UTF8 + body))
    assert arguments == {"n": [2**70, Decimal("0.10000000000000000001")]}


@pytest.mark.parametrize("body", [b"", b'{"name": "f"', b'{"name": "f", "name": "g"}', b"\xff", b"[" * 10_000])
def test_broken_json_is_refused(body):
    with pytest.raises(InvalidMessage, match="not valid JSON"):
        read_turn(body)


@pytest.mark.parametrize("format", TURNS)
def test_a_turn_holds_128_calls(format):
    assert len(read(whole_turn(format, *["a"] * 128)).calls) == 128
    with pytest.raises(InvalidMessage, match="limit of 128 calls"):
        read(whole_turn(format, *["a"] * 129))


def test_a_message_holds_4_mib():
    body = exactjson.dumps(one_call("plain")).ljust(4 * 2**20)
    assert read_turn(body).is_single
    with pytest.raises(InvalidMessage, match="limit of 4 MiB"):
        read_turn(body + b" ")


def places(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from places(member)


@given(st.sampled_from(list(RESPONSES)), st.data())
def test_a_damaged_response_is_read_or_refused_and_never_a_crash(format, data):
    message = RESPONSES[format](whole_turn(format, "a"), False)
    parent, key = data.draw(st.sampled_from(list(places(message))))
    for wrong in (None, True, 1, "x", [], {}, [None], [[]], {"x": 1}):
        parent[key] = wrong
        with suppress(InvalidMessage):
            assert all(isinstance(call.name, str) for call in read(message).calls)
