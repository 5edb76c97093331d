"""A private Erlang network: the cookie and the port mapper by which nodes and rabbitmqctl find each other."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, Process, free_port, is_listening, private_folder

# For every VM, also rabbitmqctl's and the short-lived ones that a starting node runs.
_VM_FLAGS = (
    "-kernel inet_dist_use_interface {127,0,0,1}",
    "-start_epmd false",  # It would be a daemon, and stay behind.
    "+sbwt none +sbwtdcpu none +sbwtdio none",  # Idle schedulers sleep instead of spinning.
)
# Nothing else is passed on: RabbitMQ also reads its variables without their prefix, such as CONFIG_FILE.
_INHERITED = ("LD_LIBRARY_PATH", "TMPDIR", "TZ")


@contextmanager
def private_network(programs: Path) -> Iterator[dict[str, str]]:
    """Yields the environment that puts a VM in the network. Erlang is looked for in `programs`, then on the PATH."""
    path = os.pathsep.join([str(programs), *os.get_exec_path()])
    epmd = shutil.which("epmd", path=path)
    if epmd is None:
        raise ToolrelayError(
            f"The RabbitMQ in {programs} needs Erlang's epmd, which is not on the PATH. Add Erlang's bin folder to it."
        )
    port = free_port()
    with private_folder("erlang") as home:
        cookie = home / ".erlang.cookie"
        cookie.write_text(secrets.token_hex(24))
        cookie.chmod(0o400)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "PATH": path,
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "ERL_AFLAGS": " ".join(_VM_FLAGS),
            "ERL_CRASH_DUMP_SECONDS": "0",
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(port),
        }
        mapper = Process("Erlang's port mapper", [epmd], log=home / "epmd.log", env=environment, cwd=home)
        try:
            mapper.wait_until(lambda: is_listening(port), hint="Check that Erlang is installed whole.")
            yield environment
        finally:
            mapper.kill()
