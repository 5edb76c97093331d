import asyncio

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.support import function, plain_call, until
from tests.support.api import held_until
from tests.support.processes import toolrelay
from tests.support.relay import open_relay
from toolrelay.local.process import free_port


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


async def samples(port):
    families = text_string_to_metric_families((await get(port, "/metrics"))[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_metrics_count_calls_under_bounded_labels(api, agent, start_worker):
    port, release = free_port(), asyncio.Event()
    await start_worker(
        function("flaky", api.on("/flaky", 503, 200)),
        function("down", api.on("/down", 502), retries=0, circuitBreaker={"failures": 1}),
        function("slow", api.on("/slow", held_until(release))),
        function("off", api.url, isActive=False),
        HTTP_PORT=port,
    )
    await agent.ask([plain_call(name) for name in ("flaky", "down", "off", "madeUp1", "madeUp2")])
    await agent.publish(plain_call("slow"))
    await until(lambda: "/slow" in api.paths())
    found = await samples(port)
    expected = {
        ("toolrelay_calls_total", "flaky", "ok"): 1,
        ("toolrelay_calls_total", "off", "function_inactive"): 1,
        ("toolrelay_calls_total", "(unknown)", "unknown_function"): 2,
        ("toolrelay_call_duration_seconds_count", "down"): 1,
        ("toolrelay_retries_total", "flaky"): 1,
        ("toolrelay_open_breakers", "down"): 1,
        ("toolrelay_calls_in_flight",): 1,
        ("toolrelay_inactive_functions",): 1,
        ("toolrelay_consuming",): 1,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert "madeUp" not in repr(found)


async def test_a_lost_broker_fails_readiness_alone(broker, start_worker, tmp_path):
    port = free_port()

    async def probes():
        return [(await get(port, path))[0] for path in ("/healthz", "/readyz")]

    async with open_relay(broker.url) as relay:
        worker = await start_worker(AMQP_URL=relay.url, HTTP_PORT=port)
        assert await probes() == [200, 200]
    await worker.logged("broker.lost")
    assert await probes() == [200, 503]
    second = await toolrelay("run", tmp_path, "--http-port", port, AMQP_URL=relay.url)
    assert second.code == 1 and "--http-port" in second.err
