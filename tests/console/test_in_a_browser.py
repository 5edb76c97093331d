"""The page in a real Chromium, on a real worker. All the tests share one of each."""

import asyncio
import re
import shutil
import uuid
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support import function, parameter, plain_call, until
from tests.support.agent import open_agent
from tests.support.api import open_api
from tests.support.catalog import write_functions
from tests.support.console import open_console
from tests.support.mcp_functions import ScriptedServer, server
from tests.support.processes import WorkerProcess, launch
from tests.support.relay import open_relay
from toolrelay import Client
from toolrelay import function as python_function

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SECRET = "sk-live-7d41c09be2aa"
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
REFUND = """\
name: refund
api: store
isActive: true
method: POST
endpoint: /refunds
body: {order: "{{order}}", cents: "{{cents}}", reason: "{{reason}}"}
parameters:
  - {name: order, type: string, required: true}
  - {name: cents, type: integer, required: true}
  - {name: reason, type: string, enum: [late, damaged]}
"""

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH, as from `apt-get install chromium`"),
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.slow,
]
expect.set_options(timeout=30_000)


@python_function(read_only=True)
def double(amounts: list[int]) -> list[int]:
    """Double each amount."""
    return [2 * amount for amount in amounts]


def write_catalog(folder, api):
    store = {
        "api": "store",
        "baseUrl": api.url,
        "headers": {"Authorization": "Bearer {{key}}"},
        "parameters": [parameter("key", secret="STORE_KEY")],
        "overrides": {"refund": {"approval": True}, "retired": {"isActive": False, "hide": ["all"]}},
        "functions": [
            function("retired", "/retired?all={{all}}", parameter("all")),
            function("slow", "/", rateLimit={"requests": 1, "per": 60}),
        ],
    }
    others = [
        function("echo", api.on("/echo", {"said": MARKUP, "key": SECRET}), description=MARKUP, tags=["t" * 60]),
        function("order", api.on("/order", 502), method="POST", circuitBreaker={"failures": 1}),
        function("broken", api.url + "/{{city}}"),
    ]
    write_functions(folder, [store, *others, server(ScriptedServer(api).url)])
    (folder / "refund.yaml").write_text(REFUND)
    return folder


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(broker, tmp_path_factory):
    queue = f"calls-{uuid.uuid4().hex[:8]}"
    async with AsyncExitStack() as stack:
        enter, patch = stack.enter_async_context, stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("TOOLRELAY_SECRET_STORE_KEY", SECRET)
        api = await enter(open_api())
        folder = write_catalog(tmp_path_factory.mktemp("functions"), api)
        worker = WorkerProcess(await launch("run", folder, AMQP_URL=broker.url, QUEUE=queue, SECRET_STORE_KEY=SECRET))
        stack.push_async_callback(worker.kill)
        flags = ["--disable-gpu", "--disable-quic"]
        browser = await (await enter(async_playwright())).chromium.launch(executable_path=CHROMIUM, args=flags)
        stack.push_async_callback(browser.close)
        await worker.logged("worker.ready")
        relay = await enter(open_relay(broker.url))
        world = SimpleNamespace(api=api, folder=folder, worker=worker, relay=relay, broker=broker, errors=[])
        world.fleet = await enter(open_console(amqp_url=relay.url, queue=queue, edit=True))
        world.local = await enter(open_console(functions=folder, modules=[__name__], edit=True))
        world.agent = await enter(open_agent(broker.url, queue))
        world.client = await enter(Client(broker.url, queue=queue))
        world.page = await (await browser.new_context()).new_page()
        world.page.on("pageerror", lambda error: world.errors.append(error.stack))
        world.page.on("console", lambda line: "Content Security" in line.text and world.errors.append(line.text))
        yield world


@pytest_asyncio.fixture(loop_scope="module")
async def page(world):
    yield world.page
    assert SECRET not in await world.page.content()
    await world.page.evaluate("location.hash = '/nowhere'")
    assert world.errors == []


