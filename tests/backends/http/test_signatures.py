import base64
import hmac
import logging
import sys
import time

import psutil
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support import function, parameter
from tests.support.api import respond
from tests.support.catalog import checked, write_functions
from tests.support.seaweed import ACCESS_KEY, SECRET_KEY, Seaweed
from toolrelay import Client

SESSION = "session/token+0123456789"
KEY = parameter("key", secret="KEY")
AWS = {"type": "sigv4", "accessKey": ACCESS_KEY, "secretKey": "{{key}}", "region": "us-east-1", "service": "s3"}
HMAC = {
    "type": "hmac",
    "key": "{{key}}",
    "message": "{{request.timestampMs}}\n{{request.method}} {{request.target}}\n{{request.body}}",
    "headers": {"X-Time": "{{request.timestampMs}}", "X-Mac": "t={{request.timestamp}},v1={{request.signature}}"},
}
ODD_NAMES = ["a b", "a+b", "é/雪.txt", "100%", "a%2Fb", "a=b&c?d#e", "~!$'()*,;:@[]", '"<q>"|^`{}']


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", SECRET_KEY)
    monkeypatch.setenv("TOOLRELAY_SECRET_WRONG", SECRET_KEY[::-1])


def paged_with_a_retry_and_a_redirect(api, **keys):
    api.on("/x", 503, respond(body=b"[1]", link='</moved?page=2&z=%7e+1>; rel="next"'))
    api.on("/moved", respond(307, location="/last"))
    api.on("/last", [2])
    extra = keys.pop("parameters", ())
    keys |= {"method": "POST", "readOnly": True, "body": {"é": 1}, "pagination": {"type": "link"}}
    return function("f", api.url + "/x?b=x:y&a", KEY, *extra, **keys)


@pytest.mark.parametrize(("algorithm", "encoding"), [("sha256", "hex"), ("sha512", "base64")])
async def test_an_hmac_covers_what_each_attempt_page_and_redirect_sends(api, in_process, algorithm, encoding):
    auth = HMAC | {"algorithm": algorithm, "encoding": encoding}
    relay = await in_process(paged_with_a_retry_and_a_redirect(api, auth=auth))
    assert ((await relay.call()).json["items"], api.paths()) == ([1, 2], ["/x", "/x", "/moved", "/last"])
    for seen in api.requests:
        message = f"{seen.headers['X-Time']}\nPOST {seen.target}\n".encode() + seen.body
        digest = hmac.digest(SECRET_KEY.encode(), message, algorithm)
        signature = digest.hex() if encoding == "hex" else base64.b64encode(digest).decode()
        assert seen.headers["X-Mac"] == f"t={seen.headers['X-Time'][:-3]},v1={signature}"
    first, second = (int(seen.headers["X-Time"]) for seen in api.requests[:2])
    assert time.time() - 60 < first / 1000 < second / 1000 <= time.time()


@pytest.mark.parametrize("paging", [{"type": "page"}, {"type": "link"}])
async def test_an_hmac_that_names_the_paging_parameter_signs_each_pages_value(api, in_process, paging):
    url = api.on("/x", respond(body=b"[1]", link="</x?page=2>; rel=next"), [2], []) + "?page={{page}}"
    auth = HMAC | {"message": "{{page}}", "headers": {"X-Mac": "{{request.signature}}"}}
    page, paging = parameter("page", "integer", default=1), paging | {"parameter": "page"}
    relay = await in_process(function("f", url, KEY, page, auth=auth, pagination=paging))
    assert (await relay.call()).json["items"] == [1, 2]
    for seen in api.requests:
        assert seen.headers["X-Mac"] == hmac.digest(SECRET_KEY.encode(), seen.query["page"].encode(), "sha256").hex()


async def test_an_hmac_covers_a_binary_body(api, in_process):
    auth = HMAC | {"message": "{{request.body}}", "headers": {"X-Mac": "{{request.signature}}"}}
    keys = function("f", api.url, KEY, parameter("file", file=True), method="PUT", body="{{file}}", auth=auth)
    await (await in_process(keys)).call("f", {"file": base64.b64encode(data := bytes(range(256))).decode()})
    assert api.requests[0].headers["X-Mac"] == hmac.digest(SECRET_KEY.encode(), data, "sha256").hex()


