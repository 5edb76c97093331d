"""Trying a function: its form, its request, and the call."""

from typing import Any

import msgspec
from aiohttp import web

from toolrelay.client.approval_text import show_arguments
from toolrelay.client.options import Options, make_envelope
from toolrelay.console.api.requests import answer, change, read_body
from toolrelay.console.forms import form_for
from toolrelay.console.state import CONSOLE, Local
from toolrelay.core import exactjson
from toolrelay.core.calls import MAX_TURN_SECONDS, Call
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.dry_runs import dry_run
from toolrelay.functions.arguments import read_arguments
from toolrelay.functions.function import Function

routes = web.RouteTableDef()

_APPROVER = "console"


class Trial(msgspec.Struct):
    """A call from the form. Its JSON stays text, in which a browser rounds no number."""

    name: str
    arguments: str = "{}"
    context: str = ""
    actor: dict[str, str] = {}
    revision: str | None = None
    """Of the function whose request was shown."""
    approved: str | None = None
    declined: str | None = None

    def options(self) -> Options:
        context = exactjson.value_or_text(self.context.strip() or "{}")
        if not isinstance(context, dict):
            raise ToolrelayError('The context should be a JSON object, such as {"account": "a1"}.')
        answers: Options = {"approved": self.approved, "declined": self.declined, "approver": _APPROVER}
        return {"context": context, "actor": self.actor, "timeout": MAX_TURN_SECONDS, **answers}


@routes.get("/api/form")
async def show_form(request: web.Request) -> web.Response:
    local = request.app[CONSOLE].require_local()
    form = form_for(_valid_function(local, request.query.get("name", "")))
    return answer(await request.app[CONSOLE].redacted(form))


@routes.post("/api/dry-run")
async def show_request(request: web.Request) -> web.Response:
    local, trial = request.app[CONSOLE].require_local(), await read_body(request, Trial)
    envelope = make_envelope(trial.options(), local.executor.settings.queue, None)
    try:
        shown = dry_run(local.executor, Call(None, trial.name, trial.arguments), envelope, even_if_off=True)
    except CallFailed as refusal:
        raise ToolrelayError(refusal.message) from None
    return answer({"text": _indented(shown), "revision": _valid_function(local, trial.name).revision})


@routes.post("/api/call")
async def make_call(request: web.Request) -> web.Response:
    local, trial = request.app[CONSOLE].require_local(), await read_body(request, Trial)
    with change(request, "call", trial.name):
        function = _valid_function(local, trial.name)
        if trial.revision not in (None, function.revision):
            raise ToolrelayError("Nothing was sent: the function has changed since its request was shown. Look again.")
        result = await local.client.call(trial.name, trial.arguments, **trial.options())
    shown = {"outcome": result.outcome, "text": _indented(exactjson.value_or_text(result.content))}
    if result.approval:
        arguments = show_arguments(read_arguments(trial.arguments), function.schema)
        shown |= {"approval": result.approval, "arguments": await request.app[CONSOLE].redacted(arguments)}
    return answer(shown)


def _valid_function(local: Local, name: str) -> Function:
    entry = local.executor.catalog.current.by_name.get(name)
    if not entry or entry.errors or not entry.function:
        raise ToolrelayError("This function is gone, or has errors.")
    return entry.function


def _indented(value: Any) -> str:
    return value if isinstance(value, str) else exactjson.dumps(value, indent=2).decode()
