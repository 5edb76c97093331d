"""The limits on a query that a model wrote. They hold for a whole helper process, which ends when it passes one."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_WALL_SECONDS = 20
"""For a helper that gets too little of the processor to use up its time, and for systems that do not count that."""

_CPU_SECONDS = 2
_BYTES_FOR_A_FURTHER_SECOND = 2**22
_MEMORY = 256 * 2**20
_MEMORY_FOR_A_BYTE = 32


@contextmanager
def bounded(body_size: int) -> Iterator[None]:
    """Only the system can stop work inside a library's compiled code."""
    if sys.platform == "win32":
        yield
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    before = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY + _MEMORY_FOR_A_BYTE * body_size, before[1]))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + body_size / _BYTES_FOR_A_FURTHER_SECOND)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, before)
