"""What a client does in the same way through workers and in process."""

import asyncio
import json
from decimal import Decimal

import pytest

from tests.support import function, plain_call, until
from tests.support.catalog import write_functions
from toolrelay import Client, Outcome, ToolrelayError, ToolrelayWarning


async def test_a_call_gives_its_outcome_and_content(relay):
    result = await relay.call("echo", {"n": 2**70})
    assert (result.ok, result.outcome, result.json(), result.error) == (True, Outcome.OK, {"n": 2**70}, None)
    assert (await relay.call("echo", '{"n": 7}')).content == '{"n":7}'


async def test_a_failure_is_a_result(relay):
    result = await relay.call("missing")
    assert (result.ok, result.outcome, result.error["status"]) == (False, "http_error", 404)
    assert (await relay.call("echo", {"n": "x"})).outcome == "invalid_arguments"
    assert (await relay.call("ecko")).outcome == "unknown_function"


async def test_an_ignored_failure_keeps_its_outcome_and_has_no_error(relay):
    result = await relay.call("optional")
    assert (result.outcome, result.json(), result.error) == ("http_error", {"error": "none today"}, None)


async def test_floats_and_decimals_reach_the_api_as_written(relay, either):
    await relay.call("add", {"price": 19.99})
    await relay.call("add", {"price": Decimal("1.00000000000000000001")})
    assert [seen.body for seen in either.api.requests] == [b'{"price":19.99}', b'{"price":1.00000000000000000001}']


async def test_a_turn_gives_a_list_and_one_call_a_dict(relay):
    message = {"role": "tool", "tool_call_id": "call_1", "name": "echo", "content": '{"n":1}'}
    assert await relay.run(plain_call("echo", {"n": 1})) == message
    assert await relay.run([plain_call("echo", {"n": 1})]) == [message]
    assert await relay.run({"role": "assistant", "content": "No calls."}) == []


async def test_the_context_fills_its_parameter(relay, either):
    assert (await relay.call("mine", context={"token": "für-Zoë"})).ok
    assert either.api.requests[0].headers["X-Token"] == "für-Zoë"
    assert (await relay.call("mine")).outcome == "invalid_message"


async def test_a_digest_fits_the_second_attempt_of_the_same_call_only(relay, either):
    digest = (await relay.call("refund", {"n": 1}, context={"user": 1.5})).approval
    for other in ({"arguments": {"n": 2}}, {"id": "another"}):
        keys = {"arguments": {"n": 1}, "context": {"user": 1.5}} | other
        assert (await relay.call("refund", approved=digest, **keys)).outcome == "approval_required"
    assert either.api.requests == []
    assert (await relay.call("refund", {"n": 1}, context={"user": 1.5}, approved=digest)).ok


async def test_a_turn_is_sent_again_with_its_approvals(relay, either):
    turn = [plain_call("add", id="a"), plain_call("refund", {"n": 1}, id="b")]
    reply = await relay.answer(turn)
    assert (reply.ok, [bool(result.approval) for result in reply.results]) == (False, [False, True])
    assert (await relay.answer(turn, approved=reply.approvals)).ok
    assert either.api.paths() == ["/add", "/refund"]


async def test_one_call_of_a_turn_is_approved_and_the_other_declined(relay, either):
    turn = [plain_call("refund", {"n": 1}, id="a"), plain_call("refund", {"n": 2}, id="b"), plain_call("add", id="c")]
    first, second = (await relay.answer(turn)).approvals
    reply = await relay.answer(turn, approved=second, declined=[first])
    assert ([result.outcome for result in reply.results], reply.approvals) == (["declined", "ok", "declined"], [])
    assert [seen.target for seen in either.api.requests] == ["/refund?n=2"]


@pytest.mark.parametrize(
    ("only", "names"),
    [("tag:read, ad*", ["echo", "add"]), ("e*,a*,!an*,!tag:read", ["add"]), (["echo"], ["echo"]), ([], [])],
)
async def test_only_bounds_what_is_listed_and_run(either, only, names):
    async with either.client(only=only) as relay:
        assert [tool["name"] for tool in await relay.tools("anthropic")] == names
        assert (await relay.call("missing")).outcome == "unknown_function"


