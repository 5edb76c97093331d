"""`chat` and `draft` as processes, with the examples of their pages."""

import ast
import asyncio
import json
import os
import re
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web

from tests.support import until
from tests.support.api import held_until
from tests.support.docs import blocks, output_of
from tests.support.model import Say
from tests.support.processes import environment, launch, toolrelay
from tests.support.strict_model import chunk, codes_in, error, event, results_in
from toolrelay.agent.chat import chat
from toolrelay.agent.history import History
from toolrelay.importers.draft.instructions import EXAMPLE

MODEL = ("--model", "openai:scripted")
LOOK_UP, REFUND = ("getProduct", {"id": 7}), ("refund", {"amount": 5})


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._shown, self._seen = process, descriptor, b"", 0

    @property
    def screen(self):
        return re.sub(r"\x1b\[(\d+m|\?\d+[hl])|\r", "", self._shown.decode(errors="replace"))

    def read(self):
        with suppress(OSError):
            self._shown += os.read(self._descriptor, 65536)

    async def shows(self, text):
        await until(lambda: text in self.screen[self._seen :])
        self._seen = self.screen.index(text, self._seen) + len(text)

    def type(self, text):
        os.write(self._descriptor, text.encode())

    async def answer(self, prompt, text):
        await self.shows(prompt)
        self.type(text)


@asynccontextmanager
async def on_a_terminal(*arguments, cwd):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, variables = (sys.executable, "-m", "toolrelay", *arguments), environment() | {"TERM": "dumb"}
    terminal = Terminal(await asyncio.create_subprocess_exec(*command, cwd=cwd, env=variables, **streams), ours)
    asyncio.get_running_loop().add_reader(ours, terminal.read)
    try:
        yield terminal
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        with suppress(ProcessLookupError):
            terminal.process.kill()
        await terminal.process.wait()
        os.close(ours)
        os.close(theirs)


def streamed_until(release):
    async def answer(request):
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        await response.write(event(chunk(content="First \x1b]0;title\x07")).encode())
        await release.wait()
        await response.write(event(chunk("stop", content="and last")).encode())
        return response

    return answer


async def test_a_conversation_on_a_terminal(model, api, shop_folder):
    async with on_a_terminal("chat", *MODEL, cwd=shop_folder.parent) as terminal:
        model.will(Say(calls=[LOOK_UP]), Say(calls=[REFUND]), "It has been refunded.")
        await terminal.answer("> ", "Refund the teapot\n")
        await terminal.answer("[y/N] ", "y\n")
        await terminal.shows("refunded.\n")
        documented = blocks("docs/chat.md", "console")[0].partition("\n")[2]
        assert terminal.screen.startswith(documented.replace("gpt-6.1-sol", "scripted"))

        # The start of an answer shows while the model is still at work, and cannot steer the terminal.
        model.will(streamed_until(release := asyncio.Event()))
        await terminal.answer("> ", "More\n")
        await terminal.shows("First \\u001b]0;title\\u0007")
        release.set()
        await terminal.shows("and last\n")

        # A yes that was typed ahead approves nothing.
        api.on("/products/7", held_until(release := asyncio.Event()))
        model.will(
            Say(calls=[LOOK_UP]),
            Say(calls=[("functions.refund", {"amount": "6"}), ("\x1b[2J\u202e", {})]),
            "As you wish.",
        )
        await terminal.answer("> ", "Again\n")
        await until(lambda: api.paths().count("/products/7") == 2)
        terminal.type("y\n")
        await terminal.shows("y\n")
        release.set()
        await terminal.shows('"amount": 6\n')  # As it would be sent.
        await terminal.answer("[y/N] ", "\n")
        await terminal.shows("\\u001b[2J\\u202e {} → unknown_function")

        model.will(error(400, "Too long"), Say(calls=[REFUND]))
        await terminal.answer("> ", "Fail\n")
        await terminal.shows("answered 400: Too long.")
        await terminal.answer("> ", "Once more\n")
        await terminal.shows("[y/N] ")
        terminal.process.send_signal(signal.SIGINT)
        await terminal.shows("Stopped.")
        await terminal.answer("> ", "\x04")
        assert await terminal.process.wait() == 0
    assert api.paths().count("/refunds") == 1
    assert model.requests[-1]["messages"][0]["content"] == "Refund the teapot"
    assert "\x1b" not in terminal.screen


async def test_with_no_terminal_nothing_is_approved_and_only_the_answer_is_printed(model, api, shop_folder):
    model.will(Say("Wait.", [LOOK_UP, REFUND]), "nearly {}", '{"refunded": false}')
    flags = ("--functions", shop_folder, "--log-level", "Debug", "--json", "--temperature", "0.5")
    done = await toolrelay("chat", "Refund it", *MODEL, *flags, stdin="y\ny\n")
    assert (done.code, done.out, api.paths()) == (0, '{"refunded": false}\n', ["/products/7"])
    assert "refund: approval_required" in done.err
    assert "call.finished" in done.err
    assert model.requests[0]["temperature"] == 0.5


