"""The command: what it refuses to start with, and standard input and output as raw lines."""

import asyncio
import json
import signal
import socket
import sys

import pytest
from typer.testing import CliRunner

from tests.support import until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.mcp_server import STATELESS, call_message, code_of, example, functions
from tests.support.processes import launch, toolrelay
from toolrelay.cli import app
from toolrelay.core.errors import ToolrelayError
from toolrelay.mcp.address import ListenAddress, read_address


@pytest.fixture
def folder(api, tmp_path):
    return write_functions(tmp_path / "functions", functions(api))


def line(method, id=None, **params):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id}))


@pytest.mark.parametrize(
    ("text", "host"),
    [("8000", "127.0.0.1"), (" LocalHost:8000", "127.0.0.1"), ("127.0.0.2:8000", "127.0.0.2"), ("[::1]:8000", "::1")],
)
def test_loopback_needs_no_token(text, host):
    assert read_address(text) == ListenAddress(host, 8000)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.7", "0", "mcp.example", "127.0.0.1.example"])
def test_any_other_address_needs_a_token(host):
    for no_token in ("", " \n"):
        with pytest.raises(ToolrelayError, match="Set TOOLRELAY_MCP_TOKEN"):
            read_address(f"{host}:8000", no_token)
    address = read_address(f"{host}:8000", "secret\n")
    assert (address.host_in_url, address.token, "secret" in repr(address)) == (host, "secret", False)


@pytest.mark.parametrize("text", ["", "localhost", ":8000", "65536", "-1", "::1:8000", "http://localhost:8000", "８０"])
def test_an_unreadable_address_is_shown_the_form(text):
    with pytest.raises(ToolrelayError, match=r"takes \[HOST:\]PORT"):
        read_address(text)


def test_a_token_that_no_header_could_carry_is_refused():
    with pytest.raises(ToolrelayError, match="printable ASCII"):
        read_address("8000", "two wörds")


def test_beyond_loopback_any_host_is_taken_but_no_further_origin():
    from toolrelay.mcp.http import security_for

    near, far = (security_for(read_address(text, "secret")) for text in ("8000", "192.0.2.7:8000"))
    assert (near.validate_host, far.validate_host, far.validate_origin) == (True, False, True)
    assert set(far.allowed_origins) == set(near.allowed_origins)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    error = CliRunner().invoke(app, ["mcp"]).exception
    assert (type(error), "pip install 'toolrelay[mcp]'" in str(error)) == (ToolrelayError, True)


async def test_a_busy_port_is_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = await toolrelay("mcp", "--functions", folder, "--http", port)
    message = f"Cannot listen on 127.0.0.1:{port}: Address already in use. Give --http another address or port.\n"
    assert (ended.code, ended.out, ended.err) == (1, "", message)


async def test_input_that_ends_before_any_request_stops_it(folder):
    ended = await toolrelay("mcp", "--functions", folder)
    assert (ended.code, ended.out) == (0, "")


@pytest.mark.slow
async def test_every_request_before_the_end_of_input_is_answered_and_only_protocol_is_printed(api, folder):
    hello = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "a script", "version": "1"}}
    exact = '{"id":18446744073709551617,"price":1.00000000000000000001}'
    lines = [
        "\ufeff" + line("initialize", "hello", capabilities={"elicitation": {}}, **hello),
        line("notifications/initialized"),
        "",
        "not JSON",
        line("tools/call", "surrogate", name="refund", arguments={"note": "\ud800"}),
        line("tools/call", "large", name="refund", arguments={"note": "x" * 2**22}),
        line("tools/call", "too long", name="refund", arguments={"note": "x" * 2**24}),
        line("tools/call", "exact", name="add", arguments="EXACT").replace('"EXACT"', exact),
        line("tools/call", "unapproved", name="refund", arguments={"order": 1}),
        *(line("tools/call", number, name="getProduct", arguments={"id": number}) for number in range(50)),
    ]
    *arguments, _path = json.loads(example("json"))["mcpServers"]["store"]["args"]
    ended = await toolrelay(*arguments, folder, "--log-level", "Detailed", stdin="\r\n".join(lines), fresh=True)
    printed = [json.loads(each) for each in ended.out.splitlines()]
    assert (ended.code, {message["jsonrpc"] for message in printed}) == (0, {"2.0"})
    answers = {message["id"]: message for message in printed if "method" not in message}
    assert [message["error"]["code"] for message in printed if message.get("id", 0) is None] == [-32700, -32600]
    assert answers["surrogate"]["error"]["code"] == -32700
    codes = [code_of(answers[id]["result"]) for id in ("large", "unapproved", "exact", *range(50))]
    assert codes == ["invalid_message", "approval_required", *["ok"] * 51]
    assert [seen.body.decode() for seen in api.requests if seen.method == "POST"] == [exact]
    assert '"call.finished"' in ended.err
    assert "library.error" not in ended.err


async def test_with_spans_on_a_call_joins_the_clients_trace(api, other_api, folder, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", other_api.url)
    parents = {1: f"00-{'ab' * 16}-{'cd' * 8}-01", 2: "broken", 3: 7}
    lines = [
        call_message("getProduct", f'{{"id": {id}}}', id, _meta=STATELESS | {"traceparent": parent})
        for id, parent in parents.items()
    ]
    await toolrelay("mcp", "--functions", folder, stdin="\n".join(lines))
    joined = {seen.path: "ab" * 16 in seen.headers["traceparent"] for seen in api.requests}
    assert joined == {"/products/1": True, "/products/2": False, "/products/3": False}


async def test_sigterm_finishes_writes_whether_awaited_or_cancelled(api, folder):
    api.on("/slow", held_until(awaited := asyncio.Event()))
    api.on("/add", held_until(cancelled := asyncio.Event()))
    server = await launch("mcp", "--functions", folder)

    async def exchange(*lines):
        server.stdin.write("".join(f"{each}\n" for each in lines).encode())
        return json.loads(await server.stdout.readline())

    await exchange(call_message("slow", id=1), call_message("add", '{"id": 1}', id=2), call_message("replace", id=3))
    await until(lambda: len(api.requests) == 3)
    await exchange(line("notifications/cancelled", requestId=2), call_message("replace", id=4))
    server.send_signal(signal.SIGTERM)
    awaited.set()
    answer = await exchange()
    assert (answer["id"], code_of(answer["result"])) == (1, "ok")
    cancelled.set()
    assert (await server.wait(), await server.stdout.read()) == (0, b"")
    last = json.loads((await server.stderr.read()).splitlines()[-1])
    assert (last["event"], last["function"], last["outcome"]) == ("mcp.call_abandoned", "add", "ok")
    assert sorted(api.paths()) == ["/add", "/replace", "/replace", "/slow"]
