"""Both routes give the same reply, though only one of them writes it as JSON."""

import pytest

from tests.support import function, plain_call
from tests.support.api import respond
from tests.support.catalog import write_functions
from toolrelay import Client

NAMES = ["picture", "missing", "optional", "add"]
TURNS = {
    "plain": [plain_call(name, id=name) for name in NAMES],
    "openai": [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in NAMES],
    "responses": [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in NAMES],
    "anthropic": [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in NAMES],
    "gemini": [{"functionCall": {"name": name, "args": {}}} for name in NAMES],
    "interactions": [{"type": "function_call", "id": name, "name": name, "arguments": {}} for name in NAMES],
    "bedrock": [{"toolUse": {"toolUseId": name, "name": name, "input": {}}} for name in NAMES],
}


@pytest.mark.parametrize("turn", TURNS.values(), ids=TURNS)
async def test_a_reply_is_the_same_on_both_routes(shop, turn):
    async with shop.client() as through_workers, Client.embedded(shop.folder) as embedded:
        for message in (turn, turn[1]):
            assert repr(await embedded.answer(message)) == repr(await through_workers.answer(message))


async def test_a_plain_call_gets_the_file_only_if_it_asks(relay, either):
    reply = await relay.answer([plain_call("picture") | {"with_media": True}, plain_call("picture")])
    asked, unasked = reply.results
    assert (asked.media, unasked.media, asked.content) == (("image/png", either.png), None, unasked.content)
    assert ["media" in message for message in reply.messages] == [True, False]


async def test_an_embedded_reply_has_a_workers_size_limit(api, tmp_path):
    large = function("large", api.on("/", respond(body=b"x" * 2**20)), response={"maxBytes": 2**20})
    async with Client.embedded(write_functions(tmp_path, [large])) as relay:
        reply = await relay.answer([plain_call("large")] * 9)
    assert reply.ok
    assert 7 * 2**20 < sum(len(result.content) for result in reply.results) < 8 * 2**20
