"""The interface between a client and whatever runs its calls."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from toolrelay.client.results import Reply
from toolrelay.core.calls import Envelope
from toolrelay.core.connections import ConnectionRequest
from toolrelay.formats import Turn
from toolrelay.formats.listing import Listing, ListingRequest


class ClientRoute(Protocol):
    """The way that a client's messages take: through workers, or in process."""

    def opened(self) -> AbstractAsyncContextManager[None]:
        """Raises `ToolrelayError`."""

    async def answer(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        """`turn` is `body`, read. Ends soon after the deadline at the latest. `CallFailed` holds for every call."""

    async def cancel(self, message_id: str, envelope: Envelope) -> None:
        """Cancels the messages sent so far with this id and the envelope's actor. Raises `ToolrelayError`."""

    async def list_tools(self, request: ListingRequest, known_revision: str | None, envelope: Envelope) -> Listing:
        """Raises `ToolrelayError`."""

    async def change_connection(self, request: ConnectionRequest, body: bytes, envelope: Envelope) -> dict[str, str]:
        """Raises `ToolrelayError`."""
