"""Each provider's official types make the calls, and judge the replies."""

import json

import pytest
from botocore.exceptions import ParamValidationError

from tests.support import judges
from tests.support.samples import RESPONSES, STRICT_FORMATS, answer, define, one_call, read, taking, whole_turn
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.functions.arguments import read_arguments
from toolrelay.results.truncation import error_result

PICTURE = b"\xfb\xff\xfe picture"
RESULTS = [
    CallResult(Outcome.OK, '{"qty":3}'),
    CallResult(Outcome.OK, ""),
    error_result(CallFailed(Outcome.HTTP_ERROR, "No.", status=404, body='{"$ref": "x"}')),
    *(
        CallResult(Outcome.OK, "a caption", media=Media(mime_type, PICTURE))
        for mime_type in ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
    ),
]


def sdk_objects(format, raw):
    """The response, its turn and its last call."""
    if format == "openai":
        from openai.types.chat import ChatCompletion

        response = ChatCompletion.model_validate(raw)
        return response, response.choices[0].message, response.choices[0].message.tool_calls[-1]
    if format == "responses":
        from openai.types.responses import Response

        response = Response.model_validate(raw)
        return response, response.output, response.output[-1]
    if format == "anthropic":
        from anthropic.types import Message

        response = Message.model_validate(raw)
        return response, response.content, response.content[-1]
    if format == "interactions":
        from google.genai.interactions import Interaction

        response = Interaction.model_validate(raw)
        return response, response.steps, response.steps[-1]
    from google.genai.types import GenerateContentResponse

    response = GenerateContentResponse.model_validate(raw)
    return response, response.candidates[0].content, response.candidates[0].content.parts[-1]


def dumps_of(format, raw):
    if format == "bedrock":
        judges.shape("ConverseResponse", raw)
        yield raw, raw["output"]["message"], raw["output"]["message"]["content"][-1]
        return
    for options in ({}, {"mode": "json"}, {"by_alias": True}, {"by_alias": True, "exclude_none": True}):
        yield [
            [item.model_dump(**options) for item in each] if isinstance(each, list) else each.model_dump(**options)
            for each in sdk_objects(format, raw)
        ]


@pytest.mark.parametrize("format", RESPONSES)
def test_what_an_sdk_returns_is_read_and_what_it_takes_back_is_written(format):
    ids = [f"call_{number}" for number in range(len(RESULTS))]
    for response, turn, call in dumps_of(format, RESPONSES[format](whole_turn(format, *ids), True)):
        assert read(response).calls[-1].is_cut_off
        for message in (response, turn):
            found = read(message)
            assert found.format.name == format
            assert [(each.id, read_arguments(each.arguments)) for each in found.calls] == [(id, {"n": 1}) for id in ids]
            judges.judge_reply(format, answer(message, *RESULTS), is_single=False)
        for result in RESULTS:
            judges.judge_reply(format, answer(call, result), is_single=True)


def test_geminis_sdk_gets_the_bytes_of_an_image():
    from google.genai.types import Part

    part = Part.model_validate(answer(one_call("gemini"), RESULTS[3]))
    assert part.function_response.parts[0].inline_data.data == PICTURE


ERRORS = (AssertionError, ValueError, ParamValidationError)


@pytest.mark.parametrize(
    ("format", "right", "wrong"),
    [
        ("openai", "tool_call_id", "call_id"),
        ("openai", '"role"', '"extra": 1, "role"'),
        ("responses", "input_image", "image"),
        ("anthropic", "image/png", "image/bmp"),
        ("anthropic", "is_error", "isError"),
        ("interactions", "is_error", "isError"),
        ("interactions", "mime_type", "mime"),
        ("gemini", "mimeType", "mime"),
        ("bedrock", '"png"', '"bmp"'),
        ("bedrock", "call_0", "call 0"),
    ],
)
def test_the_judges_of_replies_see_errors(format, right, wrong):
    reply = json.dumps(answer(whole_turn(format, *["call_0"] * len(RESULTS)), *RESULTS))
    with pytest.raises(ERRORS):
        judges.judge_reply(format, json.loads(reply.replace(right, wrong)), is_single=False)


@pytest.mark.parametrize("format", [*STRICT_FORMATS, "mcp"])
def test_the_judges_of_definitions_see_errors(format):
    tools, _ = define(format, taking({"a": {"type": "string"}}))
    judges.judge_tools(format, tools)
    with pytest.raises(ERRORS):
        judges.judge_tools(format, json.loads(json.dumps(tools).replace('"description"', '"summary"')))


@pytest.mark.parametrize("format", ["openai", "anthropic"])
@pytest.mark.parametrize("inner", [{"type": "object", "properties": {}}, {}, {"type": "string", "maxLength": 3}])
def test_the_judges_of_strict_schemas_see_errors(format, inner):
    schema = {"type": "object", "properties": {"a": inner}, "required": ["a"], "additionalProperties": False}
    with pytest.raises(ERRORS):
        judges.judge_strict(format, schema)
