"""Approval through MCP elicitation. No request can carry the executor's digest, and a yes is used once."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolrelay.client.results import Result
from toolrelay.core import exactjson
from toolrelay.core.calls import bare_name
from toolrelay.core.outcomes import CHECK_FIRST, DECLINED, CallFailed, Outcome
from toolrelay.mcp.calls import CallRunner, CallTask, ToolCall
from toolrelay.mcp.elicitation import FORM, format_question, is_dismissed, is_yes, supports_forms
from toolrelay.mcp.shutdown import Shutdown
from toolrelay.mcp.tools import ToolList

APPROVAL_TIMEOUT = 600
MAX_TICKETS = 1000

_KEY = "approval"
_CANNOT_ASK = "it needs the user's approval, and this MCP client cannot ask for it: it has no form elicitation."
_NOT_LISTED = "it needs the user's approval, and no tool is listed under that name. List the tools again."
_NO_ANSWER = "it needs the user's approval, and no answer came."
_ANOTHER_CALL = "it is not the call that the user was asked about."
_CHANGED = "the function changed while the user was being asked. Make the call again."
_FORGOTTEN = "This server does not know the approval that came with it, and sent nothing now."


@dataclass
class _Ticket:
    """A question that awaits its answer. It holds hashes, since arguments may be large."""

    digest: str
    call: str
    function: str
    listed_schema: str
    expires: float
    running: CallTask | None = None
    is_declined: bool = False


class Approvals:
    """The approvals that a server has asked for. Each method raises `CallFailed` for a call that may not be sent."""

    def __init__(self, calls: CallRunner, tools: ToolList, shutdown: Shutdown) -> None:
        self._calls = calls
        self._tools = tools
        self._shutdown = shutdown
        self._tickets: dict[str, _Ticket] = {}

    async def ask(
        self, context: ServerRequestContext, call: ToolCall, held: Result
    ) -> CallTask | types.InputRequiredResult:
        """In a session it waits for the answer. A stateless client is handed the question, and comes back."""
        if not supports_forms(context.session.client_capabilities):
            raise _refusal(_CANNOT_ASK)
        shown = held.unwrapped()
        name = bare_name(shown.name)
        if (schema := await self._tools.schema_to_show(name)) is None:
            raise _refusal(_NOT_LISTED)
        question = format_question(ToolCall(name, shown.arguments), schema)
        expires = time.monotonic() + APPROVAL_TIMEOUT
        ticket = _Ticket(held.approval or "", _hash(call), name, self._listed_schema(name), expires)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return self._redeem(ticket, call, await self._elicit(context, question))
        if len(self._tickets) >= MAX_TICKETS:
            del self._tickets[next(iter(self._tickets))]
        state = secrets.token_urlsafe(32)
        self._tickets[state] = ticket
        request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=FORM))
        return types.InputRequiredResult(input_requests={_KEY: request}, request_state=state)

    def resume(self, call: ToolCall, state: str, answers: types.InputResponses | None) -> CallTask:
        """A request that is sent again joins the call that it started the first time."""
        if (ticket := self._tickets.get(state)) is None:
            # It may be a replay from before a restart, so asking again could send the call twice.
            raise CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} {_FORGOTTEN}")
        if ticket.call != _hash(call):
            raise _refusal(_ANOTHER_CALL)
        return ticket.running or self._redeem(ticket, call, (answers or {}).get(_KEY))

    async def _elicit(self, context: ServerRequestContext, question: str) -> types.ElicitResult | None:
        with self._shutdown.cancel_scope(APPROVAL_TIMEOUT), suppress(MCPError, ValidationError):
            return await context.session.elicit_form(question, FORM, related_request_id=context.request_id)
        return None

    def _redeem(self, ticket: _Ticket, call: ToolCall, answer: object) -> CallTask:
        """Never awaits, so two requests cannot both find the ticket unspent."""
        if answer is None or is_dismissed(answer) or time.monotonic() > ticket.expires:
            raise _refusal(_NO_ANSWER)
        if ticket.is_declined or not is_yes(answer):
            ticket.is_declined = True
            raise CallFailed(DECLINED.outcome, DECLINED.message)
        if ticket.listed_schema != self._listed_schema(ticket.function):
            raise _refusal(_CHANGED)
        ticket.running = self._calls.start(call, ticket.digest)
        return ticket.running

    def _listed_schema(self, name: str) -> str:
        """For a function that is not listed, it is the executor that notices a change: the digest no longer fits."""
        return exactjson.digest(self._tools.input_schema(name))


def _hash(call: ToolCall) -> str:
    return exactjson.digest(list(call))


def _refusal(cause: str) -> CallFailed:
    return CallFailed(Outcome.APPROVAL_REQUIRED, f"This call was not sent: {cause}")
