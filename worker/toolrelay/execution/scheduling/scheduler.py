"""The scheduler: which of the waiting calls starts next, which cannot start in time, and which to park."""

import bisect
import heapq
import itertools
import math
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.execution.scheduling.gates import Gate
from toolrelay.execution.scheduling.shares import ShareKeys, Shares, Slot

EXPIRED = "The message's deadline left no time for this call, so it was not sent."

_MAX_WAITING_AT_GATES = 10_000
_MAX_REMEMBERED_KEYS = 10_000
# With a lane for each of thousands of tenants, a look at all of them after every call would take quadratic time.
_MAX_LANES_A_LOOK = 64
_BY_AGE = attrgetter("since")


class Flow(NamedTuple):
    """Messages that wait for the same thing, so that none holds up another in one queue."""

    api: Hashable
    owner: Hashable
    kind: Hashable = None
    """Whatever else makes one of an owner's messages wait longer than another."""


@dataclass(slots=True, eq=False)
class Ticket:
    """A wish to start."""

    lane: Hashable
    """Tickets of one lane need the same things, and start oldest first."""
    keys: ShareKeys
    gates: Callable[[], Sequence[Gate]]
    """Asked each time, since a breaker or a throttle may appear while it waits."""
    shares: Shares | None
    """Where it needs a slot, if anywhere."""
    since: float
    deadline: float
    """For its start."""
    flow: Flow | None = None
    """Whom it would be parked with. None once anything of its message has started."""
    was_parked: bool = False
    later: frozenset[ShareKeys] = frozenset()
    """The other calls of its turn."""
    behind: Sized = ()
    """The calls of its turn that wait behind it, with no ticket."""
    slot: Slot | None = None
    entered: Sequence[Gate] = ()
    refusal: CallFailed | None = None

    @property
    def is_parkable(self) -> bool:
        return self.flow is not None


@dataclass(slots=True, eq=False)
class _Lane:
    tickets: list[Ticket] = field(default_factory=list)
    blocker: Gate | None = None
    """The gate at which its first ticket stands. None if that waits for a slot."""
    closed_until: float = -math.inf
    """No ticket is left whose deadline is before this."""

    @property
    def calls(self) -> int:
        return sum(1 + len(ticket.behind) for ticket in self.tickets)


