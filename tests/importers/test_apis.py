"""Importing into an API, and importing again."""

import json

import pytest

from tests.support.catalog import InProcess
from tests.support.documents import get, given
from toolrelay.catalog.catalog import load_catalog
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor

USER_FLOW = {"authorizationUrl": "https://id.example/ask", "tokenUrl": "/token", "scopes": {"read": ""}}
SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "client": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
    "user": {"type": "oauth2", "flows": {"authorizationCode": USER_FLOW}},
    "aws": {"type": "apiKey", "in": "header", "name": "Authorization", "x-amazon-apigateway-authtype": "awsSigv4"},
}


def secured(scheme="token", **keys):
    return {"components": {"securitySchemes": {**SCHEMES}}, "security": [{scheme: []}], **keys}


def reads(*names, **keys):
    return {f"/{name}": {"get": {"operationId": name, "tags": ["shop"], **keys}} for name in names}


def section(imported, heading):
    return [line.strip() for line in imported.printed.partition(f"\n{heading}")[2].split("\n\n")[0].splitlines()[1:]]


def active(imported):
    return set(load_catalog(imported.out).active)


def test_the_host_and_the_key_are_said_once_and_clash_with_no_argument(import_paths, monkeypatch):
    paths = get(given("token", "path"), given("host"), path="/cards/{token}") | reads("a")
    imported = import_paths(paths, **secured(servers=[{"url": "https://shop.example/v1"}]))
    files = "".join(path.read_text() for path in imported.out.glob("*.json"))
    assert imported.api_file.name == "_shop.yaml" and "shop.example" not in files and "SHOP_TOKEN" not in files
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_URL", "https://staging.example")
    request = imported.request({"token": "t", "host": "h"}, "get_cards_by_token")
    assert f"{request.origin}{request.target}" == "https://staging.example/v1/cards/t?host=h"
    assert request.headers == {"Authorization": "Bearer SHOP_TOKEN"}


@pytest.mark.parametrize("main", ["token", "basic", "query", "client", "aws"])
def test_an_operation_with_other_or_no_security_gets_only_its_own(import_paths, main):
    others = {name: reads(name, security=[{name: []}]) for name in SCHEMES}
    paths = reads("a", "b") | reads("open", security=[]) | {k: v for each in others.values() for k, v in each.items()}
    functions = import_paths(paths, **secured(main)).functions
    secrets = {name: {each.secret for each in functions[name].spec.parameters} - {None} for name in functions}
    assert all(each.api for each in functions.values())
    assert (secrets["open"], secrets["a"]) == (set(), secrets[main])
    assert secrets["basic"] == {"SHOP_USERNAME", "SHOP_PASSWORD"} and secrets["query"] == {"SHOP_KEY"}
    kinds = {name: functions[name].source.get("auth", {}).get("type") for name in (*SCHEMES, "open")}
    assert kinds == dict.fromkeys(kinds) | {"basic": "basic", "client": "oauth2", "aws": "sigv4"}
    assert functions["client"].source["auth"]["tokenUrl"] == "{{SHOP_URL}}/token"


@pytest.mark.parametrize("flow", [SCHEMES["user"], {"type": "oauth2", "flow": "accessCode", **USER_FLOW}])
def test_a_flow_in_which_users_sign_in_offers_a_connection(import_paths, flow):
    imported = import_paths(reads("a"), securityDefinitions={"user": flow}, swagger="2.0")
    assert "its comments show a `connection`" in imported.printed
    offer = imported.api_file.read_text().partition("# auth:")[2].partition("# Add these")[0]
    assert all(each in offer for each in ("type: connection", "https://id.example/ask", "shop.example/token", "read"))


def test_a_connection_is_written_on_request_and_outlasts_the_next_import(import_paths):
    paths = reads("a", "b") | reads("open", security=[]) | reads("keyed", security=[{"query": []}])
    for options in (["--connection"], ["--overwrite"]):
        imported = import_paths(paths, *options, **secured("user"))
        secrets = {name: set(each.secret_names) for name, each in imported.functions.items()}
        client = {"SHOP_CLIENT_ID", "SHOP_CLIENT_SECRET"}
        assert secrets == {"a": client, "b": client, "open": set(), "keyed": {"SHOP_KEY"}}
        assert imported.functions["a"].source["auth"]["tokenUrl"] == "{{SHOP_URL}}/token"
    with pytest.raises(ToolrelayError, match="authorization-code flow"):
        import_paths(paths, "--connection", **secured())


