"""The private broker. A node takes seconds to start, so each test asks several things of one."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable

import aio_pika
import psutil
import pytest
from yarl import URL

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import free_port
from toolrelay.local.rabbitmq import RabbitMQ

OWNER = """
import signal, sys
from toolrelay.local.rabbitmq import RabbitMQ

with RabbitMQ() as node:
    signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
    print(node.url, node.pid, flush=True)
    sys.stdin.read()
"""


async def log_in(url):
    await (await aio_pika.connect(url)).close()


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.starts_broker
def test_a_node_is_private_outlives_a_ctrl_c_and_ends_with_its_owner(tmp_path):
    users_own = {"RABBITMQ_NODE_PORT": str(free_port()), "RABBITMQ_DEFAULT_PASS": "the user's own"}
    with subprocess.Popen(
        [sys.executable, "-c", OWNER],
        env=os.environ | users_own | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as owner:
        url, pid = owner.stdout.readline().split()
        assert psutil.Process(int(pid)).name().startswith("beam")
        family = psutil.Process(owner.pid).children(recursive=True)
        sockets = [socket for process in family for socket in process.net_connections()]
        listeners = {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}
        assert len({port for _, port in listeners}) == 3  # AMQP, distribution and epmd
        assert {host for host, _ in listeners} <= {"127.0.0.1", "::1"}
        with pytest.raises(aio_pika.exceptions.AMQPConnectionError, match="ACCESS_REFUSED"):
            asyncio.run(log_in(URL(url).with_user("guest").with_password("guest")))

        assert owner.pid not in {os.getsid(process.pid) for process in family}
        os.killpg(owner.pid, signal.SIGINT)
        assert owner.stdout.readline() == "interrupted\n"
        asyncio.run(log_in(url))

        assert any(tmp_path.iterdir())
        owner.kill()
    assert eventually(lambda: all(map(has_ended, family)))
    assert not any(tmp_path.iterdir())


def test_a_node_that_cannot_start_shows_its_log():
    with pytest.raises(ToolrelayError, match=r"(?s)while starting.*no_such_setting"), RabbitMQ("no_such_setting = 1"):
        pass
