import asyncio
import os
import resource
import signal
import subprocess
import sys
import tomllib

import aiohttp
import psutil
import pytest

from tests.support import function, parameter, plain_call
from tests.support.agent import open_agent
from tests.support.catalog import write_functions
from tests.support.console import OpenConsole
from tests.support.docs import page
from tests.support.processes import WorkerProcess, environment, launch, toolrelay
from toolrelay.catalog.catalog import load_catalog
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import load_settings
from toolrelay.local.process import free_port

URL = "https://x.example"


async def test_check_shows_the_file_the_function_the_error_and_the_fix(tmp_path):
    write_functions(
        tmp_path, [function("good", URL, parameter("spare")), function("bad", URL + "/{{id\x1b}}")], "a.json"
    )
    (tmp_path / "b.json").write_text('{\n"name": }')
    for_people, as_json = await asyncio.gather(toolrelay("check", tmp_path), toolrelay("check", tmp_path, "--json"))
    assert (for_people.code, as_json.code) == (1, 1)
    for words in (
        "a.json",
        "good is active",
        "warning: parameter 'spare'",
        "Add it to 'parameters'",
        "b.json",
        "ine 2",
    ):
        assert words in for_people.out
    assert "\x1b" not in for_people.out
    assert [list(entry) for entry in as_json.json] == [
        ["name", "file", "isActive", "errors", "warnings", "undocumentedParameters"]
    ] * 3
    summary = [(entry["name"], entry["isActive"], entry["undocumentedParameters"]) for entry in as_json.json]
    assert summary == [("good", True, []), ("bad", False, ["id\x1b"]), (None, False, [])]


