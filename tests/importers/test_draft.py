import json

import pytest

from tests.support import parameter
from tests.support.catalog import checked, renderer
from tests.support.strict_model import PROVIDERS, every_model_api, messages_in
from toolrelay import ToolrelayError
from toolrelay.agent.models import ModelSettings, find_model
from toolrelay.catalog import warnings
from toolrelay.core import exactjson
from toolrelay.importers.draft import draft_function
from toolrelay.importers.draft.instructions import EXAMPLE

URL = "https://api.store.example/products"
BARE = {"name": "listProducts", "method": "GET", "endpoint": URL}
KEY = "open-sesame"


async def drafted(model, *answers, description="List the products", provider=PROVIDERS[0], **options):
    model.will(*(answer if isinstance(answer, str) else json.dumps(answer) for answer in answers))
    return await draft_function(description, find_model(provider, ModelSettings()), **options)


async def test_the_example_that_the_model_is_shown_is_sound_and_stays_as_it_is(model):
    keys = await drafted(model, EXAMPLE)
    assert keys == exactjson.loads(EXAMPLE)
    assert list(warnings.warnings(checked(keys).function)) == []


@every_model_api
async def test_the_workers_own_errors_go_back_to_the_model(model, provider):
    keys = await drafted(model, "Here you are!", BARE | {"endpoint": URL + "/{{id}}"}, [BARE], provider=provider)
    assert keys["endpoint"] == URL
    assert "the placeholder {{id}} has no parameter" in json.dumps(messages_in(model.requests[2])[-1])


async def test_a_function_is_found_amid_the_models_prose(model):
    keys = await drafted(model, f"Here it is:\n```json\n{json.dumps(BARE)}\n```\nEnjoy!")
    assert (keys["endpoint"], len(model.requests)) == (URL, 1)


async def test_a_bad_name_is_refused_before_the_model_is_asked(model):
    with pytest.raises(ToolrelayError, match=r"^--name cannot be used"):
        await drafted(model, BARE, name="two words")
    assert model.requests == []


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        (BARE | {"method": "FETCH"}, "(?s)after 3 attempts.*'method'", 3),
        ([BARE, BARE], "It should be one function", 3),
        ({"error": "Which API?"}, "wrote no function: Which API", 1),
    ],
)
async def test_a_function_that_stays_invalid_is_an_error(model, answer, cause, requests):
    with pytest.raises(ToolrelayError, match=cause):
        await drafted(model, *[answer] * 4)
    assert len(model.requests) == requests


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Use {}.", "sk_" + "test_4abc9def2ghi7jkl"),
        ("with the key {}, please", "ab12cd34ef"),
        ("My API key is {}.", "x9-77q"),
        ("curl -H 'Authorization: Bearer {}' https://a.example", "t0k.en/with+signs=="),
        ("curl -H 'X-Api-Key: {}' https://a.example", "zz-top-77"),
        ("curl -u ada:{} https://a.example", "swordfish"),
        ("GET https://a.example/?q=1&appid={}&x=2", "0123abcd"),
        ("GET https://ada:{}@a.example/", "swordfish"),
        ('API_KEY = "{0}"\r\nget(url, headers=dict(k=API_KEY))  # {0}', "plain-words-only"),
        ('{{"password": "{}"}}', "two words"),
        ('requests.get(url, auth=("ada", "{}"))', "swordfish"),
        ('headers.set("X-Token", "{}");', "abc123"),
        ('headers["Authorization"] = "Token {}"', "abc123"),
        ("POST https://hooks.example/services/{}", "q8Zr2LmX0vB7nT4kYw1Hc9Ds"),
        ("https://api.example/bot{}/send", "1234567:" + "AbC-d" * 7),
        ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "TUlJ+QUJD/RE\nRUZH+SElK"),
        ("Sign in with {}", "a secret that is set"),
    ],
)
async def test_a_pasted_key_does_not_reach_the_model(model, text, key):
    await drafted(model, BARE, description=text.format(key), secrets=["a secret that is set"])
    shown = model.requests[0]["messages"][1]["content"]
    assert shown.replace("\n", "") == text.format("{{hidden1}}").replace("\n", "")


async def test_what_only_speaks_of_keys_reaches_the_model_unchanged(model):
    text = """Send your API key as `Authorization: Bearer YOUR_API_KEY`, or ?api_key=<key>. The token expires in 3600 s.
        api_key: string. The password is required. signature: HMAC-SHA256. {"key": "colour", "page_token": "abc123"}
        token = os.environ["STORE_TOKEN"]; headers = {"X-Key": f"{token}"}; createOAuth2AccessTokenForUser(api_key=key)
        curl -u "$USER:$PASSWORD" -H "Authorization: Bearer $TOKEN" https://auth.example/oauth2/token"""
    await drafted(model, BARE, description=text)
    assert model.requests[0]["messages"][1]["content"] == text


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"Authorization": f"Bearer {KEY}"}, "description": f"Uses {KEY}."},
        {"headers": json.dumps({"X-Api-Key": KEY})},
        {"endpoint": f"{URL}?api_key={KEY}&page=1"},
        {"method": "POST", "body": {"login": {"password": KEY}}},
        {"auth": {"type": "basic", "username": "ada", "password": KEY}},
        {"headers": {"X-Token": "{{k}}"}, "parameters": [parameter("k", default=KEY, description=f"Use {KEY}")]},
        {"headers": {"Authorization": "Token token={{k}}"}, "parameters": [parameter("k", enum=[KEY])]},
        {"endpoint": URL + "?k={{apiKey}}", "parameters": {"properties": {"apiKey": {"type": "string"}}}},
        {"endpoint": URL + "/{{hidden1}}", "parameters": [parameter("hidden1")]},
    ],
)
async def test_a_credential_becomes_a_secret_whatever_the_model_wrote(model, monkeypatch, keys):
    keys = await drafted(model, BARE | keys)
    assert KEY not in exactjson.text(keys)
    [secret] = [each["secret"] for each in keys["parameters"]]
    assert secret.startswith("STORE_")
    monkeypatch.setenv(f"TOOLRELAY_SECRET_{secret}", "from-the-operator")
    assert checked(keys).function.schema["properties"] == {}
    assert "auth" in keys or "from-the-operator" in repr(renderer(keys)())


async def test_what_is_the_agents_to_give_stays_so(model):
    names = ["issueKey", "pageToken", "maxTokens", "password", "tokenId", "secret_name"]
    body = {name: f"{{{{{name}}}}}" for name in names} | {"key": "colour", "grant_type": "password"}
    given = BARE | {"method": "POST", "body": body, "parameters": [parameter(name) for name in names]}
    given["body"]["secret"] = "{{secret}}"
    given["parameters"].append(parameter("secret", "boolean"))
    assert await drafted(model, given) == given


@pytest.mark.parametrize(("description", "cause"), [(" \n", "is empty"), ("a" * 200_001, "limit of 200,000")], ids=len)
async def test_a_description_past_the_limits_is_refused(model, description, cause):
    with pytest.raises(ToolrelayError, match=cause):
        await drafted(model, BARE, description=description)
