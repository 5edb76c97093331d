"""What all the requests of one call share."""

from collections.abc import Callable
from dataclasses import dataclass

from toolrelay.credentials.guard import Guard
from toolrelay.functions.endpoint import Endpoint
from toolrelay.functions.function import Function
from toolrelay.request.request import Request
from toolrelay.results.response import Response
from toolrelay.upstream.progress import Progress

Observer = Callable[[Request | Response], None]


@dataclass(slots=True)
class Errand:
    function: Function
    endpoint: Endpoint
    """The function's own, or its token endpoint."""
    guard: Guard
    progress: Progress
    observe: Observer | None = None

    def host_of(self, request: Request) -> str:
        """For a message. A host is lower-cased on its way, so redaction would miss a credential in it."""
        origin = self.endpoint.origin
        if any(self.function.parameters[each.name].is_credential for each in origin.placeholders):
            return origin.filled_with("…")
        return self.guard.in_api_text(request.origin.host_port_subcomponent or "")
