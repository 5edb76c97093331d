"""Definitions from a worker and from the command line, and every format through a real worker."""

import asyncio
import json

import pytest

from tests.support import function, parameter
from tests.support.catalog import write_functions
from tests.support.processes import toolrelay
from tests.support.samples import CALLS, RESPONSES, TURNS, loaded, one_call, taking, whole_turn
from toolrelay.formats import InvalidMessage, define_tools, write_listing
from toolrelay.formats.listing import Listing, read_listing_request

FREE_FORM = "note is not strict: 'fields' is a free-form object."


def catalog(url):
    return [
        function("f", url + "/things?n={{n}}", parameter("n", "integer"), tags=["read"]),
        taking({"fields": {"type": "object"}}, "note") | {"endpoint": url},
        function("locked", url + "?k={{k}}", parameter("k", secret="UNSET_KEY")),
        function("off", url) | {"isActive": False},
    ]


def reply_to(functions, format, **keys):
    definitions = define_tools(functions, format, **keys)
    return write_listing(Listing(definitions.json, definitions.notes, definitions.revision))


def names(tools):
    return [tool["name"] for tool in tools]


async def test_a_worker_lists_its_tools_and_answers_every_format(api, agent, start_worker):
    await start_worker(*catalog(api.url))

    async def listed(request, **properties):
        return await agent.ask(request, type="list_tools", **properties)

    reply = await listed({"format": "anthropic", "strict": True}, correlation_id="c")
    assert (names(reply.body), reply.outcome, reply.message.correlation_id) == (["f", "note"], "ok", "c")
    assert json.loads(reply.message.headers["notes"]) == [FREE_FORM]

    reply = await listed({"format": "mcp"}, headers={"only": "tag:read,locked"})
    assert (names(reply.body), "notes" in reply.message.headers) == (["f"], False)
    assert (await listed({"format": "gemini"}, headers={"only": ""})).body == []

    reply = await listed({"format": "cohere"})
    assert reply.outcome == "invalid_message"
    assert "The formats are openai, responses" in reply.error["message"]
    await agent.until_waiting(1, agent.dead)

    for format in CALLS:
        reply = await agent.ask(TURNS[format]([one_call(format, "first"), one_call(format, name="g")]))
        assert (reply.outcome, reply.message.correlation_id) == ("ok,unknown_function", "first")
        assert (await agent.ask(whole_turn(format))).body == []
    for format in RESPONSES:
        reply = await agent.ask(RESPONSES[format](whole_turn(format, "a", "b"), True))
        assert reply.outcome == "ok,invalid_arguments"
    assert [seen.target for seen in api.requests] == ["/things?n=1"] * (len(CALLS) + len(RESPONSES))


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{}", b'{"format": 1}', b'{"format": "mcp", "strict": "no"}', b'{"format": "mcp", "only": "f"}'],
)
def test_a_bad_request_is_told_what_a_good_one_looks_like(body):
    with pytest.raises(InvalidMessage, match=r'should be like {"format": "openai", "strict": true}'):
        read_listing_request(body)


def test_a_list_too_large_for_a_reply_is_refused_with_a_pointer_to_only():
    functions = [loaded(taking({}, f"f{number}") | {"description": "x" * 2**20}) for number in range(8)]
    assert len(json.loads(reply_to(functions[:7], "plain")[0])) == 7
    with pytest.raises(InvalidMessage, match=r"over the limit of 8 MiB.*`only`"):
        reply_to(functions, "plain")


def test_many_notes_fit_the_smallest_frame_and_the_weightiest_comes_first():
    functions = [loaded(taking({"größe": {}}, f"f{number}")) for number in range(200)]
    header = reply_to(functions, "openai", strict=True)[1]["notes"]
    notes = json.loads(header)
    assert len(header.encode()) < 3200
    assert notes[0].startswith("These are 200 tools")
    assert notes[-1] == f"`toolrelay tools` prints the other {202 - len(notes)} notes."


async def test_the_command_prints_the_list_and_keeps_notes_off_standard_output(tmp_path):
    folder = write_functions(tmp_path, [*catalog("https://api.example"), {"name": "broken"}])
    whole, chosen, none, unknown = await asyncio.gather(
        toolrelay("tools", folder, "--format", "responses", "--strict"),
        toolrelay("tools", "--format", "mcp", "--only", "tag:read", "--only", "lo*,off", FUNCTIONS=folder),
        toolrelay("tools", folder, "--format", "openai", "--only", "nothing"),
        toolrelay("tools", folder, "--format", "claude"),
    )
    assert (whole.code, names(whole.json)) == (0, ["f", "note", "locked"])
    assert whole.err.splitlines() == [
        "3 tools, 0.6 KB.",
        FREE_FORM,
        "Left out for errors: 1 function. `toolrelay check` tells which.",
    ]
    assert names(chosen.json) == ["f", "locked"]
    assert (none.json, "No active function matches --only" in none.err) == ([], True)
    assert (unknown.code, unknown.out, "The formats are openai" in unknown.err) == (1, "", True)