async def click(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def shows(page, *texts):
    for text in texts:
        await expect(page.locator("body")).to_contain_text(text, use_inner_text=True)


async def test_the_overview_shows_workers_who_waits_and_open_breakers(world, page):
    await page.goto(world.fleet.url)
    await shows(page, world.worker.lines[0]["worker"], "Every breaker is closed")
    acme = {"actor": {"tenant": "acme"}}
    assert (await world.client.call("order", **acme)).outcome == "outcome_unknown"
    assert (await world.client.call("slow", **acme)).ok
    waiting = asyncio.create_task(world.client.call("slow", **acme))
    await expect(page.get_by_role("row", name="store · slow")).to_contain_text(re.compile("limit of 1 requests.*acme1"))
    await expect(page.get_by_role("row", name="order acme")).to_be_visible()
    await expect(page.locator("path.bars.doubt")).to_have_attribute("d", re.compile("M"))
    waiting.cancel()


async def test_a_call_is_found_by_its_filters_and_shows_its_log_line(world, page):
    await page.goto(f"{world.fleet.url}#/calls")
    for tenant in ("initech", "globex"):
        await world.client.call("order", id=f"of-{tenant}", actor={"tenant": tenant})
    await world.client.call(f"{MARKUP}\u202e", actor={"tenant": "globex"})
    await shows(page, rf"{MARKUP}\u202e", "of-initech")
    await page.get_by_label("Tenant").fill("GLOBEX")
    await page.get_by_role("button", name="with unknown outcome").click()
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.get_by_role("link", name="order").press("Enter")
    await shows(page, "may or may not have taken effect", "At the API", '"tool_call_id": "of-globex"')
    logged = await until(lambda: [line for line in world.worker.lines if line.get("tool_call_id") == "of-globex"])
    shown = await page.get_by_label("Log line").evaluate("line => JSON.parse(line.textContent)")
    assert [shown] == logged


async def test_a_fleets_functions_come_from_a_worker(world, page):
    await page.goto(f"{world.fleet.url}#/functions")
    await page.get_by_label("Search").fill("broken")
    await page.get_by_role("link", name="broken").click()
    await shows(page, "Has errors", "Undocumented parameters city", "Start the console with --functions")
    await page.goto(f"{world.fleet.url}#/function?key=retired")
    await shows(page, "switched off by", "API store", "hides from the model: all")
    await page.get_by_label("Format").select_option("anthropic")
    await shows(page, '"input_schema"')
    await expect(page.get_by_role("switch")).to_have_count(0)


async def test_trying_shows_the_request_then_asks_for_approval(world, page):
    await page.goto(f"{world.local.url}#/function?key=refund")
    await click(page, "Show the request")
    await shows(page, "No request")
    await page.get_by_label("order string").fill("A7")
    await page.get_by_label("cents").fill("9007199254740993")
    await page.get_by_label("reason").select_option("late")
    for answer, outcome in (("Decline", "declined"), ("Approve and send", "ok")):
        await click(page, "Show the request")
        await shows(page, '"Authorization": "[redacted]"', '"cents": 9007199254740993')
        await click(page, "Send it")
        await expect(page.get_by_role("dialog")).to_contain_text('"order": "A7"')
        assert "/refunds" not in world.api.paths()
        await click(page, answer)
        await expect(page.locator("h3 + .badge")).to_have_text(outcome)
    sent = [seen.json for seen in world.api.requests if seen.path == "/refunds"]
    assert sent == [{"order": "A7", "cents": 9007199254740993, "reason": "late"}]

    await click(page, "Show the request")
    await expect(page.get_by_role("button", name="Send it")).to_be_visible()
    await page.get_by_label("cents").fill("1")
    await expect(page.get_by_role("button", name="Send it")).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "typed", "request_has", "result_has"),
    [
        ("echo", {}, "/echo", "<b>bold</b>"),
        ("double", {"amounts": "[21]"}, '"python"', "42"),
        ("read", {"result": '{"content": [{"type": "text", "text": "found"}]}'}, '"tool": "read"', "found"),
    ],
)
async def test_each_kind_of_function_is_tried_and_shown_as_text(world, page, name, typed, request_has, result_has):
    await page.goto(f"{world.local.url}#/function?key={name}")
    for label, text in typed.items():
        await page.get_by_role("textbox", name=label).fill(text)
    await click(page, "Show the request")
    await expect(page.get_by_role("group", name="Request")).to_contain_text(request_has)
    await click(page, "Send it")
    await expect(page.get_by_role("group", name="Result")).to_contain_text(result_has)
    await expect(page.locator("main img, main b")).to_have_count(0)
    await expect(page.get_by_role("button", name="Source")).to_have_count(0 if name == "double" else 1)


