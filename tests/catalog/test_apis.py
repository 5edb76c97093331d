"""API definitions: what a function takes from its API, and what overrides make of it."""

import pytest

from toolrelay.catalog.apis import check_entries
from toolrelay.catalog.catalog import load_catalog
from toolrelay.credentials.secrets import SecretStore
from toolrelay.functions.preparation import Preparer

KEY = {"name": "key", "type": "string", "secret": "SHOP_KEY"}
SHOP = {
    "api": "shop",
    "baseUrl": "{{host}}/v1/",
    "isActive": True,
    "headers": {"Authorization": "Bearer {{key}}", "X-Version": "1"},
    "parameters": [{"name": "host", "type": "string", "env": "SHOP_URL", "default": "https://shop.example"}, KEY],
    "tags": ["shop"],
    "timeout": 5,
    "response": {"errorWhen": "error", "maxBytes": 100},
}
BALANCE = {"api": "shop", "name": "balance", "method": "GET", "endpoint": "/balance"}
REFUND = {
    "api": "shop",
    "name": "refund",
    "isActive": False,
    "tags": "money",
    "method": "POST",
    "endpoint": "/refunds?expand={{expand}}",
    "body": {"amount": "{{amount}}", "reason": "{{reason}}"},
    "parameters": [
        {"name": "amount", "type": "integer", "required": True},
        {"name": "reason", "type": "string", "enum": ["asked", "fraud"]},
        {"name": "expand", "type": "string"},
    ],
}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_SHOP_KEY", "sk-shop-1234567")


def joined(function, **api):
    (entry,) = check_entries([SHOP | api, function])
    assert entry.errors == []
    return entry.function


def request(function, **arguments):
    return Preparer(function).prepare(arguments, SecretStore(None).current, {}).request


def test_a_function_takes_its_address_and_defaults_from_its_api():
    own = {"headers": '{"x-version": "2"}', "tags": "reads", "response": {"maxBytes": 200}, "timeout": None}
    function = joined(BALANCE | own)
    sent, spec = request(function), function.spec
    assert (str(sent.origin), sent.target) == ("https://shop.example", "/v1/balance")
    assert (sent.headers["Authorization"], sent.headers["x-version"]) == ("Bearer sk-shop-1234567", "2")
    assert "X-Version" not in function.spec.headers
    assert (spec.tags, spec.timeout, function.api.name) == (["shop", "reads"], 5, "shop")
    assert (spec.response.error_when, spec.response.max_bytes) == ("error", 200)


def test_a_query_of_the_base_url_follows_the_functions_own():
    function = joined(REFUND, baseUrl="https://shop.example/v1?key={{key}}")
    assert request(function, amount=1, expand="all").target == "/v1/refunds?expand=all&key=sk-shop-1234567"


def test_a_function_that_does_without_the_credentials_does_not_need_them():
    basic = {"type": "basic", "username": "me", "password": "{{key}}"}
    for function in (
        joined(BALANCE | {"headers": {"authorization": None}}),
        joined(BALANCE | {"auth": False}, auth=basic, headers={}),
    ):
        assert (list(function.parameters), function.target.auth) == (["host"], None)
        assert "authorization" not in map(str.lower, request(function).headers)


def test_later_overrides_win_over_earlier_ones_and_those_over_the_function():
    overrides = {
        "*": {"timeout": 7, "retries": 0},
        "tag:money": {"isActive": True, "timeout": 8, "tags": ["risky"]},
        "tag:risky, !balance": {"approval": True, "parameters": [{"name": "amount", "maximum": 10}]},
    }
    balance, refund = check_entries([SHOP | {"overrides": overrides}, BALANCE, REFUND | {"timeout": 1}])
    assert (balance.function.spec.timeout, balance.function.spec.approval) == (7, None)
    spec = refund.function.spec
    assert (refund.is_active, spec.timeout, spec.retries, bool(spec.approval)) == (True, 8, 0, True)
    assert refund.function.schema["properties"]["amount"] == {"type": "integer", "maximum": 10}


def test_a_change_to_a_parameter_passes_over_the_functions_that_lack_it():
    overrides = {"*": {"parameters": [{"name": "expand", "actor": "user"}]}}
    balance, refund = check_entries([SHOP | {"overrides": overrides}, BALANCE, REFUND])
    assert balance.is_active and "expand" not in balance.function.parameters
    assert refund.function.parameters["expand"].actor == "user"


def test_a_function_that_signs_in_by_itself_is_told_how_to_leave_out_its_apis_header():
    (entry,) = check_entries([SHOP, BALANCE | {"auth": {"type": "basic", "username": "{{key}}"}}])
    assert "'headers: {Authorization: null}'" in entry.errors[0]


def test_the_model_neither_sees_nor_fills_what_is_hidden_or_set():
    function = joined(REFUND, overrides={"refund": {"hide": ["expand"], "set": {"reason": "asked"}}})
    assert list(function.schema["properties"]) == ["amount"]
    sent = request(function, amount=5)
    assert (sent.target, sent.body) == ("/v1/refunds", b'{"amount":5,"reason":"asked"}')
    for name in ("reason", "expand"):
        with pytest.raises(Exception, match=name):
            request(function, amount=5, **{name: "fraud"})