UPLOAD = reads("upload", servers=[{"url": "https://files.example"}])


def staged(host="shop"):
    return [{"url": f"https://{{stage}}.{host}.example", "variables": {"stage": {"default": "live"}}}]


def test_an_operation_on_another_host_obeys_the_apis_file(import_paths):
    imported = import_paths(UPLOAD | reads("a", "b"), **secured())
    imported.override({"tag:shop": {"isActive": True, "approval": True}})
    assert "upload" in active(imported) and imported.functions["upload"].spec.approval
    assert imported.url(name="upload") == "https://files.example/upload"
    assert imported.request(name="upload").headers == {"Authorization": "Bearer SHOP_TOKEN"}
    assert "upload: it has a host of its own" in imported.printed and "never used" not in imported.printed


@pytest.mark.parametrize("staging", ["https://staging.example", "https://shop.example:8443", "https://shop.example.io"])
def test_staging_takes_an_operation_on_another_host_along(import_paths, staging):
    file = import_paths(UPLOAD | reads("a", "b")).api_file
    file.write_text(file.read_text().replace("https://shop.example", staging))
    assert import_paths(UPLOAD | reads("a", "b"), "--overwrite").url(name="upload") == f"{staging}/upload"


@pytest.mark.parametrize(
    ("other", "live", "test"),
    [(UPLOAD, "files", "test.shop"), (reads("upload", servers=staged("files")), "live.files", "test.files")],
)
def test_a_server_variable_never_leaves_an_operation_in_production(import_paths, monkeypatch, other, live, test):
    imported = import_paths(other | reads("a", "b"), servers=staged())
    assert imported.url(name="upload") == f"https://{live}.example/upload"
    monkeypatch.setenv("TOOLRELAY_VAR_SHOP_STAGE", "test")
    assert imported.url(name="upload") == f"https://{test}.example/upload"


def test_an_operation_follows_its_source_to_another_host_and_back(import_paths):
    for upload, host in [(reads("upload"), "shop"), (UPLOAD, "files"), (reads("upload"), "shop")]:
        imported = import_paths(upload | reads("a", "b"), "--overwrite")
        assert imported.url(name="upload") == f"https://{host}.example/upload"


@pytest.mark.parametrize(("host", "cause"), [("files.example", "should lead from"), ("{{to}}", "only an 'env'")])
def test_a_host_map_holds_only_the_operators_urls(import_paths, host, cause):
    imported = import_paths(get(given("to"), operationId="a"))
    imported.override({"a": {"hostMap": {"https://shop.example": host}}})
    assert cause in " ".join(load_catalog(imported.out).entries[0].errors)


def test_a_second_import_lists_what_changed_and_no_override_brings_back_what_is_gone(import_paths):
    first = import_paths(reads("same", "edited", "gone", "off"), **secured())
    first.override({"tag:shop": {"isActive": True}})
    off = first.out / "off.json"
    off.write_text(json.dumps(json.loads(off.read_text()) | {"disabled": True}))
    typed = first.api_file.read_text()
    paths = reads("same", "new") | reads("edited", "off", parameters=[given("q")])
    again = import_paths(paths, "--overwrite", **secured())
    assert (section(again, "Added"), section(again, "Removed")) == (["new"], ["gone"])
    assert section(again, "Changed")[0] == "edited: changed 'endpoint', added parameter 'q'."
    assert (active(again), again.api_file.read_text()) == ({"same", "edited", "new"}, typed)
    assert "Removed" not in import_paths(paths, **secured()).printed
    assert "gone" in active(import_paths(paths | reads("gone"), "--overwrite", **secured()))


def test_an_approval_whose_function_is_gone_is_pointed_out(import_paths):
    import_paths(reads("a", "b")).override({"b": {"approval": True}})
    assert "the override 'b' matches no function" in import_paths(reads("a", "renamed")).printed


