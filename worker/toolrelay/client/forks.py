"""Fork safety: a client that a fork has copied can be opened again."""

import os
from abc import ABC, abstractmethod

# A child shares its parent's sockets and epoll set. Collected here, their owners would tidy those up for both.
_inherited: list[object] = []


class ProcessBound(ABC):
    """An object whose threads, locks and connections serve only the process that made them."""

    _pid: int | None = None

    @abstractmethod
    def _reset(self) -> None:
        """Replaces them all, and closes none."""

    def _bind_to_process(self) -> None:
        if self._pid != os.getpid():
            if self._pid is not None:
                _inherited.append(dict(vars(self)))
            self._reset()
            self._pid = os.getpid()
