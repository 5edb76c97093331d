"""The bound on the bytes of responses held in memory."""

import asyncio
import heapq
import itertools

SMALL = 2**17
"""Up to this many bytes need no room: a connection's own buffers hold as much."""
MEDIUM = 2**20
"""Up to this many may come from the spare room, which larger bodies cannot reserve."""

_COPIES = 3
"""Of a whole body as it is parsed, and of a reply as it is published."""
_TURNS_BETWEEN_STARTS = 4
"""A turn reads up to 256 KiB of a body."""


class ResponseBudget:
    """The room for responses. A quarter is spare, and the rest is reserved in turn.

    A body reserves all that it can need at once, so half-read bodies do not wait for each other. Where all who hold
    room wait for more, as lists do between their pages, the first one gets it anyway.
    """

    def __init__(self, size: int) -> None:
        self.spare = size // 4
        self.free = size - self.spare
        self.parsing = asyncio.Lock()
        """Taken to read a body on the event loop."""
        self._starting = asyncio.Lock()
        self._running = 0
        """Those who hold reserved room and do not wait, and so will give it back."""
        self._waiters: list[tuple[tuple[float, ...], int, int, Lease, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    def hold_reply(self, size: int) -> "Lease":
        """Counts a reply until the lease is released. It is in memory already, so it never waits."""
        lease = Lease(self)
        self.set_reserved(lease, size * _COPIES)
        return lease

    async def reserve(self, lease: "Lease", size: int, rank: tuple[float, ...]) -> None:
        """Waits until the lease has `size` bytes. The lowest rank goes first."""
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (rank, next(self._arrivals), size, lease, granted))
        self._update(lease, lease.reserved, is_waiting=True)
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            self.set_reserved(lease, lease.reserved)
            raise

    async def stagger(self) -> None:
        """Lets bodies start a few turns of the event loop apart.

        Dozens may get room at once. Read side by side, they make each turn long, and a small call needs several turns.
        """
        async with self._starting:
            for _ in range(_TURNS_BETWEEN_STARTS):
                await asyncio.sleep(0)

    def set_reserved(self, lease: "Lease", size: int) -> None:
        self._update(lease, size, is_waiting=False)
        self._grant()

    def _update(self, lease: "Lease", size: int, *, is_waiting: bool) -> None:
        is_running = size > 0 and not is_waiting
        self.free -= size - lease.reserved
        self._running += is_running - lease.is_running
        lease.reserved, lease.is_running = size, is_running

    def _grant(self) -> None:
        while self._waiters:
            *_, size, lease, granted = self._waiters[0]
            if not granted.cancelled():
                if self._running and size - lease.reserved > self.free:
                    return
                self._update(lease, size, is_waiting=False)
                granted.set_result(None)
            heapq.heappop(self._waiters)


class Lease:
    """One call's room in the budget: for the body that it reads, and for what it keeps of earlier pages."""

    __slots__ = ("_spare", "budget", "is_running", "kept", "reserved")

    def __init__(self, budget: ResponseBudget) -> None:
        self.budget = budget
        self.reserved = self.kept = self._spare = 0
        self.is_running = False

    def try_fit(self, body_size: int) -> bool:
        """Whether there is room for such a body without waiting. If so, it is taken."""
        size = self.kept + body_size
        if size <= SMALL or size <= self.reserved or size <= self._spare:
            return True
        if self.reserved or size > MEDIUM or size - self._spare > self.budget.spare:
            return False
        self._set_spare(size)
        return True

    async def reserve(self, body_size: int, *, is_write: bool, deadline: float) -> None:
        """Waits for room. A write goes before the reads, since it would be in doubt if its connection broke."""
        size = self.kept + body_size
        await self.budget.reserve(self, size, (not self.reserved, not is_write, size > MEDIUM, deadline))
        self._set_spare(0)

    def settle(self, body_size: int) -> None:
        """Holds what the call now has, and gives back the rest."""
        size = self.kept + body_size
        if self.reserved:
            self.budget.set_reserved(self, size * _COPIES if size > SMALL else 0)
        elif self._spare or size > SMALL:
            self._set_spare(size if size > SMALL else 0)

    def release(self) -> None:
        self.kept = 0
        if self.reserved or self._spare:
            self.settle(0)

    def _set_spare(self, size: int) -> None:
        self.budget.spare -= size - self._spare
        self._spare = size