def test_only_what_the_source_dropped_is_switched_off(import_paths, run_import):
    first = import_paths(reads("a") | reads("b", tags=["other"]), "--activate")
    (first.out / "mine.yaml").write_text("{name: mine, api: shop, isActive: true, method: GET, endpoint: /mine}")
    (first.out / "copy.json").write_text((first.out / "a.json").read_text().replace('"name": "a"', '"name": "copy"'))
    run_import("curl", "curl https://shop.example/c", "--activate")
    import_paths(reads("a") | reads("b", tags=["other"]), "--tag", "shop")
    keys = {"info": {"title": "Shop billing"}, "servers": [{"url": "https://billing.example"}]}
    other = import_paths(reads("d"), "--activate", "--prefix", "shop", **keys)
    assert active(other) == {"a", "b", "mine", "copy", "get_c", "d"}
    assert (other.url(name="a"), other.url(name="d")) == ("https://shop.example/a", "https://billing.example/d")


def test_a_new_title_and_host_leave_the_api_as_it_is(import_paths):
    import_paths(reads("a", "b"), "--activate")
    again = import_paths(reads("a"), info={"title": "Store"}, servers=[{"url": "https://store.example"}])
    assert (again.api_file.name, active(again), again.url(name="a")) == ("_shop.yaml", {"a"}, "https://shop.example/a")
    assert "the source's host is now https://store.example" in again.printed


def test_another_service_with_an_operation_of_the_same_name_is_another_api(import_paths, run_import, tmp_path):
    import_paths(reads("health", "a"), "--activate")
    billing = {"openapi": "3.0.3", "info": {"title": "Billing"}, "servers": [{"url": "https://billing.example"}]}
    (tmp_path / "billing.json").write_text(json.dumps(billing | {"paths": reads("health", "b")}))
    other = run_import("openapi", tmp_path / "billing.json", "--activate")
    assert (active(other), other.url(name="b")) == ({"health", "a", "b"}, "https://billing.example/b")


def test_an_example_is_not_blamed_for_what_an_override_hides(import_paths):
    paths = get(given("a", example="x"), given("b", example="y"))
    import_paths(paths).override({"*": {"hide": ["a"], "set": {"b": "z"}}})
    assert "example fails" not in import_paths(paths).printed


def test_a_client_certificate_that_was_added_to_a_function_outlasts_the_next_import(import_paths):
    file = import_paths(reads("a")).out / "a.json"
    secrets = [{"name": name, "type": "string", "secret": name.upper()} for name in ("cert", "key")]
    added = {"tls": {"cert": "{{cert}}", "key": "{{key}}"}, "parameters": secrets}
    file.write_text(json.dumps(json.loads(file.read_text()) | added))
    again = import_paths(reads("a", summary="New"), "--overwrite").function
    assert (again.spec.description, again.parameters["cert"].secret) == ("New", "CERT")


def test_a_sign_in_that_was_edited_in_the_api_holds_and_follows_each_operations_security(import_paths):
    first = import_paths(reads("a", "opened") | reads("closed", security=[]), **secured())
    first.edit_api("Bearer {{", "Token {{")
    again = import_paths(reads("a", "closed") | reads("opened", security=[]), "--overwrite", **secured())
    sent = {name: again.request(name=name).headers.get("Authorization") for name in again.functions}
    assert sent == {"a": "Token SHOP_TOKEN", "closed": "Token SHOP_TOKEN", "opened": None}


def test_an_api_that_a_person_wrote_is_joined(import_paths, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "mine.yaml").write_text("{api: shop, baseUrl: 'https://mine.example/v1'}")
    assert import_paths(get(path="/v1/a")).url() == "https://mine.example/v1/a"


@pytest.mark.parametrize(("old", "new"), [("api: shop", "api: [shop"), ("api: shop", "api: shop\ntimeout: soon")])
def test_an_api_with_errors_stops_the_import(import_paths, old, new):
    first = import_paths(reads("a"))
    first.edit_api(old, new)
    with pytest.raises(ToolrelayError, match=r"_shop\.yaml"):
        import_paths(reads("a", "b"), "--overwrite")
    assert new in first.api_file.read_text()


