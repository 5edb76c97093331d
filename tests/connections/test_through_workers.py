"""Connections through the queue, on real workers."""

import asyncio
import json
import re
from pathlib import Path

import aio_pika
import aiohttp
import pytest
from valkey import Valkey as ValkeyClient
from yarl import URL

from tests.support import until
from tests.support.catalog import write_functions
from tests.support.docs import documented_permissions
from tests.support.node import find_node, npm_package
from tests.support.oauth import CLIENT_SECRET, crm
from tests.support.processes import launch
from toolrelay import Client, SyncClient, ToolrelayError
from toolrelay.core.encryption_keys import new_key

ADA, BOB = {"user": "ada"}, {"user": "bob"}
CALLBACK = "http://127.0.0.1/callback"
OIDC_PROVIDER = ("oidc-provider", "9.16.1")


class CertifiedProvider:
    def __init__(self, url, output):
        self.url, self._output = url, output

    async def next_grant(self):
        return json.loads(await self._output.readline())

    async def agree(self, url, user):
        """Acts as the user's browser, and gives the URL that it is sent back to."""
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
            url, form = URL(url, encoded=True), None
            while str(url.origin()) == self.url:
                async with browser.request(
                    "POST" if form else "GET", url, data=form, allow_redirects=False
                ) as response:
                    if "Location" in response.headers:
                        url, form = url.join(URL(response.headers["Location"], encoded=True)), None
                    else:
                        [prompt] = re.findall(r'name="prompt" value="(\w+)"', await response.text())
                        form = {"prompt": prompt, "login": user, "password": "any"}
        return str(url)

    async def ask_for_token(self, **form):
        headers = {"Authorization": aiohttp.encode_basic_auth("app", CLIENT_SECRET)}
        async with aiohttp.request("POST", f"{self.url}/token", data=form, headers=headers) as response:
            return await response.json()


@pytest.fixture
async def certified():
    node, folder = find_node(), await asyncio.to_thread(npm_package, *OIDC_PROVIDER)
    script, pipe = Path(__file__).parents[1] / "support" / "oidc_provider.mjs", asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(node, script, CLIENT_SECRET, cwd=folder, stdin=pipe, stdout=pipe)
    yield CertifiedProvider((await server.stdout.readline()).decode().strip(), server.stdout)
    await server.communicate(b"")


@pytest.mark.slow
async def test_the_whole_flow_on_a_certified_server_leaks_nothing(
    certified, broker, queue, valkey, start_worker, tmp_path
):
    keys = crm(certified.url, scopes=["openid", "offline_access"], params={"prompt": "consent"})
    key, folder = new_key(), write_functions(tmp_path / "functions", [keys])
    settings = {"FUNCTIONS": folder, "LEDGER_URL": valkey.url, "ENCRYPTION_KEY": key, "LOG_LEVEL": "Detailed"}
    workers = await asyncio.gather(*(start_worker(**settings, SECRET_CRM_SECRET=CLIENT_SECRET) for _ in range(2)))
    grants, replies = [], []

    async with Client(broker.url, queue=queue) as relay:

        async def call_at_once(actor):
            results = await asyncio.gather(*(relay.call("me", actor=actor) for _ in range(8)))
            replies.extend(results)
            return {result.json()["sub"] if result.ok else result.outcome for result in results}

        assert await call_at_once(ADA) == {"auth_required"}
        back = await certified.agree(await relay.connect_url("crm", actor=ADA, redirect_uri=CALLBACK), "ada")
        with pytest.raises(ToolrelayError, match="another actor"):
            await relay.finish_connection(back, actor=BOB)
        await relay.finish_connection(back, actor=ADA)
        grants.append(await certified.next_grant())
        assert await call_at_once(ADA) == {"ada"}

        await relay.save_connection("crm", grants[0] | {"expires_in": 0}, actor=ADA)
        assert await call_at_once(ADA) == {"ada"}
        grants.append(await certified.next_grant())
        await relay.save_connection("crm", grants[1] | {"access_token": "one-that-is-refused"}, actor=ADA)
        assert await call_at_once(ADA) == {"ada"}
        grants.append(await certified.next_grant())
        assert len({grant["refresh_token"] for grant in grants}) == 3

        command = await launch("connect", "crm", "--actor", "user=bob", "--amqp-url", broker.url, "--queue", queue)
        back = await certified.agree((await command.stdout.readline()).decode().strip(), "bob")
        async with aiohttp.request("GET", URL(back).with_query(state="stray")) as response:
            assert response.status == 404
        async with aiohttp.request("GET", URL(back, encoded=True)) as response:
            assert "crm is connected" in await response.text()
        assert ((await command.communicate())[0], command.returncode) == (b"crm is connected.\n", 0)
        grants.append(await certified.next_grant())
        assert await call_at_once(BOB) == {"bob"}

        with ValkeyClient.from_url(valkey.url) as client:
            stored = [(name, client.dump(name)) for name in client.keys("toolrelay:store:*")]

        reuse = await certified.ask_for_token(grant_type="refresh_token", refresh_token=grants[0]["refresh_token"])
        assert reuse["error"] == "invalid_grant"
        assert await call_at_once(ADA) <= {"http_error", "auth_required"}
        assert await call_at_once(ADA) == {"auth_required"}

    def disconnect_and_call():
        with SyncClient(broker.url, queue=queue) as relay:
            relay.disconnect("crm", actor=BOB)
            return {relay.call("me", actor=BOB).outcome for _ in range(4)}

    assert await asyncio.to_thread(disconnect_and_call) == {"auth_required"}
    assert [await worker.stop() for worker in workers] == [0, 0]
    seen = str([stored, replies, [worker.lines for worker in workers]])
    tokens = [grant[kind] for grant in grants for kind in ("access_token", "refresh_token")]
    assert len(stored) >= 2 and [each for each in (*tokens, key, CLIENT_SECRET) if each in seen] == []