@pytest.mark.parametrize("key", ["disabled", "removed"])
def test_no_override_undoes_a_disable_or_a_removal(key):
    (entry,) = check_entries([SHOP | {"overrides": {"*": {"isActive": True}}}, REFUND | {key: True}])
    assert (entry.is_active, entry.errors) == (False, [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"api": "shap"}, "there is no API 'shap'. Did you mean 'shop'?"),
        ({"endpoint": "https://other.example/x"}, "should start with /"),
        ({"endpoint": "{{host}}/x"}, "should start with /"),
        ({"endpoint": ".other.example/x"}, "should start with /"),
        ({"baseUrl": "https://other.example"}, "for its API to say"),
        ({"parameters": [{"name": "host", "type": "string", "env": "OTHER"}]}, "picks its API's host"),
        ({"parameters": [{"name": "key", "type": "string"}]}, "would let the model fill"),
        ({"parameters": [KEY, KEY]}, "is repeated"),
        ({"parameters": "[{"}, "not valid JSON"),
        ({"headers": ["X"]}, "'headers' should be an object"),
    ],
)
def test_a_function_that_does_not_fit_its_api_is_the_only_one_to_fail(keys, message):
    good, bad = check_entries([SHOP, BALANCE | {"name": "good"}, BALANCE | keys])
    assert message in " ".join(bad.errors)
    assert good.is_active


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"hide": ["amount"]}, "hides 'amount', which is required"),
        ({"set": {"reason": "whim"}}, "sets 'reason' to a value that breaks its rules"),
        ({"set": {"key": "mine"}}, "which the worker fills"),
        ({"set": {"expand": "{{reason}}"}}, "no placeholder is filled there"),
        ({"endpoint": "https://other.example"}, "should start with /"),
    ],
)
def test_an_override_that_does_not_fit_a_function_is_an_error_of_that_function(override, message):
    balance, refund = check_entries([SHOP | {"overrides": {"refund": override}}, BALANCE, REFUND])
    assert message in " ".join(refund.errors)
    assert balance.is_active


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"baseUrl": None}, "the API needs 'baseUrl'"),
        ({"baseUrl": None, "baseURL": "https://shop.example"}, "It has 'baseURL'"),
        ({"overrides": {"*": {"parameters": [{"name": "amont", "maximum": 1}]}}}, "changes 'amont', which none"),
        ({"baseUrl": "https://"}, "'baseUrl' should be a URL"),
        ({"baseUrl": "https://me:pw@shop.example"}, "'baseUrl' holds a user name"),
        ({"baseUrl": "{{hots}}"}, "Did you mean 'host'?"),
        ({"readOnly": True}, "only a function can have"),
        ({"overides": {}}, "the API has an unknown key 'overides'. Did you mean 'overrides'?"),
        ({"rateLimit": {"requests": 0}}, "'rateLimit.requests' should be"),
        ({"overrides": {"refund": {"aproval": True}}}, "Did you mean 'approval'?"),
        ({"overrides": {"refund": {"disabled": False}}}, "it cannot change 'disabled'"),
        ({"overrides": {"refund": True}}, "'overrides.refund' should be an object"),
        ({"overrides": {"refunds": {"approval": True}}}, "matches no function. Did you mean 'refund'?"),
        ({"overrides": {"tag:cash": {"hide": ["expand"]}}}, "matches no function"),
        ({"overrides": {"refund,payout": {"approval": True}}}, "matches no function with 'payout'"),
        ({"overrides": {"refund": {"set": {"reasons": "asked"}}}}, "Did you mean 'reason'?"),
    ],
)
def test_an_api_with_errors_makes_all_its_functions_inactive(keys, message):
    entries = check_entries([SHOP | keys, BALANCE, REFUND])
    assert [entry.name for entry in entries] == ["balance", "refund"]
    for entry in entries:
        assert not entry.is_active
        assert entry.errors[0].startswith("API 'shop': ")
        assert message in entry.errors[0]


def test_an_operation_that_came_back_under_another_name_does_not_lose_its_approval():
    api = SHOP | {"overrides": {"tag:money": {"isActive": True}, "refund": {"approval": True}}}
    _, renamed = check_entries([api, REFUND | {"removed": True}, REFUND | {"name": "createRefund"}])
    assert not renamed.is_active
    assert "It was removed" in renamed.errors[0]


def test_an_api_that_is_defined_twice_or_is_wrong_and_unused_is_reported():
    (function,) = check_entries([SHOP, SHOP, BALANCE])
    (nameless,) = check_entries([SHOP | {"timeout": "soon"}])
    assert "defined twice" in function.errors[0]
    assert (nameless.name, nameless.errors) == (None, ["API 'shop': 'timeout' should be a number."])


def test_functions_may_stand_in_their_apis_file_or_in_a_table(tmp_path):
    (tmp_path / "shop.yaml").write_text(
        "api: shop\nbaseUrl: https://shop.example\noverrides: {'tag:none': {timeout: 1}}\n"
        "functions: [{name: a, isActive: true, method: GET, endpoint: /a}]"
    )
    (tmp_path / "more.csv").write_text("API,Name,Is Active,Method,Endpoint\nshop,b,TRUE,GET,/b\n")
    catalog = load_catalog(tmp_path)
    assert {name: request(each).target for name, each in catalog.active.items()} == {"a": "/a", "b": "/b"}
    assert "matches no function" in catalog.warnings(catalog.by_name["a"], ())[0]
    assert catalog.apis["shop"].function.api is catalog.active["a"].api
