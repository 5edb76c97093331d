"""The address rules are tested as pure functions. End to end, only servers on loopback are ever named."""

import asyncio
import ssl

import pytest
import trustme
from yarl import URL

from tests.support import function, parameter
from tests.support.api import open_api, respond
from toolrelay.backends.http.egress import is_public
from toolrelay.backends.http.render.hosts import matching_patterns
from toolrelay.local.process import free_port

KEY = parameter("key", secret="KEY")
SIGNED = {"headers": {"X-Api-Key": "{{key}}", "X-Team": "a"}}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "sk-0123456789")


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.7", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1"),
        *("224.0.0.1", "255.255.255.255", "192.0.0.8", "198.18.0.1", "168.63.129.16", "::", "::1", "fe80::1%eth0"),
        *("fd00::1", "ff0e::1", "::ffff:10.0.0.7", "::10.0.0.7", "64:ff9b::a00:7", "2002:a00:7::1", "2001::1"),
    ],
)
def test_an_address_that_leads_inside_is_not_public(address):
    assert not is_public(address)


def test_an_ordinary_address_is_public():
    assert is_public("93.184.216.34") and is_public("2606:2800:220:1::1")


@pytest.mark.parametrize(
    ("pattern", "origin", "matches"),
    [
        ("api.x.example", "https://API.x.example", True),
        ("api.x.example", "http://api.x.example:80", True),
        ("api.x.example", "https://api.x.example:8443", False),
        ("api.x.example", "https://api.x.example.y.example", False),
        ("api.x.example:443", "https://api.x.example", True),
        ("*.x.example", "https://a.b.x.example", True),
        ("*.x.example", "https://x.example", False),
        ("*.x.example", "https://evilx.example", False),
        ("*.x.example", "https://a.x.example:8443", False),
        ("10.0.0.7:8080", "http://10.0.0.7:8080", True),
        ("10.0.0.7:8080", "http://10.0.0.7", False),
        ("[::1]:8080", "http://[::1]:8080", True),
        ("*", "http://any.example:1234", True),
    ],
)
def test_allow_hosts_matches_host_and_port(pattern, origin, matches):
    assert bool(matching_patterns([pattern], URL(origin))) is matches


async def test_a_host_from_an_argument_has_to_be_listed(api, other_api, in_process):
    relay = await in_process(
        function("url", "{{to}}", parameter("to"), allowHosts=[api.host]),
        function("host", "http://{{to}}/x", parameter("to"), allowHosts=[api.host]),
    )
    calls = [("url", api.url), ("host", api.host), ("url", other_api.url), ("host", other_api.host)]
    answers = await relay.turn(*((name, {"to": to}) for name, to in calls))
    assert [answer.outcome for answer in answers] == ["ok", "ok", "blocked", "blocked"]
    assert other_api.requests == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1"])
async def test_a_wildcard_never_reaches_a_private_address_even_over_a_kept_connection(api, in_process, host):
    relay = await in_process(
        function("fixed", api.url), function("any", "{{to}}", parameter("to"), allowHosts="*", retries=0)
    )
    assert (await relay.call("fixed")).outcome == "ok"
    assert (await relay.call("any", {"to": f"http://{host}:{api.port}"})).outcome == "blocked"
    assert len(api.requests) == 1


async def test_a_host_built_from_a_label_has_to_be_public(api, in_process, monkeypatch):
    async def to_loopback(_self, host, port=0, family=0):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": 2, "proto": 0, "flags": 0}]

    monkeypatch.setattr("aiohttp.resolver.DefaultResolver.resolve", to_loopback)
    keys = function("f", f"http://{{{{shop}}}}.x.example:{api.port}", parameter("shop"))
    relay = await in_process(keys, keys | {"name": "listed", "allowHosts": f"a.x.example:{api.port}"})
    answers = await relay.turn(("f", {"shop": "a"}), ("listed", {"shop": "b"}), ("listed", {"shop": "a"}))
    assert [answer.outcome for answer in answers] == ["blocked", "blocked", "ok"]
    assert [seen.headers["Host"] for seen in api.requests] == [f"a.x.example:{api.port}"]


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b'{"a":1}')]
)
async def test_a_redirect_within_the_origin_is_followed_with_its_headers(api, in_process, status, method, body):
    url = api.on("/a/old", respond(status, location="new?s=a%2fb"))
    relay = await in_process(function("f", url, KEY, method="POST", body={"a": 1}) | SIGNED)
    assert (await relay.call()).outcome == "ok"
    seen = api.requests[1]
    assert (seen.method, seen.target, seen.body) == (method, "/a/new?s=a%2fb", body)
    assert seen.headers["X-Api-Key"] == "sk-0123456789"


@pytest.mark.parametrize("status", [302, 303])
async def test_the_get_for_a_writes_result_has_no_header_that_would_make_it_a_write(api, in_process, status):
    url, headers = (
        api.on("/old", respond(status, location="/new")),
        {"X-HTTP-Method-Override": "DELETE", "If-Match": "7"},
    )
    relay = await in_process(function("f", url, method="POST", headers=headers, idempotencyHeader="Key"))
    assert (await relay.call()).outcome == "ok"
    assert [sum(name in seen.headers for name in (*headers, "Key")) for seen in api.requests] == [3, 0]


