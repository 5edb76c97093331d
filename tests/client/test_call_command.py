import asyncio
import os
import pty
import sys

from tests.support.processes import environment, toolrelay


def through(shop):
    return "--amqp-url", shop.url, "--queue", shop.queue


async def test_the_flag_sends_a_call_through_workers(shop, tmp_path):
    ok, hidden, with_context = await asyncio.gather(
        toolrelay("call", "echo", "-", *through(shop), stdin='\ufeff{"n": 7}', cwd=tmp_path),
        toolrelay("call", "add", "--only", "tag:read", "--only", "!echo", *through(shop), cwd=tmp_path),
        toolrelay("call", "mine", "--context", "token=a=b", "--amqp-url", shop.url, QUEUE=shop.queue, cwd=tmp_path),
    )
    assert (ok.code, ok.out, ok.err) == (0, '{"n":7}\n', "")
    assert (hidden.code, hidden.json["error"]["code"]) == (1, "unknown_function")
    assert (with_context.code, {seen.headers.get("X-Token") for seen in shop.api.requests}) == (0, {None, "a=b"})


async def test_the_variable_alone_and_a_dry_run_stay_in_process(shop, queue):
    local, dry, lone_queue = await asyncio.gather(
        toolrelay("call", "add", FUNCTIONS=shop.folder, AMQP_URL=shop.url, QUEUE=queue),
        toolrelay("call", "refund", '{"n": 1}', "--dry-run", *through(shop), FUNCTIONS=shop.folder),
        toolrelay("call", "add", "--queue", shop.queue, FUNCTIONS=shop.folder),
    )
    assert (local.code, local.err) == (0, "")
    assert (dry.code, dry.json["url"]) == (0, shop.api.url + "/refund?n=1")
    assert (lone_queue.code, "--queue needs --amqp-url" in lone_queue.err) == (1, True)
    assert shop.api.paths() == ["/add"]


async def test_an_error_in_a_file_is_given_as_the_cause(tmp_path):
    (tmp_path / "tabs.yaml").write_text("name: a\n\tmethod: GET")
    (tmp_path / "b.yaml").write_text("{name: b, method: FETCH, endpoint: 'https://x.example'}")
    unknown, inactive = await asyncio.gather(
        toolrelay("call", "a", FUNCTIONS=tmp_path), toolrelay("call", "b", "--dry-run", FUNCTIONS=tmp_path)
    )
    assert (unknown.json["error"]["code"], "tabs.yaml: Line " in unknown.err) == ("unknown_function", True)
    assert (inactive.json["error"]["code"], "b.yaml: 'method'" in inactive.err) == ("function_inactive", True)


async def test_with_no_worker_it_says_so_after_its_timeout(shop, queue):
    done = await toolrelay("call", "add", "--amqp-url", shop.url, "--queue", queue, "--timeout", "0.1")
    assert (done.code, "no worker is consuming" in done.out) == (1, True)


async def test_approval_is_given_by_the_flag_or_at_a_terminal(shop):
    async def at_a_terminal(arguments, typed):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed)
        command = (sys.executable, "-m", "toolrelay", "call", "refund", arguments, *through(shop))
        process = await asyncio.create_subprocess_exec(*command, stdin=terminal, stdout=-1, env=environment())
        printed, _ = await process.communicate()
        os.close(keyboard)
        os.close(terminal)
        return process.returncode, b'"code":"declined"' in printed

    unasked, flagged, *codes = await asyncio.gather(
        toolrelay("call", "refund", '{"n": 1}', *through(shop), stdin="y\n"),
        toolrelay("call", "refund", '{"n": 2}', "--approve", *through(shop)),
        at_a_terminal('{"n": 3}', b"y\n"),
        at_a_terminal('{"n": 4}', b"n\n"),
    )
    assert (unasked.json["error"]["code"], flagged.code, codes) == ("approval_required", 0, [(0, False), (1, True)])
    assert sorted(seen.query["n"] for seen in shop.api.requests) == ["2", "3"]
