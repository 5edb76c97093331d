"""What all the requests of one call share."""

from collections.abc import Callable
from dataclasses import dataclass
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, TypeAlias

from structlog.typing import FilteringBoundLogger

from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.core.send_state import SendState
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.function import Function

if TYPE_CHECKING:
    from toolrelay.backends.http.auth.tokens import Tokens
    from toolrelay.backends.http.bodies import BodyReader
    from toolrelay.backends.http.target import HttpTarget

HttpFunction: TypeAlias = "Function[HttpTarget]"


@dataclass(slots=True)
class RequestContext:
    """The call that a request belongs to."""

    function: HttpFunction
    endpoint: Endpoint
    """The function's own, or its token endpoint."""
    redactor: CallRedactor
    send_state: SendState
    tokens: "Tokens"
    credentials: Any = None
    """What the function's auth flow rendered. With None, requests are not signed."""
    log: FilteringBoundLogger | None = None
    tls: SSLContext | bool = True
    """The context with the function's client certificate. True stands for the pool's own, which has none."""
    body_reader: "Callable[..., BodyReader] | None" = None
    """In place of `BodyReader`, for a caller that acts on a body while it arrives."""
    write_url: str | None = None
    """For the polls of a write that is a GET. Asking for this would make that write again."""

    def host_of(self, request: Request) -> str:
        """For a message. A host is lower-cased on its way, so redaction would miss a credential in it."""
        origin = self.endpoint.origin
        if any(self.function.parameters[each.name].is_credential for each in origin.placeholders):
            return origin.filled_with("…")
        return self.redactor.redact(request.origin.host_port_subcomponent or "")
