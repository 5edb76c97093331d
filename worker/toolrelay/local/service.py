"""The base class of the private servers, RabbitMQ and Valkey."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Self

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import Process, free_port


class Service(ABC):
    """A server that runs inside a `with` block, and keeps its port and its data through restarts."""

    def __init__(self) -> None:
        self.port = free_port()
        self._resources: ExitStack | None = None
        self._process: Process | None = None

    @abstractmethod
    def _prepare(self, resources: ExitStack) -> None:
        """Set up what lasts for the whole block, such as the data folder."""

    @abstractmethod
    def _launch(self) -> Process:
        """Run the server, and return once it takes connections."""

    def __enter__(self) -> Self:
        self._resources = ExitStack()
        try:
            self._prepare(self._resources)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        resources, self._resources = self._resources, None
        with resources or ExitStack():
            self.kill()  # The data is about to be deleted, so a clean stop would only cost time.

    @property
    def pid(self) -> int:
        if self._process is None:
            raise ToolrelayError(f"The private {type(self).__name__} is not running. Call start() first.")
        return self._process.pid

    def start(self) -> None:
        """Start the server, unless it is running."""
        if self._resources is None:
            raise ToolrelayError(f"A private {type(self).__name__} only runs inside its `with` block.")
        if self._process is None or not self._process.running:
            self.kill()
            self._process = self._launch()

    def stop(self) -> None:
        """Shut the server down cleanly."""
        process, self._process = self._process, None
        if process:
            process.stop()

    def kill(self) -> None:
        """End the server as a crash would, with SIGKILL."""
        process, self._process = self._process, None
        if process:
            process.kill()
