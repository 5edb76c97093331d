import asyncio
import time
from email.utils import formatdate

import pytest

from tests.support import function, parameter, until
from tests.support.api import held_until, raw, respond
from toolrelay.backends.http.retries import parse_retry_after
from toolrelay.local.process import free_port

OK = {"ok": True}
KINDS = {
    "read": {"method": "GET"},
    "put": {"method": "PUT"},
    "delete": {"method": "DELETE"},
    "search": {"method": "POST", "readOnly": True},
    "write": {"method": "POST"},
    "unsafe put": {"method": "PUT", "idempotent": False},
    "stated": {"method": "PUT", "idempotent": True},
    "keyed": {"method": "POST", "idempotencyHeader": "Idempotency-Key"},
    "retryOn": {"method": "POST", "retryOn": [429, 500]},
}
HANG_UP = raw()
HALF_A_BODY = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf")


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr("toolrelay.backends.http.retries._FIRST_PAUSE", 0.002)


@pytest.mark.parametrize(
    ("kind", "answers", "outcome", "requests"),
    [
        *[("read", [status, OK], "ok", 2) for status in (408, 429, 502, 503, 504)],
        *[(kind, [HANG_UP, OK], "ok", 2) for kind in ("read", "put", "delete", "search", "keyed")],
        ("read", [HALF_A_BODY, OK], "ok", 2),
        ("read", [503], "http_error", 3),
        ("read", [500, OK], "http_error", 1),
        ("read", [404, OK], "http_error", 1),
        ("read", [HANG_UP], "interrupted", 3),
        ("read", [raw(b"no http\r\n\r\n")], "bad_response", 1),
        *[("write", [status, OK], "outcome_unknown", 1) for status in (500, 502, 503, 504, 507, 520, 524, 599)],
        ("write", [respond(503, retry_after="soon"), OK], "outcome_unknown", 1),
        ("write", [respond(502, retry_after="0"), OK], "outcome_unknown", 1),
        ("write", [respond(503, retry_after="0"), OK], "http_error", 1),
        *[("write", [status, OK], "http_error", 1) for status in (400, 408, 409, 429, 501, 505)],
        ("write", [HANG_UP, OK], "outcome_unknown", 1),
        ("write", [HALF_A_BODY, OK], "outcome_unknown", 1),
        ("write", [raw(b"no http\r\n\r\n")], "outcome_unknown", 1),
        ("unsafe put", [HANG_UP, OK], "outcome_unknown", 1),
        ("keyed", [502, 503, OK], "ok", 3),
        ("keyed", [503], "outcome_unknown", 3),
        ("keyed", [respond(503, retry_after="0")], "http_error", 3),
        ("keyed", [409, OK], "ok", 2),
        ("keyed", [409], "outcome_unknown", 3),
        ("delete", [404], "http_error", 1),
        ("delete", [HANG_UP], "interrupted", 3),
        ("delete", [502], "http_error", 3),
        ("delete", [HANG_UP, 404], "outcome_unknown", 2),
        ("put", [504, 412], "outcome_unknown", 2),
        ("put", [429, 412], "http_error", 2),
        ("stated", [HANG_UP, 409], "outcome_unknown", 2),
        ("read", [HANG_UP, 404], "http_error", 2),
        ("keyed", [500, OK], "outcome_unknown", 1),
        ("keyed", [HANG_UP, 400], "outcome_unknown", 2),
        ("retryOn", [429, 500, OK], "ok", 3),
        ("retryOn", [500], "http_error", 3),
        ("retryOn", [429, 502, OK], "outcome_unknown", 2),
    ],
)
@pytest.mark.usefixtures("short_pauses")
async def test_each_kind_of_call_is_sent_only_as_often_as_is_safe(api, in_process, kind, answers, outcome, requests):
    relay = await in_process(function("f", api.on("/x", *answers)) | KINDS[kind])
    assert ((await relay.call()).outcome, len(api.requests)) == (outcome, requests)