async def test_a_function_is_made_from_curl_switched_on_and_edited(world, page):
    file, text = world.folder / "get_books.yaml", page.get_by_label("The file's text")
    await page.goto(f"{world.local.url}#/new")
    await page.get_by_label("Paste a curl").fill(f"curl {world.api.url}/books -H 'Authorization: Bearer {SECRET}'")
    await click(page, "Convert it")
    await shows(page, "Valid, not saved yet")
    await page.get_by_role("link", name="← Functions").click()
    await page.get_by_role("link", name="New function").click()
    assert not file.exists()
    await click(page, "Save")
    await click(page, "Show the request")
    await shows(page, '"Authorization": "[redacted]"', "To send it, switch it on.")
    await page.get_by_role("switch").click()
    await shows(page, "Needs setup")
    await expect(text).to_have_value(re.compile("isActive: true"))
    saved = file.read_text()
    assert await text.input_value() == saved and SECRET not in saved

    await text.fill(saved.replace("/books", "/books/{{isbn}}"))
    await shows(page, "{{isbn}} has no parameter")
    file.write_text(on_disk := saved + "timeout: 5\n")
    await click(page, "Save")
    await shows(page, "has changed on disk")
    assert file.read_text() == on_disk and "{{isbn}}" in await text.input_value()
    await click(page, "Load it from disk")
    await click(page, "Discard my text")
    await expect(text).to_have_value(on_disk)
    await text.fill(renamed := on_disk.replace("get_books", "listBooks"))
    await text.press("Control+s")
    await expect(page.get_by_role("heading", level=1)).to_have_text("listBooks")
    assert file.read_text() == renamed

    moved = file.rename(world.folder / "books.yaml")
    await shows(page, "books.yaml")
    await expect(page.locator("main")).not_to_contain_text("get_books.yaml")
    await expect(text).to_have_value(renamed)
    await text.fill(renamed + "retries: 0\n")
    await click(page, "Save")
    await until(lambda: "retries" in moved.read_text())


async def test_dead_messages_go_only_after_a_confirmation_that_names_them(world, page):
    agent = world.agent
    await agent.publish(plain_call("echo"), agent.dead, message_id="order-17")
    await agent.publish(b"{", agent.dead)
    await page.goto(f"{world.fleet.url}#/dead")
    await page.get_by_label("Select order-17").check()
    await click(page, "Replay…")
    await expect(page.get_by_role("dialog")).to_contain_text(f"order-17: echo, to {agent.queue}")
    await page.keyboard.press("Escape")
    await click(page, "Replay…")
    assert await agent.waiting(agent.results) == 0
    await click(page, "Replay")
    assert (await agent.take()).outcome == "ok"

    await shows(page, "Replayed 1 message.", "1 dead message.")
    await page.get_by_label("Select all").check()
    await click(page, "Purge…")
    await agent.publish(b"{", agent.dead, message_id="came-later")
    await click(page, "Purge")
    await shows(page, "Removed 1 message.", "came-later", "1 dead message.")


async def test_the_token_leaves_the_address_and_a_copied_link_does_not_hold_it(world, page):
    await page.goto(f"{world.local.url}#/functions")
    await shows(page, "echo")
    assert world.local.token not in page.url and page.url.endswith("#/functions")
    await page.reload()
    await shows(page, "echo")
    for context, text in ((page.context, "echo"), (await page.context.browser.new_context(), "token is missing")):
        tab = await context.new_page()
        await tab.goto(page.url)
        await shows(tab, text)
        await tab.close()


async def test_no_screen_is_wider_than_a_phone(world, page):
    await page.set_viewport_size({"width": 360, "height": 700})
    for screen, text in (
        ("", "Workers"),
        ("calls", "Duration"),
        ("functions", "echo"),
        ("function?key=echo", "Strict"),
    ):
        await page.goto(f"{world.fleet.url}#/{screen}")
        await shows(page, text)
        rightmost = "Math.max(...[...document.querySelectorAll('main *')].map(e => e.getBoundingClientRect().right))"
        assert await page.evaluate(rightmost) <= 360, screen
    await page.set_viewport_size({"width": 1280, "height": 720})


async def test_it_says_that_the_broker_is_away_and_goes_on_when_it_is_back(world, page):
    await page.goto(world.fleet.url)
    world.relay.lead_to(world.api.url)  # It speaks no AMQP.
    world.relay.cut()
    await shows(page, "Not connected to the broker", "Disconnected", "Unknown without the broker")
    await page.evaluate("location.hash = '/calls?id=afterwards'")
    world.relay.lead_to(world.broker.url)
    await expect(page.locator("#banner")).to_be_empty()

    async def is_listed():
        await world.client.call("echo", id="afterwards")
        await asyncio.sleep(0.3)
        return await page.locator("tbody tr").count()

    await until(is_listed)


async def test_it_says_first_of_all_that_no_worker_answers(page, broker):
    async with open_console(amqp_url=broker.url, queue="unserved") as console:
        await page.goto(console.url)
        await expect(page.locator("main .notice:visible")).to_contain_text("No worker answers")


async def test_five_thousand_functions_are_searched_without_drawing_them_all(page, tmp_path):
    many = (function(f"f{number}", "http://127.0.0.1", description=f"Item {number}") for number in range(5000))
    async with open_console(functions=write_functions(tmp_path, many)) as console:
        await page.goto(f"{console.url}#/functions")
        await shows(page, "5,000 functions", "Read-only")
        await expect(page.locator("tbody tr")).to_have_count(100)
        await page.get_by_label("Search").fill("item 4999")
        await expect(page.locator("tbody a")).to_have_text(["f4999"])
    await shows(page, "This page is out of date")
