import gzip
import json
import random
import tracemalloc

import pytest

from tests.support.processes import toolrelay
from tests.support.published import code_blocks, shown_output
from toolrelay.admin.report import build_report, report_as_text
from toolrelay.core.errors import ToolrelayError


def line(id="call_1", function="getProduct", outcome="ok", ms=10.0, **more):
    fields = {"tool_call_id": id, "function": function, "outcome": outcome, "attempts": 1, "duration_ms": ms}
    return json.dumps(fields | {"upstream_ms": ms, "event": "call.finished"} | more, ensure_ascii=False)


READY = '{"queue":"tool_calls","event":"worker.ready"}'
LINES = [line("é"), READY, line("b", "refund", "timeout", 30.5), line("c", ms=20.0)]
TEXT = "".join(f"{each}\n" for each in LINES)


def each_line(change):
    return "".join(f"{change(each)}\n" for each in LINES).encode()


@pytest.fixture
def report(tmp_path):
    def read(*logs, slowest=10):
        paths = [tmp_path / f"{number}.log" for number in range(len(logs))]
        for path, log in zip(paths, logs, strict=True):
            path.write_bytes(log if isinstance(log, bytes) else "\n".join(log).encode())
        return build_report(paths, slowest)

    return read


def test_percentiles_are_exact_over_all_files(report):
    lines = [line(f"call_{ms}", outcome="ok" if ms % 10 else "timeout", ms=ms / 10) for ms in range(1, 201)]
    random.Random(1).shuffle(lines)
    found = report(lines[:50], lines[50:], slowest=2)
    assert found["functions"] == [
        {"function": "getProduct", "calls": 200, "outcomes": {"ok": 180, "timeout": 20}}
        | {"p50_ms": 10.0, "p95_ms": 19.0, "p99_ms": 19.8, "max_ms": 20.0}
    ]
    assert [call["tool_call_id"] for call in found["slowest"]] == ["call_200", "call_199"]
    assert report(lines, slowest=0) == found | {"slowest": []}


def test_a_slow_call_shows_what_its_time_went_to(report):
    [call] = report([line(ms=2500.3, upstream_ms=400.1, attempts=3, worker="host:7")])["slowest"]
    assert (call["upstream_ms"], call["waiting_ms"], call["attempts"], call["worker"]) == (400.1, 2100.2, 3, "host:7")


def test_a_call_that_waited_to_start_is_among_the_slowest(report):
    [call] = report([line("slow", ms=900.0), line("limited", ms=5.0, queued_ms=4000.0)], slowest=1)["slowest"]
    assert (call["tool_call_id"], call["total_ms"], call["waiting_ms"]) == ("limited", 4005.0, 4000.0)


def test_made_up_names_share_one_row(report):
    found = report([line(function=f"guess{number}", outcome="unknown_function") for number in range(5)])
    assert [(each["function"], each["calls"]) for each in found["functions"]] == [("(unknown)", 5)]


AS_LOGS_COME = {
    "compose": each_line(lambda text: f"\x1b[36mworker-1  | \x1b[0m{text}"),
    "kubectl": each_line(lambda text: f"[pod/toolrelay-5d9c/worker] 2031-01-02T03:04:05.123456789Z {text}"),
    "journal": each_line(lambda text: f"Jan 02 03:04:05 host toolrelay[812]: {text}"),
    "journal as JSON": each_line(lambda text: json.dumps({"_PID": "812", "MESSAGE": text})),
    "Docker's own file": each_line(lambda text: json.dumps({"log": f"{text}\n", "stream": "stdout"})),
    "CRLF and a BOM": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "files joined, each with a BOM": each_line(lambda text: f"\ufeff{text}"),
    "empty lines": each_line(lambda text: f"\n{text}\n "),
    "gzip": gzip.compress(TEXT.encode()),
    "copytruncate": bytes(3 * 2**20 + 5) + TEXT.encode(),
}


@pytest.mark.parametrize("form", AS_LOGS_COME)
def test_a_log_reads_the_same_however_it_comes(report, form):
    clean = report(TEXT.encode())
    assert (clean["calls"], clean["skipped"]) == (3, {"other_events": 1, "unreadable": 0})
    assert report(AS_LOGS_COME[form]) == clean


def test_what_cannot_be_read_is_counted(report):
    odd = ["Attaching to worker-1", "[1]", line(ms=float("nan")), line(ms=-1), line(outcome=None), '{"a":' * 9999]
    quoting = json.dumps({"event": "http.response", "body": line()})
    found = report("\n".join([*odd, quoting, *LINES]).encode() + b"\n\xff\xfe\n" + line().encode()[:-9])
    assert (found["calls"], found["skipped"]) == (3, {"other_events": 2, "unreadable": 8})
    assert "Lines skipped: 10 (2 of other events, 8 unreadable)." in report_as_text(found)


def test_a_cut_off_archive_is_read_up_to_the_cut_and_a_damaged_one_is_named(report):
    packed = gzip.compress("\n".join(line(f"call_{number}") for number in range(2000)).encode())
    found = report(packed[: len(packed) // 2])
    assert 500 < found["calls"] < 1500
    assert "0.log is cut off" in found["notes"][0]
    with pytest.raises(ToolrelayError, match=r"0\.log is damaged"):
        report(packed[:20] + bytes(200) + packed[220:])


def test_a_file_with_no_line_of_a_worker_is_named(report):
    found = report(TEXT.encode(), TEXT.encode("utf-16"))
    assert found["calls"] == 3
    assert "1.log is a worker's. Save the log as UTF-8" in found["notes"][0]


def test_logged_text_cannot_control_the_terminal_or_forge_a_row(report):
    hostile = "\x1b[2J\x9b\x07\r\n\t\u202e\u2028[bold]"
    lines = report_as_text(report([line(hostile, hostile, hostile)])).split("\n")
    assert all(map(str.isprintable, lines))
    assert len(lines) == len(report_as_text(report([line()])).split("\n"))


def test_memory_does_not_grow_with_the_log(tmp_path):
    (path := tmp_path / "long.log").write_text(TEXT * 5000)
    tracemalloc.start()
    try:
        assert build_report([path], 10)["calls"] == 15000
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


async def test_the_page_shows_what_report_prints_from_a_file_or_a_pipe(tmp_path):
    [log] = code_blocks("docs/status-and-report.md", "text")
    (tmp_path / "worker.log").write_text(log)
    assert (await toolrelay("report", "worker.log", cwd=tmp_path)).out == shown_output("toolrelay report worker.log")
    piped = await toolrelay("report", "--json", stdin=log)
    assert (piped.code, piped.json) == (0, build_report([tmp_path / "worker.log"], 10))


async def test_a_log_with_no_calls_says_what_to_set():
    done = await toolrelay("report", stdin=READY)
    assert done.code == 1
    assert "TOOLRELAY_LOG_LEVEL" in done.out


def test_a_path_that_is_no_file_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent.log"):
        with pytest.raises(ToolrelayError, match=f"Cannot read {path}"):
            build_report([path], 10)
