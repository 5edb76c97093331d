"""A shop's functions, `toolrelay mcp` serving them, and clients for it."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.support import function, parameter
from tests.support.api import respond
from tests.support.docs import blocks
from tests.support.processes import environment

PNG = b"\x89PNG\r\n\x1a\n\xfb\xff\xfe pixels"
PDF = b"%PDF-1.7\n\xfb\xff pages"
ERAS = ("legacy", "2026-07-28")
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
YES = {"action": "accept", "content": {"approve": True}}


def functions(api):
    number, price = parameter("id", "integer", required=True), parameter("price", "number", minimum=0.01)
    refund = [parameter("order", "integer", required=True), parameter("currency", default="EUR"), parameter("note")]
    body = {each["name"]: "{{" + each["name"] + "}}" for each in refund}
    tenant = parameter("tenant", context="tenant", sensitive=False)
    return [
        function("getProduct", api.url + "/products/{{id}}", number, description="Read a product"),
        function("add", api.url + "/add", number, price, method="POST", body={"id": "{{id}}", "price": "{{price}}"}),
        function("replace", api.url + "/replace", method="PUT"),
        function("refund", api.url + "/refund", *refund, method="POST", body=body, approval=True),
        function("slow", api.url + "/slow", method="POST"),
        function("mine", api.url + "/mine?tenant={{tenant}}", tenant),
        function("missing", api.on("/missing", respond(404, b'{"left": 0}'))),
        function("optional", api.url + "/missing", onError="Ignore", fallback={"left": "none"}),
        function("picture", api.on("/picture", respond(body=PNG, content_type="image/png"))),
        function("manual", api.on("/manual", respond(body=PDF, content_type="application/pdf"))),
        function("switchedOff", api.url + "/off", isActive=False),
        function("_internal", api.url + "/internal"),
    ]


def command(*arguments):
    return [sys.executable, "-m", "toolrelay", "mcp", *map(str, arguments)]


def example(language):
    return blocks("docs/mcp.md", language)[0].rstrip()


@dataclass
class HttpServer:
    process: subprocess.Popen
    log: Path

    def events(self, name):
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]
        return [line for line in lines if line["event"] == name]

    @property
    def url(self):
        return self.events("mcp.ready")[0]["url"]


@contextmanager
def http_server(log, *arguments, **variables):
    """Not ready until it has logged so."""
    started = command("--http", 0, *arguments)
    with log.open("w") as errors, subprocess.Popen(started, env=environment(**variables), stderr=errors) as process:
        try:
            yield (server := HttpServer(process, log))
        finally:
            process.kill()
    assert server.events("library.error") == []


class User:
    """Answers every form alike, and keeps the questions."""

    def __init__(self, answer=YES):
        self.answer, self.questions = answer, []

    async def __call__(self, _context, params):
        from mcp.types import ElicitResult

        self.questions.append(params.message)
        return ElicitResult(**self.answer)


@asynccontextmanager
async def connect(server, era, **keys):
    """The official client. `changes` holds the notices of a changed list."""
    from mcp import Client, types

    changes = []

    async def notice(message):
        if isinstance(message, types.ToolListChangedNotification):
            changes.append(message)

    async with Client(server, mode="auto" if era != "legacy" else era, message_handler=notice, **keys) as client:
        assert (client.protocol_version == "2026-07-28") == (era != "legacy")
        client.changes = changes
        yield client


def error_of(result):
    assert result.is_error
    return json.loads(result.content[0].text)["error"]


def call_message(name, arguments="{}", id=1, **params):
    """A stateless request as text, so that the arguments are exactly as given."""
    params = {"name": name, "arguments": "ARGUMENTS", "_meta": STATELESS, **params}
    message = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    return json.dumps(message).replace('"ARGUMENTS"', arguments)


async def post(url, name, arguments="{}", headers=None, **params):
    """The JSON-RPC result, or the HTTP status of a refusal."""
    usual = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }
    body = call_message(name, arguments, **params)
    async with aiohttp.request("POST", url, data=body, headers=usual | (headers or {})) as response:
        return (await response.json())["result"] if response.ok else response.status


def code_of(result):
    return json.loads(result["content"][0]["text"])["error"]["code"] if result["isError"] else "ok"
