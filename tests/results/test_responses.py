import asyncio
import gzip
import inspect
import json
import zlib
from functools import partial

import brotli
import pytest
from aiohttp import TCPConnector, web
from aiohttp.client_proto import ResponseHandler
from aiohttp.http_writer import _serialize_headers
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from tests.support import function, until
from tests.support.api import held_until, raw, respond
from toolrelay.core import exactjson
from toolrelay.results.truncation import fit

PNG = b"\x89PNG\r\n\x1a\n\0\0"
PDF = b"%PDF-1.7\n%%EOF"
XML = '<?xml version="1.0" encoding="ISO-8859-15"?><a>é€</a>'
HTML = "<html><meta charset=koi8-r>да"
FEED = f"<feed><![CDATA[{HTML}]]></feed>"


@pytest.mark.parametrize(
    ("answer", "content"),
    [
        (respond(body=b'{ "id": 12345678901234567890.10 }'), '{ "id": 12345678901234567890.10 }'),
        (respond(body="é€".encode()), "é€"),
        (respond(body="é€".encode("cp1252"), content_type="text/plain; charset=windows-1252"), "é€"),
        (respond(body="é€".encode("utf-16"), content_type='text/plain; charset="UTF-16"'), "é€"),
        (respond(body="\ufeffé".encode(), content_type="text/plain; charset=nonsense"), "é"),
        (respond(body=b"a\xffb", content_type="text/plain; charset=hex"), "a\ufffdb"),
        (respond(body="é€".encode("utf-16"), content_type="text/csv"), "é€"),
        (respond(body="\ufeffé".encode("utf-16-be"), content_type="application/json; charset=utf-8"), "é"),
        (respond(body=XML.encode("iso-8859-15"), content_type="application/xml"), XML),
        (respond(body=XML.encode("iso-8859-15")), XML),
        (respond(body=XML.encode(), content_type="text/xml; charset=utf-8"), XML),
        (respond(body=HTML.encode("koi8-r"), content_type="text/html"), HTML),
        (respond(body=f'["{HTML}"]'.encode(), content_type="application/json"), f'["{HTML}"]'),
        (respond(body=FEED.encode(), content_type="application/atom+xml"), FEED),
        (respond(body="<a>é".encode() + b"\xff</a>", content_type="text/xml"), "<a>é\ufffd</a>"),
        (respond(body='["é"]'.encode("cp850"), content_type="application/json; charset=IBM850"), '["é"]'),
        (respond(body="é€".encode("utf-32"), content_type="text/plain; charset=utf-32"), "é€"),
        (respond(body="\ufeffé".encode("utf-32-be"), content_type="text/plain; charset=utf-32be"), "é"),
        (respond(body="é".encode("hp-roman8"), content_type="text/plain; charset=hp-roman8"), "é"),
        (respond(body='["한"]'.encode("iso-2022-kr"), content_type="application/json; charset=ISO-2022-KR"), '["한"]'),
        (respond(body=b"\\x41", content_type="text/plain; charset=unicode_escape"), "\\x41"),
        (respond(body=gzip.compress(b"packed"), content_encoding="gzip"), "packed"),
        (respond(body=gzip.compress(b"packed") + b"\r\n", content_encoding="gzip"), "packed"),
        (respond(body=gzip.compress(b"pac") + gzip.compress(b"ked") + b"\0", content_encoding="X-Gzip"), "packed"),
        (respond(body=zlib.compress(b"packed"), content_encoding="deflate"), "packed"),
        (respond(body=zlib.compress(b"packed", wbits=-15), content_encoding="deflate"), "packed"),
        (respond(body=brotli.compress(gzip.compress(b"packed")), content_encoding="gzip, br"), "packed"),
        (respond(body=b"plain", content_encoding="UTF-8"), "plain"),
        (respond(204, content_encoding="gzip"), '{"status":204}'),
        (respond(body=brotli.compress(b"packed"), content_encoding="br"), "packed"),
        (respond(204), '{"status":204}'),
        (respond(201, location="/new/1"), '{"status":201,"location":"/new/1"}'),
        (raw(b"HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 200 OK\r\n\r\nto the end"), "to the end"),
        (respond(body=b"fine", x_long="a" * 20_000), "fine"),
        (
            respond(body=b"PK\0\1", content_type="application/zip"),
            '{"contentType":"application/zip","bytes":4,"note":"This is no text."}',
        ),
    ],
)
async def test_the_content_is_the_apis_body_as_text(api, in_process, answer, content):
    result = await (await in_process(function("f", api.on("/x", answer)))).call()
    assert (result.outcome, result.content) == ("ok", content)


