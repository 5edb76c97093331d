"""Each provider's own objects go in, and its own SDK takes what comes out."""

import asyncio
import base64
import json
from decimal import Decimal

import pytest
from aiohttp import web

from tests.support import function
from tests.support import model as wire
from tests.support.model import Say, open_model
from toolrelay import Client

CALLS = [("a", "echo", {"n": 1}), ("b", "missing", {}), ("c", "picture", {}), ("d", "refund", {"n": 1})]
SAID = Say("One moment.")


def openai():
    from openai.types.chat import ChatCompletion

    completion = ChatCompletion.model_validate(wire.chat_completion(SAID, CALLS))
    return completion, completion.choices[0].message, completion.choices[0].message.tool_calls[0]


def responses():
    from openai.types.responses import Response

    response = Response.model_construct(**wire.response(SAID, CALLS))
    return response, response.output, response.output[1]


def anthropic():
    from anthropic.types import Message

    message = Message.model_validate(wire.anthropic_message(SAID, CALLS))
    return message, {"role": "assistant", "content": message.content}, message.content[1]


def gemini():
    from google.genai.types import GenerateContentResponse

    response = GenerateContentResponse.model_validate(wire.gemini_response(SAID, CALLS))
    return response, response.candidates[0].content, response.parts[1]


def interactions():
    from google.genai.interactions import Interaction

    interaction = Interaction.model_validate(wire.interaction(SAID, CALLS))
    return interaction, interaction.steps, interaction.steps[1]


def bedrock():
    uses = [{"toolUse": {"toolUseId": id, "name": name, "input": arguments}} for id, name, arguments in CALLS]
    message = {"role": "assistant", "content": [{"reasoningContent": {"redactedContent": b"\xff"}}, *uses]}
    return {"output": {"message": message}, "stopReason": "tool_use"}, message, uses[0]


@pytest.mark.parametrize("objects", [openai, responses, anthropic, gemini, interactions, bedrock])
async def test_every_format_gives_a_list_for_a_turn_and_a_result_for_each_call(relay, objects):
    whole, turn, one_call = objects()
    reply = await relay.answer(whole)
    echo, missing, picture, refund = reply.results
    assert type(reply.messages) is list
    assert reply.messages == await relay.run(turn)
    assert (echo.id, echo.name, echo.json(), missing.error["body"]["left"]) == ("a", "echo", {"n": 1}, 1.5)
    assert picture.ok
    assert "no text" in picture.json()["note"]
    assert reply.approvals == [refund.approval] != [None]
    assert (await relay.answer(whole, approved=reply.approvals)).results[3].ok
    assert type(await relay.run(one_call)) is dict
    if objects is not bedrock:
        assert json.loads(json.dumps(reply.messages)) == reply.messages


async def test_geminis_sdk_sends_an_image_and_an_error_as_they_were(shop):
    from google import genai

    async with shop.client() as relay, open_model() as model:
        contents, config = await relay.run(gemini()[0]), {"tools": await relay.tools("gemini")}
        model.will("Done.")
        where = {"base_url": model.variables["GOOGLE_GEMINI_BASE_URL"]}
        with genai.Client(vertexai=False, api_key="scripted", http_options=where) as client:
            await client.aio.models.generate_content(model="gemini-flash-latest", contents=contents, config=config)
    _, missing, picture, _ = (part["functionResponse"] for part in model.requests[0]["contents"][0]["parts"])
    [file] = picture["parts"][0].values()
    assert base64.urlsafe_b64decode(file["data"]) == shop.png
    assert missing["response"]["error"]["body"] == {"left": 1.5}


@pytest.mark.parametrize("number", ["0.10000000000000000001", "1e999"])
async def test_a_number_in_an_error_for_gemini_keeps_its_value(api, tmp_path, number):
    url = api.on("/pay", web.json_response(text=f'{{"left":{number}}}', status=400))
    (tmp_path / "pay.json").write_text(json.dumps(function("pay", url)))
    async with Client.embedded(tmp_path) as relay:
        reply = await relay.answer({"functionCall": {"name": "pay"}})
    body = reply.messages["functionResponse"]["response"]["error"]["body"]
    assert json.loads(body, parse_float=Decimal) == {"left": Decimal(number)}
    assert reply.results[0].error["body"] == body


async def test_botocore_sends_an_image_as_it_was(shop, api):
    import botocore.session

    keys = {"aws_access_key_id": "scripted", "aws_secret_access_key": "scripted"}
    client = botocore.session.get_session().create_client("bedrock-runtime", "us-east-1", endpoint_url=api.url, **keys)
    async with shop.client() as relay:
        messages, config = await relay.run(bedrock()[0]), {"tools": await relay.tools("bedrock")}
    await asyncio.to_thread(client.converse, modelId="scripted", messages=messages, toolConfig=config)
    [image] = api.requests[0].json["messages"][0]["content"][2]["toolResult"]["content"]
    assert base64.b64decode(image["image"]["source"]["bytes"]) == shop.png
