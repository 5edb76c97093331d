"""The wait for one reply."""

import asyncio
import time

from toolrelay.amqp.message import Delivery

# A worker ends a call at the deadline, and what it then says is more exact than "no reply".
_GRACE_PERIOD = 0.5
_CATCH_UP_PERIOD = 3


class PendingReply:
    """A reply that is awaited until a deadline, on the clock of `time.monotonic`."""

    def __init__(self, deadline: float) -> None:
        self.future: asyncio.Future[Delivery | None] = asyncio.get_running_loop().create_future()
        """None once no reply is awaited any more."""
        self._start_timer(deadline)

    def settle(self, reply: Delivery | None) -> None:
        if not self.future.done():
            self.future.set_result(reply)

    def wait_until(self, deadline: float) -> None:
        self.stop_timer()
        self._start_timer(deadline)

    def stop_timer(self) -> None:
        self._timer.cancel()

    def _start_timer(self, deadline: float) -> None:
        due = deadline + _GRACE_PERIOD
        self._timer = self.future.get_loop().call_later(due - time.monotonic(), self._time_out, due)

    def _time_out(self, due: float) -> None:
        if time.monotonic() - due > _CATCH_UP_PERIOD:  # The process was paused, and the reply may be in its queue.
            self._start_timer(time.monotonic() + _CATCH_UP_PERIOD)
        else:
            self.settle(None)