def test_a_file_that_expands_without_bound_is_refused_under_a_memory_cap(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    (tmp_path / "bomb.yaml").write_text("\n".join(["a0: &a0 [laugh]", *levels]))
    write_functions(tmp_path, [function("good", URL)])
    done = subprocess.run(
        [sys.executable, "-m", "toolrelay", "check", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "aliases" in done.stdout and "good is active" in done.stdout


async def test_enable_and_disable_change_one_value_and_refuse_a_function_with_errors(tmp_path):
    file = tmp_path / "functions" / "shop.yaml"
    file.parent.mkdir()
    text = f"# Ours\n- name: good  # keep\n  isActive: false\n  method: GET\n  endpoint: {URL}\n- name: bad\n"
    file.write_text(text)
    assert (await toolrelay("enable", "good", cwd=tmp_path)).code == 0
    assert file.read_text() == text.replace("false", "true")
    off, bad, typo = await asyncio.gather(
        toolrelay("disable", "good", "--functions", file),
        toolrelay("enable", "bad", FUNCTIONS=file),
        toolrelay("enable", "god", file),
    )
    assert (off.code, bad.code, typo.code, file.read_text()) == (0, 1, 1, text)
    assert "has no 'method'" in bad.err and "Did you mean 'good'?" in typo.err


@pytest.mark.slow
async def test_selectors_switch_the_functions_of_an_api_and_no_override_undoes_a_disable(tmp_path):
    keys = {"a": {"tags": "x"}, "b": {"tags": "x"}, "c": {}, "gone": {"removed": True}, "kept_off": {}}
    functions = [{"name": name, "method": "GET", "endpoint": "/"} | own for name, own in keys.items()]
    overrides = {"tag:x": {"isActive": True}, "kept_off": {"isActive": False}, "typo": {"timeout": 1}}
    write_functions(tmp_path, [{"api": "shop", "baseUrl": URL, "overrides": overrides, "functions": functions}])
    assert (await toolrelay("disable", "tag:x", "!b", tmp_path)).code == 0
    assert list(load_catalog(tmp_path).active) == ["b"]
    enabled, shown = await toolrelay("enable", "*", FUNCTIONS=tmp_path), await toolrelay("check", tmp_path)
    assert list(load_catalog(tmp_path).active) == ["a", "b", "c"]
    assert (enabled.code, "the override 'kept_off'" in enabled.err, "gone stays off" in enabled.out) == (1, True, True)
    assert (shown.code, shown.out.count("'typo' matches no function")) == (0, 1)


async def test_call_prints_the_content_and_a_dry_run_sends_nothing(api, tmp_path):
    parameters = parameter("n", "integer"), parameter("key", secret="KEY"), parameter("user", context="user")
    keys = function("f", api.url + "/x?k={{key}}", *parameters, method="POST", body={"n": "{{n}}", "u": "{{user}}"})
    common = (
        "--functions",
        write_functions(tmp_path, [keys, function("ask", api.url, approval=True)]),
        "--context",
        "user=a=b",
    )
    ok, bad, dry, unapproved, approved = await asyncio.gather(
        toolrelay("call", "f", '{"n": 1}', *common, SECRET_KEY="k3y"),
        toolrelay("call", "f", '{"n": "x"}', *common, SECRET_KEY="k3y"),
        toolrelay("call", "f", "-", "--dry-run", *common, stdin='{"n": 2}', SECRET_KEY="k3y"),
        toolrelay("call", "ask", *common, stdin="y\n"),
        toolrelay("call", "ask", "--approve", *common),
    )
    assert (ok.code, ok.out, ok.err) == (0, '{"ok":true}\n', "")
    assert (bad.code, bad.json["error"]["code"]) == (1, "invalid_arguments")
    assert dry.json == {
        "method": "POST",
        "url": api.url + "/x?k=[redacted]",
        "headers": {"Content-Type": "application/json"},
        "body": {"n": 2, "u": "[redacted]"},
    }
    assert (unapproved.json["error"]["code"], approved.code) == ("approval_required", 0)
    assert sorted(seen.body for seen in api.requests) == [b"", b'{"n":1,"u":"a=b"}']


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"concurrency": "many"}, "--concurrency (TOOLRELAY_CONCURRENCY): it should be a valid integer"),
        ({"timeout": "601"}, "600"),
        ({"log_level": "info"}, "'Release', 'Debug' or 'Detailed'"),
        ({"amqp_url": "http://me:hunter2@host"}, "amqp://user:password@host:port"),
        ({"amqp_url": "amqp://me:hunter2/x@host"}, "percent-encoded"),
        ({"amqp_url": "amqps://me:hunter2@host?no_verify_ssl=1"}, "always verified"),
        ({"secrets_dir": "nowhere"}, "directory"),
        ({"queue": "amq.mine"}, "amq."),
    ],
)
def test_a_bad_setting_is_named_without_its_value(given, words):
    with pytest.raises(ToolrelayError) as refusal:
        load_settings(**given)
    assert words in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_a_flag_overrides_its_variable(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_QUEUE", "from-variable")
    monkeypatch.setenv("TOOLRELAY_ON_ERROR", "ignore")
    settings = load_settings(queue="from-flag", on_error=None)
    assert (settings.queue, settings.on_error) == ("from-flag", "Ignore")


async def test_a_missing_catalog_is_a_message(tmp_path):
    for done in await asyncio.gather(*(toolrelay(command, cwd=tmp_path) for command in ("run", "dev", "check"))):
        assert done.code == 1 and "functions" in done.err


@pytest.mark.starts_broker
async def test_dev_serves_on_a_private_broker_that_ends_with_it(api, tmp_path):
    worker = WorkerProcess(await launch("dev", write_functions(tmp_path, [function("f", api.url)])))
    try:
        while b"amqp://" not in (line := await worker.process.stderr.readline()):
            assert line
        await worker.logged("worker.ready")
        async with open_agent(line.decode().strip().partition("=")[2], "tool_calls") as agent:
            assert (await agent.ask(plain_call("f"))).outcome == "ok"
        async with aiohttp.ClientSession() as session:
            console = OpenConsole((await worker.process.stderr.readline()).decode().split()[-1], session)
            assert (await console.post("call", name="f"))[1]["outcome"] == "ok"
            overview = await console.overview_when(lambda overview: overview["totals"] == {"ok": 2})
            assert len(overview["workers"]) == 1
        children = psutil.Process(worker.process.pid).children(recursive=True)
    finally:
        os.kill(worker.process.pid, signal.SIGINT)
    assert await worker.ended() == 0
    assert children and not psutil.wait_procs(children, timeout=15)[1]


@pytest.mark.starts_broker
async def test_the_demo_shows_a_turn_its_requests_and_its_results(tmp_path):
    done = await toolrelay(
        "demo", cwd=tmp_path, fresh=True, QUEUE="not-this-one", AMQP_URL=f"amqp://127.0.0.1:{free_port()}"
    )
    assert done.code == 0
    for words in ("GET /products/1", "POST /products", "tool_call_id=call_2  ok", "call_3  invalid_arguments"):
        assert words in done.out


async def test_the_version_is_printed():
    done = await toolrelay("--version")
    assert (done.code, done.out) == (0, f"toolrelay {tomllib.loads(page('pyproject.toml'))['project']['version']}\n")