class Scheduler:
    """Lines of tickets. Tenants take turns, then APIs, then functions. If slots are short, the least busy is first."""

    def __init__(self) -> None:
        self.waiting = 0
        self.unseen_lanes = 0
        """Those that `advance` has not looked at since the last change."""
        self._wake_at = math.inf
        self._lanes: OrderedDict[Hashable, _Lane] = OrderedDict()
        self._parked: Counter[Hashable] = Counter()
        """By flow and by share key. An estimate, since other workers take from the same queues."""
        self._last_served: dict[Hashable, int] = {}
        self._clock = itertools.count(1)
        self._is_short_of_slots = False

    @property
    def waiting_calls(self) -> int:
        """`waiting` counts only those with a ticket."""
        return sum(lane.calls for lane in list(self._lanes.values()))

    @property
    def waiting_at_gates(self) -> int:
        return sum(len(lane.tickets) for lane in self._lanes.values() if lane.blocker)

    def lines(self) -> list[tuple[Ticket, int, Gate | None]]:
        """Each lane's first ticket, its length, and the gate that it stands at, if it does not wait for a slot."""
        return [(lane.tickets[0], lane.calls, lane.blocker) for lane in self._lanes.values()]

    def has_rivals(self, shares: Shares, keys: ShareKeys) -> bool:
        """Whether another tenant, API or function may be waiting for one of these slots."""
        if len(self._lanes) > _MAX_LANES_A_LOOK:
            return True
        return any(lane.tickets[0].shares is shares and lane.tickets[0].keys != keys for lane in self._lanes.values())

    def try_start(self, ticket: Ticket, gates: Sequence[Gate], now: float) -> bool:
        """Passes its gates and takes its slot, if all are free."""
        for gate in gates:
            if gate.opens_at(now) > now:
                return False
        if ticket.shares:
            ticket.slot = ticket.shares.take(ticket.keys, ticket.later)
            if ticket.slot is None:
                return False
        for gate in gates:
            gate.enter(now)
        ticket.entered = gates
        return True

    def submit(self, ticket: Ticket, now: float) -> bool:
        """False, with the ticket's `refusal` set, if its turn cannot come before its deadline."""
        lane = self._lanes.get(ticket.lane) or _Lane()
        ahead = len(lane.tickets)
        if ahead and ticket.since < lane.tickets[-1].since:
            ahead = bisect.bisect(lane.tickets, ticket.since, key=_BY_AGE)
        position = ahead + self.parked_ahead(ticket)
        if refusal := self.hopeless(ticket, position, now):
            ticket.refusal = refusal
            return False
        if lane.blocker and len(lane.tickets) >= _MAX_WAITING_AT_GATES:
            ticket.refusal = lane.blocker.refusal(lane.blocker.earliest(now, position) - now)
            return False
        lane.tickets.insert(ahead, ticket)
        self._lanes[ticket.lane] = lane
        self.waiting += 1
        return True

    def hopeless(self, ticket: Ticket, position: int, now: float) -> CallFailed | None:
        """The refusal, if behind so many others its turn cannot come before its deadline."""
        for gate in ticket.gates():
            if (earliest := gate.earliest(now, position)) > max(ticket.deadline, now):
                return gate.refusal(earliest - now)
        return None

    def remove(self, ticket: Ticket) -> None:
        tickets = self._lanes[ticket.lane].tickets
        start = 0 if tickets[0] is ticket else bisect.bisect_left(tickets, ticket.since, key=_BY_AGE)
        del tickets[tickets.index(ticket, start)]
        self.waiting -= 1
        if not tickets:
            del self._lanes[ticket.lane]

    def refuse(self, ticket: Ticket, now: float) -> None:
        """Takes it out of its line, with the reason why it is still there."""
        lane = self._lanes[ticket.lane]
        if gate := lane.blocker:
            ticket.refusal = gate.refusal(gate.earliest(now, len(lane.tickets)) - now)
        else:
            ticket.refusal = CallFailed(Outcome.EXPIRED, EXPIRED)
        self.remove(ticket)

    def advance(self, now: float, *, has_changed: bool = True) -> tuple[list[Ticket], float]:
        """The tickets that have started or been refused, and when to look again unless something ends before.

        While there are `unseen_lanes`, it has to be called again soon.
        """
        if has_changed:
            self.unseen_lanes, self._wake_at = len(self._lanes), math.inf
        settled: list[Ticket] = []
        is_short_of_slots = False
        turns = [(self._priority(lane), number, lane) for number, lane in enumerate(self._next_lanes())]
        heapq.heapify(turns)
        while turns:
            priority, number, lane = heapq.heappop(turns)
            if (current := self._priority(lane)) > priority:  # A neighbour of the same tenant or API has started.
                heapq.heappush(turns, (current, number, lane))
            elif self._settle_first(lane, now, settled):
                if lane.tickets:
                    heapq.heappush(turns, (self._priority(lane), number, lane))
            elif lane.blocker:
                self._refuse_hopeless(lane, lane.blocker, now, settled)
                self._wake_at = min(self._wake_at, lane.blocker.opens_at(now))
            else:
                is_short_of_slots = True
        self._is_short_of_slots = is_short_of_slots
        if len(self._last_served) > _MAX_REMEMBERED_KEYS:
            self._last_served.clear()
        return settled, self._wake_at

    def choose_to_evict(self, count: int, *, only_at_gates: bool = False) -> list[Ticket]:
        """The newest parkable tickets of whoever has the longest backlog."""
        lanes = (lane for lane in self._lanes.values() if lane.blocker or not only_at_gates)
        candidates = [ticket for lane in lanes for ticket in lane.tickets if ticket.is_parkable]
        waiting = Counter(key for ticket in candidates for key in ticket.keys)

        def rank(ticket: Ticket) -> tuple[float, ...]:
            return *(waiting[key] + self._parked[key] for key in ticket.keys), ticket.since

        return heapq.nlargest(count, candidates, key=rank)

    def surplus(self, keep_of_each: int) -> list[Ticket]:
        blocked = (lane.tickets for lane in self._lanes.values() if lane.blocker)
        return [ticket for tickets in blocked for ticket in tickets[keep_of_each:] if ticket.is_parkable]

    def parked_ahead(self, ticket: Ticket) -> int:
        return self._parked[ticket.flow] if ticket.flow and not ticket.was_parked else 0

    def count_parked(self, ticket: Ticket, change: int) -> None:
        for key in (ticket.flow, *ticket.keys):
            if (count := self._parked[key] + change) > 0:
                self._parked[key] = count
            else:
                del self._parked[key]

    def limit_parked(self, total: int, by_flow: Mapping[Flow, int]) -> None:
        """Corrects the estimate by what the queues really hold. Too high a count would refuse calls that can start."""
        kept = itertools.islice(self._parked.items(), _MAX_REMEMBERED_KEYS)
        limited = {key: min(count, by_flow.get(key, 0) if isinstance(key, Flow) else total) for key, count in kept}
        self._parked = +Counter(limited)

    def _next_lanes(self) -> list[_Lane]:
        keys = list(itertools.islice(self._lanes, _MAX_LANES_A_LOOK))
        for key in keys:
            self._lanes.move_to_end(key)
        self.unseen_lanes = max(self.unseen_lanes - _MAX_LANES_A_LOOK, 0)
        return [self._lanes[key] for key in keys]

    def _settle_first(self, lane: _Lane, now: float, settled: list[Ticket]) -> bool:
        ticket = lane.tickets[0]
        gates = ticket.gates()
        lane.blocker = _last_to_open(gates, now) if gates else None
        if now >= ticket.deadline:
            self.refuse(ticket, now)
        elif not lane.blocker and self.try_start(ticket, gates, now):
            self._last_served.update(dict.fromkeys(ticket.keys, next(self._clock)))
            self.remove(ticket)
        else:
            return False
        settled.append(ticket)
        return True

    def _refuse_hopeless(self, lane: _Lane, gate: Gate, now: float, settled: list[Ticket]) -> None:
        earliest = gate.earliest(now, 0)
        if earliest > max(now, lane.closed_until):
            lane.closed_until = earliest
            for ticket in [ticket for ticket in lane.tickets if ticket.deadline < earliest]:
                self.refuse(ticket, now)
                settled.append(ticket)

    def _priority(self, lane: _Lane) -> tuple[float, ...]:
        if len(self._lanes) == 1:
            return ()
        ticket = lane.tickets[0]
        shares = ticket.shares if self._is_short_of_slots else None
        by_key = ((shares.usage(key) if shares else 0, self._last_served.get(key, 0)) for key in ticket.keys)
        return *itertools.chain.from_iterable(by_key), ticket.is_parkable, ticket.since


def _last_to_open(gates: Sequence[Gate], now: float) -> Gate | None:
    """None if all are open."""
    last = max(gates, key=lambda gate: gate.opens_at(now))
    return last if last.opens_at(now) > now else None
