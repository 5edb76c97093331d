import pytest

from tests.support import function, parameter
from tests.support.catalog import checked
from toolrelay.catalog.catalog import Catalog
from toolrelay.core import queries

OAUTH = {"type": "oauth2", "tokenUrl": "https://id.example/token"}


def check(*parameters, **keys):
    return checked(function("f", "https://api.example/{{id}}", parameter("id"), *parameters, **keys))


@pytest.mark.parametrize(
    ("place", "keys"),
    [
        ("response.select", {"response": {"select": "items[?id=='{{id}}']"}}),
        ("response.select", {"response": {"select": "items[?id == '{{typo}}']"}}),
        ("response.select", {"response": '{"select": "\\"{{ id }}\\".name"}'}),
        ("response.errorWhen", {"response": {"errorWhen": "contains(failed, '{{id}}')"}}),
        ("response.select", {"response": {"select": "contains(b, '{{y}}')"}}),
        ("response.errorWhen", {"response": {"errorWhen": "contains(b, 'a {{y}}')"}}),
        ("response.doubtWhen", {"response": {"doubtWhen": '"{{y}}"'}}),
        ("approval.when", {"approval": {"when": "starts_with(id, '{{y}}')"}}),
        ("pagination.items", {"pagination": {"type": "link", "items": '"{{y}}"'}}),
        ("approval.when", {"approval": {"when": "id != '{{owner}}'"}}),
        ("pagination.items", {"pagination": {"type": "link", "items": '"{{id}}"'}}),
        ("pagination.next", {"pagination": {"type": "url", "next": '"{{id}}"'}}),
        ("rateLimit.group", {"rateLimit": {"requests": 1, "group": "shop-{{tenant}}"}}),
        ("tags", {"tags": "a,{{id}}"}),
        ("fallback", {"fallback": {"ids": ["{{id}}"]}}),
        ("auth.params", {"auth": OAUTH | {"params": {"{{id}}": "x"}}}),
        ("allowHosts", {"allowHosts": ["{{id}}.example"]}),
        ("idempotencyHeader", {"idempotencyHeader": "{{id}}"}),
    ],
)
def test_a_placeholder_in_a_key_that_takes_none_is_an_error(place, keys):
    [error] = check(**keys).errors
    assert error.startswith(f"'{place}")


@pytest.mark.parametrize("key", ["context", "env"])
def test_so_is_one_in_a_parameters_source(key):
    [error] = check(parameter("user", **{key: "{{id}}"})).errors
    assert error.startswith(f"parameter 'user': '{key}'")


def test_prose_values_and_queries_may_hold_braces():
    entry = check(
        parameter("text", description="As {{id}}", default="Hi {{name}}", enum=["Hi {{name}}"]),
        parameter("more", schema={"pattern": r"\{\{id}}", "examples": ["{{id}}"]}),
        description="Fills {{id}}",
        response={"select": r"{a: {b: c}, greeting: 'Hi \{{name}}'}", "errorWhen": r"contains(text, '\{{id}}')"},
        fallback={"template": "Hi {{name}}"},
        auth=OAUTH | {"scopes": "read:{{id}}", "params": {"audience": "{{id}}"}},
        **{"x-note": "{{id}}"},
    )
    assert entry.errors == []


@pytest.mark.parametrize("query", [r"'\{{y}}'", r'`"\{{y}}"`', r'"\{{y}}"'])
def test_escaped_braces_in_a_query_are_plain_braces(query):
    assert check(response={"select": query}).errors == []
    assert queries.search(query, {"{{y}}": "{{y}}"}) == "{{y}}"


def test_a_default_that_names_a_parameter_is_a_warning():
    entry = check(parameter("copy", default="{{id}}"))
    assert entry.is_active
    assert "parameter 'copy' has {{id}} in its default, where it stays as is." in Catalog([]).warnings(entry, ())
