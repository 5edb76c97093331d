"""A real, private Valkey, for the ledger."""

import secrets
from contextlib import ExitStack

from toolrelay.local.install import find_or_install
from toolrelay.local.process import LOOPBACK, Process, private_folder
from toolrelay.local.service import Service


class Valkey(Service):
    """A server on loopback, for the length of a `with` block. `config` is further valkey.conf text."""

    def __init__(self, config: str = "") -> None:
        super().__init__()
        self._config = config
        self._password = secrets.token_hex(16)

    @property
    def url(self) -> str:
        # The clients of Valkey and of Redis both take this scheme.
        return f"redis://:{self._password}@{LOOPBACK}:{self.port}/0"

    def _prepare(self, resources: ExitStack) -> None:
        self._program = find_or_install("valkey-server", ">=8")
        self._folder = resources.enter_context(private_folder("valkey"))
        settings = [
            f"bind {LOOPBACK}",
            f"port {self.port}",
            f"requirepass {self._password}",
            # A write is on disk before it is answered, so a kill loses none.
            "appendonly yes",
            "appendfsync always",
            'save ""',
            "locale-collate C",  # It refuses to start if the user's locale is not installed.
            self._config,
        ]
        (self._folder / "valkey.conf").write_text("\n".join(settings) + "\n", encoding="utf-8")

    def _launch(self) -> Process:
        server = Process(
            "The private Valkey", [self._program, "./valkey.conf"], log=self._folder / "server.log", cwd=self._folder
        )
        server.wait_until(
            lambda: "Ready to accept connections" in server.output(),
            hint=f"Fix what its log names, or put another valkey-server on the PATH (now {self._program}).",
        )
        return server
