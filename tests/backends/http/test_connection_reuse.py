import asyncio
import itertools
import time

import pytest

from tests.support import function, until
from toolrelay.backends.http import pools

OK = b"HTTP/1.1 200 OK\r\n"
RESPONSES = {
    "sized": ("GET", OK + b"Content-Length: 3\r\n\r\n[1]", [1]),
    "a blank line after it": ("GET", OK + b"Content-Length: 3\r\n\r\n[2]\r\n", [2]),
    "a stray byte after it": ("GET", OK + b"Content-Length: 3\r\n\r\n[6]H", [6]),
    "chunked": ("GET", OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n[\r\n2\r\n3]\r\n0\r\nSum: 1\r\n\r\n", [3]),
    "after hints": ("GET", b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"Content-Length: 3\r\n\r\n[4]", [4]),
    "padded": ("GET", OK + b"Content-Length: 300003\r\n\r\n[5" + b" " * 300_000 + b"]", [5]),
    "empty": ("GET", OK + b"Content-Length: 0\r\n\r\n", {"status": 200}),
    "head": ("HEAD", OK + b"Content-Length: 9\r\n\r\n", {"status": 200}),
    "no content": ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", {"status": 204}),
}


@pytest.fixture
async def server():
    """Answers `/N` with the Nth response. Gives its URL, and its connections."""
    connections, answers = [], [data for _, data, _ in RESPONSES.values()]

    async def serve(reader, writer):
        connections.append(writer)
        while line := await reader.readline():
            await reader.readuntil(b"\r\n\r\n")
            writer.write(answers[int(line.split()[1][1:])])
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listening:
        yield f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}", connections
        for writer in connections:
            writer.close()


async def test_any_response_can_follow_any_other_on_one_connection(server, in_process):
    url, connections = server
    methods, _, results = zip(*RESPONSES.values(), strict=True)
    relay = await in_process(
        *[
            function(f"f{n}", f"{url}/{n}", method=method, response={"maxBytes": 10**6})
            for n, method in enumerate(methods)
        ]
    )
    for number in itertools.chain(*itertools.product(range(len(RESPONSES)), repeat=2)):
        assert (await relay.call(f"f{number}")).json == results[number]
    assert len(connections) == 1


async def test_idle_connections_are_closed_with_no_further_call(server, in_process, monkeypatch):
    monkeypatch.setattr(pools, "_IDLE_SECONDS", 0.05)
    url, connections = server
    relay = await in_process(function("f", f"{url}/0"))
    await asyncio.gather(*(relay.call() for _ in range(3)))
    assert len(connections) == 3
    await until(lambda: all(writer.is_closing() for writer in connections), 5)


async def test_an_expired_connection_is_not_used_though_no_timer_has_run(server, in_process, monkeypatch):
    monkeypatch.setattr(pools, "_WRITE_IDLE_SECONDS", 0.05)
    url, connections = server
    relay = await in_process(function("f", f"{url}/0", method="POST"))
    await relay.call()
    time.sleep(0.05)  # As in a process that was paused.
    assert ((await relay.call()).outcome, len(connections)) == ("ok", 2)


@pytest.mark.parametrize(
    "last_words", [b"", b"HTTP/1.1 408 Idle\r\nContent-Length: 0\r\n\r\n", b"x" * 100_000], ids=len
)
async def test_a_write_does_not_use_a_connection_that_the_server_has_left(server, in_process, last_words):
    url, connections = server
    relay = await in_process(function("f", f"{url}/0", method="POST", retries=0), function("other", f"{url}/0"))
    await relay.call()
    connections[0].write(last_words)
    connections[0].close()
    await relay.call("other")  # Long enough for that to arrive.
    assert (await relay.call()).json == [1]


async def test_a_server_that_hangs_up_at_once_is_dialled_once_for_each_attempt(server, in_process, monkeypatch):
    (url, connections), dial = server, pools.Pool.dial

    async def dial_until_hung_up(pool):
        known, connection = len(connections), await dial(pool)
        (await until(lambda: connections[known:]))[0].close()
        await until(lambda: connection.closed)
        return connection

    monkeypatch.setattr(pools.Pool, "dial", dial_until_hung_up)
    relay = await in_process(function("f", f"{url}/0", method="POST", retries=1, timeout=2))
    assert ((await relay.call()).outcome, len(connections)) == ("unreachable", 2)
