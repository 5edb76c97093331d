import asyncio
import itertools

import pytest

from tests.support import function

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