@pytest.mark.parametrize("kind", ["read", "put", "write"])
async def test_nothing_is_silently_sent_again_when_a_kept_connection_breaks(api, in_process, kind):
    relay = await in_process(function("f", api.on("/x", OK, HANG_UP, OK), retries=0) | KINDS[kind])
    assert (await relay.call()).outcome == "ok"
    assert (await relay.call()).outcome != "ok"
    assert len(api.requests) == 2


async def test_an_unknown_outcome_tells_the_model_to_check_and_shows_what_the_api_said(api, in_process):
    relay = await in_process(function("f", api.on("/x", respond(500, b'{"why": "db"}')), method="POST"))
    error = (await relay.call()).error
    assert (error["code"], error["status"], error["body"]) == ("outcome_unknown", 500, {"why": "db"})
    assert "first check" in error["message"]


async def test_a_write_that_could_not_connect_is_tried_again_and_known_to_be_unsent(in_process, log):
    relay = await in_process(function("f", f"http://127.0.0.1:{free_port()}/x", method="POST"))
    answer = await relay.call()
    assert (answer.outcome, log[-1]["attempts"]) == ("unreachable", 3)
    assert "connection refused" in answer.error["message"]


@pytest.mark.parametrize(("kind", "outcome"), [("read", "interrupted"), ("keyed", "outcome_unknown")])
async def test_a_refused_retry_does_not_hide_that_the_first_attempt_left(in_process, kind, outcome):
    async def take_one_and_close(reader, writer):
        await reader.readline()
        server.close()
        writer.close()

    server = await asyncio.start_server(take_one_and_close, "127.0.0.1", 0)
    relay = await in_process(function("f", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") | KINDS[kind])
    assert (await relay.call()).outcome == outcome


@pytest.mark.parametrize(("kind", "outcome"), [("read", "timeout"), ("write", "outcome_unknown")])
async def test_a_call_ends_at_its_timeout_or_its_deadline(api, in_process, kind, outcome):
    keys = function("f", api.on("/x", held_until(asyncio.Event()))) | KINDS[kind]
    relay = await in_process(keys | {"timeout": 0.3}, keys | {"name": "patient", "timeout": 600})
    assert (await relay.call()).outcome == outcome
    assert (await relay.call("patient", deadline=time.monotonic() + 0.3)).outcome == outcome
    assert (await relay.call("patient", deadline=time.monotonic())).outcome == "expired"
    assert len(api.requests) == 2


async def test_retry_after_is_honoured_or_ends_the_call_if_it_is_too_long(api, in_process):
    times = []

    def note(answer):
        return lambda request: times.append(time.monotonic()) or answer(request)

    soon = function("soon", api.on("/soon", note(respond(429, retry_after="1")), note(respond(200))))
    relay = await in_process(soon, function("late", api.on("/late", respond(429, retry_after="3600"), OK)))
    assert (await relay.call("soon")).outcome == "ok"
    assert times[1] - times[0] >= 1
    error = (await relay.call("late")).error
    assert (error["status"], error["retryAfter"]) == (429, 3600)


@pytest.mark.parametrize("zone", ["UTC", "EST5", "JST-9"])
def test_retry_after_may_be_any_of_the_three_dates_in_any_time_zone(monkeypatch, zone):
    moment = time.gmtime(time.time() + 3600)
    dates = [formatdate(time.time() + 3600, usegmt=True), time.strftime("%A, %d-%b-%y %H:%M:%S GMT", moment)]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        waits = [parse_retry_after(date) for date in (*dates, time.asctime(moment))]
    time.tzset()
    assert all(3500 < seconds <= 3600 for seconds in waits), waits


def test_retry_after_may_be_nonsense_or_endless():
    assert [parse_retry_after(text) for text in ("", "soon", "-1", "nan", "²")] == [None] * 5
    assert parse_retry_after("9" * 400) == parse_retry_after("Fri, 31 Dec 9999 23:59:59 GMT") == 365 * 86400


async def test_the_idempotency_key_names_the_call_and_nothing_else(api, in_process):
    parameters = [parameter("a"), parameter("b"), parameter("t", context="token")]
    parameters.append(parameter("s", context="shop", sensitive=False))
    relay = await in_process(function("f", api.on("/x", 503, OK), *parameters) | KINDS["keyed"])

    async def key(arguments=None, **changes):
        envelope = {"queue": "q", "message_id": "m", "context": {"token": "1", "shop": "1"}} | changes
        await relay.call("f", arguments or {"a": "1", "b": "2"}, **envelope)
        return api.requests[-1].headers["Idempotency-Key"]

    first = await key()
    # Stored by APIs and ledgers, so it has to stay the same from release to release.
    assert first == "f82c7b985ba027c2b063ecdfae22966520385d4206fd802aef895fd6697a9477"
    assert first == api.requests[0].headers["Idempotency-Key"]
    assert await key({"b": "2", "a": "1"}, redelivered=True, context={"token": "new", "shop": "1"}) == first
    others = [await key({"a": "2"}), await key(queue="r"), await key(message_id="n")]
    others += [await key(context={"token": "1", "shop": "2"}), await key(message_id=None), await key(message_id=None)]
    await relay.turn(("f", {}), ("f", {}), message_id="m", context={"token": "1", "shop": "1"})
    others += [seen.headers["Idempotency-Key"] for seen in api.requests[-2:]]
    assert len({first, *others}) == 9


@pytest.mark.parametrize(
    ("kind", "message_id", "outcome", "requests"),
    [
        ("read", None, "ok", 1),
        ("search", None, "ok", 1),
        ("put", "m", "outcome_unknown", 0),
        ("delete", "m", "outcome_unknown", 0),
        ("stated", None, "ok", 1),
        ("write", "m", "outcome_unknown", 0),
        ("keyed", "m", "ok", 1),
        ("keyed", None, "outcome_unknown", 0),
    ],
)
async def test_a_redelivered_call_runs_again_only_if_that_is_safe(api, in_process, kind, message_id, outcome, requests):
    relay = await in_process(function("f", api.url) | KINDS[kind])
    answer = await relay.call(redelivered=True, message_id=message_id)
    assert (answer.outcome, len(api.requests)) == (outcome, requests)


@pytest.mark.parametrize(
    ("later", "outcome"),
    [("read", "ok"), ("search", "ok"), *[(kind, "outcome_unknown") for kind in ("write", "keyed", "stated", "gone")]],
)
async def test_an_idempotent_change_is_not_replayed_over_a_later_one(api, in_process, later, outcome):
    relay = await in_process(*[function(kind, f"{api.url}/{kind}") | KINDS[kind] for kind in KINDS if " " not in kind])
    answers = await relay.turn(("stated", {}), ("read", {}), (later, {}), redelivered=True, message_id="m")
    assert (answers[0].outcome, api.paths()[0]) == (outcome, "/stated" if outcome == "ok" else "/read")


async def test_a_replayed_change_that_may_have_left_is_never_called_unsent_or_refused(api, in_process):
    relay = await in_process(
        function("f", api.on("/x", 404), method="DELETE", idempotent=True),
        function("down", f"http://127.0.0.1:{free_port()}", retries=0) | KINDS["stated"],
    )
    answers = [await relay.call(redelivered=True, deadline=0), await relay.call("f", {"bad": 1}, redelivered=True)]
    answers += [await relay.call(name, redelivered=True) for name in ("f", "down")]
    assert [answer.outcome for answer in answers] == ["outcome_unknown"] * 4


async def test_a_redelivered_write_never_gets_a_code_that_says_not_sent(api, in_process):
    keyed = function("keyed", f"http://127.0.0.1:{free_port()}", retries=0) | KINDS["keyed"]
    relay = await in_process(keyed, function("off", api.url, isActive=False), on_error="Ignore")
    calls = [("keyed", {}), ("keyed", {"bad": 1}), ("off", {}), ("gone", {})]
    answers = await relay.turn(*calls, redelivered=True, message_id="m")
    answers.append(await relay.call("keyed", redelivered=True, message_id="m", deadline=0))
    assert [answer.error["code"] for answer in answers] == ["outcome_unknown"] * 5


async def test_no_write_starts_once_the_message_is_no_longer_held(api, in_process):
    relay = await in_process(function("f", api.url, method="POST"))
    answers = await relay.turn(("f", {}), ("f", {}), owns_delivery=lambda: not api.requests)
    assert ([answer.outcome for answer in answers], len(api.requests)) == (["ok", "interrupted"], 1)


async def test_a_write_does_not_use_a_connection_that_the_server_may_be_closing(api, in_process):
    ports = []
    url = api.on("/x", lambda request: ports.append(request.transport.get_extra_info("peername")[1]) or OK)
    relay = await in_process(function("f", url, method="POST"))
    await relay.turn(("f", {}), ("f", {}))
    await asyncio.sleep(1.1)  # The idle time is the thing under test.
    await relay.call()
    assert ports[0] == ports[1] != ports[2]


async def test_no_request_starts_after_its_time_is_up(api, in_process):
    relay = await in_process(function("f", api.url, method="POST", timeout=0.2))
    assert (await relay.call()).outcome == "ok"  # The next one finds a connection at once.
    answer = await relay.call(owns_delivery=lambda: time.sleep(0.2) or True)
    assert (answer.outcome, len(api.requests)) == ("unreachable", 1)


async def test_what_a_server_says_on_an_idle_connection_is_no_answer_to_the_next_call(api, in_process):
    transports = []
    relay = await in_process(function("f", api.on("/x", lambda request: transports.append(request.transport) or OK)))
    await relay.call()
    transports[0].write(b"HTTP/1.1 400 Idle\r\nContent-Length: 0\r\n\r\n")
    await (await in_process(function("f", api.url))).call()  # Long enough for those bytes to arrive.
    assert (await relay.call()).outcome == "ok"


@pytest.mark.parametrize("retries", [0, 1])
async def test_one_stale_connection_retires_its_idle_neighbours(api, in_process, retries):
    known, all_open = set(), asyncio.Barrier(20)

    async def open_connections(request):
        known.add(request.transport)
        await all_open.wait()
        return OK

    relay = await in_process(function("f", api.on("/x", open_connections), retries=retries))
    await asyncio.gather(*(relay.call() for _ in range(20)))
    api.on("/x", lambda request: HANG_UP(request) if request.transport in known else OK)
    assert [(await relay.call()).outcome for _ in range(3)] == ["ok" if retries else "interrupted", "ok", "ok"]


async def test_a_retry_dials_anew_where_every_used_connection_is_stale(api, in_process):
    used = set()
    url = api.on("/x", lambda req: HANG_UP(req) if req.transport in used else used.add(req.transport) or OK)
    relay = await in_process(function("f", url, retries=1))

    async def keep_calling():
        return [(await relay.call()).outcome for _ in range(4)]

    assert await asyncio.gather(*(keep_calling() for _ in range(10))) == [["ok"] * 4] * 10


@pytest.mark.parametrize(("kind", "outcome"), [("write", "outcome_unknown"), ("read", "cancelled")])
async def test_a_cancelled_call_is_logged(api, in_process, log, kind, outcome):
    relay = await in_process(function("f", api.on("/x", held_until(asyncio.Event()))) | KINDS[kind])
    call = asyncio.create_task(relay.call())
    await until(lambda: api.requests)
    call.cancel()
    await asyncio.wait([call])
    assert (call.cancelled(), log[-1]["event"], log[-1]["outcome"]) == (True, "call.finished", outcome)
