import json
from decimal import Decimal

import pytest

from tests.support.model import Say, anthropic_message, chat_completion
from tests.support.strict_model import PROVIDERS, RESPONSES, Body, every_model_api, messages_in
from toolrelay import ToolrelayError
from toolrelay.agent.chat import chat

OPENAI, ANTHROPIC = PROVIDERS
# Open, and with oneOf: outside every strict subset.
PRICE = {"type": "object", "properties": {"price": {"oneOf": [{"type": "number"}]}}, "required": ["price"]}


@every_model_api
async def test_json_mode_works_without_the_word_in_the_request(model, provider):
    model.will('```json\n{"price": 0.10000000000000000001}\n```')
    answer = await chat("The price?", model=provider, json=True, on_text=pytest.fail)
    assert answer.json() == {"price": Decimal("0.10000000000000000001")}
    assert model.requests[0].get("response_format") == ({"type": "json_object"} if provider == OPENAI else None)
    assert model.requests[0].get("text") == ({"format": {"type": "json_object"}} if provider == RESPONSES else None)


@every_model_api
async def test_errors_go_back_to_the_model_and_only_the_valid_answer_is_kept(model, shop, provider):
    model.will(Say(calls=[("getProduct", {"id": 7})]), "", '{"cost": 4}', '{"price": 4}')
    answer = await chat("The price?", model=provider, client=shop, schema=PRICE, history=(history := []))
    assert answer.json() == {"price": 4}
    assert "is a required property" in json.dumps(messages_in(model.requests[3])[-1])
    assert [row["role"] for row in history] == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("Sure! {}", "not valid JSON"),
        ('{"price": 1, "price": 2}', "duplicate key"),
        ('{"price": NaN}', "not valid JSON"),
        ('{"price": "4"}', "At /price: "),
        (Say('{"price": 4}', is_cut_off=True), "cut off at the token limit. Raise --max-tokens"),
    ],
)
async def test_an_answer_that_stays_invalid_is_an_error(model, answer, cause):
    model.will(*[answer] * 4)
    with pytest.raises(ToolrelayError, match=f"(?s)after 3 attempts.*{cause}"):
        await chat("The price?", model=OPENAI, schema=PRICE, history=(history := []))
    assert (len(model.requests), len(history)) == (3, 1)


@pytest.mark.parametrize("options", [{"json": True}, {"on_text": len}])
async def test_a_refusal_is_an_error_at_once(model, options):
    declined, filtered = chat_completion(Say(), []), chat_completion(Say("{}"), [])
    declined["choices"][0]["message"]["refusal"] = "I cannot."
    filtered["choices"][0]["finish_reason"] = "content_filter"
    stopped = anthropic_message(Say("{}"), []) | {"stop_reason": "refusal"}
    for provider, body in ((OPENAI, declined), (OPENAI, filtered), (ANTHROPIC, stopped)):
        model.will(Body(body))
        with pytest.raises(ToolrelayError, match="The model refused"):
            await chat("The price?", model=provider, **options)


async def test_a_list_is_asked_for_without_the_mode_that_only_gives_objects(model, tmp_path):
    (path := tmp_path / "dates.yaml").write_text("\ufefftype: array\r\nitems: {type: string, format: date}\r\n")
    model.will('["soon"]', '["2027-01-02"]')
    assert (await chat("When?", model=OPENAI, schema=path)).json() == ["2027-01-02"]
    assert "response_format" not in model.requests[0]


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"$ref": "#/$defs/none"}, {"$ref": "other.json"}, {"name": "a", "schema": PRICE}]
)
async def test_a_schema_that_could_check_nothing_is_refused(model, schema):
    with pytest.raises(ToolrelayError, match=r"^schema: This is no (valid )?JSON Schema"):
        await chat("The price?", model=OPENAI, schema=schema)
