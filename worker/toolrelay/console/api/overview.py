"""The overview, which the page asks for each second."""

from collections import defaultdict
from typing import Any

from aiohttp import web

from toolrelay.admin.status import Status
from toolrelay.console.api.requests import answer
from toolrelay.console.queues import depth_of
from toolrelay.console.state import CONSOLE, Console
from toolrelay.core.settings import without_password
from toolrelay.core.text import escape_surrogates
from toolrelay.execution.reports import PROCESS, Report, merge_waiting

routes = web.RouteTableDef()


@routes.get("/api/overview")
async def overview(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    reports, status = console.activity.reports(), console.queues.latest() if console.queues else Status()
    return answer(
        {
            "mayEdit": console.may_edit,
            "catalog": escape_surrogates(str(console.settings.functions)) if console.local else None,
            "broker": _broker(console, status),
            "seconds": _seconds(console),
            "totals": console.activity.totals,
            "unlisted": console.activity.totals.total() - console.activity.lines_received,
            "workers": [_worker(report) for report in reports],
            "waiting": merge_waiting(row for report in reports for row in report.waiting),
            "breakers": _breakers(reports),
            "queued": depth_of(status, "calls"),
            "parked": status.parked,
            "dead": depth_of(status, "dead"),
        }
    )


def _broker(console: Console, status: Status) -> dict[str, Any] | None:
    if not console.fleet:
        return None
    url, error = without_password(console.settings.amqp_url), console.fleet.error or status.error
    return {"url": url, "queue": console.settings.queue, "error": error}


def _seconds(console: Console) -> list[dict[str, Any]]:
    return [
        {
            "time": second,
            "outcomes": counts.outcomes,
            "p50": counts.percentile_ms(50),
            "p99": counts.percentile_ms(99),
            "queued": console.queues and console.queues.backlog_at(second),
            "waiting": console.activity.waiting_at(second),
        }
        for second, counts in console.activity.seconds().items()
    ]


def _worker(report: Report) -> dict[str, Any]:
    return {
        "name": report.worker,
        "isThisProcess": report.process == PROCESS,
        "revision": report.revision,
        "functions": report.functions,
        "running": report.running,
        "concurrency": report.concurrency,
        "waiting": report.waiting_calls,
    }


def _breakers(reports: list[Report]) -> list[dict[str, Any]]:
    """Each worker has breakers of its own."""
    alike = defaultdict(list)
    for breaker in (breaker for report in reports for breaker in report.breakers):
        alike[breaker.function, breaker.tenant].append(breaker)
    return [
        {"function": function, "tenant": tenant, "isBlip": all(each.is_blip for each in breakers)}
        for (function, tenant), breakers in alike.items()
    ]