async def test_what_a_python_function_prints_is_no_part_of_the_answer(model, tmp_path):
    (tmp_path / "noisy.py").write_text("from toolrelay import function\n@function\ndef f(): print('noise')")
    model.will(Say(calls=[("f", {})]), "Done.")
    done = await toolrelay("chat", "Do it", *MODEL, "--module", "noisy", cwd=tmp_path)
    assert (done.out, "noise" in done.err) == ("Done.\n", True)


async def test_a_piped_request_is_asked_though_an_older_one_waits(model, tmp_path):
    (tmp_path / "chat.csv").write_text("user,Order a teapot\n")
    model.will("")
    done = await toolrelay("chat", *MODEL, "--history", "chat.csv", stdin="No, wait\n", cwd=tmp_path)
    assert [message["content"] for message in model.requests[0]["messages"]] == ["Order a teapot", "No, wait"]
    assert done.err == "The model's answer was empty.\n"


async def test_a_chat_that_is_killed_in_a_write_has_the_call_on_record(
    model, api, shop, shop_folder, broker, queue, start_worker
):
    await start_worker(FUNCTIONS=shop_folder)
    api.on("/orders", held_until(asyncio.Event()))
    model.will(Say(calls=[("order", {"id": 7})]), "I will check.")
    process = await launch(
        "chat",
        *MODEL,
        "--history",
        path := shop_folder.parent / "chat.json",
        "--amqp-url",
        broker.url,
        "--queue",
        queue,
    )
    process.stdin.write(b"Order it\n")
    process.stdin.close()
    try:
        await until(lambda: api.requests)
    finally:
        process.kill()
        await process.communicate()
    await chat(model=MODEL[1], client=shop, history=path)
    assert (api.paths(), codes_in(model.requests[1])) == (["/orders"], ["outcome_unknown"])


@pytest.mark.slow
async def test_the_example_of_the_callers_own_tools(model, tmp_path):
    (tmp_path / "tools.csv").write_text(blocks("docs/chat.md", "csv")[1])
    model.will(Say(calls=[("weather", {"city": "Oslo"})]), "Yes, lightly.")
    script = blocks("docs/chat.md", "sh")[1]
    calls, _, answer = (await output_of("sh", "-ec", script, cwd=tmp_path)).rstrip().rpartition("\n")
    promised = re.findall(r"^# (.*)", script, re.MULTILINE)
    assert (json.loads(calls), answer) == (json.loads(promised[0]), promised[1])
    assert results_in(model.requests[1]) == ["Light rain"]


async def test_the_python_example_makes_the_history_that_the_page_shows(model, shop_folder, monkeypatch, capsys):
    monkeypatch.chdir(shop_folder.parent)
    model.will(Say(calls=[LOOK_UP]), "It is a teapot.")
    code, names = blocks("docs/chat.md", "python")[0], {}
    await eval(compile(code, "chat.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert capsys.readouterr().out.endswith("It is a teapot.\n")
    Path("chat.csv").write_text(blocks("docs/chat.md", "csv")[0].replace('"": 7', '"":7'))
    assert History(names["history"]).rows == History("chat.csv").rows


async def test_a_draft_is_saved_inactive_and_replaces_nothing_unasked(model, tmp_path):
    eager = json.loads(EXAMPLE) | {"isActive": True, "active": True}
    model.will(json.dumps(eager), json.dumps(eager | {"description": "Another"}))
    printed = await output_of("sh", "-ec", blocks("docs/draft.md", "sh")[0], cwd=tmp_path)
    assert all(text in printed for text in ("TOOLRELAY_SECRET_STORE_KEY", "toolrelay enable", "0 active, 0 errors"))
    (tmp_path / "api.md").write_text("\ufeffAdd a product.\r\nAPI key: ab12cd34ef\r\n")
    again = await toolrelay("draft", "api.md", *MODEL, "--out", "functions", cwd=tmp_path)
    assert (again.code, "--overwrite" in again.err) == (1, True)
    assert model.requests[1]["messages"][1]["content"] == "Add a product.\nAPI key: {{hidden1}}\n"
    saved = json.loads((tmp_path / "functions/createProduct.json").read_text())
    assert "body/price" in saved.pop("x-imported")["fields"]  # A later draft tells a person's edits by it.
    assert saved == json.loads(EXAMPLE) | {"isActive": False}


async def test_a_draft_that_stays_invalid_or_has_no_source_leaves_no_file(model, tmp_path):
    model.will(*['{"name": "a", "method": "GET", "endpoint": "https://a.example/{{id}}"}'] * 3)
    invalid, missing = await asyncio.gather(
        *(toolrelay("draft", source, *MODEL, "--out", "out", stdin="Get a", cwd=tmp_path) for source in ("-", "api.md"))
    )
    assert (invalid.code, invalid.out, missing.code, list(tmp_path.iterdir())) == (1, "", 1, [])
    assert "{{id}} has no parameter" in invalid.err
    assert "api.md: It cannot be read" in missing.err
