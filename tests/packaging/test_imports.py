"""What each kind of user can do without."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.support import function
from tests.support.catalog import write_functions
from tests.support.processes import environment

ONLY_FOR_WORKERS = {
    *("aiohttp", "ahocorasick_rs", "brotli", "filetype", "jmespath", "jsonschema_rs", "limits", "prometheus_client"),
    *("rattler", "uvloop", "valkey", "w3lib", "yaml_rs"),
    *(f"toolrelay.{name}" for name in ("backends", "catalog", "credentials", "execution", "local", "stores", "worker")),
}

IMPORTS_THE_CLIENTS = "from toolrelay import Client, SyncClient; Client(); import toolrelay.client.broker"

USES_THE_QUEUE = """
from toolrelay import SyncClient
with SyncClient() as relay:
    assert relay.tools("openai") and relay.call("f", {}).ok and not relay.call("missing", {}).ok
    assert "tool_result" in str(relay.run([{"type": "tool_use", "id": "call_1", "name": "f", "input": {}}]))
"""

WITHOUT_THE_INSTALLER = "import sys; sys.modules['rattler'] = None; from toolrelay.cli import main; main()"


def loaded_by(program, **variables):
    command = [sys.executable, "-c", f"{program}\nimport json, sys; print(json.dumps(list(sys.modules)))"]
    return set(json.loads(subprocess.check_output(command, env=environment(**variables))))


def test_the_client_loads_nothing_that_only_workers_need():
    assert loaded_by(IMPORTS_THE_CLIENTS) & ONLY_FOR_WORKERS == set()


async def test_nor_do_its_calls_through_workers(api, broker, queue, start_worker):
    await start_worker(function("f", api.url))
    loaded = await asyncio.to_thread(loaded_by, USES_THE_QUEUE, AMQP_URL=broker.url, QUEUE=queue)
    assert loaded & ONLY_FOR_WORKERS == set()


def test_the_command_line_loads_no_slow_library_before_a_command_needs_it():
    assert loaded_by("import toolrelay.cli") & {"asyncio", "pydantic", "structlog", *ONLY_FOR_WORKERS} == set()


def test_importing_a_file_loads_no_http_client():
    assert "aiohttp" not in loaded_by("import toolrelay.importers.openapi.conversion")


@pytest.mark.parametrize("command", ["dev", "demo"])
def test_without_the_installer_a_private_broker_is_refused_with_the_fixes(tmp_path, command):
    variables = environment(FUNCTIONS=write_functions(tmp_path, [function("f", "http://127.0.0.1")]))
    variables |= dict.fromkeys(("PATH", "HOME", "XDG_CACHE_HOME"), str(tmp_path))
    line = [sys.executable, "-c", WITHOUT_THE_INSTALLER, command]
    done = subprocess.run(line, env=variables, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "pip install py-rattler" in done.stderr and "--amqp-url" in done.stderr
