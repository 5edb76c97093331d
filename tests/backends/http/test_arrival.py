"""What a real server receives."""

import asyncio
import json
import re
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st
from jsonschema_rs import is_valid

from tests.support import function, parameter
from toolrelay.core import exactjson


async def test_any_text_in_any_place_arrives_as_that_text_or_is_refused(api, in_process):
    places = {
        "path": ({"endpoint": api.url + "/{{a}}"}, lambda seen: unquote(seen.path[1:])),
        "query": ({"endpoint": api.url + "?a={{a}}"}, lambda seen: seen.query["a"]),
        "header": ({"headers": {"X-A": "{{a}}"}}, lambda seen: seen.headers["X-A"]),
        "body": ({"body": {"a": "{{a}}"}}, lambda seen: seen.json["a"]),
    }
    relay = await in_process(
        *(function(name, api.url, parameter("a"), method="POST") | keys for name, (keys, _) in places.items())
    )
    loop = asyncio.get_running_loop()

    @given(st.sampled_from(list(places)), st.text() | st.text('/.%\\"?#&=+ \t\r\n\0aé'))
    def arrives(place, text):
        api.requests.clear()
        answer = asyncio.run_coroutine_threadsafe(relay.call(place, {"a": text}), loop).result()
        if answer.outcome == "ok":
            assert [places[place][1](seen) for seen in api.requests] == [text]
        else:
            assert (answer.outcome, api.requests) == ("invalid_arguments", [])
            assert place in ("path", "header")

    await asyncio.to_thread(arrives)


async def test_a_path_and_a_body_may_share_a_name_and_long_numbers_come_back_whole(api, in_process):
    api.on("/18446744073709551617", lambda _: api.requests[-1].json)
    keys = function("f", api.url + "/{{id}}", parameter("id", "integer"), parameter("n", "number"), method="PUT")
    relay = await in_process(keys | {"body": {"id": "{{id}}", "n": "{{n}}"}})
    arguments = '{"id":18446744073709551617,"n":0.10000000000000000001}'
    assert (await relay.call("f", exactjson.loads(arguments))).content == arguments


BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def as_json_schema(schema):
    plain = {key: value for key, value in schema.items() if key not in ("default", "type")}
    if schema.get("type", "any") != "any":
        plain["type"] = BFCL_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        plain["properties"] = {name: as_json_schema(inner) for name, inner in schema["properties"].items()}
    return plain | ({"items": as_json_schema(schema["items"])} if "items" in schema else {})


def first_choices(answer):
    """The set gives each member as a list of right values, where "" means that it may be left out."""
    if isinstance(answer, list):
        return [first_choices(item) for item in answer]
    if not isinstance(answer, dict):
        return answer
    choices = {name: values if isinstance(values, list) else [values] for name, values in answer.items()}
    return {
        name: first_choices(values[0]) for name, values in choices.items() if values and values[0] not in ("", None)
    }


async def test_every_right_call_of_the_berkeley_set_arrives_with_exactly_its_arguments(corpus, api, in_process):
    def lines(path):
        return [exactjson.loads(line) for line in (corpus / "bfcl" / path).read_text().splitlines()]

    functions, calls, left_out = [], [], 0
    answers = lines("possible_answer/BFCL_v4_live_simple.json")
    for number, (record, answer) in enumerate(zip(lines("BFCL_v4_live_simple.json"), answers, strict=True)):
        [tool], [truth] = record["function"], answer["ground_truth"]
        name, schema = re.sub(r"\W", "_", tool["name"])[:55] + f"_{number}", as_json_schema(tool["parameters"])
        body = {key: "{{" + key + "}}" for key in schema["properties"]}
        functions.append(function(name, api.url, method="POST", body=body) | {"parameters": schema})
        arguments = first_choices(truth[tool["name"]])
        if is_valid(schema | {"additionalProperties": False}, json.loads(exactjson.dumps(arguments))):
            calls.append((name, arguments))
        else:
            left_out += 1
    relay = await in_process(*functions)
    assert len(relay.executor.catalog.current.active) == 258
    for name, arguments in calls:
        answer = await relay.call(name, arguments)
        assert answer.outcome == "ok", answer.content
        assert api.requests[-1].json == arguments
    assert (len(calls), left_out) == (255, 3)
