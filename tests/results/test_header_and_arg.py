import pytest
from aiohttp import web

from tests.support import function, parameter
from tests.support.api import respond
from tests.support.catalog import checked

LIMIT = parameter("limit", "integer", default=2)
PNG = b"\x89PNG\r\n\x1a\n\0\0"


@pytest.mark.parametrize(
    ("answer", "select", "expected"),
    [
        (respond(body=b'{"a":1}', etag="x"), "[a, header('etag'), header('None'), arg('limit')]", [1, "x", None, 2]),
        (respond(body=b"[1,2,3]"), "[?@ > arg('limit')]", [3]),
        (respond(201, location="/new/1"), "{at: header('Location'), id: id}", {"at": "/new/1", "id": None}),
        (respond(201), "id", {"status": 201}),
        (respond(body=b"<not xml", content_type="text/xml", etag="x"), "header('ETag')", "x"),
        (respond(body=PNG, etag="x"), "header('ETag')", "x"),
        (lambda _: web.Response(headers=[("Vary", "a"), ("Vary", "b")]), "header('Vary')", "a, b"),
    ],
)
async def test_a_query_reads_headers_and_arguments(api, in_process, answer, select, expected):
    relay = await in_process(function("f", api.on("/x", answer) + "?n={{limit}}", LIMIT, response={"select": select}))
    assert (await relay.call()).json == expected


async def test_an_argument_is_the_checked_one_and_a_header_is_redacted(api, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "sk-0123456789")
    url = api.on("/x", respond(body=b"[%b0]" % (b"0," * 400_000), x_key="sk-0123456789"))
    relay = await in_process(
        function("f", url + "?n={{limit}}", LIMIT, response={"select": "[arg('limit'), header('X-Key')]"})
    )
    assert [(await relay.call("f", {"limit": each})).json for each in ("7", 8)] == [
        [7, "[redacted]"],
        [8, "[redacted]"],
    ]


@pytest.mark.parametrize("body", [b"", b"{}", b"OK", PNG])
async def test_a_header_can_report_an_error_whatever_the_body(api, in_process, body):
    url = api.on("/x", respond(body=body, x_error="no"), respond(body=body))
    relay = await in_process(function("f", url, response={"errorWhen": "header('X-Error')"}))
    assert (await relay.call()).error["body"] == "no"
    assert (await relay.call()).outcome == "ok"


async def test_each_page_has_its_own_headers_and_its_own_number(api, in_process):
    url = api.on("/x", lambda request: web.json_response([int(request.query["page"])], headers={"X-Pages": "3"}))
    paging = {"type": "page", "parameter": "page", "next": "arg('page') < to_number(header('X-Pages'))"}
    response = {"select": "[items, hasMore, header('X-Pages')]"}
    page = parameter("page", "integer", default=1)
    relay = await in_process(function("f", url + "?page={{page}}", page, pagination=paging, response=response))
    assert (await relay.call()).json == [[1, 2, 3], False, "3"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"response": {"select": "arg('limt')"}}, "Did you mean 'limit'"),
        ({"pagination": {"type": "link", "items": "arg('key')"}}, "'pagination.items' reads arg('key'), which is no"),
        ({"response": {"errorWhen": 'header("X")'}}, "header() takes one name in single quotes"),
        ({"approval": {"when": "arg('limit') > `1`"}}, "which are for responses"),
    ],
)
def test_a_wrong_use_is_an_error_of_the_file(keys, words):
    key = parameter("key", secret="KEY")
    [error] = checked(function("f", "https://x.example/?n={{limit}}&k={{key}}", LIMIT, key, **keys)).errors
    assert words in error
