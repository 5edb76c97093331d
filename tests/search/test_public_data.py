"""Search on public catalogs."""

import asyncio
import json
from random import Random

import pytest
from typer.testing import CliRunner

from bench.search_sets import as_function, berkeley, metatool, requests
from tests.support.api import respond
from tests.support.model import Say
from toolrelay import Client
from toolrelay.cli import app

PDF = b"%PDF-1.7\n\xfb\xff a quote"
OVERRIDES = {
    "stripe": {"*": {"response": {"keep": True}}},
    # Slack's document calls this upload a form of texts.
    "slack": {
        "files_upload": {
            "headers": {"Content-Type": "multipart/form-data"},
            "parameters": [{"name": "file", "file": True}],
        }
    },
}


@pytest.mark.slow
@pytest.mark.parametrize(("read_set", "recall"), [(metatool, 0.66), (berkeley, 0.9), (requests, 0.72)])
async def test_the_right_tool_is_among_the_first_five(corpus, tmp_path, in_process, log, read_set, recall):
    _, tools, queries = requests(corpus, tmp_path) if read_set is requests else read_set(corpus)
    relay, sample = await in_process(*map(as_function, tools)), Random(1).sample(queries, min(1000, len(queries)))
    found = 0
    for query, right in sample:
        found += any(tool["name"] in right for tool in (await relay.call("find_tools", {"query": query})).json["tools"])
    assert found >= recall * len(sample)


@pytest.mark.slow
async def test_with_all_of_stripe_and_slack_a_model_finds_calls_pages_and_attaches(
    corpus, api, model, tmp_path, monkeypatch
):
    from anthropic import AsyncAnthropic

    for name, overrides in OVERRIDES.items():
        document, out = next((corpus / "openapi" / name).glob("*.json")), tmp_path / "functions" / name
        command = ["import", "openapi", str(document), "--out", str(out), "--base-url", api.url, "--activate"]
        await asyncio.to_thread(CliRunner().invoke, app, command, catch_exceptions=False)
        with (out / f"_{name}.yaml").open("a") as definition:
            definition.write(f"overrides: {json.dumps(overrides)}\n")
        monkeypatch.setenv(f"TOOLRELAY_SECRET_{name.upper()}_TOKEN", f"a-key-for-{name}")
    monkeypatch.setenv("TOOLRELAY_SECRET_SLACK_CLIENT_SECRET", "a-secret-for-slack")
    quotes = [{"id": f"qt_{number}", "description": "Tea and more tea. " * 20} for number in range(400)]
    api.on("/v1/quotes", {"object": "list", "data": quotes})
    api.on("/v1/quotes/qt_399/pdf", respond(body=PDF, content_type="application/pdf"))

    def script():
        """Each step is chosen by the results that the model was sent."""

        def find(query, name):
            found = yield "find_tools", {"query": query}
            assert name in [tool["name"] for tool in found["tools"]]

        def call(name, **arguments):
            return "call_tool", {"name": name, "arguments": json.dumps(arguments)}

        yield from find("list the quotes", "GetQuotes")
        part, read = (yield call("GetQuotes")), []
        while part.get("truncated"):
            read += part["data"]["data"]
            part = yield "read_result", {"id": part["resultId"], "offset": part["nextOffset"]}
        assert read
        assert read + part["data"] == quotes
        yield from find("download the PDF of a quote", "GetQuotesQuotePdf")
        file = yield call("GetQuotesQuotePdf", quote=part["data"][-1]["id"])
        yield from find("upload a file to Slack", "files_upload")
        assert (yield call("files_upload", channels="C1", file=f"result:{file['resultId']}")) == {"ok": True}
        yield None

    steps, messages = script(), [{"role": "user", "content": [{"type": "text", "text": "Post my oldest quote."}]}]
    model.will(Say(calls=[next(steps)]))
    async with AsyncAnthropic() as sdk, Client.embedded(tmp_path / "functions", reload=False) as relay:
        assert len((await relay.definitions("plain")).tools) == 417 + 174 + 1  # With read_result.
        tools = await relay.tools("anthropic", strict=True, search=True)
        while True:
            message = await sdk.messages.create(model="scripted", max_tokens=4096, messages=messages, tools=tools)
            if not (results := await relay.run(message)):
                break
            messages += [{"role": "assistant", "content": message.content}, *results]
            step = steps.send(json.loads(text_in(results[0]["content"][0]["content"])))
            model.will(Say(calls=[step]) if step else "Done.")
    assert [(tool["name"], tool["strict"]) for tool in tools] == [
        ("find_tools", True),
        ("call_tool", True),
        ("read_result", True),
    ]
    assert max(len(json.dumps(request["tools"])) for request in model.requests) < 4000
    assert api.paths() == ["/v1/quotes", "/v1/quotes/qt_399/pdf", "/files.upload"]
    assert PDF in api.requests[-1].body


def text_in(content):
    return content if isinstance(content, str) else next(block["text"] for block in content if block["type"] == "text")