async def test_definitions_hold_nothing_but_plain_json(relay):
    for format in ("plain", "openai", "responses", "anthropic", "gemini", "bedrock", "mcp"):
        assert '"minimum": 0.5' in json.dumps(await relay.tools(format))


async def test_a_note_on_the_tools_is_a_warning_at_the_callers_line(relay):
    with pytest.warns(ToolrelayWarning, match="anything is not strict") as caught:
        tools = await relay.tools("openai", strict=True)
    assert caught[0].filename == __file__
    assert await relay.definitions("openai", strict=True) == (tools, [str(caught[0].message)])


async def test_thousands_of_calls_at_once_each_get_their_own_result(relay):
    results = await asyncio.gather(*(relay.call("echo", {"n": n}) for n in range(3000)))
    assert [result.content for result in results] == [f'{{"n":{n}}}' for n in range(3000)]


async def test_the_timeout_ends_a_write_as_unknown(relay):
    result = await relay.call("hurried", timeout=0.3)
    assert result.outcome == "outcome_unknown"


async def test_a_cancelled_call_leaves_the_client_working(relay, either):
    call = asyncio.create_task(relay.call("slow"))
    await until(lambda: either.api.requests)
    call.cancel()
    assert (await relay.call("slow")).ok
    assert call.cancelled()


async def test_what_cannot_be_a_message_is_refused_before_it_is_sent(relay, either):
    refused = {
        "4 MiB": [plain_call("anything", {"data": {"text": "x" * 2**22}})],
        "128 calls": [plain_call("add")] * 129,
        "no tool call": {"hello": "world"},
        "of type object": plain_call("add", {"price": object()}),
        "lone surrogate": plain_call("add", {"price": "\ud800"}),
    }
    for cause, message in refused.items():
        with pytest.raises(ToolrelayError, match=f"Nothing was sent.*{cause}"):
            await relay.run(message)
    for arguments in ({"data": {"text": "x" * 2**22}}, {"data": {"n": float("nan")}}):
        assert (await relay.call("anything", arguments)).error["message"].startswith("This call was not sent")
    assert either.api.requests == []


@pytest.mark.parametrize(
    "option",
    [
        {"timeout": 0},
        {"timeout": float("nan")},
        {"message_id": "é" * 128},
        {"context": "a=b"},
        {"context": {"a": {1}}},
        {"timeout": "5"},
        {"approved": True},
        {"approved": [7]},
        {"declined": True},
    ],
)
async def test_a_bad_option_is_named(shop, option):
    async with Client.embedded(shop.folder) as relay:
        with pytest.raises(ToolrelayError, match=next(iter(option))):
            await relay.call("add", **option)


async def test_a_misspelt_name_is_refused(relay):
    with pytest.raises(TypeError, match="'aproved'"):
        await relay.call("add", aproved="x")
    with pytest.raises(TypeError, match="'secret_dir'"):
        Client.embedded(secret_dir=".")
    with pytest.raises(ToolrelayError, match="The formats are openai, responses"):
        await relay.tools("claude")


async def test_a_client_says_when_it_is_not_open_or_on_another_loop(either):
    relay = either.client()
    with pytest.raises(ToolrelayError, match="async with"):
        await relay.call("add")
    for _ in range(2):
        async with relay:
            assert (await relay.call("add")).ok
            with pytest.raises(ToolrelayError, match="another event loop"):
                await asyncio.to_thread(asyncio.run, relay.call("add"))
            with pytest.raises(ToolrelayError, match="open already"):
                await relay.open()


async def test_an_embedded_client_finishes_its_writes_before_it_closes(shop):
    async with Client.embedded(shop.folder, concurrency=1) as relay:
        running, impatient, waiting = (asyncio.create_task(relay.call("slow", timeout=each)) for each in (9, 0.01, 9))
        assert (await impatient).outcome == "expired"
    assert [(await running).outcome, (await waiting).outcome] == ["ok", "unreachable"]
    assert shop.api.paths() == ["/slow"]


async def test_an_embedded_client_follows_its_files(tmp_path, api):
    async with Client.embedded(write_functions(tmp_path, [function("old", api.url)])) as relay:
        write_functions(tmp_path, [function("new", api.url)])

        async def is_there():
            return (await relay.call("new")).ok

        await until(is_there)
