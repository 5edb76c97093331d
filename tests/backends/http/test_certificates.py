import asyncio
import os
import socket
import ssl
import tempfile
from datetime import UTC, datetime

import pytest
import trustme

from tests.support import function, parameter
from tests.support.api import open_api, respond

CA = trustme.CA()
TLS = {"cert": "{{cert}}", "key": "{{key}}"}
PEMS = parameter("cert", secret="CERT_{{tenant}}"), parameter("key", secret="KEY_{{tenant}}")


def pems(name, authority=CA, **keys):
    issued = authority.issue_cert(f"{name}.example", common_name=name, **keys)
    return b"".join(each.bytes() for each in issued.cert_chain_pems).decode(), issued.private_key_pem.bytes().decode()


def server_context(verify_mode=ssl.CERT_OPTIONAL):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CA.issue_cert("127.0.0.1").configure_cert(context)
    CA.configure_trust(context)
    context.verify_mode = verify_mode
    return context


def peer(request):
    certificate = request.transport.get_extra_info("peercert")
    return certificate and certificate["subjectAltName"][0][1].partition(".")[0]


ADA, BOB = pems("ada"), pems("bob", CA.create_child_ca())


@pytest.fixture
def start(in_process, tmp_path, monkeypatch):
    CA.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")

    def start(*functions, **tenants):
        for tenant, (cert, key) in tenants.items():
            monkeypatch.setenv(f"TOOLRELAY_SECRET_CERT_{tenant}", cert)
            monkeypatch.setenv(f"TOOLRELAY_SECRET_KEY_{tenant}", key)
        return in_process(*functions, ca_file=ca_file)

    return start


@pytest.mark.parametrize("has_files_in_memory", [True, False])
async def test_a_connection_serves_only_the_calls_of_its_certificate(start, tmp_path, monkeypatch, has_files_in_memory):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    if not has_files_in_memory:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    async with open_api(server_context()) as api:
        url = api.on("/x", lambda request: [peer(request), request.transport.get_extra_info("peername")[1]])
        relay = await start(function("f", url, *PEMS, tls=TLS), function("plain", url), ada=ADA, bob=BOB)
        calls = [("f", "ada"), ("f", "bob"), ("plain", "ada")] * 3
        answers = [(await relay.call(name, context={"tenant": tenant})).json for name, tenant in calls]
    assert [name for name, _ in answers] == ["ada", "bob", None] * 3
    assert (len({port for _, port in answers}), list(folder.iterdir())) == (3, [])


async def test_the_token_endpoint_gets_the_certificate_and_another_origin_does_not(start):
    async with open_api(server_context()) as api, open_api(server_context()) as other:
        token_url = api.on("/token", lambda request: {"access_token": f"token-of-{peer(request)}"})
        url = api.on("/x", respond(302, location=other.on("/y", lambda request: [peer(request)])))
        auth = {"type": "oauth2", "tokenUrl": token_url}
        relay = await start(function("f", url, *PEMS, tls=TLS, auth=auth, allowHosts=[other.host]), ada=ADA, bob=BOB)
        assert [(await relay.call(context={"tenant": each})).json for each in ("ada", "bob")] == [[None], [None]]
    tokens = [seen.headers["Authorization"] for seen in api.requests if seen.path == "/x"]
    assert tokens == ["Bearer token-of-ada", "Bearer token-of-bob"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((ADA[0], BOB[1]), "KEY_{{tenant}} is a private key that does not match the certificate"),
        ((ADA[0], ADA[1][:90] + ADA[1][130:]), "KEY_{{tenant}} is a malformed PEM"),
        ((ADA[1], ADA[0]), "CERT_{{tenant}} is no certificate in PEM"),
        (pems("old", not_after=datetime(2020, 5, 1, tzinfo=UTC)), "is a certificate that expired on 2020-05-01"),
    ],
    ids=range(4),
)
async def test_an_unusable_certificate_is_named_and_nothing_is_sent(api, start, given, cause):
    answer = await (await start(function("f", api.url, *PEMS, tls=TLS), ada=given)).call(context={"tenant": "ada"})
    assert (answer.outcome, api.requests) == ("auth_failed", []) and cause in answer.content


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_certificate_that_the_server_refuses_leaves_a_write_in_no_doubt(start, version):
    def refuse():
        """asyncio's servers hang up without an alert, where nginx and others send one."""
        with listener.accept()[0] as connection, connection.dup() as until_the_client_closes:
            with pytest.raises(ssl.SSLError):
                context.wrap_socket(connection, server_side=True)
            while until_the_client_closes.recv(4096):
                pass

    context = server_context(ssl.CERT_REQUIRED)
    context.maximum_version = version
    with socket.create_server(("127.0.0.1", 0)) as listener:
        keys = function("f", f"https://127.0.0.1:{listener.getsockname()[1]}", *PEMS, method="POST", tls=TLS)
        relay = await start(keys, ada=pems("ada", trustme.CA()))
        answer, _ = await asyncio.gather(relay.call(context={"tenant": "ada"}), asyncio.to_thread(refuse))
    assert answer.outcome == "auth_failed" and "client certificate that it trusts (unknown ca)" in answer.content


async def test_a_server_that_only_hangs_up_gets_a_hint(start):
    async with open_api(server_context(ssl.CERT_REQUIRED)) as api:
        relay = await start(function("f", api.url, *PEMS, tls=TLS, retries=0), ada=pems("ada", trustme.CA()))
        assert ("client certificate" in (await relay.call(context={"tenant": "ada"})).content, api.requests) == (
            True,
            [],
        )