@pytest.mark.parametrize(("auth", "header"), [(HMAC, "X-Mac"), (AWS, "Authorization")])
async def test_a_signature_stays_out_of_results_logs_and_other_origins(api, other_api, in_process, log, auth, header):
    echo = api.on("/echo", lambda request: {"saw": request.headers[header]})
    away = api.on("/away", respond(302, location=other_api.url))
    keys = (function(name, url, KEY, auth=auth) for name, url in (("echo", echo), ("away", away)))
    relay = await in_process(*(each | {"allowHosts": [other_api.host]} for each in keys), log_level="Detailed")
    answer, _ = await relay.call("echo"), await relay.call("away")
    assert answer.json["saw"].endswith("=[redacted]")
    assert [seen for seen in api.requests if seen.headers[header][-64:] in repr(log)] == []
    assert header not in other_api.requests[0].headers


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"auth": HMAC | {"message": "{{request.signature}}"}}, "which is what gets signed"),
        ({"auth": HMAC | {"headers": {"X": "1"}}}, "sends no signature"),
        ({"auth": HMAC | {"message": "{{request.bodi}}"}}, "Did you mean 'request.body'?"),
        ({"auth": HMAC | {"algorithm": "md5"}}, "'auth.algorithm' should be"),
        ({"auth": HMAC, "headers": {"x-mac": "1"}}, "which the worker fills for 'auth'"),
        ({"auth": HMAC, "headers": {"X": "{{request.timestamp}}"}}, "only filled in the 'message' and 'headers'"),
        ({"auth": AWS | {"region": None}}, "'auth' has no 'region'"),
        ({"auth": AWS | {"region": "a\nb"}}, "control character"),
    ],
)
def test_a_mistake_in_a_signature_is_named(keys, error):
    assert error in " ".join(checked(function("f", "https://x.example", KEY, **keys)).errors)


async def test_sigv4_agrees_with_botocore_on_each_request_that_arrives(api, in_process, caplog):
    caplog.set_level(logging.DEBUG)
    auth = AWS | {"service": "execute-api", "sessionToken": "{{s}}"}
    keys = paged_with_a_retry_and_a_redirect(api, auth=auth, parameters=[parameter("s", context="s")])
    assert (await (await in_process(keys)).call(context={"s": SESSION})).json["items"] == [1, 2]
    assert SESSION not in caplog.text
    assert [seen.target for seen in api.requests][1:3] == ["/x?b=x%3Ay&a", "/moved?page=2&z=~%201"]
    for seen in api.requests:
        _, names, signature = (part.split("=")[1] for part in seen.headers["Authorization"].split(", "))
        assert names == "content-type;host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
        headers = {name: seen.headers[name] for name in names.split(";") if name != "x-amz-content-sha256"}
        request = AWSRequest("POST", api.url + seen.target, headers, seen.body)
        judge = SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "execute-api", "us-east-1")
        request.headers["X-Amz-Content-SHA256"] = judge.payload(request)
        request.context["timestamp"] = seen.headers["X-Amz-Date"]
        assert signature == judge.signature(judge.string_to_sign(request, judge.canonical_request(request)), request)


async def test_without_its_extra_sigv4_is_inactive_and_says_what_to_install(api, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    async with Client.embedded(write_functions(tmp_path, [function("f", api.url, KEY, auth=AWS)])) as relay:
        result = await relay.call("f", {})
        assert (await relay.tools("openai"), result.outcome, api.requests) == ([], "function_inactive", [])
    assert "toolrelay[aws]" in result.content


@pytest.mark.slow
@pytest.mark.starts_broker
async def test_an_s3_server_takes_odd_paths_and_queries_and_refuses_a_wrong_key(in_process):
    with Seaweed() as s3:
        listening = [each for each in psutil.Process(s3.pid).net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
        url, name = f"{s3.url}/bucket", parameter("name", allowSlash=True)
        text = {"Content-Type": "text/plain", "X-Amz-Meta-Note": "two  spaces", "x-amz-content-sha256": "wrong"}
        relay = await in_process(
            function("create", url, KEY, method="PUT", auth=AWS),
            function("put", url + "/{{name}}", KEY, name, method="PUT", auth=AWS, headers=text, body="is {{name}}"),
            function("get", url + "/{{name}}", KEY, parameter("name"), auth=AWS),
            function("list", url + "?prefix={{name}}&list-type=2&odd=!+*&fetch-owner", KEY, name, auth=AWS),
            function("fixed", url + "/~!$'()*,;:@[]", KEY, auth=AWS),
            function("wrong", url, parameter("key", secret="WRONG"), auth=AWS),
        )
        assert (await relay.call("create")).outcome == "ok"
        for each in ODD_NAMES:
            put, got, listed = await relay.turn(*((step, {"name": each}) for step in ("put", "get", "list")))
            assert (put.outcome, got.content) == ("ok", f"is {each}")
            assert "<KeyCount>1</KeyCount>" in listed.content, each
        assert (await relay.call("fixed")).content == "is ~!$'()*,;:@[]"
        assert "SignatureDoesNotMatch" in (await relay.call("wrong")).content
