import socket

import pytest

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import Process, free_port


def test_free_ports_are_free_and_never_repeat():
    ports = [free_port() for _ in range(300)]
    assert len(set(ports)) == len(ports)
    socket.create_server(("127.0.0.1", ports[-1])).close()


def test_a_program_that_never_gets_ready_is_killed(tmp_path):
    process = Process("The sleeper", ["sleep", "60"], log=tmp_path / "log")
    with pytest.raises(ToolrelayError, match=r"The sleeper did not start within 0\.1 s\. Wake it\."):
        process.wait_until(lambda: False, hint="Wake it.", timeout=0.1)
    assert not process.running


def test_a_program_that_will_not_stop_is_killed(tmp_path):
    process = Process("The mule", ["sh", "-c", "trap '' TERM; echo deaf; exec sleep 60"], log=tmp_path / "log")
    process.wait_until(lambda: "deaf" in process.output(), hint="")
    with pytest.raises(ToolrelayError, match=r"(?s)did not stop.*deaf"):
        process.stop(timeout=0.1)
    assert not process.running
