"""A real, private RabbitMQ: one node or a cluster, which shares nothing with the user's own broker."""

import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.erlang import private_network
from toolrelay.local.install import find_or_install
from toolrelay.local.process import LOOPBACK, START_TIMEOUT, Process, free_port, private_folder
from toolrelay.local.service import Service

_USER = "toolrelay"
_READY = "toolrelay: the node is ready"
# Mnesia holds users and queues (4.2 runs without it), and dets the names of quorum queues. Both write lazily.
_SAVE_DECLARATIONS = "catch mnesia:sync_log(), [dets:sync(Table) || Table <- dets:all()]"
_SYSTEM_SCRIPTS = Path("/usr/lib/rabbitmq/bin")


@dataclass
class _Cluster:
    """What the nodes of one cluster have in common. A lone node is a cluster of one."""

    scripts: Path
    environment: dict[str, str]
    password: str = field(default_factory=lambda: secrets.token_hex(16))
    members: list[str] = field(default_factory=list)


class RabbitMQ(Service):
    """A node on loopback, for the length of a `with` block. `config` is further rabbitmq.conf text."""

    def __init__(self, config: str = "", *, _joining: _Cluster | None = None) -> None:
        super().__init__()
        self.name = f"rabbit{self.port}@localhost"
        self._config = config
        self._joining = _joining

    @property
    def url(self) -> str:
        return f"amqp://{_USER}:{self._cluster.password}@{LOOPBACK}:{self.port}/"

    def ctl(self, *args: str) -> str:
        """Run rabbitmqctl on this node, and return what it prints."""
        command: list[str | Path] = [self._cluster.scripts / "rabbitmqctl", "--quiet", "--node", self.name, *args]
        action = " ".join(["rabbitmqctl", *args[:1]])  # Later arguments may be passwords.
        try:
            done = subprocess.run(
                command,
                env=self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=START_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise ToolrelayError(f"{action} got no answer within {START_TIMEOUT:g} s. Is the node paused?") from None
        if done.returncode != 0:
            raise ToolrelayError(f"{action} failed:\n{(done.stderr + done.stdout).strip()}")
        return done.stdout

    def save_declarations(self) -> None:
        """Call this between declaring a queue and `kill()`.

        RabbitMQ writes a declaration to disk a second or two after it has answered. A lone node that is
        killed sooner comes back with that queue empty or missing, though its messages were confirmed.
        """
        self.ctl("eval", f"{_SAVE_DECLARATIONS}.")

    def _prepare(self, resources: ExitStack) -> None:
        self._cluster = self._joining or resources.enter_context(_new_cluster())
        self._cluster.members.append(self.name)
        self._folder = resources.enter_context(private_folder("rabbitmq"))
        self._environment = self._cluster.environment | self._variables()
        (self._folder / "enabled_plugins").write_text("[].\n")
        (self._folder / "rabbitmq.conf").write_text(self._settings(), encoding="utf-8")

    def _launch(self) -> Process:
        # The VM evaluates this after the boot has finished, when every listener is open.
        announce = f'{_SAVE_DECLARATIONS}, io:put_chars("{_READY}\\n")'
        node = Process(
            "The private RabbitMQ",
            [self._cluster.scripts / "rabbitmq-server", "-noinput", "-eval", announce],
            log=self._folder / "node.log",
            env=self._environment,
            cwd=self._folder,
            excerpt=_up_to_boot_failure,
        )
        node.wait_until(
            lambda: f"{_READY}\n" in node.output(),
            hint=f"Fix what its log names, or put another rabbitmq-server on the PATH (now {self._cluster.scripts}).",
        )
        return node

    def _settings(self) -> str:
        lines = [
            f"listeners.tcp.default = {LOOPBACK}:{self.port}",
            f"distribution.listener.interface = {LOOPBACK}",
            f"default_user = {_USER}",
            f"default_pass = {self._cluster.password}",
            "disk_free_limit.absolute = 10MB",
            "log.console.use_colors = off",
        ]
        if len(self._cluster.members) > 1:
            for number, member in enumerate(self._cluster.members, start=1):
                lines.append(f"cluster_formation.classic_config.nodes.{number} = {member}")
        return "\n".join([*lines, self._config, ""])

    def _variables(self) -> dict[str, str]:
        # Each path is named, also those of files that do not exist, or the system's would be read.
        paths = {
            "RABBITMQ_CONFIG_FILE": "rabbitmq.conf",
            "RABBITMQ_CONFIG_FILES": "conf.d",
            "RABBITMQ_ADVANCED_CONFIG_FILE": "advanced.config",
            "RABBITMQ_CONF_ENV_FILE": "rabbitmq-env.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": "data",
            "RABBITMQ_LOG_BASE": "logs",
        }
        return {variable: str(self._folder / name) for variable, name in paths.items()} | {
            "RABBITMQ_NODENAME": self.name,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CTL_DIST_PORT_MIN": "0",
            "RABBITMQ_CTL_DIST_PORT_MAX": "0",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",  # Unbound: the node shares its cores with workers.
            "RABBITMQ_ALLOW_INPUT": "true",  # The script then execs the VM, so its pid is the VM's.
        }


@contextmanager
def cluster(size: int, config: str = "") -> Iterator[list[RabbitMQ]]:
    """Yields `size` running nodes of one cluster. They take the same credentials."""
    with _new_cluster() as shared, ExitStack() as nodes:
        yield [nodes.enter_context(RabbitMQ(config, _joining=shared)) for _ in range(size)]


@contextmanager
def _new_cluster() -> Iterator[_Cluster]:
    server = find_or_install("rabbitmq-server", ">=4.2,<5")
    with private_network(programs=server.parent) as environment:
        yield _Cluster(_real_scripts(server), environment)


def _up_to_boot_failure(log: str) -> str:
    """The cause of a failed boot is followed by pages of crash reports, which would push it out of sight."""
    failure = re.search(r"^BOOT FAILED\n.*?\n\n", log, re.DOTALL | re.MULTILINE)
    return log[: failure.end()] if failure else log


def _real_scripts(server: Path) -> Path:
    """The folder of RabbitMQ's own scripts. Packages wrap them in ones that switch to their own user or cookie."""
    if bytes(_SYSTEM_SCRIPTS) in server.read_bytes() and _SYSTEM_SCRIPTS.is_dir():
        return _SYSTEM_SCRIPTS
    return server.resolve().parent
