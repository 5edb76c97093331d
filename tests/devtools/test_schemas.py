import asyncio
import json
import re

import jsonschema_rs
import pytest
from referencing import Registry
from referencing.jsonschema import DRAFT7

from devtools.schemas import published_files
from tests.support import function, plain_call
from tests.support.api import respond
from tests.support.processes import toolrelay
from tests.support.published import ROOT, SCHEMAS, published, schema_for, validator
from tests.support.relay import open_relay
from tests.support.samples import CALLS, RESPONSES, TURNS
from toolrelay.formats import InvalidMessage, read_turn
from toolrelay.local.process import free_port

ASYNCAPI = published("asyncapi.json")
MESSAGES = ASYNCAPI["components"]["messages"]
LOG_LINES = {
    event: line
    for line in published("log.schema.json")["definitions"].values()
    if (own := line.get("properties", {}).get("event"))
    for event in own.get("enum") or [own["const"]]
}


def test_the_published_files_are_not_stale():
    on_disk = {path.name: path.read_bytes() for path in SCHEMAS.glob("*.json")}
    is_fresh = on_disk == published_files()
    assert is_fresh, "Run: python -m devtools.schemas schemas"


@pytest.mark.parametrize("path", sorted(SCHEMAS.glob("*.schema.json")), ids=lambda path: path.name)
def test_each_is_a_sound_schema(path):
    jsonschema_rs.meta.validate(published(path.name))


def test_every_reference_of_the_asyncapi_document_leads_somewhere():
    files = [(path.name, DRAFT7.create_resource(published(path.name))) for path in SCHEMAS.glob("*.json")]
    resolver = Registry().with_resources(files).resolver("asyncapi.json")
    references = re.findall(r'"\$ref": "(.*?)"', json.dumps(ASYNCAPI))
    assert "./call.schema.json" in references
    assert all(resolver.lookup(reference).contents for reference in references)


def test_every_event_that_a_worker_can_log_is_in_the_schema():
    package = ROOT / "worker/toolrelay"
    paths = [path for path in package.rglob("*.py") if path.parent != package / "operations/schemas"]
    source = "".join(path.read_text() for path in paths)
    logged = set(re.findall(r'\.(?:info|warning|error)\(\s*"([a-z]+\.[a-z_]+)"', source))
    assert {event for event in logged if not event.startswith("mcp.")} - LOG_LINES.keys() == set()
    assert [event for event in LOG_LINES if f'"{event}"' not in source] == []


def bodies(names):
    for format, call in CALLS.items():
        calls = [call(f"call_{name}", name, {}) for name in names]
        yield from (*calls, calls, turn := TURNS[format](calls), TURNS[format]([]))
        if format in RESPONSES:
            yield RESPONSES[format](turn, False)
    yield {"message": {"role": "assistant", "tool_calls": [{"function": {"name": names[0], "arguments": {}}}]}}
    yield {"role": "model", "parts": [{"text": None, "function_call": {"id": None, "name": names[0], "args": None}}]}
    yield {"tool_call_id": 7, "tool_name": names[0], "args": "{}"}


def failures_in(value):
    """Wherever a format keeps them."""
    if isinstance(value, str) and value.startswith('{"error"'):
        yield json.loads(value)
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from failures_in(member)


async def test_what_a_real_worker_takes_sends_and_logs_is_valid(start_worker, broker, agent, api):
    png = respond(body=b"\x89PNG\r\n\x1a\n" + bytes(64), content_type="image/png")
    functions = [
        function("read", api.url, logLevel="Detailed"),
        function("picture", api.on("/picture", png)),
        function("refused", api.on("/refused", respond(404, b"x" * 999)), response={"maxBytes": 256}),
        function("guarded", api.url, approval=True),
        function("down", f"http://127.0.0.1:{free_port()}", retries=0, circuitBreaker={"failures": 1}),
    ]
    sent = list(bodies([*(each["name"] for each in functions), "madeUp"]))
    headers = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "context": {"user": 7}, "deadline": 2**42, "only": "*"}
    async with open_relay(broker.url) as relay:
        worker = await start_worker(*functions, {"name": "faulty"}, AMQP_URL=relay.url)
        await asyncio.gather(*(agent.publish(body, headers=headers) for body in [*sent, b"not JSON"]))
        replies = [await agent.take() for _ in range(len(sent) + 1)]
        tools = await agent.ask(listing := {"format": "openai", "strict": True}, type="list_tools")
        relay.cut()
        await worker.logged("worker.ready", 2)
        await worker.stop()

    assert [body for body in sent if not schema_for("call").is_valid(body)] == []
    assert [reply.body for reply in replies if not schema_for("reply").is_valid(reply.body)] == []
    assert [reply.outcome for reply in replies].count("invalid_message") == 1
    failures = list(failures_in([reply.body for reply in replies]))
    assert {key for failure in failures for key in failure["error"]} >= {"status", "body", "truncated", "approval"}
    assert all(map(schema_for("failure").is_valid, failures))
    validator(MESSAGES["call"]["headers"]).validate(headers)
    validator(MESSAGES["listTools"]["payload"]).validate(listing)
    validator(MESSAGES["tools"]["payload"]).validate(tools.body)
    assert all(validator(MESSAGES["reply"]["headers"]).is_valid(each.message.headers) for each in (*replies, tools))

    assert len({line["event"] for line in worker.lines}) >= 11
    for line in worker.lines:
        schema_for("log").validate(line)
        assert line.keys() <= LOG_LINES[line["event"]]["properties"].keys()
    finished = worker.events("call.finished")
    report = await toolrelay("report", "--json", stdin="\n".join(map(json.dumps, worker.lines)))
    assert (report.json["calls"], report.json["skipped"]["unreadable"]) == (len(finished), 0)
    for wrong in ({"outcome": "fine"}, {"duration_ms": "1"}, {"event": "call.ended"}, {"timestamp": "today"}):
        assert not schema_for("log").is_valid(finished[0] | wrong)


@pytest.mark.parametrize(
    "body",
    [
        "text",
        {},
        {"id": "1", "arguments": {}},
        {"name": 7},
        {"id": "1", "function": {"arguments": "{}"}},
        {"type": "function_call", "name": "f", "arguments": "{}"},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "tool_calls": [{"id": "1"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1"}]},
        {"role": "model", "parts": [{"functionCall": {"args": {}}}]},
        {"choices": []},
    ],
)
def test_what_a_worker_cannot_read_is_no_valid_call(body):
    with pytest.raises(InvalidMessage):
        read_turn(json.dumps(body).encode())
    assert not schema_for("call").is_valid(body)


def test_a_call_is_no_valid_reply():
    assert not schema_for("reply").is_valid(plain_call("f"))
    assert not schema_for("reply").is_valid({"role": "tool", "tool_call_id": "1", "content": {"not": "text"}})