def test_a_folder_of_the_first_release_joins_the_api_and_loses_nothing(import_paths, tmp_path):
    def write(name, **keys):
        usual = {"name": name, "description": f"GET /{name}", "isActive": True, "method": "GET"}
        usual |= {"endpoint": f"https://shop.example/{name}", "headers": {"Authorization": "Bearer {{token}}"}}
        (out / f"{name}.json").write_text(json.dumps(usual | {"parameters": [token], "tags": ["shop"]} | keys))

    (out := tmp_path / "out").mkdir()
    token = {"name": "token", "type": "string", "description": "The access token", "secret": "SHOP_TOKEN"}
    write("plain", approval=True)
    write("gone")
    write("user", parameters=[{"name": "token", "type": "string", "context": "userToken"}])
    write("renamed", parameters=[token | {"secret": "MY_KEY"}])
    write("staged", endpoint="https://staging.example/staged")
    write("mine", parameters=[token | {"description": "Mine"}])
    write("copy", endpoint="https://shop.example/plain")
    write("other", tags=["billing"])
    for _ in range(2):
        again = import_paths(reads("plain", "user", "renamed", "staged"), "--overwrite", **secured())
        functions = again.functions
        assert active(again) == functions.keys() - {"gone"}
        assert {name for name in functions if functions[name].api} == {"plain", "user", "renamed"}
        assert functions["user"].parameters["token"].context == "userToken" and not functions["user"].secret_names
        sent = [again.request(name=name).headers["Authorization"] for name in ("plain", "renamed")]
        assert (sent, bool(functions["plain"].spec.approval)) == (["Bearer SHOP_TOKEN", "Bearer MY_KEY"], True)
        assert again.url(name="staged") == "https://staging.example/staged"
        assert "mine: this source does not have it" in again.printed
    assert "Changed" not in again.printed


@pytest.mark.parametrize(
    ("name", "path", "is_named"),
    [
        ("auth_revoke", "/auth.revoke", True),
        ("logoutUser", "/user/logout", True),
        (None, "/orders/{id}/cancel", True),
        ("getUpload", "/upload", False),
        ("listDeletedFiles", "/files/deleted", False),
        (None, "/updates", False),
    ],
)
def test_a_get_that_changes_something_is_named_and_is_a_write(import_paths, name, path, is_named):
    imported = import_paths(get(path=path, operationId=name))
    assert ("says that it changes something" in imported.printed) == imported.function.is_write == is_named


def test_a_get_that_its_user_calls_a_read_stays_one(import_paths):
    paths = get(path="/auth.revoke", operationId="revoke")
    file = import_paths(paths).out / "revoke.json"
    file.write_text(file.read_text().replace('"readOnly": false', '"readOnly": true'))
    again = import_paths(paths, "--overwrite")
    assert not again.function.is_write and "changes something" not in again.printed


@pytest.mark.slow
async def test_stripe_is_curated_in_one_file_and_stays_so_when_its_document_changes(corpus, run_import, tmp_path, api):
    source = corpus / "openapi" / "stripe" / "spec3.json"
    first = run_import("openapi", source)
    assert "Imported 417 of 417" in first.printed
    first.edit_api("https://api.stripe.com", api.url)
    first.override({"tag:refunds": {"isActive": True}, "PostRefunds": {"approval": True}})
    typed = first.api_file.read_text()

    document = exactjson.loads(source.read_bytes())
    paths = document["paths"]
    del paths["/v1/refunds/{refund}"]["post"]
    paths["/v1/refunds"]["get"]["parameters"].append(given("status"))
    paths["/v1/refunds/search"] = {"get": {"operationId": "GetRefundsSearch"}}
    (changed := tmp_path / "newer.json").write_bytes(exactjson.dumps(document))
    again = run_import("openapi", changed, "--overwrite")
    assert (section(again, "Added"), section(again, "Removed")) == (["GetRefundsSearch"], ["PostRefundsRefund"])
    assert section(again, "Changed") == ["GetRefunds: changed 'endpoint', added parameter 'status'."]
    assert again.api_file.read_text() == typed

    async with open_executor(load_settings(functions=again.out)) as executor:
        relay, names = InProcess(executor), set(executor.catalog.current.active)
        assert names - {"PostRefundsRefundCancel"} == {
            "GetRefunds",
            "GetRefundsRefund",
            "GetRefundsSearch",
            "PostRefunds",
        }
        assert (await relay.call("PostRefunds", {"charge": "ch_1"})).outcome == "approval_required"
        assert (await relay.call("GetRefunds", {"status": "failed"})).outcome == "ok"
    (seen,) = api.requests
    assert (seen.target, seen.headers["Authorization"]) == ("/v1/refunds?status=failed", "Bearer STRIPE_TOKEN")
