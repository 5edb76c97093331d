"""An HTTP response, as the pipeline takes it."""

from dataclasses import dataclass
from typing import Any

from multidict import CIMultiDict, MultiMapping

from toolrelay.core.send_state import SendState

MAX_RESPONSE_BYTES = 16 * 2**20


@dataclass(slots=True)
class Response:
    """An HTTP response whose body has been read in full."""

    status: int
    headers: MultiMapping[str]
    body: bytes
    """Already decompressed."""
    redirected_to: str | None = None
    """The URL that answered, if it is not the one that was asked."""
    send_state: SendState | None = None
    """Of the call that holds room for the body."""

    def discard_body(self) -> None:
        """Frees the body and its room now: a pause before a retry, or a traceback, may keep the response for long."""
        self.body = b""
        if self.send_state and self.send_state.lease:
            self.send_state.lease.settle(0)

    def __reduce__(self) -> tuple[Any, ...]:
        """The parser's read-only view of the headers cannot be pickled."""
        return type(self), (self.status, CIMultiDict(self.headers), self.body, self.redirected_to)


class UnfinishedStream(Response):
    """A stream of events or lines, as far as it had come when the call's time ran out."""

    __slots__ = ()


def header_text(value: str) -> str:
    """aiohttp keeps a header's stray bytes as lone surrogates, which JSON cannot hold."""
    return value.encode(errors="replace").decode()