async def test_a_head_request_gives_its_status(api, in_process):
    assert (await (await in_process(function("f", api.url, method="HEAD"))).call()).json == {"status": 200}


@pytest.mark.parametrize(
    ("body", "label", "mime_type"),
    [
        (PNG, "image/png", "image/png"),
        (PNG, "image/jpeg", "image/png"),
        (PNG + bytes(3 * 2**20), "text/plain", "image/png"),
        (b"GIF89a\1\0\1\0", "binary/octet-stream", "image/gif"),
        (PDF, "application/octet-stream", "application/pdf"),
        (b"\r\n" + PDF, "application/pdf", "application/pdf"),
    ],
    ids=range(6),
)
async def test_an_image_or_a_pdf_is_known_by_its_bytes(api, in_process, body, label, mime_type):
    result = await (await in_process(function("f", api.on("/x", respond(body=body, content_type=label))))).call()
    assert result.media == (mime_type, body)
    assert (result.json["contentType"], result.json["bytes"]) == (mime_type, len(body))


@pytest.mark.parametrize(
    ("body", "label", "words"),
    [
        (b"<html>Sign in</html>", "image/png", "<html>Sign in</html>"),
        (b'{"error": "gone"}', "application/pdf", '{"error": "gone"}'),
        (b"GIFT CARD", "application/octet-stream", "GIFT CARD"),
        (b"II*\0" + bytes(20), "image/png", '"contentType":"image/tiff"'),
        (b"\1\0\2", "image/png", '"contentType":"application/octet-stream"'),
    ],
)
async def test_nothing_else_goes_to_the_model_as_one(api, in_process, body, label, words):
    result = await (await in_process(function("f", api.on("/x", respond(body=body, content_type=label))))).call()
    assert result.media is None and words in result.content


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("br", partial(brotli.compress, quality=1)), ("deflate", zlib.compress)],
)
async def test_a_compressed_body_that_is_cut_off_or_too_large_is_no_result(api, in_process, encoding, compress):
    whole = compress(exactjson.dumps(list(range(3000))))
    broken = [whole[:1], whole[: len(whole) // 2], whole[:-1], whole + whole[:20]]
    unannounced = raw(b"HTTP/1.1 200 OK\r\nContent-Encoding: %b\r\n\r\n%b" % (encoding.encode(), broken[1]))
    answers = [respond(body=body, content_encoding=encoding) for body in (*broken, compress(bytes(17 * 2**20)))]
    relay = await in_process(function("f", api.on("/x", unannounced, *answers)))
    for words in ["cut off"] * 5 + ["16 MiB"]:
        error = (await relay.call()).error
        assert (error["code"], error["status"]) == ("bad_response", 200) and words in error["message"]


async def test_an_error_keeps_its_status_when_its_compressed_body_is_broken(api, in_process):
    broken = (respond(status, b"not gzip", content_encoding="gzip") for status in (503, 404))
    error = (await (await in_process(function("f", api.on("/x", *broken)))).call()).error
    assert (error["code"], error["status"], len(api.requests)) == ("http_error", 404, 2)


async def test_no_query_runs_on_the_description_of_a_file(api, in_process):
    url = api.on("/x", respond(body=b"PK\0\1", content_type="application/zip"))
    relay = await in_process(
        function("picks", url, response={"select": "id"}), function("f", url, response={"errorWhen": "!ok"})
    )
    assert (await relay.call("picks")).outcome == "bad_response"
    assert (await relay.call()).json["contentType"] == "application/zip"


@pytest.mark.parametrize(
    ("body", "label", "is_text"),
    [
        (bytes(range(1, 256)), "application/octet-stream", False),
        (bytes(range(1, 256)), "text/plain", False),
        (b"{" + bytes(range(1, 256)), "application/octet-stream; charset=ISO-8859-1", False),
        (b"\x08\x07\x12\x03Ada", "application/x-protobuf", False),
        (b"\x82\xa2id\xcc\xc8\xa2ok\xc3", "application/msgpack", False),
        ("name;town\nZoë;Köln".encode("latin-1"), "application/octet-stream", True),
        (b"\x1b[32mpassed\x1b[0m\r\n\x0c", "application/octet-stream", True),
        (b"8=FIX.4.4\x019=5\x01", "text/plain", True),
        (b'\x1e{"a":1}\n', "application/json-seq", True),
    ],
)
async def test_binary_data_is_described_though_it_has_no_nul(api, in_process, body, label, is_text):
    result = await (await in_process(function("f", api.on("/x", respond(body=body, content_type=label))))).call()
    assert result.content == body.decode(errors="replace") if is_text else result.json["bytes"] == len(body)


async def test_a_signed_status_url_stays_whole(api, in_process):
    location = f"/jobs/1?c={'a' * 3000}&s=end"
    relay = await in_process(function("f", api.on("/x", respond(202, azure_asyncoperation=location))))
    assert (await relay.call()).json["location"] == location


async def test_a_202_keeps_the_place_where_its_work_can_be_watched(api, in_process):
    job = b'{"id": 0.10000000000000000001}'
    url = api.on(
        "/x",
        respond(202, job, location="/jobs/1"),
        respond(202, b"Queued", location="/things/1", operation_location="/jobs/2"),
        respond(202, operation_location="/jobs/3"),
        respond(202, job),
        respond(202, b"x" * 70_000, location="/jobs/4"),
        respond(202, job, location="/jobs/5"),
        respond(202, b"Queued", location="/jobs/6"),
    )
    relay = await in_process(function("f", url), function("picks", url, response={"select": "keys(@)"}))
    assert (await relay.call()).content == '{"status":202,"location":"/jobs/1","body":{"id":0.10000000000000000001}}'
    assert (await relay.call()).json == {"status": 202, "location": "/jobs/2", "body": "Queued"}
    assert (await relay.call()).json == {"status": 202, "location": "/jobs/3", "body": None}
    assert (await relay.call()).content == job.decode()
    assert (await relay.call()).json["data"]["location"] == "/jobs/4"
    assert (await relay.call("picks")).json == {"status": 202, "location": "/jobs/5", "body": ["id"]}
    assert (await relay.call("picks")).error["location"] == "/jobs/6"


@pytest.mark.parametrize("padding", [0, 3 * 2**20], ids=["small", "read in another process"])
async def test_doubt_when_comes_before_error_when_and_leaves_a_write_unknown(api, in_process, padding):
    unsure, refused = ({"error": error, "pad": "x" * padding} for error in ("internal_error", "no_channel"))
    url = api.on("/x", unsure, unsure, refused, {"ok": True})
    reading = {"errorWhen": "error", "doubtWhen": "error == 'internal_error' && error"}
    relay = await in_process(
        function("get", url, response=reading), function("f", url, method="POST", response=reading)
    )
    errors = [(await relay.call(name)).error for name in ("get", "f", "f")]
    assert [(error["code"], error["body"]) for error in errors] == [
        ("api_error", "internal_error"),
        ("outcome_unknown", "internal_error"),
        ("api_error", "no_channel"),
    ]
    assert ((await relay.call()).outcome, len(api.requests)) == ("ok", 4)


async def test_an_error_body_reaches_the_model_and_is_cut_to_size(api, in_process):
    long = exactjson.dumps({"errors": list(range(50_000)), "hint": "x"})
    relay = await in_process(
        function("f", api.on("/x", respond(409, b'{"field": "sku"}'), respond(400, b"No."), respond(400, long)))
    )
    assert (await relay.call()).error == {
        "code": "http_error",
        "message": "The API answered 409 Conflict.",
        "status": 409,
        "body": {"field": "sku"},
    }
    assert (await relay.call()).error["body"] == "No."
    cut = await relay.call()
    assert (cut.error["truncated"], cut.error["body"]["hint"]) == (True, "x")
    assert 65000 < len(cut.content) <= 65536


async def stream(request, piece, pause):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(2000):
        await response.write(piece)
        await asyncio.sleep(pause)
    return response


@pytest.mark.parametrize(
    ("answer", "outcome", "words"),
    [
        (lambda request: stream(request, b"x" * 2**20, 0), "bad_response", "16 MiB"),
        (respond(body=b"not gzip", content_encoding="gzip"), "bad_response", "cut off or broken"),
        (respond(body=b"x", x_long="a" * 70_000), "bad_response", "oversized headers"),
        (lambda request: stream(request, b"x", 0.02), "timeout", "in time"),
    ],
    ids=["endless", "broken", "headers", "dripping"],
)
async def test_a_response_past_a_limit_is_refused_by_name(api, in_process, answer, outcome, words):
    relay = await in_process(function("f", api.on("/x", answer), timeout=0.5 if outcome == "timeout" else 30))
    result = await relay.call()
    assert (result.outcome, len(api.requests)) == (outcome, 1)
    assert words in result.error["message"]
    assert result.error.get("status") != 400


async def test_hundreds_of_calls_run_at_once_without_waiting_for_a_pool(api, in_process):
    release = asyncio.Event()
    relay = await in_process(function("f", api.on("/x", held_until(release))))
    calls = asyncio.gather(*(relay.call() for _ in range(200)))
    await until(lambda: len(api.requests) == 200)
    release.set()
    assert {answer.outcome for answer in await calls} == {"ok"}


@pytest.mark.parametrize("padding", [0, 3 * 2**20], ids=["small", "read in another process"])
async def test_error_when_and_select_read_the_body_with_exact_numbers(api, in_process, padding):
    def body(text):
        return respond(body=f'{{"pad": "{"x" * padding}", {text}}}'.encode())

    good = body('"code": 0, "rows": [{"n": 0.10000000000000000001}, {"n": 0.2}, {"n": 0.3}]')
    url = api.on("/x", good, body('"code": 7, "why": "quota"'), body('"rows": "none"'), respond(body=b"<html>"))
    reading = {"errorWhen": "why || code", "select": "{sum: sum(rows[?n < `0.3`].n), top: max_by(rows, &n)}"}
    relay = await in_process(function("f", url, response=reading))
    assert (await relay.call()).content == '{"sum":0.30000000000000000001,"top":{"n":0.3}}'
    failed = (await relay.call()).error
    assert (failed["code"], failed["status"], failed["body"]) == ("api_error", 200, "quota")
    for words in ("'select' does not fit", "not JSON"):
        error = (await relay.call()).error
        assert (error["code"], error["status"]) == ("bad_response", 200)
        assert words in error["message"]


async def test_a_long_result_keeps_its_shape_and_whole_leading_items(api, in_process):
    body = {"rows": [{"id": number, "name": "é" * 9} for number in range(500)], "next": "abc"}
    answer = await (await in_process(function("f", api.on("/x", body), response={"maxBytes": 1000}))).call()
    rows = answer.json["data"]["rows"]
    assert 950 < len(answer.content.encode()) <= 1000
    assert answer.json == {
        "truncated": True,
        "totalBytes": len(exactjson.dumps(body)),
        "data": {"rows": body["rows"][: len(rows)], "next": "abc"},
    }


def test_a_result_that_is_cut_again_keeps_its_shape_and_its_first_size():
    text = exactjson.text(list(range(1000)))
    assert fit(fit(text, 500), 100) == fit(text, 100)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=60),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9), inner),
)


@given(values.map(exactjson.text) | st.text(min_size=40), st.integers(64, 300))
def test_any_result_fits_as_it_is_or_as_valid_json(text, max_bytes):
    fitted = fit(text, max_bytes)
    assert len(fitted.encode()) <= max_bytes
    if len(text.encode()) <= max_bytes:
        assert fitted == text
    else:
        assert json.loads(fitted)["totalBytes"] == len(text.encode())


def test_the_inner_parts_of_aiohttp_that_the_wire_uses_are_unchanged():
    def names(method):
        return list(inspect.signature(method).parameters)[1:]

    assert names(TCPConnector.connect) == ["req", "traces", "timeout"]
    assert {"skip_payload", "read_until_eof", "auto_decompress", "max_line_size", "max_field_size"} <= {
        *names(ResponseHandler.set_response_params)
    }
    assert _serialize_headers("GET / HTTP/1.1", CIMultiDict(A="é")) == "GET / HTTP/1.1\r\nA: é\r\n\r\n".encode()
    with pytest.raises(ValueError, match="injection"):
        _serialize_headers("GET / HTTP/1.1", CIMultiDict(A="a\r\nB: b"))
