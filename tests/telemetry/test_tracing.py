import sys
from asyncio import create_subprocess_exec

from opentelemetry.sdk.trace import TracerProvider

from tests.support import function, parameter, plain_call
from tests.support.catalog import write_functions
from tests.support.processes import environment, toolrelay

AGENT = """
from toolrelay import SyncClient
from toolrelay.telemetry import tracing
tracing.export_if_asked()
with SyncClient(queue="{queue}") as relay:
    assert relay.call("f", {{"q": "private-words"}}, id="call_9").outcome == "http_error"
"""


def exported_spans(collector):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    batches = (ExportTraceServiceRequest.FromString(seen.body) for seen in collector.requests)
    scopes = (scope for batch in batches for resource in batch.resource_spans for scope in resource.scope_spans)
    return {span.name: span for scope in scopes for span in scope.spans}


async def test_one_trace_leads_from_the_client_to_the_api_and_holds_no_credential(
    api, other_api, broker, queue, start_worker, monkeypatch
):
    other_api.on("/v1/traces", 200)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", other_api.url)
    keys = function("f", api.on("/x", 404) + "?key={{key}}&q={{q}}", parameter("key", secret="KEY"), parameter("q"))
    worker = await start_worker(keys, SECRET_KEY="sk-0123456789")
    agent = await create_subprocess_exec(
        sys.executable, "-c", AGENT.format(queue=queue), env=environment(AMQP_URL=broker.url)
    )
    assert (await agent.wait(), await worker.stop()) == (0, 0)

    spans = exported_spans(other_api)
    chain = [spans[name] for name in (f"send {queue}", f"process {queue}", "execute_tool f", "GET")]
    assert [span.parent_span_id for span in chain[1:]] == [span.span_id for span in chain[:-1]]
    trace = chain[0].trace_id.hex()
    assert api.requests[0].headers["traceparent"].startswith(f"00-{trace}-{chain[-1].span_id.hex()}-")
    assert trace in worker.events("call.finished")[0]["traceparent"]
    tool = {each.key: each.value.string_value for each in chain[2].attributes}
    assert (
        tool.items() >= {"gen_ai.tool.name": "f", "gen_ai.tool.call.id": "call_9", "error.type": "http_error"}.items()
    )
    assert not any(text in seen.body for seen in other_api.requests for text in (b"0123456789", b"private-words"))


async def test_a_disabled_sdk_passes_the_traceparent_on_and_makes_none(api, agent, start_worker, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", api.url)
    monkeypatch.setenv("OTEL_SDK_DISABLED", "TRUE")
    worker = await start_worker(function("f", api.url + "/f"))
    await agent.ask(plain_call("f"))
    await agent.ask(plain_call("f"), headers={"traceparent": (given := f"00-{'1' * 32}-{'2' * 16}-01")})
    await worker.stop()
    assert [seen.headers.get("traceparent") for seen in api.requests] == [None, given]


async def test_a_programs_own_disabled_provider_makes_no_traceparent(api, in_process, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setattr("opentelemetry.trace.get_tracer_provider", TracerProvider)
    await (await in_process(function("f", api.url))).call()
    assert "traceparent" not in api.requests[0].headers


async def test_each_exporter_of_a_list_gets_the_spans(api, other_api, tmp_path, monkeypatch):
    other_api.on("/v1/traces", 200)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", other_api.url)
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "zipkin, OTLP,console")
    done = await toolrelay("call", "f", "{}", FUNCTIONS=write_functions(tmp_path, [function("f", api.url)]))
    assert "execute_tool f" in exported_spans(other_api)
    assert "execute_tool f" in done.err
    assert "execute_tool" not in done.out
    assert "names 'zipkin'" in done.err