async def test_the_queue_answers_bad_requests_and_keeps_none(provider, broker, queue, start_worker, store, tmp_path):
    """The worker has the documented permissions, and a policy asks for dead letters."""
    configure, write, read = documented_permissions(queue)["worker"]
    policy = {"dead-letter-exchange": "", "dead-letter-routing-key": f"{queue}.dead"}
    definitions = {
        "users": [{"name": queue, "password": "secret", "tags": []}],
        "permissions": [{"user": queue, "vhost": "/", "configure": configure, "write": write, "read": read}],
        "policies": [{"name": queue, "vhost": "/", "pattern": f"^{queue}.connections", "definition": policy}],
    }
    (file := tmp_path / "definitions.json").write_text(json.dumps(definitions))
    await asyncio.to_thread(broker.ctl, "import_definitions", str(file))
    settings = {name.upper(): value for name, value in store.items()}
    settings["AMQP_URL"] = URL(broker.url).with_user(queue).with_password("secret")
    worker = await start_worker(crm(provider.url), **settings, SECRET_CRM_SECRET=CLIENT_SECRET)
    body = json.dumps({"api": "crm", "tokens": provider.grant("ada")}).encode()
    async with Client(broker.url, queue=queue) as relay, await aio_pika.connect(broker.url) as connection:
        await relay.disconnect("crm", actor=ADA)
        channel = await connection.channel()
        replies = await channel.declare_queue(exclusive=True)

        async def publish(body=body, type="save_connection", reply_to=replies.name, **headers):
            message = aio_pika.Message(body, type=type, reply_to=reply_to, headers={"actor": ADA} | headers)
            await channel.default_exchange.publish(message, f"{queue}.connections")

        await publish(reply_to="no-such-queue", actor=BOB)
        for cause, change in {
            "JSON object": {"body": body[:-1]},
            "'type' should be": {"type": None},
            "deadline had passed": {"deadline": 1},
            "header 'actor'": {"actor": "ada"},
        }.items():
            await publish(**change)
            reply = await until(lambda: replies.get(no_ack=True, fail=False))
            assert cause in json.loads(reply.body)["error"]
        assert (await relay.call("me", actor=ADA)).outcome == "auth_required"
        await worker.stop()
        with pytest.raises(ToolrelayError, match=r"no worker is consuming the queue '.*\.connections'"):
            await relay.save_connection("crm", provider.grant("ada"), actor=ADA, timeout=0.2)
        for name in ("connections", "dead", "results"):
            assert await (await channel.get_queue(f"{queue}.{name}")).get(fail=False) is None
    assert [token for token in provider.issued if token in str(worker.lines)] == []


async def test_a_users_backlog_holds_up_nobody_else_of_their_tenant(provider, broker, queue, start_worker, store):
    ada, bob, answer = {"tenant": "acme"} | ADA, {"tenant": "acme"} | BOB, asyncio.Event()
    provider.before_answer = lambda *_: answer.wait()
    settings = {name.upper(): value for name, value in store.items()}
    await start_worker(crm(provider.url), **settings, CONCURRENCY=16, SECRET_CRM_SECRET=CLIENT_SECRET)
    async with Client(broker.url, queue=queue) as relay:
        await relay.save_connection("crm", provider.grant("ada", 0), actor=ada)
        await relay.save_connection("crm", provider.grant("bob"), actor=bob)
        backlog = [asyncio.create_task(relay.call("note", actor=ada)) for _ in range(60)]
        await until(lambda: provider.refreshes)
        for _ in range(3):
            assert (await relay.call("note", actor=bob)).ok
        assert not any(call.done() for call in backlog)
        answer.set()
        assert {result.outcome for result in await asyncio.gather(*backlog)} == {"ok"}


async def test_a_request_that_no_worker_has_a_queue_for_names_the_fix(broker, queue):
    async with Client(broker.url, queue=queue) as relay:
        with pytest.raises(ToolrelayError, match="Start one with `toolrelay run`"):
            await relay.disconnect("crm", actor=ADA, timeout=0.3)


async def test_a_worker_with_no_key_says_why_it_has_no_connections(provider, broker, queue, start_worker, valkey):
    worker = await start_worker(crm(provider.url), LEDGER_URL=valkey.url, SECRET_CRM_SECRET=CLIENT_SECRET)
    assert "TOOLRELAY_ENCRYPTION_KEY" in (await worker.logged("function.inactive"))["causes"][0]
    async with Client(broker.url, queue=queue) as relay:
        error = (await relay.call("me", actor=ADA)).error
        assert error["code"] == "function_inactive" and "store" in error["message"]
        assert "TOOLRELAY_ENCRYPTION_KEY" in error["message"] and await relay.tools("openai") == []
        with pytest.raises(ToolrelayError, match="TOOLRELAY_ENCRYPTION_KEY"):
            await relay.connect_url("crm", actor=ADA, redirect_uri=CALLBACK)
