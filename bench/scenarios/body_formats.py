"""Each `response.format` through the embedded client, beside aiohttp and the format's library making JSON of the body.

toolrelay's time includes that of its helper processes. The API runs in a process of its own, which is not counted.
"""

import csv
import io
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import aiohttp
import jiter
import psutil
import turbohtml
import xmltodict
from sseclient import SSEClient

from bench.harness import Harness
from bench.report import goal_at_most, print_rows
from toolrelay import Client
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, Process, free_port, is_listening

SIZES = {"100 KB": 10**5, "10 MB": 10**7}
BATCH_SECONDS = 0.4
"""The system counts a helper's time in hundredths of a second."""
ROW = '{"id":%(n)d,"name":"Product %(n)d","price":12.5,"note":"Loose tea, from the hills"}'
BODIES = {
    "json": ("[", f"{ROW},", "null]"),
    "xml": ("<list>", '<row id="%(n)d"><name>Product %(n)d</name><note>Loose tea &amp; cake</note></row>', "</list>"),
    "csv": ("id,name,price,note\r\n", '%(n)d,Product %(n)d,12.5,"Loose tea, from the hills"\r\n', ""),
    "ndjson": ("", f"{ROW}\n", ""),
    "sse": ("", f"event: row\ndata: {ROW}\n\n", ""),
    "html": ("<title>Shop</title>", '<div><h2>Product %(n)d</h2><p>Loose <a href="/%(n)d">tea</a></p></div>', ""),
    "text": ("", 'Product %(n)d is "loose tea", from the hills.\n', ""),
}
"""A body's start, each of its rows, and its end."""
_loads = partial(jiter.from_json, float_mode="decimal")
LIBRARIES: dict[str, Callable[[bytes], object]] = {
    "json": _loads,
    "xml": xmltodict.parse,
    "csv": lambda body: list(csv.DictReader(io.StringIO(body.decode(), newline=""))),
    "ndjson": lambda body: [_loads(line) for line in body.splitlines()],
    "sse": lambda body: [
        {"event": each.event, "data": _loads(each.data.encode())} for each in SSEClient([body]).events()
    ],
    "html": lambda body: turbohtml.parse(body.decode()).to_text(),
    "text": bytes.decode,
}


async def run(harness: Harness, calls: int, rounds: int) -> None:
    bodies = {f"{format}_{size}": (format, label) for format in BODIES for label, size in SIZES.items()}
    rows, ratios = [], {}
    with _file_server(harness.folder / "bodies") as url, patch.dict(os.environ, TOOLRELAY_SECRET_KEY=harness.api_key):
        harness.write_catalog([_function(name, url, format) for name, (format, _) in bodies.items()])
        async with Client.embedded(harness.functions, reload=False) as relay, aiohttp.ClientSession(url) as session:
            for name, (format, label) in bodies.items():
                (harness.folder / "bodies" / name).write_bytes(_body(format, SIZES[label]))
                ours, alone = partial(_call, relay, name), partial(_fetch_as_json, session, name, format)
                await ours()  # Loads the library, and may start a helper.
                runs = [(await _cpu_ms(ours), await _cpu_ms(alone)) for _ in range(rounds)]
                ours_ms, alone_ms = map(min, zip(*runs, strict=True))
                ratios[format, label] = ratio = ours_ms / alone_ms
                rows.append((f"{format}, {label}", f"{ours_ms:.2f}", f"{alone_ms:.2f}", f"{ratio:.2f}"))
    columns = ("body", "toolrelay, CPU ms", "its library, CPU ms", "times")
    print_rows(f"Fetched, converted, redacted and cut to 64 KB, the best of {rounds}", columns, rows)
    for format in BODIES:
        goal_at_most(1.5, max(ratios[format, label] for label in SIZES), f"times its library, for {format}")


def _function(name: str, url: str, format: str) -> dict[str, object]:
    secret = {"headers": {"X-Key": "{{key}}"}, "parameters": [{"name": "key", "type": "string", "secret": "KEY"}]}
    request = {"method": "GET", "endpoint": f"{url}/{name}", **secret}
    return {"name": name, "isActive": True, **request, "response": {"format": format}}


def _body(format: str, size: int) -> bytes:
    start, row, end = BODIES[format]
    rows = (row % {"n": number} for number in range(size // len(row % {"n": size // 100})))
    return f"{start}{''.join(rows)}{end}".encode()


@contextmanager
def _file_server(folder: Path) -> Iterator[str]:
    folder.mkdir()
    port = free_port()
    command: list[str | Path] = [
        sys.executable,
        "-m",
        "http.server",
        str(port),
        "--bind",
        LOOPBACK,
        "--protocol",
        "HTTP/1.1",
    ]
    server = Process("The benchmark's API", command, log=folder / "log", cwd=folder)
    try:
        server.wait_until(lambda: is_listening(port), hint="Is its port free?")
        yield f"http://{LOOPBACK}:{port}"
    finally:
        server.kill()


async def _call(relay: Client, name: str) -> None:
    if not (result := await relay.call(name, {})).ok:
        raise ToolrelayError(f"{name} failed: {result.content}")


async def _fetch_as_json(session: aiohttp.ClientSession, name: str, format: str) -> None:
    async with session.get(f"/{name}", raise_for_status=True) as response:
        jiter.to_json(LIBRARIES[format](await response.read()))


async def _cpu_ms(work: Callable[[], Awaitable[None]]) -> float:
    """For one run of it, over as many as fill a batch."""
    before, started, count = _helpers_seconds(), time.perf_counter(), 0
    own = time.process_time()
    while time.perf_counter() - started < BATCH_SECONDS:
        await work()
        count += 1
    return 1000 * (time.process_time() - own + _helpers_seconds() - before) / count


def _helpers_seconds() -> float:
    helpers = (child for child in psutil.Process().children() if "toolrelay.results" in " ".join(child.cmdline()))
    return sum(sum(helper.cpu_times()[:2]) for helper in helpers)
