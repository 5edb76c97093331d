import base64

import pytest

from tests.importers.conftest import alone
from tests.support.documents import STRING, fields, get, given, post

BEARER = {"type": "http", "scheme": "bearer"}
BASIC = f"Basic {base64.b64encode(b'SHOP_USERNAME:SHOP_PASSWORD').decode()}"


def key(name, place):
    return {"type": "apiKey", "name": name, "in": place}


@pytest.fixture
def secured(import_paths):
    def run(paths, *options, security=None, **schemes):
        required = security or [{name: []} for name in schemes]
        return import_paths(paths, *options, components={"securitySchemes": schemes}, security=required)

    return run


@pytest.mark.parametrize(
    ("scheme", "headers", "target"),
    [
        (BEARER, {"Authorization": "Bearer SHOP_TOKEN"}, "/things"),
        ({"type": "oauth2", "flows": {"authorizationCode": {}}}, {"Authorization": "Bearer SHOP_TOKEN"}, "/things"),
        ({"type": "http", "scheme": "Basic"}, {"Authorization": BASIC}, "/things"),
        ({"type": "basic"}, {"Authorization": BASIC}, "/things"),
        (key("X-API-Key", "header"), {"X-API-Key": "SHOP_API_KEY"}, "/things"),
        (key("Authorization", "header"), {"Authorization": "SHOP_MAIN"}, "/things"),
        (key("sid", "cookie"), {"Cookie": "sid=SHOP_SID"}, "/things"),
        (key("key", "query"), {}, "/things?key=SHOP_KEY"),
    ],
)
def test_schemes_become_secrets(secured, scheme, headers, target):
    imported = secured(get(), main=scheme)
    assert (imported.arguments, imported.request().headers, imported.request().target) == ({}, headers, target)


@pytest.mark.parametrize(
    "flow", [{"flows": {"clientCredentials": {"tokenUrl": "/token"}}}, {"flow": "application", "tokenUrl": "/token"}]
)
async def test_client_credentials_fetch_a_token(secured, api, in_process, flow):
    api.on("/token", {"access_token": "fresh-token"})
    options = ("--base-url", f"{api.url}/v1", "--activate")
    imported = secured(get(), *options, security=[{"main": ["read"]}], main={"type": "oauth2", **flow})
    assert (await (await in_process(alone(imported.function))).call("get_things")).outcome == "ok"
    asking, call = api.requests
    assert asking.body == b"grant_type=client_credentials&scope=read"
    assert (call.path, call.headers["Authorization"]) == ("/v1/things", "Bearer fresh-token")


def test_one_alternative_is_used_with_all_of_its_schemes(secured):
    schemes = {"basic": {"type": "basic"}, "app": key("App", "header"), "user": BEARER, "admin": BEARER}
    paths = get(path="/open", security=[]) | get(path="/admin", security=[{}, {"admin": []}]) | get()
    imported = secured(paths, "--prefix", "acme", security=[{"basic": []}, {"app": [], "user": []}], **schemes)
    assert imported.request(name="get_things").headers == {"App": "ACME_APP", "Authorization": "Bearer ACME_USER_TOKEN"}
    assert imported.request(name="get_admin").headers == {"Authorization": "Bearer ACME_ADMIN_TOKEN"}
    assert imported.request(name="get_open").headers == {}


def test_a_scheme_that_cannot_be_sent_is_named(secured):
    assert "'main' is not supported" in secured(get(), main={"type": "mutualTLS"}).printed


def test_ordinary_parameters_that_are_the_credential_become_secrets(import_paths):
    parameters = [given("token", description="Authentication token"), given("X-Auth", "header"), given("page_token")]
    form = fields(api_key=STRING, client_id=STRING, client_secret=STRING, key=STRING)
    imported = import_paths(post(form, "application/x-www-form-urlencoded", parameters=parameters))
    assert list(imported.arguments) == ["page_token", "client_id", "key"]
    request = imported.request()
    assert (request.target, request.headers["X-Auth"]) == ("/things?token=SHOP_TOKEN", "SHOP_AUTH")
    assert request.body == b"api_key=SHOP_API_KEY&client_secret=SHOP_CLIENT_SECRET"


def test_beside_a_scheme_only_a_required_credential_is_sent(secured):
    parameters = given("token", "header", required=True), given("api_key"), given("Authorization", "header")
    imported = secured(get(*parameters), main=BEARER)
    assert imported.request().headers == {"token": "SHOP_TOKEN", "Authorization": "Bearer SHOP_TOKEN"}
    assert "'api_key' is left out" in imported.printed


def test_a_secret_that_is_already_set_is_pointed_out_beside_the_host(secured, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_SHOP_TOKEN", "in-use-elsewhere")
    printed = secured(get(), main=BEARER).printed
    assert "https://shop.example\n\nSecrets to set\n  TOOLRELAY_SECRET_SHOP_TOKEN (already set)" in printed


def test_a_document_without_schemes_says_so_and_takes_a_token_on_request(import_paths):
    info = {"title": "Shop's official API reference"}
    assert "add --bearer" in import_paths(get(security=[]), info=info).printed
    imported = import_paths(get(security=[]), "--bearer", "--overwrite", info=info)
    assert imported.request().headers == {"Authorization": "Bearer SHOP_TOKEN"}
    assert "add --bearer" not in imported.printed


def test_a_key_that_is_data_stays_an_argument(secured):
    public = given("key", description="A public key. See [this](/authentication) and https://x.example/oauth/keys")
    paths = post(fields(ApiKey=STRING), "application/x-www-form-urlencoded", parameters=[public])
    assert list(secured(paths, main={"type": "basic"}).arguments) == ["key", "ApiKey"]
