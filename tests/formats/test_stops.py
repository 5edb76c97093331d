"""Which calls of a response may run: every reason that the SDKs list, and the calls that are not the worker's."""

import json
from importlib import import_module

import pytest

from tests.support import function, judges
from tests.support.judges import literals
from tests.support.samples import RESPONSES, TURNS, answer, one_call, read, whole_turn
from toolrelay import Client
from toolrelay.core.outcomes import CallResult, Outcome
from toolrelay.formats import InvalidMessage
from toolrelay.formats.stop_reasons import StopKind

# Calls run after these reasons alone: all of them, or all but the last.
FINISHED = {"stop", "tool_calls", "function_call", "completed", "requires_action", "STOP", "FINISH_REASON_UNSPECIFIED"}
FINISHED |= {"end_turn", "tool_use", "stop_sequence"}
CUT_OFF = {"length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded", "incomplete"}
CUT_OFF |= {"max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "steered"}


def values_of(model, field):
    return literals(model.model_fields[field].annotation)


def listed_by_the_sdk(format):
    if format == "openai":
        from openai.types.chat import chat_completion, chat_completion_chunk

        return set().union(
            *(values_of(each.Choice, "finish_reason") for each in (chat_completion, chat_completion_chunk))
        )
    if format == "responses":
        from openai.types.responses.response import IncompleteDetails, Response

        return values_of(Response, "status") | values_of(IncompleteDetails, "reason")
    if format == "anthropic":
        from anthropic.types import StopReason
        from anthropic.types.beta import BetaStopReason

        return literals(StopReason) | literals(BetaStopReason)
    if format == "interactions":
        from google.genai.interactions import Interaction

        return values_of(Interaction, "status")
    if format == "gemini":
        from google.genai.types import FinishReason

        return {reason.value for reason in FinishReason}
    return set(judges.bedrock_model().shape_for("StopReason").enum)


def stopped(format, reason, ids="ab"):
    response = RESPONSES[format](whole_turn(format, *ids), False)
    if format == "openai":
        response["choices"][0]["finish_reason"] = reason
    elif format == "gemini":
        response["candidates"][0]["finishReason"] = reason
    elif format == "responses" and reason not in (
        "completed",
        "failed",
        "in_progress",
        "cancelled",
        "queued",
        "incomplete",
    ):
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    else:
        response[{"anthropic": "stop_reason", "bedrock": "stopReason"}.get(format, "status")] = reason
    return response


def runnable(message):
    try:
        return "".join(call.id for call in read(message).calls if not call.is_cut_off)
    except InvalidMessage as error:
        assert "its calls must not run" in str(error)
        return ""


@pytest.mark.parametrize("format", RESPONSES)
def test_every_reason_that_an_sdk_lists_is_classified(format):
    reasons, table = listed_by_the_sdk(format), import_module(f"toolrelay.formats.{format}").STOP_REASONS
    assert len(reasons) >= 5
    assert {reason for reason in reasons if table.classify(reason).kind is StopKind.UNKNOWN} == set()


@pytest.mark.parametrize("format", RESPONSES)
def test_calls_run_only_from_a_response_that_finished_or_ran_out_of_tokens(format):
    reasons = {*listed_by_the_sdk(format), "a_new_reason"}
    expected = {reason: "ab" if reason in FINISHED else "a" if reason in CUT_OFF else "" for reason in reasons}
    assert {reason: runnable(stopped(format, reason)) for reason in reasons} == expected
    assert all(read(stopped(format, reason, ids="")).calls == [] for reason in reasons)


@pytest.mark.parametrize(
    ("message", "ids"),
    [
        *((stopped("openai", reason), "ab") for reason in (None, "", "eos", "STOP")),
        *((stopped("openai", reason), "") for reason in ("error", "abort", "content_filter: RECITATION", ["stop"])),
        (stopped("openai", "model_length"), "a"),
        (stopped("openai", "stop") | {"error": {"code": 502}}, ""),
        ({"message": whole_turn("openai", "a"), "finish_reason": "tool_calls", "error": {"code": 502}}, ""),
        (whole_turn("openai", "a") | {"refusal": "No."}, ""),
        (stopped("responses", "completed") | {"error": {"code": "server_error"}}, ""),
        (stopped("responses", "content_filter") | {"incomplete_details": {"reason": "content_filter", "x": 1}}, ""),
        (stopped("responses", "failed") | {"incomplete_details": {"reason": "max_output_tokens"}}, ""),
        *((stopped("gemini", number), ids) for number, ids in ((1, "ab"), (2, "a"), (3, ""))),
    ],
)
def test_the_other_ways_to_say_how_a_response_ended(message, ids):
    assert runnable(message) == ids


def test_calls_before_a_fallback_block_get_no_result():
    a, b, c = (one_call("anthropic", id) for id in "abc")
    fallback = {"type": "fallback", "from": {"model": "one"}, "to": {"model": "two"}}
    for blocks, ids in (([a, fallback, b, fallback, c], "c"), ([a, fallback], ""), ([fallback, a, b], "ab")):
        assert runnable(blocks) == runnable(TURNS["anthropic"](blocks)) == ids


@pytest.mark.parametrize(
    ("format", "kind"), [("responses", "function_call_output"), ("interactions", "function_result")]
)
def test_a_call_that_has_its_result_does_not_run_again(format, kind):
    a, b, result = one_call(format, "a"), one_call(format, "b"), {"type": kind, "call_id": "a"}
    for items, ids in (([a, b, result], "b"), ([a, result], ""), ([a, result, a], "a")):
        assert runnable(items) == runnable(RESPONSES[format](items, False)) == ids


def test_calls_from_before_an_interactions_last_input_do_not_run():
    steps = [one_call("interactions", "a"), {"type": "user_input", "content": []}, one_call("interactions", "b")]
    assert runnable(RESPONSES["interactions"](steps, False)) == "b"


@pytest.mark.parametrize(
    ("format", "keys", "outcome"),
    [
        ("responses", {"namespace": "crm"}, "unknown_function"),
        ("responses", {"namespace": "default_api"}, "unknown_function"),
        *(("responses", {"namespace": own}, "ok") for own in (None, "functions", "f")),
        ("anthropic", {"toolset_name": "browser"}, "unknown_function"),
        ("anthropic", {"toolset_name": "functions"}, "unknown_function"),
        ("anthropic", {"toolset_name": None}, "ok"),
    ],
)
async def test_a_call_in_another_namespace_does_not_run_the_function_of_its_name(api, tmp_path, format, keys, outcome):
    (tmp_path / "f.json").write_text(json.dumps(function("f", api.url)))
    async with Client.embedded(tmp_path, reload=False) as relay:
        reply = await relay.answer([one_call(format, arguments={}) | keys, one_call(format, "b", arguments={})])
    assert [result.outcome for result in reply.results] == [outcome, "ok"]
    assert len(api.requests) == 1 + (outcome == "ok")


@pytest.mark.parametrize(
    ("format", "keys"),
    [
        ("responses", {"caller": {"type": "program", "caller_id": "call_9"}}),
        ("responses", {"caller": {"type": "direct"}}),
        ("anthropic", {"toolset_name": "browser"}),
    ],
)
def test_a_result_names_where_its_call_came_from(format, keys):
    reply = answer(one_call(format) | keys, CallResult(Outcome.OK, "7"))
    assert reply == answer(one_call(format) | dict.fromkeys(keys), CallResult(Outcome.OK, "7")) | keys
    judges.judge_reply(format, reply, is_single=True)


def routed(native):
    message = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
    return {"choices": [{"message": message, "finish_reason": "tool_calls", "native_finish_reason": native}]}


@pytest.mark.parametrize("native", ["MALFORMED_FUNCTION_CALL", "BLOCKLIST", "refusal", "content_filtered", "failed"])
def test_no_call_runs_if_the_provider_behind_a_router_disowns_it(native):
    with pytest.raises(InvalidMessage, match=native):
        read(routed(native))


@pytest.mark.parametrize("native", ["STOP", "tool_use", "a_new_word", None, "MAX_TOKENS", "max_output_tokens"])
def test_a_routers_own_reason_counts_unless_the_provider_says_worse(native):
    assert read(routed(native)).calls[0].is_cut_off == (native in CUT_OFF)
