"""What all the requests of one call share."""

from collections.abc import Callable
from dataclasses import dataclass

from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.core.send_state import SendState
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.function import Function
from toolrelay.results.response import Response

Observer = Callable[[Request | Response], None]


@dataclass(slots=True)
class RequestContext:
    function: Function
    endpoint: Endpoint
    """The function's own, or its token endpoint."""
    redactor: CallRedactor
    send_state: SendState
    observe: Observer | None = None

    def host_of(self, request: Request) -> str:
        """For a message. A host is lower-cased on its way, so redaction would miss a credential in it."""
        origin = self.endpoint.origin
        if any(self.function.parameters[each.name].is_credential for each in origin.placeholders):
            return origin.filled_with("…")
        return self.redactor.in_api_text(request.origin.host_port_subcomponent or "")
