"""One module a scenario. To add one, write its `run(harness, calls, rounds)` and name it here."""

from collections.abc import Callable, Coroutine

from bench.harness import Harness
from bench.scenarios import (
    backlog,
    cancelling,
    client,
    formats,
    https,
    hung_api,
    in_flight,
    large_catalog,
    large_response,
    many_bodies,
    mcp,
    memory,
    metrics,
    openapi_import,
    results,
    scaling,
    sizes,
    soak,
    startup,
    tenants,
    turns,
    unread_log,
)

SCENARIOS: dict[str, Callable[[Harness, int, int], Coroutine[None, None, None]]] = {
    "backlog": backlog.run,
    "results": results.run,
    "turns": turns.run,
    "in-flight": in_flight.run,
    "sizes": sizes.run,
    "large-response": large_response.run,
    "many-bodies": many_bodies.run,
    "memory": memory.run,
    "unread-log": unread_log.run,
    "https": https.run,
    "startup": startup.run,
    "scaling": scaling.run,
    "metrics": metrics.run,
    "hung-api": hung_api.run,
    "cancelling": cancelling.run,
    "large-catalog": large_catalog.run,
    "tenants": tenants.run,
    "formats": formats.run,
    "client": client.run,
    "importing": openapi_import.run,
    "mcp": mcp.run,
    "soak": soak.run,
}
OPT_IN_SCENARIOS = ("soak",)