async def test_a_redirect_elsewhere_needs_allow_hosts_and_drops_every_header(api, other_api, in_process):
    other_api.on("/there", respond(302, location=api.url + "/back"))
    keys = function("f", api.on("/x", respond(302, location=other_api.url + "/there")), KEY) | SIGNED
    relay = await in_process(keys, keys | {"name": "listed", "allowHosts": other_api.host})
    answer = await relay.call()
    assert (answer.outcome, other_api.requests) == ("blocked", [])
    assert "The API got the request" in answer.error["message"]
    assert (await relay.call("listed")).outcome == "ok"
    for seen in (other_api.requests[0], api.requests[-1]):
        assert "X-Api-Key" not in seen.headers and "X-Team" not in seen.headers


@pytest.mark.parametrize(("status", "target"), [(307, "/"), (308, "/"), (303, "/?key=sk%2D0123456789")])
async def test_neither_the_body_nor_a_credential_follows_a_redirect(api, other_api, in_process, status, target):
    url = api.on("/x", respond(status, location=other_api.url + target))
    relay = await in_process(function("f", url, KEY, method="POST", body={"a": 1}, allowHosts=other_api.host) | SIGNED)
    answer = await relay.call()
    assert (answer.outcome, other_api.requests) == ("blocked", [])
    assert "0123456789" not in answer.content


async def test_a_write_whose_result_page_fails_is_neither_repeated_nor_called_unsent(api, in_process):
    gone = f"127.0.0.1:{free_port()}"
    api.on("/missing", 404)
    relay = await in_process(
        function("gone", api.on("/a", respond(303, location=f"http://{gone}")), method="POST", allowHosts=gone),
        function("missing", api.on("/b", respond(303, location="/missing")), method="POST", retryOn=404),
    )
    assert [answer.outcome for answer in await relay.turn(("gone", {}), ("missing", {}))] == ["outcome_unknown"] * 2
    assert api.paths() == ["/a", "/b", "/missing"]


async def test_a_moved_write_and_a_loop_end_as_errors_that_give_the_location(api, in_process):
    relay = await in_process(
        function("moved", api.on("/a", respond(301, location="/a/")), method="POST"),
        function("loop", api.on("/b", respond(302, location="/b"))),
    )
    errors = [answer.error for answer in await relay.turn(("moved", {}), ("loop", {}))]
    assert [(error["code"], error["location"]) for error in errors] == [("http_error", "/a/"), ("http_error", "/b")]
    assert api.paths() == ["/a"] + ["/b"] * 11


async def test_cookies_are_never_kept(api, in_process):
    api.on("/x", respond(302, set_cookie="user=1", location="/y"))
    relay = await in_process(function("f", f"http://localhost:{api.port}/x"))
    assert [(await relay.call()).outcome for _ in range(2)] == ["ok", "ok"]
    assert not any("Cookie" in seen.headers for seen in api.requests)


@pytest.fixture
async def tls_api(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    async with open_api(context) as server:
        server.ca_file = tmp_path / "ca.pem"
        authority.cert_pem.write_to_path(server.ca_file)
        yield server


async def test_certificates_are_always_verified(tls_api, in_process):
    functions = [
        function("f", tls_api.url, retries=0),
        function("name", f"https://localhost:{tls_api.port}", retries=0),
    ]
    trusting, plain = await in_process(*functions, ca_file=tls_api.ca_file), await in_process(*functions)
    assert (await trusting.call()).outcome == "ok"
    for answer in (await plain.call(), await trusting.call("name")):
        assert answer.outcome == "unreachable"
        assert "certificate" in answer.error["message"]


async def test_a_proxy_carries_every_request_and_rules_out_hosts_that_need_a_check(api, tls_api, in_process):
    heads = []

    async def copy(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        if head.startswith("CONNECT"):
            from_api, to_api = await asyncio.open_connection("127.0.0.1", tls_api.port)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(copy(reader, to_api), copy(from_api, writer), return_exceptions=True)
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\nby proxy")
        writer.close()

    proxy = await asyncio.start_server(serve, "127.0.0.1", 0)
    relay = await in_process(
        function("plain", api.url + "/x?a=1"),
        function("tls", tls_api.url, KEY) | SIGNED,
        function("any", "{{to}}", parameter("to"), allowHosts="*"),
        proxy=f"http://me:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
        ca_file=tls_api.ca_file,
    )
    assert (await relay.call("plain")).content == "by proxy"
    assert (await relay.call("tls")).outcome == "ok"
    assert (await relay.call("any", {"to": api.url})).outcome == "blocked"
    proxy.close()
    assert [head.split(" HTTP")[0] for head in heads] == [f"GET {api.url}/x?a=1", f"CONNECT {tls_api.host}"]
    assert all("Proxy-Authorization: Basic bWU6cHc=" in head and "sk-" not in head for head in heads)
    assert "Proxy-Authorization" not in tls_api.requests[0].headers


async def test_a_write_never_goes_elsewhere_without_its_idempotency_key(api, other_api, in_process):
    url = api.on("/x", respond(307, location=other_api.url))
    relay = await in_process(function("f", url, method="POST", idempotencyHeader="Key", allowHosts=other_api.host))
    assert ((await relay.call()).outcome, other_api.requests) == ("blocked", [])


@pytest.mark.parametrize(("method", "outcome"), [("DELETE", "http_error"), ("PATCH", "outcome_unknown")])
async def test_a_login_page_does_not_pass_for_a_change_that_was_made(api, in_process, method, outcome):
    relay = await in_process(function("f", api.on("/x", respond(302, location="/login")), method=method))
    assert ((await relay.call()).outcome, api.paths()) == (outcome, ["/x"])
