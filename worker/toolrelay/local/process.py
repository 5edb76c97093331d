"""Processes, folders and ports for private servers. None of them outlives this Python process.

A process that is killed runs no clean-up, so the clean-up is left to small shells. Each waits on
a pipe that only this process writes to, and which the kernel closes however this process ends.
"""

import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from toolrelay.core.errors import ToolrelayError

LOOPBACK = "127.0.0.1"
START_TIMEOUT = 90.0
STOP_TIMEOUT = 60.0

# `exec` gives the server the shell's pid. `kill 0` takes its whole process group.
_RUN_UNTIL_PIPE_CLOSES = 'exec 3<&0 </dev/null; (read _ <&3; kill -s KILL 0) & exec "$@" 3<&-'
# A server that is being killed may write once more, so the removal gets a second try.
_REMOVE_WHEN_PIPE_CLOSES = 'read _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'

# Below the ports that the kernel gives to outgoing connections: one of those could take a server's
# port before it has started, or while it restarts.
_PORTS = range(20000, 32768)
_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port that nothing uses, and that this process has not been given before."""
    for _ in range(1000):
        port = secrets.choice(_PORTS)
        if port not in _ports_given and _can_bind(port):
            _ports_given.add(port)
            return port
    raise ToolrelayError(f"Cannot listen on {LOOPBACK}, ports {_PORTS[0]} to {_PORTS[-1]}. Is loopback up and allowed?")


def _can_bind(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def private_folder(purpose: str) -> Iterator[Path]:
    """A temporary folder that only this user can read."""
    folder = Path(tempfile.mkdtemp(prefix=f"toolrelay-{purpose}-"))
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_WHEN_PIPE_CLOSES, "toolrelay-tidy", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        start_new_session=True,
    ):
        yield folder


class Process:
    """A running program, with its output in `log`, which it starts anew.

    It has a session of its own, so a Ctrl-C in the terminal reaches only its owner.
    `excerpt` picks the part of the output whose end an error shows.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        excerpt: Callable[[str], str] = str,
    ) -> None:
        self.name = name
        self._log = log
        self._excerpt = excerpt
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _RUN_UNTIL_PIPE_CLOSES, "toolrelay-watch", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def wait_until(self, ready: Callable[[], bool], *, hint: str, timeout: float = START_TIMEOUT) -> None:
        """Wait for the start to finish. If it does not, nothing is left running."""
        deadline = time.monotonic() + timeout
        try:
            while not ready():
                if not self.running:
                    raise self.failure(f"ended with status {self._child.returncode} while starting", hint)
                if time.monotonic() > deadline:
                    raise self.failure(f"did not start within {timeout:g} s", hint)
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise

    def stop(self, timeout: float = STOP_TIMEOUT) -> None:
        """Send SIGTERM, and wait for the program to end."""
        self._child.terminate()
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not stop within {timeout:g} s", "It has been killed.") from None
        finally:
            self.kill()

    def kill(self) -> None:
        """Send SIGKILL to the program and to what it started."""
        self._child.kill()
        self._child.wait()
        if self._child.stdin:
            self._child.stdin.close()

    def failure(self, cause: str, hint: str) -> ToolrelayError:
        """An error that shows the end of the program's output."""
        lines = [line for line in self._excerpt(self.output()).splitlines() if line.strip()]
        tail = "\n".join(f"  {line[:300]}" for line in lines[-25:]) or "  (nothing)"
        return ToolrelayError(f"{self.name} {cause}. {hint}\nIts log ends:\n{tail}")
