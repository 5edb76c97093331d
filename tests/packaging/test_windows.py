"""What needs no private server runs without the modules and calls that only Unix has. `make lint` checks types too."""

import asyncio
import json
import signal
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import function
from tests.support.catalog import write_functions
from tests.support.docs import ROOT
from tests.support.processes import Finished, WorkerProcess, environment

COMMAND = "from toolrelay.cli import main; main()"

IMPORTS_ALL_AND_KEEPS_A_HISTORY = """
import importlib, pkgutil, sys, toolrelay
for module in pkgutil.walk_packages(toolrelay.__path__, "toolrelay."):
    if not module.name.startswith(("toolrelay.__main__", "toolrelay.adapters.", "toolrelay.agent.models.")):
        importlib.import_module(module.name)

from toolrelay.agent.history import History
from toolrelay.agent.history.rows import Role, Row
for text in ("one", "two"):
    History(sys.argv[1]).append(Row(Role.USER, text))
"""


async def launch(program, *arguments, **variables):
    command = (sys.executable, "-m", "tests.support.windows", program, *map(str, arguments))
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, env=environment(**variables), stdout=pipe, stderr=pipe
    )


async def run(program, *arguments, **variables):
    process = await launch(program, *arguments, **variables)
    out, err = await process.communicate()
    assert b"Traceback" not in err, err.decode()
    return Finished(process.returncode, out.decode(), err.decode())


@pytest.mark.parametrize(
    ("platform", "machine", "left_out"),
    [("win32", "AMD64", {"uvloop", "py-rattler"}), ("darwin", "arm64", set()), ("darwin", "x86_64", {"turbohtml"})],
)
def test_an_install_leaves_out_what_the_platform_cannot_use(platform, machine, left_out):
    needed = list(map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]))
    system = {"sys_platform": platform, "platform_machine": machine}
    installed = {each.name for each in needed if not each.marker or each.marker.evaluate(system)}
    assert {each.name for each in needed} - installed == left_out


@pytest.mark.slow
async def test_the_modules_load_and_a_history_is_kept(tmp_path):
    assert (await run(IMPORTS_ALL_AND_KEEPS_A_HISTORY, tmp_path / "chat.json")).code == 0
    assert [row["content"] for row in json.loads((tmp_path / "chat.json").read_text())] == ["one", "two"]


@pytest.mark.slow
async def test_commands_edit_a_file_and_call_in_process(api, tmp_path):
    write_functions(tmp_path, [function("f", api.url, isActive=False)])
    assert (await run(COMMAND, "enable", "f", FUNCTIONS=tmp_path)).code == 0
    assert (await run(COMMAND, "call", "f", FUNCTIONS=tmp_path)).json == {"ok": True}


async def test_a_worker_serves_a_client_and_stops_on_ctrl_c(api, broker, queue, tmp_path):
    variables = {"AMQP_URL": broker.url, "QUEUE": queue}
    worker = WorkerProcess(
        await launch(COMMAND, "run", write_functions(tmp_path, [function("f", api.url)]), **variables)
    )
    try:
        await worker.logged("worker.ready")
        program = "import toolrelay\nwith toolrelay.SyncClient() as relay: print(relay.call('f', {}).content)"
        assert (await run(program, **variables)).json == {"ok": True}
    finally:
        worker.signal(signal.SIGINT)
    assert await worker.ended() == 0


async def test_the_demo_says_what_to_do_instead():
    done = await run(COMMAND, "demo")
    assert done.code == 1
    assert "WSL" in done.err
