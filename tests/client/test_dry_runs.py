"""A dry run shows the request, sends nothing, and needs no secret."""

from decimal import Decimal

import pytest

from tests.support import function, parameter
from tests.support.catalog import write_functions
from tests.support.processes import toolrelay
from toolrelay import Client, SyncClient, ToolrelayError

URL = "https://api.example/v1"
KEY = parameter("key", secret="KEY")
BEARER = {"headers": {"Authorization": "Bearer {{key}}"}}
USES_OF_A_SECRET = {
    "header": function("f", URL, KEY, **BEARER),
    "query": function("f", URL + "?k={{key}}", KEY),
    "host": function("f", "https://{{key}}.api.example/v1", KEY),
    "path": function("f", URL + "/{{key}}", KEY),
    "object": function("f", URL, parameter("key", "object", secret="KEY"), method="POST", body={"k": "{{key}}"}),
    "hmac": function(
        "f",
        URL,
        KEY,
        auth={
            "type": "hmac",
            "key": "{{key}}",
            "message": "{{request.body}}",
            "headers": {"X-Signature": "{{request.signature}}"},
        },
        **BEARER,
    ),
    "number": function("f", URL + "?k={{key}}", parameter("key", "integer", secret="KEY")),
    "pattern": function("f", URL, KEY | {"schema": {"pattern": "^sk_"}}, **BEARER),
    "picked": function("f", URL, parameter("key", secret="KEY_{{tenant}}"), **BEARER),
    "basic": function("f", URL, KEY, auth={"type": "basic", "username": "u", "password": "{{key}}"}),
    "jwt": function("f", URL, KEY, auth={"type": "jwt", "key": "{{key}}", "claims": {"iss": "a"}, "lifetime": 60}),
}


@pytest.mark.parametrize("keys", USES_OF_A_SECRET.values(), ids=USES_OF_A_SECRET)
async def test_an_unset_secret_is_shown_as_a_set_one_is(tmp_path, keys):
    async with Client.embedded(write_functions(tmp_path, [keys | {"approval": True}])) as relay:
        shown = str(await relay.dry_run("f", actor={"tenant": "acme"}))
        assert "[redacted]" in shown and "unset" not in shown
        assert (await relay.call("f", actor={"tenant": "acme"})).outcome in ("function_inactive", "auth_failed")


async def test_the_command_and_the_blocking_client_agree(api, tmp_path):
    keys = function("f", api.url, KEY, parameter("n", "number"), method="POST", body={"n": "{{n}}"}, **BEARER)
    folder = write_functions(tmp_path, [keys])
    printed = await toolrelay("call", "f", '{"n": 9.9}', "--dry-run", "--functions", folder)
    with SyncClient.embedded(folder) as relay:
        assert relay.dry_run("f", {"n": 9.9}) == printed.json
        assert relay.dry_run("f", '{"n": 0.12345678901234567890}')["body"] == {"n": Decimal("0.12345678901234567890")}
        assert relay.dry_run("call_tool", {"name": "f", "arguments": {"n": 9.9}}) == printed.json
        for name, arguments, cause in (("f", {"n": "x"}, "'n'"), ("g", {}, "no function"), ("f", {1j: 2}, "The call")):
            with pytest.raises(ToolrelayError, match=cause):
                relay.dry_run(name, arguments)
    assert printed.json["body"] == {"n": 9.9} and api.requests == []


async def test_a_client_of_workers_has_no_dry_run(broker, queue):
    async with Client(broker.url, queue=queue) as relay:
        with pytest.raises(ToolrelayError, match="embedded"):
            await relay.dry_run("f")
