"""Each `response.format` from bytes to a result, beside its library alone making JSON of the same bytes.

`text` has no library to stand beside.
"""

import csv
import io
import time
from collections.abc import Callable
from functools import partial

import jiter
import turbohtml
import xmltodict
from multidict import CIMultiDict
from sseclient import SSEClient

from bench.harness import Harness
from bench.report import goal_at_most, print_rows
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.secrets import SecretStore
from toolrelay.results import pipeline
from toolrelay.results.options import ResultOptions
from toolrelay.results.response import Response

SIZES = {"100 KB": 10**5, "10 MB": 10**7}
ROW = '{"id":%(n)d,"name":"Product %(n)d","price":12.5,"note":"Loose tea, from the hills"}'
BODIES = {
    "json": ("[", f"{ROW},", "null]"),
    "xml": ("<list>", '<row id="%(n)d"><name>Product %(n)d</name><note>Loose tea &amp; cake</note></row>', "</list>"),
    "csv": ("id,name,price,note\r\n", '%(n)d,Product %(n)d,12.5,"Loose tea, from the hills"\r\n', ""),
    "ndjson": ("", f"{ROW}\n", ""),
    "sse": ("", f"event: row\ndata: {ROW}\n\n", ""),
    "html": ("<title>Shop</title>", '<div><h2>Product %(n)d</h2><p>Loose <a href="/%(n)d">tea</a></p></div>', ""),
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
}


async def run(harness: Harness, calls: int, rounds: int) -> None:
    redactor = CallRedactor(SecretStore(None).current, per_call=("sk-live-0123456789abcdef",))
    rows, ratios = [], []
    for format, library in LIBRARIES.items():
        for label, size in SIZES.items():
            response = Response(200, CIMultiDict(), _body(format, size))
            ours = partial(pipeline.result, response, ResultOptions(format=format), redactor)
            alone = partial(_as_json, library, response.body)
            runs = [(_cpu_ms(ours), _cpu_ms(alone)) for _ in range(rounds * (10 if size < 10**6 else 1))]
            ours_ms, alone_ms = map(min, zip(*runs, strict=True))
            ratios.append(ours_ms / alone_ms)
            rows.append((f"{format}, {label}", f"{ours_ms:.2f}", f"{alone_ms:.2f}", f"{ratios[-1]:.2f}"))
    columns = ("body", "toolrelay, CPU ms", "its library, CPU ms", "times")
    print_rows("Decoded, converted, redacted and cut to 64 KB, the best of several", columns, rows)
    goal_at_most(1.5, max(ratios), "times its library, for the slowest")


def _body(format: str, size: int) -> bytes:
    start, row, end = BODIES[format]
    rows = (row % {"n": number} for number in range(size // len(row % {"n": size // 100})))
    return f"{start}{''.join(rows)}{end}".encode()


def _as_json(library: Callable[[bytes], object], body: bytes) -> bytes:
    return jiter.to_json(library(body))


def _cpu_ms(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)
