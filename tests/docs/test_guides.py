"""The quickstart and the how-to pages work as they are written, against mocks."""

import json

import pytest

from tests.docs.reader import Reader
from tests.support.api import respond
from tests.support.docs import blocks
from tests.support.model import Say, open_model

pytestmark = pytest.mark.slow

SHOP = "https://api.shop.example"


@pytest.fixture
def reader(api, tmp_path, monkeypatch):
    api.on("/v1/orders", {"orders": [{"id": "A7", "total": 990, "lines": []}]})
    monkeypatch.chdir(tmp_path)
    return Reader(monkeypatch)


async def test_the_quickstart(reader, api, monkeypatch):
    product = blocks("docs/quickstart.md", "sh")[1].split("'")[1]
    api.on("/products/7.json", respond(body=product, content_type="application/json"))
    async with open_model() as model:
        for name, value in model.variables.items():
            monkeypatch.setenv(name, value)
        model.will(*[Say(calls=[("getProduct", {"id": 7})]), "Dune costs 9.90."] * 2)
        # At any address but OpenAI's own, `openai:` would mean Chat Completions.
        mocks = {"http://127.0.0.1:8000": api.url, SHOP: api.url, "--model openai:": "--model openai-responses:"}
        await reader.follow("quickstart", mocks)
    assert api.paths() == [*["/products/7.json"] * 3, "/v1/orders"]
    assert api.requests[-1].headers["Authorization"] == "Bearer your-api-key"


async def test_wrapping_an_api(reader, api):
    await reader.follow("howto/wrap-an-api", {SHOP: api.url})
    assert [seen.target for seen in api.requests] == ["/v1/orders?customer=c7"]


async def test_importing_and_curating_an_api(reader):
    await reader.follow("howto/import-an-api", {})
    assert json.loads(await reader.run("toolrelay call createOrder"))["error"]["code"] == "approval_required"


async def test_staging_has_no_host_to_fall_back_on(reader, monkeypatch):
    await reader.follow("howto/staging", {})
    monkeypatch.delenv("TOOLRELAY_VAR_SHOP_URL")
    assert json.loads(await reader.run("toolrelay call getBalance"))["error"]["code"] == "function_inactive"


async def test_many_tenants(reader, api):
    await reader.follow("howto/tenants", {SHOP: api.url})
    [seen] = api.requests
    assert (seen.query["customer"], seen.headers["Authorization"]) == ("ada", "Bearer acme-api-key")


async def test_a_late_approval_a_double_click_and_a_no(reader, api):
    await reader.follow("howto/approval", {SHOP: api.url})
    assert await reader.run("python decide.py grace yes") == "ok\n"
    assert await reader.run("python decide.py grace no") == "declined\n"
    assert [seen.json for seen in api.requests] == [{"order": "A7", "amount": 250}] * 2
    assert len({seen.headers["Idempotency-Key"] for seen in api.requests}) == 1


async def test_large_results(reader, api):
    api.on(
        "/v1/customers", {"customers": ["Ada"], "meta": {"next": "c2"}}, {"customers": ["Bob"], "meta": {"next": "c3"}}
    )
    api.on("/v1/orders.csv", respond(body=b"id,city\n" + b"1,Rome\n" * 5000 + b"2,Oslo\n"))
    await reader.follow("howto/large-results", {SHOP: api.url})
    assert len(api.requests[-1].json) == 5001


async def test_testing_in_ci(reader, monkeypatch):
    # The other installed plugins take seconds to load.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_httpserver.pytest_plugin")
    await reader.follow("howto/test-in-ci", {})
